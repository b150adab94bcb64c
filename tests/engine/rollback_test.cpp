// Rollback: undoing the effects of a run.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

/// Two payments that have an undo, followed by a step `c` with the keys `last_step`.
std::string make_undoable_workflow(const std::string& last_step) {
  return "tools:\n  pay: {undo: {tool: refund}, " + payee_key_policy + R"(}
steps:
  a: {tool: pay, with: {to: ann}}
  b: {needs: [a], tool: pay, with: {to: bob}}
  c: {needs: [b], )" +
         last_step + "}";
}

TEST_CASE("a rollback undoes a run's effects once, in reverse order, and releases their keys") {
  PaymentFixture fixture;
  SECTION("after a step fails") {
    const RunState state = fixture.run(make_undoable_workflow("tool: pay, with: {to: nobody}, on_error: rollback"));
    CHECK(get_error_code(state) == "tool_error");
    CHECK(state.error->details["rolled_back"] == true);
  }
  SECTION("on request") {
    fixture.run(make_undoable_workflow(GENERATE("ask: Keep them?", "result: 1")));
    CHECK(fixture.engine().rollback("r").status == Status::cancelled);
  }
  fixture.engine().rollback("r");
  fixture.resume();
  CHECK(fixture.format_ledger() == "pay ann, pay bob, refund bob, refund ann");
  CHECK(fixture.effects[2].path == "b/undo");

  fixture.run(make_single_call_workflow("pay", payee_key_policy), Json(), RunOptions().id("s"));
  CHECK(fixture.effects[4].key != fixture.effects[0].key);
}

TEST_CASE("an undo that has a business key runs for each effect, and still deduplicates a direct call") {
  PaymentFixture fixture;
  const std::string tools =
      "tools: {pay: {undo: {tool: refund}, " + payee_key_policy + "}, refund: {" + payee_key_policy + "}}\n";
  for (const char* id : {"r", "s"}) {
    fixture.run(tools + "steps: {a: {tool: pay, with: {to: ann}}}", Json(), RunOptions().id(id));
    fixture.engine().rollback(id);
  }
  fixture.run(tools + "steps: {a: {tool: refund, with: {to: ann}}}", Json(), RunOptions().id("t"));
  CHECK(fixture.format_ledger() == "pay ann, refund ann, pay ann, refund ann");
}

TEST_CASE("a rollback lists the effects that it could not undo") {
  PaymentFixture fixture;
  fixture.run(make_undoable_workflow("tool: put, with: {to: cy}"));
  CHECK(fixture.engine().rollback("r").not_undone == std::vector<std::string>{"c"});
  CHECK(fixture.engine().show("r").to_json()["not_undone"] == R"(["c"])"_json);
}

TEST_CASE("a rollback does not undo another run's effect") {
  PaymentFixture fixture;
  fixture.run(make_single_call_workflow("pay", payee_key_policy), Json(), RunOptions().id("earlier"));
  fixture.run(make_undoable_workflow("result: 1"));
  fixture.engine().rollback("r");
  CHECK(fixture.format_ledger() == "pay ann, pay bob, refund bob");
}

TEST_CASE("a refused undo is reported, the other undos still run, and a resume retries it") {
  PaymentFixture fixture;
  fixture.run(make_undoable_workflow("result: 1"));
  fixture.before_effect = make_failing_hook<Refusal>(1, "too late");
  const RunState state = fixture.engine().rollback("r");
  CHECK(get_error_code(state) == "rollback_failed");
  CHECK_THAT(state.error->message, Has("b/undo") && Has("too late"));
  CHECK(fixture.resume().status == Status::cancelled);
  CHECK(fixture.format_ledger() == "pay ann, pay bob, refund ann, refund bob");
}

}  // namespace
}  // namespace stepwell::test
