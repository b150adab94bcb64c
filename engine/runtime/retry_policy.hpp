#pragma once

#include <optional>
#include <string>

#include <stepwell/engine/run_projection.hpp>

#include "traffic/backoff.hpp"

namespace stepwell::engine {

enum class FailureCause : std::uint8_t {
  rate_limit,  ///< HTTP 429
  outage,      ///< the target is unavailable, whatever the input
  other,
};

/// Decides what each failed attempt of one tool call or model request costs, and when the next one is due. A 429 spends
/// no attempt. Nor does an outage, where outages are waited out and `attempts` is not written. `retry_for` bounds both.
/// Times are monotonic.
class RetryPolicy {
 public:
  RetryPolicy(const workflows::CallPolicy& policy, Duration initial_backoff, bool waits_out_outages)
      : policy_(policy), initial_backoff_(initial_backoff), waits_out_outages_(waits_out_outages) {}

  /// Continues from the journal's `state`. `clock_offset` converts its wall-clock times.
  void restore(const RetryState& state, Duration clock_offset);
  /// The call has begun to wait for a rate limit or an outage.
  void record_wait(Time now) { waiting_since_ = waiting_since_.value_or(now); }
  /// When the call stops waiting. Until it has failed itself, that is postponed by every success of another call.
  Time get_deadline(Time last_success_at) const;
  AttemptCharge record_failure(FailureCause cause, std::optional<Duration> retry_after, Time last_success_at, Time now,
                               std::string_view jitter_seed);
  Duration get_remaining_backoff(Time now) const { return std::max(retry_at_ - now, Duration::zero()); }
  void clear_backoff() { retry_at_ = Time(); }
  int get_failure_count() const { return failure_count_; }

 private:
  const workflows::CallPolicy& policy_;
  Duration initial_backoff_;
  bool waits_out_outages_;
  int failure_count_ = 0;
  std::optional<Time> failing_since_, waiting_since_;
  Time retry_at_;
};

}  // namespace stepwell::engine
