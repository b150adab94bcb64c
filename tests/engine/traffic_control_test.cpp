// The parts of admission, without an engine.
#include <catch2/catch.hpp>

#include "runtime/retry_policy.hpp"
#include "simulation/virtual_clock.hpp"
#include "support/event_loop.hpp"
#include "traffic/circuit_breaker.hpp"
#include "traffic/crash_isolator.hpp"
#include "traffic/permit_ledger.hpp"
#include "traffic/slot_pool.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;
using engine::AttemptCharge;
using engine::CircuitBreaker;
using engine::CrashIsolator;
using engine::FailureCause;
using engine::PermitLedger;
using engine::RetryPolicy;
using engine::RunSlot;
using engine::SlotPool;

struct AdmissionFixture {
  void run_ready_tasks() {
    loop.context.restart();
    loop.context.poll();
  }
  template <class T>
  void start_task(Task<T> task, std::optional<T>& result) {
    loop.start(std::move(task), result);
    run_ready_tasks();
  }

  simulation::VirtualClock clock;
  EventLoop loop;
  int parked_count = 0;
  SlotPool pool{clock, [this] { ++parked_count; }};
};

TEST_CASE("a permit queue serves tenants in turn, each in ticket order, and skips a waiter that has stopped") {
  AdmissionFixture fixture;
  fixture.pool.set_capacity(1);
  std::array<std::optional<SlotPool::Permit>, 5> permits;
  std::stop_source stop;
  fixture.start_task(fixture.pool.acquire_permit("a", 1, {}), permits[0]);
  fixture.start_task(fixture.pool.acquire_permit("a", 4, {}), permits[1]);
  fixture.start_task(fixture.pool.acquire_permit("a", 2, stop.get_token()), permits[2]);
  fixture.start_task(fixture.pool.acquire_permit("a", 3, {}), permits[3]);
  fixture.start_task(fixture.pool.acquire_permit("b", 5, {}), permits[4]);
  REQUIRE(permits[0].value());
  stop.request_stop();
  fixture.run_ready_tasks();
  CHECK(!permits[2].value());
  for (const auto& [holder, next] : {std::pair(0, 4), std::pair(4, 3), std::pair(3, 1)}) {
    CHECK(!permits.at(next));
    permits.at(holder).reset();
    fixture.run_ready_tasks();
    CHECK(permits.at(next).value());
  }
}

TEST_CASE("a run gives up its slot only while none of its attempts is in flight, and needs one again for the next") {
  AdmissionFixture fixture;
  fixture.pool.set_capacity(1);
  RunSlot first(fixture.pool, {"a", "queue"});
  REQUIRE(first.try_begin_attempt());
  first.begin_wait();
  CHECK(!fixture.clock.advance_to_next_timer());
  first.end_attempt();
  fixture.clock.advance_to_next_timer();
  CHECK(fixture.parked_count == 1);

  std::optional<RunSlot> second(std::in_place, fixture.pool, storage::Lane{"b", "queue"});
  std::optional<bool> has_slot;
  fixture.start_task(first.begin_attempt({}), has_slot);
  CHECK(!has_slot);
  CHECK(fixture.pool.is_lane_full({"a", "queue"}));
  CHECK(!fixture.pool.is_lane_full({"b", "queue"}));
  second.reset();
  fixture.run_ready_tasks();
  CHECK(has_slot == true);
}

TEST_CASE("suspects execute one at a time, and a last try executes alone") {
  AdmissionFixture fixture;
  CrashIsolator isolator(fixture.clock);
  auto healthy = isolator.try_admit_run(1);
  REQUIRE(healthy);
  std::optional<std::unique_ptr<CrashIsolator::Admission>> suspect, last_try, newcomer;
  fixture.start_task(isolator.admit_run(2, {}), suspect);
  fixture.start_task(isolator.admit_run(4, {}), last_try);
  suspect.value()->clear_suspicion();
  fixture.run_ready_tasks();
  CHECK(!isolator.try_admit_run(0));
  fixture.start_task(isolator.admit_run(0, {}), newcomer);
  suspect.reset();
  fixture.run_ready_tasks();
  CHECK(!last_try);
  healthy.reset();
  fixture.run_ready_tasks();
  CHECK(last_try);
  CHECK(!newcomer);
  last_try.reset();
  fixture.run_ready_tasks();
  CHECK(newcomer);
}

TEST_CASE("a ledger leases permits in blocks, and shares them as holders return them") {
  const workflows::CallPolicy policy{.concurrency = 8};
  PermitLedger ledger;
  CHECK(ledger.allocate_permits(policy, {.owner_id = 1, .demand = 1}, Time()).allowance == 8);
  CHECK(ledger.allocate_permits(policy, {.owner_id = 2, .demand = 100}, Time()).allowance == 0);
  CHECK(ledger.allocate_permits(policy, {.owner_id = 1, .retained_count = 8, .demand = 100}, Time()).allowance == 4);
  CHECK(ledger.allocate_permits(policy, {.owner_id = 2, .demand = 100}, Time()).allowance == 0);
  ledger.allocate_permits(policy, {.owner_id = 1, .retained_count = 4, .demand = 100}, Time());
  ledger = PermitLedger::parse(ledger.serialize());
  CHECK(ledger.allocate_permits(policy, {.owner_id = 2, .demand = 100}, Time()).allowance == 4);
  for (const int owner_id : {1, 2}) ledger.allocate_permits(policy, {.owner_id = owner_id}, Time());
  CHECK(ledger.serialize().empty());
}

TEST_CASE("a ledger passes a single permit from one process to the next") {
  const workflows::CallPolicy policy{.concurrency = 1};
  PermitLedger ledger;
  for (const int owner_id : {1, 2}) ledger.allocate_permits(policy, {.owner_id = owner_id, .demand = 5}, Time());
  PermitLedger::Request request{.owner_id = 1, .retained_count = 1, .demand = 5};
  CHECK(ledger.allocate_permits(policy, request, Time()).allowance == 1);
  request.yields_turn = true;
  CHECK(ledger.allocate_permits(policy, request, Time()).allowance == 0);
  CHECK(ledger.allocate_permits(policy, {.owner_id = 1, .demand = 5}, Time()).allowance == 0);
  CHECK(ledger.allocate_permits(policy, {.owner_id = 2, .demand = 5}, Time()).allowance == 1);
}

TEST_CASE("a ledger counts the starts of all processes in a sliding window, even after the clock steps back") {
  const workflows::CallPolicy policy{.rate = workflows::Rate{3, 1s}};
  PermitLedger ledger;
  const auto request_starts = [&](int owner_id, Duration time) {
    return ledger.allocate_permits(policy, {.owner_id = owner_id, .demand = 2, .start_count = 2}, Time(2h + time));
  };
  CHECK(request_starts(1, 0ms).start_count == 2);
  CHECK(request_starts(2, 500ms).start_count == 1);
  CHECK(request_starts(2, 999ms).next_start_delay == 1ms);
  CHECK(request_starts(2, 1000ms).start_count == 2);
  CHECK(request_starts(1, -1h).start_count == 0);
  CHECK(request_starts(1, -1h + 1s).start_count == 2);
}

TEST_CASE("a circuit opens for one tenant, allows one probe for each interval, and closes on a success") {
  CircuitBreaker breaker;
  const Time start;
  for (int i = 0; i < CircuitBreaker::failure_threshold; ++i) {
    CHECK(breaker.get_delay("a", start) == 0ms);
    breaker.record_failure("a", start);
  }
  CHECK(breaker.get_delay("a", start) == CircuitBreaker::min_probe_interval);
  CHECK(breaker.get_delay("b", start) == 0ms);
  const Time later = start + 1min;
  CHECK(breaker.get_delay("a", later) == 0ms);
  breaker.record_request("a", later);
  CHECK(breaker.get_delay("a", later) == CircuitBreaker::max_probe_interval);
  CHECK(breaker.record_success("a"));
  CHECK(!breaker.has_open_circuit(later));
}

TEST_CASE("a backoff doubles up to a maximum") {
  for (const auto& [failure_count, backoff] : {std::pair<int, Duration>(1, 1s), {3, 4s}, {1000, engine::max_backoff}}) {
    const Duration delay = engine::compute_backoff(1s, failure_count, "seed");
    CHECK(delay <= backoff);
    CHECK(delay >= backoff * 3 / 4);
  }
}

TEST_CASE("a retry policy excuses a 429 always, and an outage only where outages are waited out") {
  const auto get_charge = [](const workflows::CallPolicy& policy, bool waits_out_outages, FailureCause cause) {
    return RetryPolicy(policy, 1s, waits_out_outages).record_failure(cause, std::nullopt, Time(), Time(), "");
  };
  CHECK(get_charge({.is_attempts_explicit = true}, false, FailureCause::rate_limit) == AttemptCharge::none);
  CHECK(get_charge({}, true, FailureCause::outage) == AttemptCharge::none);
  CHECK(get_charge({}, false, FailureCause::outage) == AttemptCharge::one);
  CHECK(get_charge({.is_attempts_explicit = true}, true, FailureCause::outage) == AttemptCharge::one);
  CHECK(get_charge({}, true, FailureCause::other) == AttemptCharge::one);
}

TEST_CASE("retry_for runs from a call's first failure, or from the target's last success while it only waits") {
  const workflows::CallPolicy policy;
  const Time start(1h);
  RetryPolicy retry(policy, 1s, true);
  retry.record_wait(start);
  CHECK(retry.get_deadline(start + 20min) == start + 35min);
  CHECK(retry.record_failure(FailureCause::rate_limit, 1s, start + 20min, start + 21min, "") == AttemptCharge::none);
  CHECK(retry.record_failure(FailureCause::rate_limit, 1s, start + 35min, start + 36min, "") == AttemptCharge::all);
}

}  // namespace
}  // namespace stepwell::test
