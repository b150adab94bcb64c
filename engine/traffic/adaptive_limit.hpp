#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

#include <stepwell/base/time.hpp>

namespace stepwell::engine {

/// Learns from HTTP 429 responses what rate and concurrency a target takes. There is no limit until the first one.
///
/// A 429 starts a pause. What the target accepted just before it becomes the ceiling. After the pause, requests are
/// paced slightly below that ceiling, and the limits grow exponentially through it until the next 429, or until they
/// are lifted. As each 429 costs a pause, growth slows down whenever one confirms the ceiling. Times are monotonic.
class AdaptiveLimit {
 public:
  Duration get_remaining_pause(Time now) const { return std::max(pause_end_ - now, Duration::zero()); }
  /// The pauses in a row, up to the current one, between which the target has accepted nothing. 0 outside a pause.
  int count_consecutive_pauses(Time now) const { return now < pause_end_ ? refused_interval_count_ + 1 : 0; }
  bool is_limiting() const { return needs_estimate_ || max_rate_ > 0; }
  /// Returns the delay until a request may start, or nothing if one of the `in_flight_count` requests must end first or
  /// the limit must grow.
  std::optional<Duration> get_delay(std::int64_t in_flight_count, Time now);

  /// A request has been allowed to start. It counts against the pace.
  void record_grant(Time now);
  void record_start(Time now);
  /// `in_flight_count` includes the request that was accepted.
  void record_acceptance(std::int64_t in_flight_count) { peak_in_flight_ = std::max(peak_in_flight_, in_flight_count); }
  /// The request that started at `started_at` got a 429. Returns the remaining pause.
  Duration record_rejection(Time started_at, std::optional<Duration> retry_after, Time now);
  /// Starts a pause, or extends the current one.
  void pause(Duration duration, Time now);

 private:
  double get_growth_factor(Time now) const;
  void estimate_ceiling(std::int64_t in_flight_count);

  std::deque<Time> start_times_;     // of the latest requests that were not rejected
  std::int64_t peak_in_flight_ = 0;  // since `resumed_at_`
  Time pause_start_, pause_end_, resumed_at_;
  bool needs_estimate_ = false;
  int refused_interval_count_ = 0;  // in a row, between two pauses with no request accepted

  double max_rate_ = 0;               // per second; 0 for no limit
  std::int64_t max_concurrency_ = 0;  // 0 for no limit
  Duration growth_period_{};          // from the end of a pause until the ceiling is reached
  std::chrono::sys_time<std::chrono::microseconds> next_start_;
};

}  // namespace stepwell::engine
