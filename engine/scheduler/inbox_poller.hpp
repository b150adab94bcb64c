#pragma once

#include <map>

#include "runtime/run_context.hpp"

namespace stepwell::engine {

/// Periodically flushes the journals of the runs that this engine is executing, reads the inboxes that have
/// messages, and passes on the wake-ups from the queues of keys.
class InboxPoller {
 public:
  explicit InboxPoller(EngineServices& services) : services_(services) {}

  void add_run(RunContext& run);
  void remove_run(RunContext& run);
  /// Has the run read its inbox, if this engine is executing it.
  void notify_run(storage::RunKey key) const;
  /// Returns false if this engine is not executing the run of `waiter`.
  bool wake_waiter(const storage::Waiter& waiter) const;
  /// Asks the store which runs have messages, without awaiting the answer.
  void start_poll();

 private:
  void schedule_tick();
  Task<> poll_store();

  EngineServices& services_;
  std::map<storage::RunKey, RunContext*> runs_;
  Clock::Timer timer_;
  std::size_t poll_count_ = 0;  // in flight
};

}  // namespace stepwell::engine
