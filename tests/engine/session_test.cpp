// Sessions: conversations that span runs.
#include "conversation_helpers.hpp"
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

/// Runs `yaml` in the session `s`, with `text` as both the prompt and the run id.
RunState run_in_session(PaymentFixture& fixture, const std::string& yaml, const std::string& text,
                        const char* tenant = "acme") {
  return fixture.run(yaml, Json().with("say", text),
                     RunOptions().id(text).session("s").context(Json().with("tenant", tenant)));
}

TEST_CASE("a session continues a conversation across runs, within a tenant") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("look", "x") + "- noted");
  run_in_session(fixture, make_chat_workflow("session: true"), "one");
  fixture.restart();
  run_in_session(fixture, make_chat_workflow("session: true"), "two");
  run_in_session(fixture, make_chat_workflow("session: true"), "three", "globex");
  CHECK(fixture.requests[2].text() == "one\n\nsaw x\nnoted\ntwo\n");
  CHECK(fixture.requests[3].messages[1].calls[0].id != fixture.requests[3].messages[5].calls[0].id);
  CHECK(fixture.requests[4].text() == "three\n");
}

TEST_CASE("a session is locked by one run at a time") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- noted");
  const std::string yaml = "tools: {pay: {approve: \"input.say == 'one'\"}}\n" + make_chat_workflow("session: true");
  CHECK(format_waits(run_in_session(fixture, yaml, "one")) == "approval at a/call1");
  CHECK(format_waits(run_in_session(fixture, yaml, "two")) == "key at a");

  SECTION("after the first has finished") {
    fixture.engine().decide("one", "a/call1", Decision::approve());
    fixture.engine().resume("one");
    CHECK(get_result(fixture.engine().resume("two")) == "noted");
    CHECK_THAT(fixture.requests[2].text(), Has("paid ann\nnoted\ntwo"));
  }
  SECTION("after the first was cancelled, with an accurate result for its pending call") {
    fixture.engine().cancel("one");
    CHECK(get_result(fixture.engine().resume("two")) == "noted");
    CHECK_THAT(fixture.requests[1].text(), Has("not started"));
  }
  CHECK(std::ranges::all_of(fixture.requests.all(), is_well_formed));
}

TEST_CASE("a run holds its session lock between its agents") {
  PaymentFixture fixture;
  fixture.script("- noted");
  const std::string yaml = R"(
input: {say: string}
steps:
  a: {prompt: "${{ input.say }}", session: true}
  b: {needs: [a], ask: Sure?}
  c: {prompt: "${{ steps.b }}", session: true})";
  run_in_session(fixture, yaml, "one");
  CHECK(format_waits(run_in_session(fixture, yaml, "two")) == "key at a");
  fixture.engine().decide("one", "b", Decision::answer("yes"));
  fixture.engine().resume("one");
  CHECK(format_waits(fixture.engine().resume("two")) == "answer at b");
  CHECK(fixture.requests[2].text() == "one\nnoted\nyes\nnoted\ntwo\n");
}

}  // namespace
}  // namespace stepwell::test
