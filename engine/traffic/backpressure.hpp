#pragma once

#include <memory>
#include <string>

#include "traffic/adaptive_limit.hpp"
#include "traffic/permit_queue.hpp"
#include "traffic/traffic_environment.hpp"

namespace stepwell::engine {

/// A longer delay is a durable timer, which holds no process.
inline constexpr Duration max_in_process_delay = std::chrono::seconds(60);

/// Handles HTTP 429 (rate limit) for one tool or model: it pauses every call, and then admits them within an
/// `AdaptiveLimit`. A pause is also written to the store's key `key`, from which the other processes learn of it.
class Backpressure final : public PermitQueue, public std::enable_shared_from_this<Backpressure> {
 public:
  Backpressure(TrafficEnvironment environment, std::string key)
      : environment_(std::move(environment)), key_(std::move(key)) {}

  Duration get_remaining_pause() const { return limit_.get_remaining_pause(get_time()); }
  int count_consecutive_pauses() const { return limit_.count_consecutive_pauses(get_time()); }
  /// Whether a 429 still limits the calls.
  bool is_limiting() const { return limit_.is_limiting(); }

  /// Whether the next permit must wait for a read of the store.
  bool is_stale() const;
  /// Completes once that read has ended.
  Task<> refresh();

  // The holder of a permit calls the first, and then at most one of the others.
  /// Returns the monotonic time.
  Time record_start();
  void record_acceptance() { limit_.record_acceptance(get_permit_count()); }
  void record_rejection(Time started_at, std::optional<Duration> retry_after);

 private:
  Time get_time() const { return environment_.clock.get_monotonic_time(); }
  bool can_grant() override;
  void record_grant() override { limit_.record_grant(get_time()); }
  void reject_waiters_if_long();
  void start_read();
  Task<> read_shared_pause();
  void apply_shared_pause(std::string stored);
  Task<> write_shared_pause();

  TrafficEnvironment environment_;
  std::string key_;
  AdaptiveLimit limit_;
  Clock::Timer timer_;
  std::optional<Time> read_at_;
  bool is_reading_ = false;
  AsyncConditionVariable read_ended_;
  Time shared_until_;        // the monotonic end of the latest pause that the store has
  std::string known_pause_;  // the latest value of `key_` that has been applied
};

}  // namespace stepwell::engine
