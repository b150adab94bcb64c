// Synchronization and timers for coroutines. Unless stated otherwise, nothing here is thread-safe: use it on one
// strand. Cancellation is by stop token, never by Asio's cancellation slots.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include <stepwell/base/task.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell {

/// Queues `work` on `executor`. Thread-safe.
void post(const Executor& executor, std::function<void()> work);

/// Starts `task`, possibly before returning. `on_complete` gets its exception, or null. Without `on_complete`, an
/// exception propagates out of the executor's `run`.
void spawn(const Executor& executor, Task<> task, std::function<void(std::exception_ptr)> on_complete = {});

/// Runs `task` on `executor`, ignoring the caller's cancellation, and resumes on the caller's executor.
Task<> run_on(Executor executor, Task<> task);

/// A condition variable for coroutines. A notification wakes only the current waiters, so wait in a loop on a
/// predicate.
class AsyncConditionVariable {
 public:
  AsyncConditionVariable() = default;
  AsyncConditionVariable(const AsyncConditionVariable&) = delete;
  AsyncConditionVariable& operator=(const AsyncConditionVariable&) = delete;

  Task<> wait();
  /// Also returns when `stop` is requested.
  Task<> wait(std::stop_token stop);
  /// Queues the waiters for resumption, in FIFO order.
  void notify_all();

 private:
  struct Waiter;
  Waiter* first_ = nullptr;
  Waiter* last_ = nullptr;
};

/// A time source with timers. Tests substitute a virtual clock.
class Clock {
  struct Entry;
  using Entries = std::multimap<Time, Entry*>;

 public:
  /// Destroying it cancels the timer. It must not outlive its clock.
  using Timer = std::shared_ptr<Entry>;

  virtual ~Clock() = default;
  /// The wall clock, for times that are stored. It may step in either direction.
  virtual Time now() const = 0;
  /// A time with an arbitrary origin that never steps, for durations within a process.
  virtual Time get_monotonic_time() const { return now(); }

  /// Calls `callback` once, after `delay` of monotonic time.
  [[nodiscard]] Timer schedule_timer(Duration delay, std::function<void()> callback);
  /// The same, for the delay from `now()` to `when`. A later step of the wall clock does not move it.
  [[nodiscard]] Timer schedule_timer(Time when, std::function<void()> callback) {
    return schedule_timer(when - now(), std::move(callback));
  }
  /// Each returns false if `stop` was requested.
  Task<bool> sleep_for(Duration delay, std::stop_token stop);
  Task<bool> sleep_until(Time when, std::stop_token stop) { return sleep_for(when - now(), std::move(stop)); }

 protected:
  /// In monotonic time.
  std::optional<Time> get_next_deadline() const;
  void fire_expired_timers();
  /// Called when `get_next_deadline()` may have changed.
  virtual void reschedule() = 0;

 private:
  Entries entries_;
};

/// Returns the system clock. It keeps `executor` busy only while a timer is pending.
std::shared_ptr<Clock> make_real_clock(const Executor& executor);

}  // namespace stepwell
