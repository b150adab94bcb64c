// Decisions that are repeated, late, unauthorized or invalid.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

std::string get_decision_error(PaymentFixture& fixture, const std::string& path, const Decision& decision) {
  return get_thrown_error_code([&] { fixture.decide(path, decision); });
}

TEST_CASE("a duplicate resolution does not resolve the call's next in-doubt wait") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook(1);
  fixture.after_effect = make_failing_hook(1);
  CHECK(fixture.run("steps: {a: {tool: pay, with: {to: ann}}}").waiting.at(0).attempt == 1);
  fixture.decide("a", Decision::did_not_happen());
  CHECK(fixture.resume().waiting.at(0).attempt == 2);

  for (Decision decision : {Decision::did_not_happen(), Decision::happened("paid")}) {
    CHECK(get_decision_error(fixture, "a", decision) == "stale_decision");
    CHECK(get_decision_error(fixture, "a", decision.attempt(1)) == "stale_decision");
    CHECK(get_decision_error(fixture, "a", decision.attempt(3)) == "stale_decision");
  }
  CHECK(format_waits(fixture.resume()) == "in_doubt at a");
  fixture.decide("a", Decision::happened("paid").attempt(2));
  CHECK(get_result(fixture.resume())["a"] == "paid");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE(
    "an idempotent call's first in-doubt wait is resolved without an attempt number, whatever its attempt count") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(2);
  CHECK(fixture.run("tools: {put: {attempts: 2}}\nsteps: {a: {tool: put, with: {to: ann}}}").waiting.at(0).attempt ==
        2);
  fixture.decide("a", Decision::happened("paid"));
  CHECK(get_result(fixture.resume())["a"] == "paid");
}

TEST_CASE("a decision after its step's timeout is rejected, and a resume reopens the wait") {
  const auto [steps, path] = GENERATE(table<std::string, std::string>({
      {"a: {tool: pay, with: {to: ann}, timeout: 1h}", "a"},
      {"a: {prompt: Go, tools: [pay], timeout: 1h}", "a/call1"},
      {"a: {timeout: 1h, steps: {b: {tool: pay, with: {to: ann}, timeout: 9h}}}", "a/b"},
      {"a: {ask: Ready?, timeout: 1h}, b: {needs: [a], tool: put, with: {to: ann}}", "a"},
  }));
  CAPTURE(steps);
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- ok");
  const Wait first = fixture.run("tools: {pay: {approve: true}}\nsteps: {" + steps + "}").waiting.at(0);
  CHECK(first.until.value() <= first.since + 1h);
  const Decision decision = first.kind == Wait::Kind::answer ? Decision::answer("yes") : Decision::approve();

  fixture.advance_clock(2h);
  CHECK(get_decision_error(fixture, path, decision) == "expired");
  CHECK(get_error_code(fixture.resume()) == "timeout");
  CHECK(get_decision_error(fixture, path, decision) == "expired");
  const RunState reopened = fixture.resume();
  CHECK(reopened.waiting.at(0).attempt == 2);
  CHECK(effects_of(fixture.engine().events("r"), reopened).size() == 0);
  CHECK(get_decision_error(fixture, path, decision) == "stale_decision");
  CHECK(fixture.resume().waiting.at(0).attempt == 2);
  CHECK(fixture.effects.size() == 0);

  fixture.decide(path, Decision(decision).attempt(2).by("di"));
  const RunState finished = fixture.resume();
  CHECK(finished.status == Status::succeeded);
  CHECK(fixture.effects.size() == 1);
  if (first.kind == Wait::Kind::approval) {
    CHECK(effects_of(fixture.engine().events("r"), finished)[0]["approver"] == "di");
  }
}

TEST_CASE("an approval before the timeout stays valid when its step is retried") {
  PaymentFixture fixture;
  fixture.run("tools: {pay: {approve: true}}\nsteps: {a: {tool: pay, with: {to: ann}, timeout: 1h}}");
  fixture.decide("a", Decision::approve());
  fixture.advance_clock(2h);
  CHECK(get_error_code(fixture.resume()) == "timeout");
  CHECK(fixture.resume().status == Status::succeeded);
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a step's timeout bounds neither a resolution nor the approval of its undo") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  fixture.run(R"(
tools: {pay: {undo: {tool: refund}}, refund: {approve: true}}
steps: {a: {tool: pay, with: {to: ann}, timeout: 1h}})");
  fixture.advance_clock(2h);
  fixture.decide("a", Decision::happened("paid"));
  CHECK(format_waits(fixture.engine().rollback("r")) == "approval at a/undo");
  fixture.decide("a/undo", Decision::approve());
  CHECK(fixture.resume().status == Status::cancelled);
  CHECK(fixture.format_ledger() == "pay ann, refund ann");
}

TEST_CASE("an edit that only the run can check reopens the approval if it is rejected") {
  const auto [policy, edit, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"checks: [{tool: look}]", "nobody", "there is no such account"},
      {"key: '${{ args.to }}'", "", "the key of pay is empty"},
  }));
  PaymentFixture fixture;
  fixture.run("tools: {pay: {approve: true, " + policy + "}}\nsteps: {a: {tool: pay, with: {to: ann}}}");
  const Decision invalid_edit = Decision::approve(Json().with("to", edit));
  fixture.decide("a", invalid_edit);
  const Wait reopened = fixture.resume().waiting.at(0);
  CHECK(reopened.attempt == 2);
  CHECK(reopened.details["args"]["to"] == "ann");
  CHECK_THAT(reopened.details["reason"].text(), Has(reason));
  CHECK(get_decision_error(fixture, "a", invalid_edit) == "stale_decision");
  CHECK(get_decision_error(fixture, "a", Decision::deny().attempt(1)) == "stale_decision");

  fixture.decide("a", Decision::approve(Json().with("to", "bob")).attempt(2));
  CHECK(get_result(fixture.resume())["a"] == "paid bob");
  CHECK(fixture.format_ledger() == "pay bob");
}

TEST_CASE("an edit is checked against the input of the file that declares the tool") {
  PaymentFixture fixture;
  fixture.load(R"(
input: {payee: string}
tools: {pay: {approve: true, checks: [{that: args.to.startsWith(input.payee)}]}}
steps: {pay: {tool: pay, with: {to: "${{ input.payee }}"}}})",
               "inner.yaml");
  fixture.run("steps: {a: {workflow: inner.yaml, with: {payee: ann}}}");
  fixture.decide("a/pay", Decision::approve(Json().with("to", "eve")));
  CHECK(format_waits(fixture.resume()) == "approval at a/pay");
  fixture.decide("a/pay", Decision::approve(Json().with("to", "anne")).attempt(2));
  fixture.resume();
  CHECK(fixture.format_ledger() == "pay anne");
}

TEST_CASE("the roles of a sub-agent restrict who may approve its calls") {
  PaymentFixture fixture;
  fixture.script(R"(
a: [{calls: [{tool: clerk, args: {task: x}}]}, done]
a/call1: [{calls: [{tool: pay, args: {to: ann}}]}, done])");
  fixture.run(R"(
tools: {pay: {approve: true}, clerk: {roles: [finance]}}
agents: {clerk: {description: Pays, tools: [pay]}}
steps: {a: {prompt: Go, tools: [clerk]}})",
              Json(), RunOptions().context(R"({"roles": ["finance"]})"_json));
  using Roles = std::vector<std::string>;
  CHECK(get_decision_error(fixture, "a/call1/call1", Decision::approve().roles(Roles{"sales"})) == "forbidden");
  fixture.decide("a/call1/call1", Decision::approve().roles(Roles{"sales", "finance"}));
  fixture.resume();
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a value that C++ code made from invalid UTF-8 is refused as an input, a decision and a result") {
  const std::string latin1 = "M\xFCller";
  Json value = GENERATE_COPY(Json().with("to", Json::array({latin1})), Json().with(latin1, 1).with("to", 1));
  PaymentFixture fixture;
  fixture.tools.add({"read_name"}, [value] { return Json(value); });
  CHECK(get_thrown_error_code([&] { fixture.run("input: any\nresult: 1", value); }) == "invalid_input");
  const RunState state = fixture.run("steps: {a: {ask: 'Who?', output: any}, b: {tool: read_name}}");
  CHECK(get_decision_error(fixture, "a", Decision::answer(value)) == "invalid_input");
  CHECK_THAT(state.waiting.at(1).details["reason"].text(), Has("invalid UTF-8"));
  fixture.decide("a", Decision::answer("\uFFFD is a character too"));
}

TEST_CASE(
    "a once effect's second attempt is not resolved without its number, even if the first never showed as in doubt") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(1);
  fixture.after_effect = make_failing_hook(1);
  CHECK(format_waits(fixture.run(make_single_call_workflow("pay"))) == "in_doubt at a");
  CHECK(get_thrown_error_code([&] { fixture.decide("a", Decision::did_not_happen()); }) == "stale_decision");
}

}  // namespace
}  // namespace stepwell::test
