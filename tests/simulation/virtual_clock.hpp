#pragma once

#include <algorithm>

#include <stepwell/base/async.hpp>

namespace stepwell::simulation {

/// A clock that moves only when `advance_to_next_timer` or `step_wall_clock` is called. Its two times have different
/// origins, so code that confuses them fails.
class VirtualClock final : public Clock {
 public:
  Time now() const override { return monotonic_time_ + wall_offset_; }
  Time get_monotonic_time() const override { return monotonic_time_; }
  Task<bool> sleep(Duration duration, std::stop_token stop = {}) { return sleep_for(duration, std::move(stop)); }

  /// Moves to the earliest deadline and fires its timers. Returns false if no timer is scheduled.
  bool advance_to_next_timer() {
    const auto next = get_next_deadline();
    if (!next) return false;
    monotonic_time_ = std::max(monotonic_time_, *next);
    fire_expired_timers();
    return true;
  }

  /// Adds `offset`, which may be negative, to `now()`. The monotonic time and the timers do not move.
  void step_wall_clock(Duration offset) { wall_offset_ += offset; }

 private:
  void reschedule() override {}

  Time monotonic_time_{std::chrono::hours(1'000)};
  Duration wall_offset_ = std::chrono::hours(499'000);
};

}  // namespace stepwell::simulation
