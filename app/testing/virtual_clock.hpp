#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include <stepwell/base/async.hpp>

namespace stepwell::testing {

/// A clock that skips the time in which an engine only waits. Use it only on the engine's executor.
///
/// The engine always has background timers, such as the inbox poll, so a pending timer does not show that it is idle.
/// It is idle if it runs no user code, and has not read the clock during a round trip through the store's queues.
class VirtualClock final : public Clock {
 public:
  struct Probes {
    /// Whether a tool or a model is working. Timers then take real time, so that its timeout is fair.
    std::function<bool()> is_user_code_running;
    /// Completes after every store operation that has been submitted.
    std::function<Task<>()> await_store;
  };

  /// `time` must outlive the clock.
  VirtualClock(const Executor& executor, std::atomic<Time>& time, Probes probes)
      : executor_(executor), time_(time), probes_(std::move(probes)), real_clock_(make_real_clock(executor)) {}

  Time now() const override {
    was_read_ = true;
    return time_;
  }

  /// Fires each timer that is due within `duration`, at its own time.
  void advance(Duration duration);
  /// Awaits `operation`. The clock advances by itself only meanwhile.
  Task<> run_with_time_skipping(Task<> operation);
  /// Call it when `is_user_code_running` may have become false.
  void notify_change() { changed_.notify_all(); }

 private:
  void reschedule() override { changed_.notify_all(); }
  Task<> skip_idle_time();
  Task<> await_deadline_in_real_time(Time deadline);

  Executor executor_;
  std::atomic<Time>& time_;
  Probes probes_;
  std::shared_ptr<Clock> real_clock_;
  mutable bool was_read_ = false;
  bool is_skipping_enabled_ = false;
  AsyncConditionVariable changed_;
};

}  // namespace stepwell::testing
