#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <thread>

#include <stepwell/base/async.hpp>
#include <stepwell/base/error.hpp>

namespace stepwell::storage {

/// An error that a single job may have caused. Nothing of its batch was written.
class JobError : public StoreError {
 public:
  explicit JobError(const std::string& message) : StoreError(message) {}
};

/// A thread that executes jobs in batches (group commit). Jobs that are queued during one batch form the next, and so
/// share a sync or a round trip.
class BatchWorker {
 public:
  struct Job {
    std::size_t bytes = 0;  ///< an estimate, to limit the size of a batch
    std::exception_ptr error;
    AsyncConditionVariable done;
  };
  using Batch = std::span<Job* const>;
  /// Its exception fails every job of the batch, except that after a `JobError` each job is retried individually.
  using BatchHandler = std::function<void(Batch, const std::stop_token&)>;
  /// Repairs the state that a failed batch left. Called after each batch, and then periodically until it returns true.
  using RecoveryTask = std::function<bool(const std::stop_token&)>;

  BatchWorker(Executor executor, BatchHandler handler, RecoveryTask recover = {});

  Task<> run_job(Job& job);
  /// Joins the thread. No job may be pending.
  void stop() { thread_ = {}; }

 private:
  void submit_pending_jobs();
  void run_worker_loop(const std::stop_token& stop);
  std::vector<Job*> wait_for_batch(bool is_recovered, const std::stop_token& stop);
  void process_batch(Batch batch, const std::stop_token& stop);

  Executor executor_;
  BatchHandler handler_;
  RecoveryTask recover_;
  std::vector<Job*> pending_jobs_;  // jobs queued in one executor iteration are submitted together
  std::mutex mutex_;
  std::condition_variable_any queue_changed_;
  std::deque<Job*> queue_;
  std::jthread thread_;
};

}  // namespace stepwell::storage
