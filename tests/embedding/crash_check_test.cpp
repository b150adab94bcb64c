// `check_crash_recovery` passes correct workflows, and reports each kind of defect.
#include <atomic>
#include <set>
#include <thread>

#include <stepwell/testing.hpp>

#include "support/matchers.hpp"

namespace stepwell::test {
namespace {

using FindingKind = CrashFinding::Kind;

std::set<FindingKind> list_finding_kinds(const CrashReport& report) {
  std::set<FindingKind> kinds;
  for (const CrashFinding& finding : report.findings) kinds.insert(finding.kind);
  return kinds;
}

/// Checks a run of one step, which calls a tool that is declared as `effect`.
CrashReport check_charge(Effect effect, bool honours_key) {
  return check_crash_recovery([=](TestEngine& test) {
    std::set<std::string> keys;
    test.tools.add({.name = "charge", .effect = effect}, [&](Call& call) {
      if (keys.insert(call.idempotency_key()).second || !honours_key) test.record_effect("charged ann");
      return call.idempotency_key();
    });
    test.run(test.load_source("steps: {pay: {tool: charge}}"));
  });
}

TEST_CASE("a tool that honours its idempotency key passes, with a crash before and after every event") {
  const CrashReport report = check_charge(Effect::idempotent, true);
  CHECK(report);
  CHECK(report.event_count >= 5);
  CHECK(report.crash_count == 2 * report.event_count);
  CHECK(report.in_doubt_paths.empty());
}

TEST_CASE("a tool that is declared idempotent or without effect, and is not, is reported") {
  const CrashReport report = check_charge(GENERATE(Effect::idempotent, Effect::none), false);
  CAPTURE(report);
  CHECK_FALSE(report);
  CHECK(list_finding_kinds(report) == std::set{FindingKind::repeated_effect});
  CHECK_THAT(report.to_string(), Has("(call_ended at pay): the effect `charged ann` happened 2 times, expected 1"));
}

TEST_CASE("a once tool that outlasts its timeout passes, and ends before its scenario does") {
  const CrashReport report = check_crash_recovery([](TestEngine& test) {
    const auto has_ended = std::make_shared<std::atomic<bool>>(true);
    test.tools.add({.name = "charge"}, [has_ended](Call& call) {
      *has_ended = false;
      while (!call.stop_token().stop_requested()) std::this_thread::sleep_for(Duration(1));
      std::this_thread::sleep_for(Duration(30));
      return *has_ended = true;
    });
    test.run(test.load_source("tools: {charge: {timeout: 300ms}}\nsteps: {pay: {tool: charge}}"));
    CHECK(*has_ended);
  });
  CAPTURE(report);
  CHECK(report);
}

TEST_CASE("a once tool passes, and its call is listed as in doubt") {
  const CrashReport report = check_charge(Effect::once, false);
  CHECK(report);
  CHECK(report.in_doubt_paths == std::vector<std::string>{"pay"});
}

TEST_CASE("a wrong reconcile is reported without record_effect") {
  // What `reconcile` finds is the truth, nothing, or always a receipt.
  const auto [mode, expected_kinds] =
      GENERATE(std::pair(0, std::set<FindingKind>()), std::pair(1, std::set{FindingKind::repeated_effect}),
               std::pair(2, std::set{FindingKind::missing_effect}));
  const CrashReport report = check_crash_recovery([mode](TestEngine& test) {
    bool has_charged = false;
    test.stub_tool("charge", [&](const Json&) { return has_charged = true, Json("receipt"); });
    test.stub_tool("find",
                   [&](const Json&) { return Json(mode == 2 || (mode == 0 && has_charged) ? "receipt" : "null"); });
    test.run(test.load_source(R"(
tools:
  charge: {command: ['false'], reconcile: {tool: find}}
  find: {command: ['false'], effect: none}
steps: {pay: {tool: charge}})"));
  });
  CAPTURE(report);
  CHECK(list_finding_kinds(report) == expected_kinds);
  CHECK(report.in_doubt_paths.empty());
}

TEST_CASE("a repeated call that returns another result is reported, with the effect that it changes") {
  const CrashReport report = check_crash_recovery([](TestEngine& test) {
    int call_count = 0;
    test.tools.add({.name = "create", .effect = Effect::idempotent},
                   [&]() -> Task<std::string> { co_return ++call_count == 1 ? "created" : "exists"; });
    test.stub_result("mail", "sent");
    test.run(test.load_source(R"(
tools: {mail: {command: ['false'], input: {text: string}}}
steps:
  a: {tool: create}
  b: {tool: mail, with: {text: "${{ steps.a }}"}}
result: ${{ steps.a }})"));
    test.record_value("call count", call_count);
  });
  CAPTURE(report);
  CHECK(list_finding_kinds(report) ==
        std::set{FindingKind::changed_result, FindingKind::missing_effect, FindingKind::unexpected_effect});
  CHECK_THAT(
      report.to_string(),
      Has(R"(`run run-1` is {"status":"succeeded","result":"exists"}, expected {"status":"succeeded","result":"created"})") &&
          Has("`call count` is 2, expected 1"));
}

TEST_CASE("an agent with an approval, a timer, a second run and a rollback passes") {
  const CrashReport report = check_crash_recovery([](TestEngine& test) {
    test.set_script("[{calls: [{tool: book, args: {room: 7}}]}, Booked.]");
    test.stub_result("book", "booking");
    test.stub_result("release", "released");
    const RunState state = test.run(test.load_source(R"(
model: openai:m
tools:
  book: {command: ['false'], input: {room: integer}, approve: true, undo: {tool: release}}
  release: {command: ['false'], input: {room: integer}}
steps:
  agent: {prompt: Book., tools: [book]}
  pause: {needs: [agent], sleep: 1d})"));
    test.decide(state.id, state.waiting.at(0).path, Decision::approve());
    test.resume(state.id).expect_success();
    test.run(test.load_source("steps: {a: {result: 1}}")).expect_success();
    test.rollback(state.id);
    test.record_value("effect count", test.get_effects().size());
    REQUIRE(test.get_effects().size() == 2);
  });
  CHECK(report);
  CHECK(report.crash_count == 2 * report.event_count);
}

TEST_CASE("concurrent calls with business keys and a concurrency limit pass, in a session") {
  const CrashReport report = check_crash_recovery([](TestEngine& test) {
    test.options.providers.add("local",
                               [](const ModelRequest& request) { return std::to_string(request.messages.size()); });
    test.stub_result("pay", "paid");
    const Workflow workflow = test.load_source(R"(
tools: {pay: {command: ['false'], input: {to: string}, key: "${{ args.to }}", concurrency: 1}}
steps:
  payments: {for_each: [ann, bob, ann], tool: pay, with: {to: "${{ item }}"}}
  reply: {model: local:m, prompt: Done., session: true})");
    test.run(workflow, {}, RunOptions().session("s")).expect_success();
    REQUIRE(test.get_effects().size() == 2);
  });
  CHECK(report);
}

TEST_CASE("an exception after a crash is a finding, and a scenario that varies by itself is reported once") {
  const auto run_trivial_workflow = [](TestEngine& test) { test.run(test.load_source("steps: {a: {result: 1}}")); };
  const CrashReport throwing = check_crash_recovery([&](TestEngine& test) {
    run_trivial_workflow(test);
    if (test.has_crashed()) throw std::runtime_error("no row");
  });
  CHECK(list_finding_kinds(throwing) == std::set{FindingKind::exception});

  int execution_count = 0;
  const CrashReport varying = check_crash_recovery([&](TestEngine& test) {
    run_trivial_workflow(test);
    test.record_value("count", ++execution_count);
  });
  REQUIRE(varying.findings.size() == 1);
  CHECK_FALSE(varying.findings[0].crash_point);
  CHECK_THROWS_WITH(check_crash_recovery([](TestEngine&) {}), Has("started no run"));
}

}  // namespace
}  // namespace stepwell::test
