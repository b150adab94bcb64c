#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <stepwell/base/async.hpp>

namespace stepwell::engine {

/// Passes a value from any thread to an executor. Updates are merged until the value is taken, so at most one handler
/// is queued. Create it with `std::make_shared`. Only `update` is thread-safe, and after `close` it does nothing, so a
/// sender may outlive the receiver and the executor.
template <class T>
class ExecutorMailbox : public std::enable_shared_from_this<ExecutorMailbox<T>> {
 public:
  /// `on_ready` runs on `executor` after the first update since the last `take`.
  ExecutorMailbox(Executor executor, std::function<void()> on_ready)
      : executor_(std::move(executor)), on_ready_(std::move(on_ready)) {}

  /// Calls `merge` with the pending value, which is `T()` if there was none.
  template <class Merge>
  void update(const Merge& merge) {
    const std::lock_guard lock(mutex_);
    if (!executor_) return;
    if (!pending_) {
      pending_.emplace();
      post(executor_, [self = this->shared_from_this()] {
        if (self->executor_) self->on_ready_();
      });
    }
    merge(*pending_);
  }

  std::optional<T> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(pending_, std::nullopt);
  }

  /// A pending value can still be taken.
  void close() {
    const std::lock_guard lock(mutex_);
    executor_ = nullptr;
  }

 private:
  std::mutex mutex_;
  Executor executor_;  // null once closed
  std::function<void()> on_ready_;
  std::optional<T> pending_;
};

}  // namespace stepwell::engine
