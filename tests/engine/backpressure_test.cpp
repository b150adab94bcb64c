// Rate limits and outages of tools and models.
#include <ranges>

#include "worker_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

/// Answers the first `count` attempts at any tool with HTTP 429.
void rate_limit_tools(EngineFixture& fixture, int count, Duration retry_after) {
  fixture.options.intercept = [=](auto&&...) mutable -> std::optional<tools::AttemptResult> {
    if (count-- <= 0) return std::nullopt;
    return tools::AttemptResult{.kind = tools::AttemptResult::Kind::transient,
                                .reason = "HTTP 429",
                                .retry_after = retry_after,
                                .is_rate_limited = true};
  };
}

TEST_CASE("a 429 spends no attempt") {
  PaymentFixture fixture;
  rate_limit_tools(fixture, 4, 10ms);
  const std::string tool = GENERATE("look", "put", "pay");
  CHECK(fixture.run(make_single_call_workflow(tool, "attempts: 1")).status == Status::succeeded);
  CHECK(fixture.attempts.size() == 1);
}

TEST_CASE("retry_for bounds the wait for a rate limit, and a resume starts it again") {
  PaymentFixture fixture;
  const Duration retry_after = GENERATE(Duration(10ms), Duration(1h));
  rate_limit_tools(fixture, 1000, retry_after);
  const RunState state = fixture.run(make_single_call_workflow("pay", "retry_for: 300ms"));
  CHECK(get_error_code(state) == "tool_error");
  CHECK(state.error->details["cause"] == "HTTP 429");
  fixture.restart();
  rate_limit_tools(fixture, 1, 10ms);
  CHECK(get_result(fixture.resume()) == "paid ann");
}

TEST_CASE("a long Retry-After is a stored timer, and pauses the calls of another process") {
  PaymentFixture fixture;
  rate_limit_tools(fixture, 1, 10min);
  const std::string yaml = make_single_call_workflow("pay");
  CHECK(format_waits(fixture.run(yaml)) == "timer at a");
  fixture.restart();
  fixture.options.intercept = nullptr;
  CHECK(format_waits(fixture.run(yaml, Json(), RunOptions().id("other"))) == "timer at a");
  CHECK(fixture.engine().get_scheduler_state().circuits.at(0).mode == CircuitState::Mode::paused);
  CHECK(fixture.attempts.size() == 0);
  fixture.restart();
  fixture.advance_clock(11min);
  CHECK(get_result(fixture.resume()) == "paid ann");
  CHECK(get_result(fixture.engine().resume("other")) == "paid ann");
}

TEST_CASE("an outage spends no attempt where it is waited out, unless attempts is written") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(3);
  const auto [waits_out_outages, policy, expected] = GENERATE(table<bool, std::string, Status>(
      {{true, "", Status::succeeded}, {true, "attempts: 3", Status::failed}, {false, "", Status::failed}}));
  CHECK(fixture.run(make_single_call_workflow("pay", policy), Json(), RunOptions().wait_out_outages(waits_out_outages))
            .status == expected);
}

TEST_CASE("a tool that crashes spends its attempts, and opens no circuit") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook(1000);
  const RunState state = fixture.run(R"(
steps:
  a: {for_each: "[1, 2, 3, 4]", tool: look, with: {to: ann}, on_item_error: continue})",
                                     Json(), RunOptions().wait_out_outages());
  CHECK(state.status == Status::succeeded);
  CHECK(fixture.attempts.size() == 12);
  CHECK(fixture.engine().get_scheduler_state().circuits.at(0).mode == CircuitState::Mode::closed);
}

TEST_CASE("during an outage calls wait without a slot, only their tenant's circuit opens, and no run fails") {
  std::atomic<bool> is_down = true;
  WorkerFixture fixture;
  fixture.before_effect = [&is_down](const Payment& payment, Call&) {
    if (is_down && payment.to != "other") throw Transient("no connection");
  };
  const Workflow workflow = fixture.load(make_payee_workflow("pay"));
  fixture.start_worker(2);
  for (int i = 0; i < 12; ++i) fixture.queue_run(workflow, std::format("r{}", i));
  const RunState waiting = fixture.wait_until_waiting("r11", Wait::Kind::outage, Status::running);
  CHECK(waiting.waiting.at(0).details["tool"] == "pay");
  CHECK(fixture.engine().get_scheduler_state().circuits.at(0).mode == CircuitState::Mode::open);

  fixture.queue_run(workflow, "other", "globex");
  CHECK(get_result(fixture.wait_until_finished("other")) == "paid other");
  fixture.engine().cancel("r0");
  CHECK(fixture.wait_until_finished("r0").status == Status::cancelled);
  is_down = false;
  for (int i = 1; i < 12; ++i) CHECK(fixture.wait_until_finished(std::format("r{}", i)).status == Status::succeeded);
  CHECK(fixture.effects.size() == 12);
}

TEST_CASE("a call behind an open circuit is still tried before it fails") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(1000);
  const RunState state = fixture.run(R"(
tools: {look: {retry_for: 300ms}}
steps:
  a: {for_each: "'a b c d e f g h i j k l m n o p q r s t'.split(' ') ", tool: look, with: {to: "${{ item }}"}, on_item_error: continue
}
result: ${{ size(errors.a.items) }})",
                                     Json(), RunOptions().wait_out_outages());
  CHECK(get_result(state) == 20);
  CHECK(std::set(std::from_range, fixture.attempts.all() | std::views::transform(&FakePaymentService::CallRecord::to))
            .size() == 20);
}

TEST_CASE("a cancel ends the wait of a repeat, and leaves its call in doubt") {
  WorkerFixture fixture;
  fixture.options.intercept = [](auto&&...) {
    return tools::AttemptResult{.kind = tools::AttemptResult::Kind::unknown,
                                .reason = "HTTP 503",
                                .retry_after = 50s,
                                .is_service_failure = true};
  };
  fixture.start_worker(1);
  fixture.queue_run(fixture.load(make_payee_workflow("put")), "r");
  CHECK(fixture.wait_until_waiting("r", Wait::Kind::outage, Status::running).status == Status::running);
  CHECK(format_waits(fixture.engine().cancel("r")) == "in_doubt at a");
}

TEST_CASE("concurrency holds across the engines on a store") {
  std::atomic<int> in_flight_count = 0, excess_count = 0;
  std::array<PaymentFixture, 3> fixtures;
  const std::string yaml =
      "tools: {look: {concurrency: 2}}\nsteps:\n  a: {for_each: '[1, 2, 3, 4, 5, 6]', tool: look, with: {to: ann}}";
  const Workflow workflow = fixtures[0].load(yaml);
  std::vector<std::future<RunState>> runs;
  runs.reserve(fixtures.size());
  for (PaymentFixture& fixture : fixtures) {
    fixture.options.db = fixtures[0].options.db;
    fixture.before_effect = [&](const Payment&, Call&) {
      excess_count.fetch_add(static_cast<int>(++in_flight_count > 2));
      std::this_thread::sleep_for(30ms);
      --in_flight_count;
    };
  }
  for (PaymentFixture& fixture : fixtures)
    runs.push_back(std::async(std::launch::async, [&] { return fixture.engine().run(workflow, Json()); }));
  for (auto& run : runs) CHECK(run.get().status == Status::succeeded);
  CHECK(excess_count == 0);
}

}  // namespace
}  // namespace stepwell::test
