// The event codec, the projection and the transcript, without an engine.
#include <catch2/catch.hpp>

#include <stepwell/engine/run_projection.hpp>

#include "agent/transcript.hpp"
#include "journal/event_codec.hpp"

namespace stepwell::test {
namespace {

struct ProjectionFixture {
  /// Passes the event through its stored form.
  template <class Payload>
  void apply_event(const std::string& path, const Payload& payload, const std::string& role = "",
                   const std::string& text = "") {
    projection.apply_event(
        engine::decode_event(engine::encode_event(engine::make_event(path, payload, role, text)), 0));
  }
  void start_payment() {
    apply_event("a",
                engine::CallStarted{.tool = "pay", .is_counted = true, .intent = engine::Intent{Effect::once, "key"}});
  }
  void add_turn(int number) {
    const std::string id = std::to_string(number);
    apply_event("a", engine::ModelReplied{.calls = {{{.id = id, .name = "look"}, "a/call" + id}}}, "assistant",
                "turn " + id);
    apply_event("a/call" + id, engine::CallEnded(), "tool", "result " + id);
  }

  engine::RunProjection projection;
};

TEST_CASE_METHOD(ProjectionFixture,
                 "the projection has an effect in doubt from its intent until its outcome is known") {
  start_payment();
  CHECK(projection.in_doubt_paths.contains("a"));
  CHECK(projection.list_waits(Status::running).empty());
  CHECK(projection.list_waits(Status::interrupted).at(0).kind == Wait::Kind::in_doubt);

  apply_event("a", engine::AttemptFailed{.tool = "pay", .outcome = engine::AttemptOutcome::transient});
  CHECK(projection.effect_paths.empty());
  start_payment();
  apply_event("a", engine::CallEnded{.is_json = true}, "tool", "7");
  CHECK(projection.in_doubt_paths.empty());
  CHECK(projection.effect_paths.contains("a"));
  CHECK(projection.get_call("a").result.value().get_value() == 7);
  CHECK(projection.get_usage("").tool_calls == 1);
}

TEST_CASE_METHOD(ProjectionFixture, "the projection of a retry forgets only the calls that failed their step") {
  apply_event("a", engine::CallEnded());
  apply_event("b", engine::CallEnded{.outcome = engine::CallOutcome::failure, .fails_step = true});
  apply_event("", engine::RunResumed{.is_retry = true});
  CHECK(projection.get_call("a").result);
  CHECK(!projection.get_call("b").result);
}

TEST_CASE("the codec reports a damaged payload as a store error") {
  const Json data = Json::parse(GENERATE(R"({"outcome": "invented"})", "{}", R"({"outcome": "result", "tool": 7})"));
  CHECK_THROWS_AS(engine::decode_payload<engine::CallEnded>(data), StoreError);
}

TEST_CASE("the codec distinguishes a call's source, even if its attempt took no time") {
  const auto source = GENERATE(engine::CallSource::engine, engine::CallSource::attempt, engine::CallSource::cache,
                               engine::CallSource::decision);
  CHECK(engine::decode_payload<engine::CallEnded>(engine::encode_payload(engine::CallEnded{.source = source})).source ==
        source);
}

TEST_CASE_METHOD(ProjectionFixture,
                 "a transcript trims whole turns, keeps its prompt, and survives in a session segment") {
  apply_event("a", engine::MessageAdded(), "user", "prompt");
  for (const int number : {1, 2, 3}) add_turn(number);
  engine::Transcript transcript;
  transcript.append_new_turns(projection, projection.get_conversation("a"));
  const auto join_texts = [](const std::vector<models::MessagePtr>& messages) {
    std::string text;
    for (const auto& message : messages) text += message->text + ';';
    return text;
  };
  CHECK(join_texts(transcript.get_request_messages({.turns = 1})) == "prompt;turn 3;result 3;");

  engine::Transcript restored;
  restored.load_segment(transcript.make_segment(), {});
  CHECK(join_texts(restored.get_request_messages({})) == "prompt;turn 1;result 1;turn 2;result 2;turn 3;result 3;");
  CHECK_THROWS_AS(restored.load_segment(Json::parse(R"({"messages": [{"role": "invented"}]})"), {}), StoreError);
}

}  // namespace
}  // namespace stepwell::test
