// `for_each` items that fail or wait.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("with on_item_error: continue, every item runs and the failed ones are listed") {
  PaymentFixture fixture;
  const std::string workflow = R"(
input: {payees: "string[]"}
steps:
  each: {for_each: input.payees, concurrency: 1, on_item_error: continue, tool: pay, with: {to: "${{ item }}"}}
  report: {result: "${{ [steps.each, errors.each.code ?? null, errors.each.items] }}"}
result: ${{ steps.report }})";
  const Json expected = R"([["paid ann", null, "paid bob", "paid cy"], "items_failed",
      [{"index": 1, "code": "tool_error", "message": "pay refused: there is no such account"}]])"_json;
  CHECK(get_result(fixture.run(workflow, R"({"payees": ["ann", "nobody", "bob", "cy"]})"_json)) == expected);
  CHECK(fixture.format_ledger() == "pay ann, pay bob, pay cy");
  CHECK(get_result(fixture.engine().fork("r", Fork("report"))) == expected);
  CHECK(get_result(fixture.run(workflow, R"({"payees": ["di"]})"_json, RunOptions().id("clean"))) ==
        R"([["paid di"], null, []])"_json);
}

TEST_CASE("on_item_error: continue skips neither a call in doubt nor a run limit") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  const std::string steps = R"(
steps:
  each: {for_each: "['ann', 'bob']", concurrency: 1, on_item_error: continue, tool: pay, with: {to: "${{ item }}"}})";
  CHECK(format_waits(fixture.run("limits: {tool_calls: 1}" + steps)) == "in_doubt at each/0");
  fixture.decide("each/0", Decision::happened("paid"));
  CHECK(get_error_code(fixture.resume()) == "limit_exceeded");
}

TEST_CASE("an explicit concurrency counts the items that await approval") {
  PaymentFixture fixture;
  const auto make_workflow = [](const std::string& concurrency) {
    return "tools: {pay: {approve: args.to != 'b'}}\nsteps:\n  each: {for_each: \"['a', 'b', 'c', 'd']\", tool: pay, "
           "with: {to: '${{ item }}'}" +
           concurrency + "}";
  };
  SECTION("one at a time") {
    CHECK(format_waits(fixture.run(make_workflow(", concurrency: 1"))) == "approval at each/0");
    fixture.decide("each/0", Decision::approve());
    CHECK(format_waits(fixture.resume()) == "approval at each/2");
    CHECK(fixture.format_ledger() == "pay a, pay b");
  }
  SECTION("two at a time") {
    CHECK(format_waits(fixture.run(make_workflow(", concurrency: 2"))) == "approval at each/0, approval at each/2");
    fixture.decide("each/2", Decision::approve());
    CHECK(format_waits(fixture.resume()) == "approval at each/0, approval at each/3");
  }
  SECTION("by default, an item that waits frees its slot") {
    CHECK(format_waits(fixture.run(make_workflow(""))) == "approval at each/0, approval at each/2, approval at each/3");
  }
}

TEST_CASE("an explicit concurrency counts the items that sleep, so their effects stay in order") {
  PaymentFixture fixture;
  fixture.options.linger = 10s;
  const RunState state = fixture.run(R"(
steps:
  each:
    for_each: "['60ms', '1ms', '20ms']"
    concurrency: 1
    steps:
      nap: {sleep: "${{ item }}"}
      pay: {needs: [nap], tool: pay, with: {to: "n${{ index + 1 }}"}})");
  CHECK(get_result(state)["each"].size() == 3);
  CHECK(fixture.format_ledger() == "pay n1, pay n2, pay n3");
}

}  // namespace
}  // namespace stepwell::test
