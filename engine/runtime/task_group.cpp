#include "runtime/task_group.hpp"

#include <stepwell/base/offload.hpp>

namespace stepwell::engine {

/// Tasks that need no I/O would otherwise keep the executor until the last has ended.
constexpr std::size_t tasks_per_yield = 128;

TaskGroup::TaskGroup(const ExecutionContext& context, Work work, SuccessHandler on_success, std::size_t max_concurrency)
    : cancellation_(*context.cancellation),
      context_(context.with(cancellation_)),
      work_(std::move(work)),
      on_success_(std::move(on_success)),
      max_concurrency_(max_concurrency) {}

void TaskGroup::add_task(std::size_t index, std::string path) {
  ready_.push_back({index, std::move(path)});
  if (worker_count_ < max_concurrency_) changed_.notify_all();
}

bool TaskGroup::has_ready_task() {
  if (ready_.empty() && refill_) refill_();
  return !ready_.empty();
}

Task<Outcome> TaskGroup::join() {
  for (bool has_requeued = false;;) {
    while (worker_count_ < max_concurrency_ && has_ready_task()) {
      QueuedTask task = std::move(ready_.front());
      ready_.pop_front();
      ++worker_count_;
      spawn(context_.run->get_services().executor, run_queued_tasks(std::move(task)));
    }
    if (worker_count_ > 0) {
      co_await changed_.wait();
    } else if (cancellation_.is_draining() && !std::exchange(has_requeued, true)) {
      // A task that suspended before the cancellation runs once more, to release what it holds.
      for (auto& [index, branch] : branches_) requeue(index, branch);
    } else {
      break;
    }
  }
  for (const auto& [index, branch] : branches_) context_.run->get_wakeups().remove_listener(branch.path);
  if (combined_outcome_.has_value() && !branches_.empty()) co_return Outcome::suspended();
  co_return combined_outcome_;
}

Task<> TaskGroup::run_queued_tasks(QueuedTask task) {
  WakeupScheduler& wakeups = context_.run->get_wakeups();
  for (std::size_t task_count = 1;; ++task_count) {
    const auto [entry, is_new] = branches_.try_emplace(task.index, Branch{task.path});
    if (is_new) wakeups.add_listener(task.path, [this, index = task.index] { wake_branch(index); });
    Branch& branch = entry->second;
    branch.is_woken = false;

    const Outcome outcome = co_await catch_errors(*context_.run, task.path, work_(context_, task.index, task.path));
    if (outcome.is_suspended()) {
      branch.is_suspended = true;
      if (branch.is_woken) requeue(task.index, branch);
    } else {
      wakeups.remove_listener(task.path);
      branches_.erase(entry);
      if (outcome.get_kind() > combined_outcome_.get_kind()) combined_outcome_ = outcome;
      if (outcome.is_failed()) cancellation_.drain();
      if (outcome.has_value() && on_success_) on_success_(task.index, outcome.get_value());
    }

    if (task_count % tasks_per_yield == 0) co_await yield_to_executor();
    if (!has_ready_task()) break;
    task = std::move(ready_.front());
    ready_.pop_front();
  }
  if (--worker_count_ == 0) changed_.notify_all();
}

void TaskGroup::wake_branch(std::size_t index) {
  Branch& branch = branches_.at(index);
  branch.is_woken = true;
  requeue(index, branch);
}

void TaskGroup::requeue(std::size_t index, Branch& branch) {
  if (std::exchange(branch.is_suspended, false)) add_task(index, branch.path);
}

}  // namespace stepwell::engine
