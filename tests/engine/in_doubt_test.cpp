// Calls whose outcome is unknown: resolution by an operator, idempotent retry and reconciliation.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("after an unknown outcome a once tool waits for an operator, and its model gets no result") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  fixture.script(make_call_turn("pay", "ann") + "- done");
  const RunState state = fixture.run("steps:\n  a: {prompt: Go, tools: [pay], on_error: continue}");
  CHECK(format_waits(state) == "in_doubt at a/call1");
  CHECK(state.waiting.at(0).details["key"] == fixture.effects[0].key);
  CHECK(format_waits(fixture.resume()) == "in_doubt at a/call1");
  CHECK(fixture.requests.size() == 1);
  CHECK(fixture.attempts.size() == 1);

  SECTION("resolved as happened") {
    fixture.decide("a/call1", Decision::happened("receipt 9"));
    CHECK(fixture.resume().status == Status::succeeded);
    CHECK(fixture.requests[1].last() == "receipt 9");
    CHECK(fixture.attempts.size() == 1);
  }
  SECTION("resolved as happened, with no result") {
    fixture.decide("a/call1", Decision::happened());
    fixture.resume();
    CHECK_THAT(fixture.requests[1].last(), Has("succeeded"));
  }
  SECTION("resolved as not happened") {
    fixture.decide("a/call1", Decision::did_not_happen());
    CHECK(fixture.resume().status == Status::succeeded);
    CHECK(fixture.attempts[1].key == fixture.attempts[0].key);
  }
  SECTION("a result must match the tool's output schema, and a call is resolved only once") {
    CHECK(get_thrown_error_code([&] { fixture.decide("a/call1", Decision::happened(Json::array())); }) ==
          "invalid_input");
    fixture.decide("a/call1", Decision::happened());
    CHECK(get_thrown_error_code([&] { fixture.decide("a/call1", Decision::did_not_happen()); }) == "already_decided");
  }
  SECTION("cancel and rollback leave the call in doubt") {
    const bool is_cancel = GENERATE(true, false);
    CHECK(format_waits(is_cancel ? fixture.engine().cancel("r") : fixture.engine().rollback("r")) ==
          "in_doubt at a/call1");
    fixture.decide("a/call1", Decision::did_not_happen());
    CHECK(fixture.resume().status == Status::cancelled);
    CHECK(fixture.attempts.size() == 1);
  }
}

TEST_CASE("after an unknown outcome an idempotent tool is retried with the same key") {
  PaymentFixture fixture;
  SECTION("until it returns a result") {
    fixture.after_effect = make_failing_hook(1);
    CHECK(get_result(fixture.run(make_single_call_workflow("put"))) == "paid ann");
    CHECK(fixture.attempts.size() == 2);
  }
  SECTION("until its attempts are exhausted") {
    fixture.after_effect = make_failing_hook(9);
    CHECK(format_waits(fixture.run(make_single_call_workflow("put", "attempts: 2"))) == "in_doubt at a");
  }
  SECTION("until its key expires") {
    fixture.after_effect = [&](const Payment&, Call&) {
      fixture.advance_clock(2h);
      throw std::runtime_error("late");
    };
    CHECK(format_waits(fixture.run(make_single_call_workflow("put", "key_ttl: 1h, timeout: 3h"))) == "in_doubt at a");
    CHECK(fixture.attempts.size() == 1);
  }
  SECTION("a later refusal does not resolve the first attempt") {
    fixture.after_effect = make_failing_hook(1);
    fixture.before_effect = [](const Payment&, Call& call) {
      if (call.attempt() > 1) throw Refusal("no");
    };
    CHECK(format_waits(fixture.run(make_single_call_workflow("put"))) == "in_doubt at a");
  }
  CHECK(fixture.format_ledger() == "put ann");
}

TEST_CASE("an attempt that times out has an unknown outcome, and no retry overlaps it") {
  ToolLatch latch;
  PaymentFixture fixture;
  fixture.before_effect = latch.make_hook();
  const std::string tool = GENERATE("pay", "put");
  CHECK(format_waits(fixture.run(make_single_call_workflow(tool, "timeout: 300ms, attempts: 2"))) == "in_doubt at a");
  CHECK(fixture.attempts.size() == 1);
  latch.release();
}

TEST_CASE("reconcile is asked for the outcome, and a negative result counts only after the attempt's deadline") {
  PaymentFixture fixture;
  const std::string yaml = make_single_call_workflow("pay", "reconcile: {tool: find}, timeout: 1h");
  SECTION("the effect happened") {
    fixture.after_effect = make_failing_hook(1);
    CHECK(get_result(fixture.run(yaml)) == "paid ann");
    CHECK(fixture.attempts.size() == 1);
  }
  SECTION("the effect did not happen") {
    fixture.before_effect = make_failing_hook(1);
    CHECK(format_waits(fixture.run(yaml)) == "in_doubt at a");
    CHECK(format_waits(fixture.resume()) == "in_doubt at a");
    fixture.advance_clock(61min);
    CHECK(get_result(fixture.resume()) == "paid ann");
  }
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a failed reconcile leaves the call in doubt") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(9);
  const std::string yaml = R"(
tools:
  look: {attempts: 1}
  pay: {reconcile: {tool: look}, timeout: 1m}
steps:
  a: {tool: pay, with: {to: ann}})";
  CHECK(format_waits(fixture.run(yaml)) == "in_doubt at a");
  fixture.advance_clock(1h);
  CHECK(format_waits(fixture.resume()) == "in_doubt at a");
  CHECK(fixture.format_ledger() == "pay ann");
}

}  // namespace
}  // namespace stepwell::test
