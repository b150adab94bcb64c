#pragma once

#include <optional>
#include <string>

#include "runtime/execution_context.hpp"
#include "runtime/retry_policy.hpp"

namespace stepwell::engine {

/// Admits the attempts of one tool call or model request at one target, one at a time. An attempt waits for, in order:
/// its backoff, a closed circuit, the end of a 429's pause, a permit, and a worker slot. The run holds no slot
/// meanwhile.
class AttemptGate {
 public:
  enum class Admission : std::uint8_t {
    admitted,  ///< call `end_attempt` or one of the `record_` functions afterwards
    stopped,
    deferred,  ///< the caller must open a pause of `get_long_delay`
    rerouted,  ///< there is a fallback, and the circuit is open or the target keeps answering 429
  };

  AttemptGate(RunContext& run, const std::string& path, const TrafficControl& traffic,
              const workflows::CallPolicy& policy, Duration initial_backoff);
  AttemptGate(const AttemptGate&) = delete;
  AttemptGate& operator=(const AttemptGate&) = delete;
  ~AttemptGate() { end_attempt(); }

  /// Admits the attempt if it needs no wait.
  bool try_admit();
  /// Throws `StoreError`.
  Task<Admission> admit(std::stop_token stop, bool has_fallback = false);
  /// The time until the next attempt, if that is too long to spend in this process.
  std::optional<Duration> get_long_delay() const;
  /// Why the call is waiting.
  std::string get_reason() const;
  /// Call it when a pause of `get_long_delay` has ended.
  void end_pause() { retry_.clear_backoff(); }

  /// Whether the call may still wait for an open circuit, instead of trying it.
  bool can_wait_for_circuit() const;
  /// Waits until the circuit closes or may be probed, and a pause has ended.
  Task<> wait_for_circuit(std::stop_token stop);

  /// Each ends the attempt. A refusal is a success of the target.
  void record_success();
  AttemptCharge record_failure(FailureCause cause, std::optional<Duration> retry_after, const std::string& reason);
  void end_attempt();

 private:
  class WaitScope;

  Time get_time() const { return clock_.get_monotonic_time(); }
  const std::string& get_tenant() const { return run_.get_identity().tenant; }
  Duration get_circuit_delay() const { return target_.breaker.get_delay(get_tenant(), get_time()); }
  bool is_overdue() const { return get_time() >= retry_.get_deadline(target_.last_success_at); }
  Task<> sleep_until_circuit_changes(std::stop_token stop);
  Task<> acquire_pass(std::stop_token stop, bool has_fallback);
  Task<bool> acquire_permit_and_slot(WaitScope& wait, std::stop_token stop);
  void start_attempt();

  RunContext& run_;
  Clock& clock_;
  const std::string& path_;
  Target& target_;
  Throttle* throttle_;
  const workflows::CallPolicy& policy_;
  RetryPolicy retry_;
  std::uint64_t ticket_;
  FailureCause last_cause_ = FailureCause::other;
  std::string last_reason_;
  PermitQueue::Permit pass_;  // of the target's `Backpressure`
  PermitQueue::Permit permit_;
  bool holds_slot_ = false;
  Time started_at_;
};

}  // namespace stepwell::engine
