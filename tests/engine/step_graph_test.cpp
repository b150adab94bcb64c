// The step graph: dependencies, conditions, loops, errors and timers.
#include <format>

#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("independent steps run concurrently, and a join runs once, after all its dependencies") {
  PaymentFixture fixture;
  ToolLatch latch;
  fixture.before_effect = latch.make_hook();
  auto run = fixture.run_in_background(R"(
steps:
  a: {tool: look, with: {to: a}}
  b: {tool: look, with: {to: b}}
  c: {tool: look, with: {to: "${{ steps.b }}"}}
  d: {tool: pay, with: {to: "${{ steps.a }}+${{ steps.c }}"}})");
  CHECK(latch.wait_for_arrivals(2));
  latch.release();
  CHECK(run.get().status == Status::succeeded);
  CHECK(fixture.format_ledger() == "pay saw a+saw saw b");
}

TEST_CASE("a join after two branches runs when one is skipped") {
  PaymentFixture fixture;
  const RunState state = fixture.run(R"(
input: {left: boolean}
steps:
  a: {if: input.left, tool: look, with: {to: a}}
  b: {if: "!input.left", tool: look, with: {to: b}}
  c: {result: "${{ steps.a ?? steps.b }}"}
  d: {needs: [c, "a?"], tool: pay, with: {to: d}})",
                                     R"({"left": false})"_json);
  CHECK(get_result(state) == R"({"a": null, "b": "saw b", "c": "saw b", "d": "paid d"})"_json);
  CHECK(steps_of(fixture.engine().events("r"), state)[0]["status"] == "skipped");
}

TEST_CASE("for_each preserves item order, and respects its concurrency limit") {
  PaymentFixture fixture;
  std::atomic<int> active_count = 0;
  SynchronizedVector<int> concurrency_samples;
  ToolLatch latch;
  fixture.before_effect = [&, block = latch.make_hook()](const Payment& payment, Call& call) {
    concurrency_samples.add(++active_count);
    block(payment, call);
    if (payment.to == "a0") std::this_thread::sleep_for(20ms);
    --active_count;
  };
  auto run = fixture.run_in_background(R"(
steps:
  all:
    for_each: "['a', 'b', 'c', 'd', 'e']"
    as: name
    concurrency: 2
    tool: look
    with: {to: "${{ name }}${{ index }}"}
  none: {for_each: 'steps.all.filter(x, false)', tool: pay, with: {to: "${{ item }}"}})");
  CHECK(latch.wait_for_arrivals(2));
  latch.release();
  CHECK(get_result(run.get()) == R"({"all": ["saw a0", "saw b1", "saw c2", "saw d3", "saw e4"], "none": []})"_json);
  CHECK(std::ranges::max(concurrency_samples.all()) == 2);
}

TEST_CASE("repeat sees the previous round, and ends on until or at max") {
  PaymentFixture fixture;
  const auto run_doubling_loop = [&fixture](const std::string& repeat) {
    return fixture.run("steps:\n  n:\n    repeat: {" + repeat + "}\n    result: ${{ (previous ?? 1) * 2 }}");
  };
  SECTION("until") { CHECK(get_result(run_doubling_loop("until: output > 5, max: 9"))["n"] == 8); }
  SECTION("keep") { CHECK(get_result(run_doubling_loop("until: output > 5, max: 2, on_max: keep"))["n"] == 4); }
  SECTION("fail") { CHECK(get_error_code(run_doubling_loop("until: output > 5, max: 2")) == "repeat_exhausted"); }
}

TEST_CASE("a sub-workflow is a block with its own input") {
  PaymentFixture fixture;
  fixture.directory.write("parts/pay.yaml", R"(
input: {to: string}
steps:
  send: {tool: pay, with: {to: "${{ input.to }}"}}
result: ${{ steps.send }})");
  CHECK(get_result(fixture.run("steps:\n  inner: {workflow: parts/pay.yaml, with: {to: ann}}"))["inner"] == "paid ann");
  CHECK(fixture.effects[0].path == "inner/send");
}

TEST_CASE("a failed step stops its dependents, and other calls in flight finish and are recorded") {
  PaymentFixture fixture;
  ToolLatch latch;
  std::atomic<bool> should_refuse = true;
  fixture.before_effect = [&, block = latch.make_hook()](const Payment& payment, Call& call) {
    if (payment.to == "slow") return block(payment, call);
    if (payment.to != "flaky" || !should_refuse) return;
    latch.wait_for_arrivals(1);
    throw Refusal("not now");
  };
  fixture.options.on_event = [&latch](const RunInfo&, const Event& event) {
    if (event.kind == Event::Kind::call_ended) latch.release();
  };
  const RunState state = fixture.run(R"(
steps:
  a: {tool: pay, with: {to: slow}}
  b: {tool: look, with: {to: flaky}}
  c: {needs: [a, b], tool: pay, with: {to: last}})");
  CHECK(get_error_code(state) == "tool_error");
  CHECK(state.error->path == "b");
  CHECK(fixture.format_ledger() == "pay slow");

  should_refuse = false;
  CHECK(fixture.resume().status == Status::succeeded);
  CHECK(fixture.format_ledger() == "pay slow, pay last");
}

TEST_CASE("on_error continue exposes the error to later steps") {
  PaymentFixture fixture;
  CHECK(get_result(fixture.run(R"(
steps:
  a: {tool: pay, with: {to: nobody}, on_error: continue}
result: ${{ steps.a ?? errors.a.code }})")) == "tool_error");
}

TEST_CASE("an expression error fails its step, and reports the step's path") {
  PaymentFixture fixture;
  const RunState state =
      fixture.run("input: {n: integer}\nsteps:\n  a:\n    result: ${{ 1 / input.n }}", R"({"n": 0})"_json);
  CHECK(get_error_code(state) == "expression_error");
  CHECK(state.error->path == "a");
}

TEST_CASE("a step's timeout stops a read, and counts the time that the run spends waiting") {
  PaymentFixture fixture;
  SECTION("a read") {
    fixture.before_effect = block_until_stopped;
    CHECK(get_error_code(fixture.run("steps:\n  a: {tool: look, with: {to: x}, timeout: 50ms}")) == "timeout");
  }
  SECTION("a question") {
    CHECK(format_waits(fixture.run("steps:\n  a: {ask: Well?, timeout: 1h}")) == "answer at a");
    fixture.advance_clock(61min);
    CHECK(get_error_code(fixture.resume()) == "timeout");
  }
}

TEST_CASE("sleep is a durable timer that a resume does not restart") {
  PaymentFixture fixture;
  const RunState state = fixture.run("steps:\n  nap: {sleep: 2h}\n  a: {needs: [nap], tool: pay, with: {to: ann}}");
  CHECK(format_waits(state) == "timer at nap");
  fixture.restart();
  fixture.advance_clock(1h);
  CHECK(fixture.resume().waiting.at(0).until == state.waiting.at(0).until);
  fixture.advance_clock(1h);
  CHECK(fixture.resume().status == Status::succeeded);
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a timer shorter than linger does not suspend the run") {
  PaymentFixture fixture;
  fixture.options.linger = 10s;
  CHECK(fixture.run("steps:\n  nap: {sleep: 30ms}").status == Status::succeeded);
}

TEST_CASE("a wide graph and a long chain both run") {
  PaymentFixture fixture;
  std::string yaml = "steps:\n  s0: {result: 0}\n";
  for (int i = 1; i <= 1500; ++i) yaml += std::format("  s{}: {{result: \"${{{{ steps.s{} + 1 }}}}\"}}\n", i, i - 1);
  for (int i = 1; i <= 1500; ++i) yaml += std::format("  w{}: {{result: 1}}\n", i);
  CHECK(get_result(fixture.run(yaml + "result: ${{ steps.s1500 }}")) == 1500);
}

}  // namespace
}  // namespace stepwell::test
