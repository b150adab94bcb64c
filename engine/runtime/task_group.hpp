#pragma once

#include <functional>
#include <limits>
#include <list>
#include <map>
#include <ranges>
#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Runs tasks concurrently. A task that suspends frees its slot, and is executed again when its path is woken. After a
/// failure the others start nothing more, and what they have in flight finishes.
class TaskGroup {
 public:
  using Work =
      std::function<Task<Outcome>(const ExecutionContext& context, std::size_t index, const std::string& path)>;
  using SuccessHandler = std::function<void(std::size_t index, const Json& value)>;

  TaskGroup(const ExecutionContext& context, Work work, SuccessHandler on_success,
            std::size_t max_concurrency = std::numeric_limits<std::size_t>::max());

  /// May be called from `on_success`.
  void add_task(std::size_t index, std::string path);
  /// `refill` is called whenever no task is ready, and may add one. `notify` says that it has a new one to add.
  void set_refill(std::function<void()> refill) { refill_ = std::move(refill); }
  void notify() { changed_.notify_all(); }
  bool is_draining() const { return cancellation_.is_draining(); }
  /// After `join`, the indexes of the tasks that are suspended.
  auto get_suspended_indexes() const { return std::views::keys(branches_); }

  /// Completes when no task is running or ready. Returns the first failure; else stopped or suspended, if any task was.
  Task<Outcome> join();

 private:
  struct QueuedTask {
    std::size_t index;
    std::string path;
  };
  struct Branch {
    std::string path;
    bool is_suspended = false;
    bool is_woken = false;
  };

  bool has_ready_task();
  Task<> run_queued_tasks(QueuedTask task);
  void wake_branch(std::size_t index);
  void requeue(std::size_t index, Branch& branch);

  CancellationScope cancellation_;
  ExecutionContext context_;
  Work work_;
  SuccessHandler on_success_;
  std::function<void()> refill_;
  std::size_t max_concurrency_;
  std::size_t worker_count_ = 0;
  std::list<QueuedTask> ready_;
  std::map<std::size_t, Branch> branches_;  // started, and not finished
  Outcome combined_outcome_;
  AsyncConditionVariable changed_;
};

}  // namespace stepwell::engine
