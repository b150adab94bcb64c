#pragma once

#include <memory>
#include <string>

#include "runtime/run_context.hpp"
#include "scheduler/inbox_poller.hpp"
#include "scheduler/run_lock.hpp"
#include "scheduler/run_queries.hpp"
#include "scheduler/run_queue.hpp"

namespace stepwell::engine {

/// Claims stored runs, loads them and executes them. A caller holds the run's lock, except for `resume_run`.
class RunManager {
 public:
  enum class Purpose : std::uint8_t { resume, cancel };

  explicit RunManager(EngineServices& services) : services_(services) {}

  Task<RunState> resume_run(std::string id, RunOptions options);
  /// Returns the stored state of a run that has nothing left to do. Throws `owned`, `tool_mismatch` or a model's
  /// configuration error, having changed nothing.
  Task<RunState> claim_and_execute(const storage::RunRow& row, const RunOptions::Values& options, Purpose purpose);
  /// For a run that a worker has claimed.
  Task<> execute_claimed(storage::ClaimedRun claimed, std::unique_ptr<RunSlot> slot, QueueFilter& queues);
  Task<> execute_run(RunContext& run, std::shared_ptr<Budget> budget);

  RunLockTable& get_locks() { return locks_; }
  InboxPoller& get_poller() { return poller_; }
  const CrashIsolator& get_isolator() const { return isolator_; }

 private:
  /// A stored run, as far as it has been read.
  struct StoredRun {
    const storage::RunRow& row;
    ModelRouter models;
    std::shared_ptr<LoadedDefinition> definition;
    RunProjection projection;
    JournalPosition position;
    std::shared_ptr<RunContext> previous;  ///< as this engine released it; `projection` continues from it
    std::unique_ptr<RunSlot> slot;
    bool was_queued = false;
  };

  StoredRun restore_from_cache(const storage::RunRow& row);
  void finish_execution(RunContext& run);
  Task<std::shared_ptr<RunContext>> load_claimed(StoredRun& stored, storage::Claim claim,
                                                 const RunOptions::Values& options, bool retries_failure,
                                                 Duration delay_on_error);

  EngineServices& services_;
  RunLockTable locks_{services_.work_ended};
  InboxPoller poller_{services_};
  CrashIsolator isolator_{*services_.clock};
  /// So that waking a long run costs only what has changed.
  LruCache<storage::RunKey, std::shared_ptr<RunContext>> waiting_runs_{max_cached_journal_bytes};
};

inline bool has_cost_limit(const RunOptions::Values& options) {
  return options.limits.cost || (options.budget && options.budget->limits.cost);
}
/// The state of a run that this engine has loaded.
RunState get_run_state(RunContext& run);

}  // namespace stepwell::engine
