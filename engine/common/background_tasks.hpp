#pragma once

#include <memory>
#include <utility>

#include <stepwell/base/async.hpp>

namespace stepwell::engine {

/// Runs the tasks that nothing awaits, and counts them so that a shutdown can wait for them.
class BackgroundTasks {
 public:
  /// Each task keeps `owner` alive. `ended` is notified when the last one ends.
  BackgroundTasks(const Executor& executor, const std::weak_ptr<void>& owner, AsyncConditionVariable& ended)
      : executor_(executor), owner_(owner), ended_(ended) {}

  /// Ignores the exception of `task`, and keeps `state` alive for it. Does nothing after `close`.
  void spawn_task(Task<> task, std::shared_ptr<void> state = nullptr) {
    if (is_closed_) return;
    ++task_count_;
    spawn(executor_, std::move(task),
          [this, owner = owner_.lock(), state = std::move(state)](const std::exception_ptr&) mutable {
            state.reset();  // before `owner`, whose members it may refer to
            if (--task_count_ == 0) ended_.notify_all();
          });
  }
  bool is_idle() const { return task_count_ == 0; }
  void close() { is_closed_ = true; }

 private:
  const Executor& executor_;
  const std::weak_ptr<void>& owner_;
  AsyncConditionVariable& ended_;
  std::size_t task_count_ = 0;
  bool is_closed_ = false;
};

}  // namespace stepwell::engine
