#pragma once

#include <optional>
#include <string>

#include "scheduler/run_manager.hpp"
#include "scheduler/run_queue.hpp"

namespace stepwell::engine {

/// Claims due runs from the store and executes them. It holds nothing that is not in the store, and never talks to
/// another worker.
class Worker {
 public:
  Worker(EngineServices& services, RunManager& manager);

  /// Completes after a shutdown, once its runs have been released. Throws `invalid_usage` or `PermanentStoreError`.
  Task<> run_until_shutdown(std::size_t concurrency);
  bool is_started() const { return is_started_; }
  bool is_idle() const { return !is_started_ && run_count_ == 0; }
  /// Whether a new run of `lane` can start now, without overtaking a due one.
  bool can_accept_run(const storage::Lane& lane) const;
  /// Executes a new run in a slot, without awaiting it.
  void accept_run(std::shared_ptr<RunContext> run, storage::Lane lane);
  /// Call it when a run may have become due.
  void wake_up();

 private:
  bool can_claim() const;
  Task<> claim_due_runs();
  Task<> execute_new_run(std::shared_ptr<RunContext> run);
  void spawn_run(const std::string& id, Task<> task);
  void report_error(const std::string& id, const std::exception_ptr& error) const;

  EngineServices& services_;
  RunManager& manager_;
  QueueFilter queues_;
  SlotPool slots_;
  std::optional<std::string> last_tenant_;
  std::size_t run_count_ = 0;  // with or without a slot
  bool is_started_ = false;
  bool has_backlog_ = false;    // a run may be due
  bool has_due_queue_ = false;  // at the last poll, even if its tenant's limits kept its runs queued
  bool is_woken_ = false;
  AsyncConditionVariable woken_;
};

}  // namespace stepwell::engine
