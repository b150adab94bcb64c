// `TestEngine`: scripts, stubs, the virtual clock and single crashes.

#include <stepwell/testing.hpp>

#include "support/engine_fixture.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

const std::string mail_tool = "tools: {mail: {command: ['false'], input: {to: string}}}\n";
const std::string mail_step = "steps: {send: {tool: mail, with: {to: ann}}}";

TEST_CASE("a TestEngine scripts any model, stubs tools, and records calls and requests") {
  TestEngine test;
  test.tools.add({.name = "find_user", .effect = Effect::none}, []() -> std::string { throw Refusal("not stubbed"); });
  test.set_script("[{calls: [{tool: find_user}, {tool: mail, args: {to: ann}}]}, Sent.]");
  test.set_script("[Fine.]", "anthropic:judge");
  test.stub_result("find_user", "ann");
  test.stub_tool("mail", [](const Json& args) { return Json("mailed " + args["to"].text()); });
  const RunState state = test.run(test.load_source(mail_tool + R"(
steps:
  send: {model: openai:writer, prompt: Write., tools: [find_user, mail]}
  judge: {model: anthropic:judge, prompt: "${{ steps.send }}"})"));

  CHECK(state.id == "run-1");
  CHECK(get_result(state) == R"({"send": "Sent.", "judge": "Fine."})"_json);
  REQUIRE(test.get_calls().size() == 2);
  CHECK(test.get_calls()[1].path == "send/call2");
  CHECK(test.get_effects() == std::vector<std::string>{R"(mail {"to":"ann"})"});
  CHECK(test.get_requests().at(1).messages.back().text == "mailed ann");
  CHECK(test.get_requests().at(2).model == "judge");
}

TEST_CASE("a TestEngine runs a command with an effect only on request") {
  const TemporaryDirectory directory;
  TestEngine test;
  const Workflow workflow =
      test.load(directory.write("flow.yaml", "tools: {mark: {command: [touch, marker]}}\nsteps: {a: {tool: mark}}"));
  const RunState state = test.run(workflow);
  REQUIRE(get_error_code(state) == "tool_error");
  CHECK_THAT(state.error->message, Has("use_real_tool"));
  CHECK_FALSE(std::filesystem::exists(directory / "marker"));

  test.use_real_tool("mark");
  CHECK(test.run(workflow).status == Status::succeeded);
  CHECK(std::filesystem::exists(directory / "marker"));
}

TEST_CASE("a TestEngine refuses a stub for an unknown tool, a negative duration and a past crash point") {
  TestEngine test;
  const Workflow workflow = test.load_source(mail_tool + mail_step);
  test.run(workflow);
  test.stub_result("mial", "sent");
  CHECK_THROWS_WITH(test.run(workflow), Has("did you mean 'mail'"));
  CHECK_THROWS_WITH(test.advance_clock(-1s), Has("`duration`"));
  CHECK_THROWS_WITH(test.crash_at({0}), Has("already committed"));
}

TEST_CASE("the virtual clock skips durable timers, short sleeps and backoffs") {
  TestEngine test;
  const Time start = test.now();
  std::vector<Time> attempt_times;
  test.stub_tool("mail", [&](const Json&) {
    attempt_times.push_back(test.now());
    if (attempt_times.size() < 3) throw Transient("busy");
    return Json("sent");
  });
  const RunState state = test.run(test.load_source(mail_tool + R"(
steps:
  long: {sleep: 30d}
  short: {needs: [long], sleep: 5s}
  send: {needs: [short], tool: mail, with: {to: ann}})"));

  CHECK(get_result(state)["send"] == "sent");
  CHECK(format_time(start) == "2030-01-01T00:00:00.000Z");
  CHECK(attempt_times.at(0) - start >= std::chrono::days(30) + 5s);
  CHECK(attempt_times.at(2) > attempt_times.at(1));
  CHECK(test.now() - start < std::chrono::days(30) + 1min);
  CHECK(test.get_effects().size() == 1);
}

TEST_CASE("the virtual clock skips the waits of a rate limit, without reaching a step's timeout") {
  TestEngine test;
  std::vector<Time> attempt_times;
  test.stub_tool("mail", [&](const Json&) { return attempt_times.push_back(test.now()), Json("sent"); });
  const RunState state = test.run(test.load_source(R"(
tools: {mail: {command: ['false'], rate: 1/20s, concurrency: 1}}
steps: {send: {for_each: [1, 2, 3], tool: mail, timeout: 70s}})"));
  CHECK(get_result(state)["send"].size() == 3);
  CHECK(attempt_times.at(2) - attempt_times.at(0) >= 40s);
}

TEST_CASE("without skips_timers, only advance_clock ends a durable timer") {
  TestEngine test;
  test.skips_timers = false;
  CHECK(format_waits(test.run(test.load_source("steps: {nap: {sleep: 2h}}"))) == "timer at nap");
  test.advance_clock(1h);
  CHECK(format_waits(test.resume("run-1")) == "timer at nap");
  test.restart();
  test.advance_clock(1h);
  CHECK(test.resume("run-1").status == Status::succeeded);
}

TEST_CASE("an approval expires only when the test advances the clock") {
  TestEngine test;
  test.stub_result("mail", "sent");
  const Workflow workflow = test.load_source(
      "tools: {mail: {command: ['false'], input: {to: string}, approve: {expires: 1h}}}\n" + mail_step);
  CHECK(format_waits(test.run(workflow)) == "approval at send");
  test.advance_clock(2h);
  CHECK(test.resume("run-1").status == Status::failed);
  CHECK(test.get_calls().empty());
}

TEST_CASE("a real tool that hangs times out under the virtual clock") {
  TestEngine test;
  test.tools.add({.name = "hang", .effect = Effect::none}, [](Call& call) {
    wait_until([&] { return call.stop_token().stop_requested(); });
    throw std::runtime_error("stopped");
  });
  const RunState state =
      test.run(test.load_source("tools: {hang: {timeout: 150ms, attempts: 1}}\nsteps: {a: {tool: hang}}"));
  CHECK(get_error_code(state) == "tool_error");
}

TEST_CASE("crash_at loses the events from its point on, and the run continues in a new engine") {
  const auto execute = [](TestEngine& test) {
    test.stub_result("mail", "sent");
    CHECK(get_result(test.run(test.load_source(mail_tool + mail_step)))["send"] == "sent");
    CHECK(test.get_calls().size() == 1);
    return test.get_events();
  };
  TestEngine baseline;
  const std::vector<Event> events = execute(baseline);
  const auto intent_index =
      static_cast<std::size_t>(std::ranges::find(events, Event::Kind::call_started, &Event::kind) - events.begin());
  CHECK_FALSE(baseline.has_crashed());

  // The first is before the effect, and the second after it.
  for (const CrashPoint point :
       {CrashPoint{intent_index, CrashPoint::Timing::after_commit}, CrashPoint{intent_index + 1}}) {
    TestEngine test;
    test.crash_at(point);
    const Event resumed = execute(test).at(intent_index + 1);
    CHECK(resumed.kind == Event::Kind::run_resumed);
    CHECK(resumed.data["crashed"] == true);
    CHECK(test.has_crashed());
    CHECK(test.get_resolved_paths() == std::vector<std::string>{"send"});
  }
}

}  // namespace
}  // namespace stepwell::test
