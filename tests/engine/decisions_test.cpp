// Approvals and questions.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

std::string make_approval_workflow(const std::string& policy = "approve: true") {
  return "tools: {pay: {" + policy + "}}\nsteps:\n  a: {prompt: Go, tools: [look, pay]}\nresult: ${{ steps.a }}";
}

TEST_CASE("the calls of a turn that need approval wait together, and can be decided in any order") {
  PaymentFixture fixture;
  fixture.script(
      "- calls: [{tool: look, args: {to: x}}, {tool: pay, args: {to: ann}}, {tool: pay, args: {to: bob}}]\n- ok");
  CHECK(format_waits(fixture.run(make_approval_workflow())) == "approval at a/call2, approval at a/call3");
  fixture.decide("a/call3", Decision::approve());
  CHECK(format_waits(fixture.resume()) == "approval at a/call2");
  CHECK(fixture.requests.size() == 1);

  fixture.decide("a/call2", Decision::deny("Not Ann"));
  CHECK(get_result(fixture.resume()) == "ok");
  CHECK_THAT(fixture.requests[1].text(),
             Has("saw x\nA person denied this call, so it did not run. Reason: Not Ann\npaid bob"));
  CHECK(fixture.attempts.size() == 2);
}

TEST_CASE("approve may depend on the arguments") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + make_call_turn("pay", "bob"));
  CHECK(format_waits(fixture.run(make_approval_workflow("approve: args.to == 'bob'"))) == "approval at a/call2");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("edited arguments are validated again, and the model is informed of the edit") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- ok");
  fixture.run(make_approval_workflow("approve: true, checks: [{that: args.to != 'eve'}]"));
  CHECK(get_thrown_error_code([&] { fixture.decide("a/call1", Decision::approve(R"({"whom": "bob"})"_json)); }) ==
        "invalid_input");

  SECTION("an edit that passes") {
    fixture.decide("a/call1", Decision::approve(R"({"to": "bob"})"_json));
    fixture.resume();
    CHECK(fixture.format_ledger() == "pay bob");
    CHECK_THAT(fixture.requests[1].last(), Has("changed the arguments") && Has("paid bob"));
    CHECK(fixture.get_history()[1]["calls"][0]["args"]["to"] == "ann");
    CHECK(fixture.get_history()[2]["edited"]["to"] == "bob");
  }
  SECTION("an edit that a check refuses") {
    CHECK(get_thrown_error_code([&] { fixture.decide("a/call1", Decision::approve(R"({"to": "eve"})"_json)); }) ==
          "invalid_input");
    CHECK(format_waits(fixture.resume()) == "approval at a/call1");
    CHECK(fixture.format_ledger().empty());
    fixture.decide("a/call1", Decision::approve());
    CHECK(get_result(fixture.resume()) == "ok");
    CHECK(fixture.format_ledger() == "pay ann");
  }
}

TEST_CASE("exactly one of several concurrent decisions from different engines is applied") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- ok");
  fixture.run(make_approval_workflow());
  const auto decide_and_resume = [&fixture] {
    Engine engine(fixture.tools, fixture.options);
    std::string error_code = get_thrown_error_code([&] { engine.decide("r", "a/call1", Decision::approve()); });
    get_thrown_error_code([&] { engine.resume("r"); });
    return error_code;
  };
  std::vector<std::future<std::string>> decisions(4);
  for (auto& decision : decisions) decision = std::async(decide_and_resume);
  int rejected_count = 0;
  for (auto& decision : decisions) rejected_count += static_cast<int>(decision.get() == "already_decided");
  CHECK(rejected_count == 3);
  CHECK(get_result(fixture.resume()) == "ok");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("an expired approval is a denial, and a late decision is rejected") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- ok");
  fixture.run(make_approval_workflow("approve: {expires: 1h}"));
  fixture.advance_clock(2h);
  CHECK(get_thrown_error_code([&] { fixture.decide("a/call1", Decision::approve()); }) == "expired");
  CHECK(get_result(fixture.resume()) == "ok");
  CHECK(fixture.format_ledger().empty());
}

TEST_CASE("a question accepts only an answer of its type, and only at a waiting path") {
  PaymentFixture fixture;
  const RunState state = fixture.run("steps:\n  a: {ask: 'How many, ${{ run.id }}?', output: {n: integer}}");
  CHECK(state.waiting.at(0).details["question"] == "How many, r?");
  CHECK(get_thrown_error_code([&] { fixture.decide("a", Decision::answer(R"({"n": "many"})"_json)); }) ==
        "invalid_input");
  CHECK(get_thrown_error_code([&] { fixture.decide("b", Decision::answer(1)); }) == "not_waiting");
  CHECK(get_thrown_error_code([&] { fixture.decide("a", Decision::approve()); }) == "not_waiting");
  fixture.decide("a", Decision::answer(R"({"n": 3})"_json));
  CHECK(get_result(fixture.resume()) == R"({"a": {"n": 3}})"_json);
}

TEST_CASE("a decision from another engine reaches an owner that is still running") {
  ToolLatch latch;
  PaymentFixture fixture;
  fixture.before_effect = [block = latch.make_hook()](const Payment& payment, Call& call) {
    if (payment.to == "slow") block(payment, call);
  };
  auto run = fixture.run_in_background(R"(
tools: {pay: {approve: true}}
steps:
  a: {tool: look, with: {to: slow}}
  b: {tool: pay, with: {to: ann}})");
  REQUIRE(latch.wait_for_arrivals(1));
  Engine other_engine(fixture.tools, fixture.options);
  REQUIRE(wait_until([&] { return !other_engine.show("r").waiting.empty(); }));
  CHECK(other_engine.show("r").status == Status::running);
  other_engine.decide("r", "b", Decision::approve());
  CHECK(wait_until([&] { return fixture.effects.size() == 1; }));
  latch.release();
  CHECK(run.get().status == Status::succeeded);
}

}  // namespace
}  // namespace stepwell::test
