// Retries of tool calls, their idempotency keys, and the audit of their attempts.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

TEST_CASE("a transient failure is retried with the same idempotency key, even for a once tool") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(1);
  CHECK(get_result(fixture.run(make_single_call_workflow("pay"))) == "paid ann");
  CHECK(fixture.attempts[0].key == fixture.attempts[1].key);
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("no two calls share an idempotency key, within a run or between runs") {
  PaymentFixture fixture;
  fixture.script("- calls: [{tool: put, args: {to: ann}}, {tool: put, args: {to: ann}}]\n- done");
  for (const char* id : {"r", "s"}) fixture.run("steps:\n  a: {prompt: Go, tools: [put]}", Json(), RunOptions().id(id));
  CHECK(fixture.effects.size() == 4);
}

TEST_CASE("a retry that hangs is ended by its timeout") {
  PaymentFixture fixture;
  fixture.before_effect = [](const Payment& payment, Call& call) {
    if (call.attempt() == 1) throw Transient("busy");
    block_until_stopped(payment, call);
  };
  CHECK(get_error_code(fixture.run(make_single_call_workflow("look", "timeout: 100ms, attempts: 2"))) == "tool_error");
}

TEST_CASE("the audit lists each effect with its user, key, attempts, outcome and approver") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(1);
  fixture.run(make_single_call_workflow("pay", "approve: true"), Json(),
              RunOptions().context(R"({"tenant": "acme", "user": "cy"})"_json));
  fixture.decide("a", Decision::approve().by("di"));
  const RunState state = fixture.resume();
  CHECK(effects_of(fixture.engine().events("r"), state)[0].without("time").without("key") == R"({
    "run": "r", "user": "cy", "tenant": "acme", "path": "a", "tool": "pay", "args": {"to": "ann", "cents": null},
    "attempts": 2, "outcome": "happened", "approver": "di"})"_json);
}

}  // namespace
}  // namespace stepwell::test
