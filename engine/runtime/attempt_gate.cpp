#include "runtime/attempt_gate.hpp"

#include <algorithm>

#include <stepwell/base/text.hpp>

#include "runtime/durable_wait.hpp"

namespace stepwell::engine {
namespace {

using namespace std::chrono_literals;

/// A shorter wait is not journaled.
constexpr Duration visible_wait_delay = 500ms;
/// How often a call that queues behind a rate limit looks whether it has a deadline, or should use its fallback.
constexpr Duration recheck_interval = 500ms;
/// For each of its failures, a call probes this much later than one that has not been tried. So inputs that always fail
/// cannot keep a circuit open.
constexpr Duration probe_penalty = 10ms;
constexpr std::size_t max_wait_reason_bytes = 500;

}  // namespace

/// Marks a call as waiting: for its run's slot, for the metrics and, if it lasts, in the journal.
class AttemptGate::WaitScope {
 public:
  explicit WaitScope(AttemptGate& gate) : gate_(gate), run_(gate.run_) {
    ++gate_.target_.waiting_call_count;
    if (run_.slot) run_.slot->begin_wait();
    timer_ = gate_.clock_.schedule_timer(visible_wait_delay, [this] {
      is_visible_ = true;
      publish();
    });
  }
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    --gate_.target_.waiting_call_count;
    if (run_.slot) run_.slot->end_wait();
    if (!name_.empty()) close_wait(run_, gate_.path_, name_);
  }

  void set_kind(Wait::Kind kind) {
    if (std::exchange(kind_, kind) != kind && is_visible_) publish();
  }

 private:
  void publish() {
    if (!name_.empty()) close_wait(run_, gate_.path_, name_);
    name_ = format_wait_name(gate_.path_, kind_, 1);
    JsonObjectBuilder details;
    details.set_if_nonempty("tool", gate_.target_.tool).set_if_nonempty("model", gate_.target_.model);
    details.set("reason", kind_ == Wait::Kind::permit
                              ? "other calls are using its `rate` or `concurrency`, or the worker's slots"
                              : gate_.get_reason());
    open_wait(run_, name_, {kind_, gate_.path_, details.build_object()});
  }

  AttemptGate& gate_;
  RunContext& run_;
  Wait::Kind kind_ = Wait::Kind::permit;
  bool is_visible_ = false;
  std::string name_;  // of the open wait
  Clock::Timer timer_;
};

AttemptGate::AttemptGate(RunContext& run, const std::string& path, const TrafficControl& traffic,
                         const workflows::CallPolicy& policy, Duration initial_backoff)
    : run_(run),
      clock_(*run.get_services().clock),
      path_(path),
      target_(*traffic.target),
      throttle_(traffic.throttle.get()),
      policy_(policy),
      retry_(policy, initial_backoff, run.waits_out_outages),
      ticket_(run.get_services().traffic.issue_ticket()) {
  if (const RetryState& state = run.get_projection().get_retry_state(path); state.failing_since || state.waiting_since)
    retry_.restore(state, get_time() - run.now());
}

bool AttemptGate::try_admit() {
  if (throttle_ != nullptr || retry_.get_failure_count() > 0 || get_circuit_delay() > Duration::zero()) return false;
  holds_slot_ = run_.slot && run_.slot->try_begin_attempt();
  if (holds_slot_ || !run_.slot) pass_ = target_.backpressure->try_acquire_permit();
  pass_ ? start_attempt() : end_attempt();
  return pass_ != nullptr;
}

Task<AttemptGate::Admission> AttemptGate::admit(std::stop_token stop, bool has_fallback) {
  WaitScope wait(*this);
  while (!stop.stop_requested()) {
    if (get_long_delay()) co_return Admission::deferred;
    const bool is_circuit_open = get_circuit_delay() > Duration::zero();
    if (has_fallback && (is_circuit_open || target_.backpressure->count_consecutive_pauses() >= policy_.attempts))
      co_return Admission::rerouted;
    if (const Duration backoff = retry_.get_remaining_backoff(get_time());
        backoff > Duration::zero() && last_cause_ != FailureCause::rate_limit) {
      wait.set_kind(Wait::Kind::outage);
      co_await clock_.sleep_for(backoff, stop);
      continue;
    }
    if (is_circuit_open && can_wait_for_circuit()) {
      wait.set_kind(Wait::Kind::outage);
      co_await sleep_until_circuit_changes(stop);
      continue;
    }
    target_.breaker.record_request(get_tenant(), get_time());

    if (target_.backpressure->is_limiting()) wait.set_kind(Wait::Kind::rate_limit);
    co_await acquire_pass(stop, has_fallback);
    if (pass_ && co_await acquire_permit_and_slot(wait, stop)) {
      start_attempt();
      co_return Admission::admitted;
    }
    end_attempt();
    if (run_.slot && target_.backpressure->get_remaining_pause() > Duration::zero()) run_.slot->release_if_idle();
  }
  co_return Admission::stopped;
}

std::optional<Duration> AttemptGate::get_long_delay() const {
  const Duration pause = is_overdue() ? Duration::zero() : target_.backpressure->get_remaining_pause();
  const Duration delay = std::max(retry_.get_remaining_backoff(get_time()), pause);
  // A batch has no worker to come back for the run.
  const bool is_batch = run_.waits_out_outages && !run_.slot;
  if (delay <= (is_batch ? std::max(policy_.retry_for, max_in_process_delay) : max_in_process_delay))
    return std::nullopt;
  return delay;
}

std::string AttemptGate::get_reason() const {
  if (!last_reason_.empty()) return last_reason_;
  return get_circuit_delay() > Duration::zero() ? "other calls to it have been failing"
                                                : "another call to it was rate limited";
}

bool AttemptGate::can_wait_for_circuit() const { return run_.waits_out_outages && !is_overdue(); }

Task<> AttemptGate::wait_for_circuit(std::stop_token stop) {
  WaitScope wait(*this);
  wait.set_kind(get_circuit_delay() > Duration::zero() ? Wait::Kind::outage : Wait::Kind::rate_limit);
  co_await sleep_until_circuit_changes(std::move(stop));
}

Task<> AttemptGate::sleep_until_circuit_changes(std::stop_token stop) {
  retry_.record_wait(get_time());
  const Duration probe_delay = std::max(get_circuit_delay(), target_.backpressure->get_remaining_pause()) +
                               probe_penalty * std::min(retry_.get_failure_count(), 20);
  const Duration delay = std::min(probe_delay, retry_.get_deadline(target_.last_success_at) - get_time());
  std::stop_source closed;
  const auto wake = [&closed] { closed.request_stop(); };
  const std::stop_callback on_stop(stop, wake);
  const std::stop_callback on_close(target_.circuit_closed.get_token(), wake);
  co_await clock_.sleep_for(delay, closed.get_token());
}

/// Leaves `pass_` null if the caller must look at its state again.
Task<> AttemptGate::acquire_pass(std::stop_token stop, bool has_fallback) {
  Backpressure& backpressure = *target_.backpressure;
  if (backpressure.is_limiting()) retry_.record_wait(get_time());
  // A call at its deadline has its last attempt after the current pause, without waiting for its turn.
  if (is_overdue()) {
    const Duration pause = backpressure.get_remaining_pause();
    if (co_await clock_.sleep_for(pause > max_in_process_delay ? Duration::zero() : pause, stop))
      pass_ = backpressure.force_permit();
    co_return;
  }
  // The shared pause is at most `retry_for`, and may be shorter than this call's own Retry-After.
  if (const Duration backoff = retry_.get_remaining_backoff(get_time()); backoff > backpressure.get_remaining_pause()) {
    co_await clock_.sleep_for(backoff, stop);
    co_return;
  }
  std::stop_source timeout;
  const auto expire = [&timeout] { timeout.request_stop(); };
  const std::stop_callback on_stop(stop, expire);
  const Time deadline = retry_.get_deadline(target_.last_success_at);
  Duration delay = deadline == Time::max() ? recheck_interval : deadline - get_time();
  if (has_fallback) delay = std::min(delay, recheck_interval);
  const Clock::Timer timer = clock_.schedule_timer(delay, expire);
  pass_ = co_await backpressure.acquire_permit(get_tenant(), ticket_, timeout.get_token());
}

/// Returns false if the attempt must queue again.
Task<bool> AttemptGate::acquire_permit_and_slot(WaitScope& wait, std::stop_token stop) {
  const bool ignores_pause = is_overdue();
  if (throttle_ != nullptr) {
    wait.set_kind(Wait::Kind::permit);
    permit_ = co_await throttle_->acquire_permit(get_tenant(), ticket_, stop);
    if (!permit_) co_return false;
  }
  if (run_.slot) holds_slot_ = co_await run_.slot->begin_attempt(stop);
  // Another process may have begun a pause during those waits.
  if (target_.backpressure->is_stale()) co_await target_.backpressure->refresh();
  const auto may_start = [&] {
    return !stop.stop_requested() && (ignores_pause || target_.backpressure->get_remaining_pause() == Duration::zero());
  };
  if (throttle_ == nullptr) co_return may_start();
  if (!may_start()) {
    throttle_->cancel_start();
    co_return false;
  }
  if (!co_await throttle_->try_start()) co_return false;
  co_return may_start();
}

void AttemptGate::start_attempt() {
  target_.breaker.record_request(get_tenant(), get_time());
  started_at_ = target_.backpressure->record_start();
}

void AttemptGate::record_success() {
  target_.backpressure->record_acceptance();
  target_.last_success_at = get_time();
  if (target_.breaker.record_success(get_tenant())) std::exchange(target_.circuit_closed, {}).request_stop();
  end_attempt();
}

AttemptCharge AttemptGate::record_failure(FailureCause cause, std::optional<Duration> retry_after,
                                          const std::string& reason) {
  const Time now = get_time();
  if (cause == FailureCause::rate_limit) {
    target_.backpressure->record_rejection(
        started_at_, retry_after.transform([this](Duration delay) { return std::min(delay, policy_.retry_for); }));
  } else {
    target_.backpressure->record_acceptance();
  }
  if (cause == FailureCause::outage) target_.breaker.record_failure(get_tenant(), now);
  last_cause_ = cause;
  last_reason_ = truncate_with_ellipsis(reason, max_wait_reason_bytes);
  end_attempt();
  return retry_.record_failure(cause, retry_after, target_.last_success_at, now, run_.get_id() + path_);
}

void AttemptGate::end_attempt() {
  permit_.reset();
  pass_.reset();
  if (std::exchange(holds_slot_, false)) run_.slot->end_attempt();
}

}  // namespace stepwell::engine
