#pragma once

#include <list>
#include <string>

#include <stepwell/base/async.hpp>

#include "traffic/backoff.hpp"

namespace stepwell::engine {

/// Holds the attempts that could not start because the process had no free file descriptor.
class FileDescriptorWaitQueue {
 public:
  /// Completes when this caller is notified, or after a backoff that grows with `wait_count`, its waits in a row.
  Task<> wait(Clock& clock, int wait_count, std::string jitter_seed, std::stop_token stop) {
    AsyncConditionVariable condition;
    const auto iterator = waiters_.insert(waiters_.end(), &condition);
    const Clock::Timer timer = clock.schedule_timer(compute_backoff(initial_model_backoff, wait_count, jitter_seed),
                                                    [&condition] { condition.notify_all(); });
    co_await condition.wait(stop);
    waiters_.erase(iterator);
  }

  /// Call it when an attempt has ended, and may have freed a descriptor.
  void notify_one() {
    if (waiters_.empty()) return;
    waiters_.front()->notify_all();
    // The waiter removes itself only once it runs, and the next notification may come before that.
    waiters_.splice(waiters_.end(), waiters_, waiters_.begin());
  }

 private:
  std::list<AsyncConditionVariable*> waiters_;
};

}  // namespace stepwell::engine
