#include "runtime/retry_policy.hpp"

#include <algorithm>

namespace stepwell::engine {

void RetryPolicy::restore(const RetryState& state, Duration clock_offset) {
  if (state.failing_since) failing_since_ = *state.failing_since + clock_offset;
  if (state.waiting_since) waiting_since_ = *state.waiting_since + clock_offset;
}

Time RetryPolicy::get_deadline(Time last_success_at) const {
  Time deadline = Time::max();
  if (failing_since_) deadline = *failing_since_ + policy_.retry_for;
  if (waiting_since_) deadline = std::min(deadline, std::max(*waiting_since_, last_success_at) + policy_.retry_for);
  return deadline;
}

AttemptCharge RetryPolicy::record_failure(FailureCause cause, std::optional<Duration> retry_after, Time last_success_at,
                                          Time now, std::string_view jitter_seed) {
  ++failure_count_;
  // After a 429, the pause that all calls share takes the place of a backoff.
  const Duration backoff = cause == FailureCause::rate_limit
                               ? Duration::zero()
                               : compute_backoff(initial_backoff_, failure_count_, jitter_seed);
  retry_at_ = now + retry_after.value_or(backoff);
  const bool is_excused = cause == FailureCause::rate_limit ||
                          (cause == FailureCause::outage && waits_out_outages_ && !policy_.is_attempts_explicit);
  if (!is_excused) return AttemptCharge::one;

  const bool is_first = !failing_since_;
  failing_since_ = failing_since_.value_or(now);
  const Time deadline = get_deadline(last_success_at);
  if (!retry_after) retry_at_ = std::min(retry_at_, deadline);
  // The default yields to a Retry-After that ends after it, as a durable timer costs nothing.
  const bool is_too_late = policy_.is_retry_for_explicit ? now >= deadline || retry_at_ > deadline
                                                         : now >= deadline && !(is_first && retry_after);
  return is_too_late ? AttemptCharge::all : AttemptCharge::none;
}

}  // namespace stepwell::engine
