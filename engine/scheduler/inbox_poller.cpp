#include "scheduler/inbox_poller.hpp"

namespace stepwell::engine {

constexpr Duration inbox_poll_interval{100};

void InboxPoller::add_run(RunContext& run) {
  runs_[run.get_journal().get_claim().run] = &run;
  if (!timer_) schedule_tick();
}

void InboxPoller::remove_run(RunContext& run) {
  runs_.erase(run.get_journal().get_claim().run);
  if (runs_.empty()) timer_.reset();
}

void InboxPoller::notify_run(storage::RunKey key) const {
  if (const auto found = runs_.find(key); found != runs_.end()) found->second->get_journal().schedule_inbox_poll();
}

bool InboxPoller::wake_waiter(const storage::Waiter& waiter) const {
  const auto found = runs_.find(waiter.run);
  if (found != runs_.end()) found->second->wake_waiter(waiter.path);
  return found != runs_.end();
}

void InboxPoller::schedule_tick() {
  timer_ = services_.clock->schedule_timer(inbox_poll_interval, [this] {
    schedule_tick();
    for (const auto& [key, run] : runs_) run->get_journal().schedule_flush();
    if (poll_count_ == 0) start_poll();
  });
}

void InboxPoller::start_poll() { services_.background_tasks.spawn_task(poll_store()); }

Task<> InboxPoller::poll_store() {
  ++poll_count_;
  try {
    const storage::PolledChanges changes = co_await services_.get_store().poll_changes();
    for (const storage::RunKey key : changes.runs) notify_run(key);
    for (const storage::Waiter& waiter : changes.woken_waiters) wake_waiter(waiter);
  } catch (const std::exception&) {
    // Ignored: a store that cannot be read will fail the next write, which reports it.
  }
  --poll_count_;
}

}  // namespace stepwell::engine
