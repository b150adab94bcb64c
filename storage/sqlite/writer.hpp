#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "batch_worker.hpp"
#include "sqlite/connection.hpp"

namespace stepwell::storage::sqlite {

/// The writer thread. Each batch is one transaction.
class Writer {
 public:
  /// It may be rolled back and run again.
  using Work = std::function<void(Connection&)>;

  Writer(Executor executor, Connection connection);

  /// Completes when `work` is durable.
  Task<> write(const Work& work) { return submit(work, false); }
  /// As `write`, but after a failure a copy of `work` is retried until it succeeds, so it must own its captures.
  Task<> write_with_retry(const Work& work) { return submit(work, true); }

  /// Copies the WAL into the database file, which is when that file shrinks, and truncates the WAL unless a reader is
  /// using it.
  Task<> truncate_wal();

  /// Does nothing unless a write has failed since the last successful call. Then it throws `StoreError` unless the WAL
  /// can grow and a commit succeeds.
  Task<> check_writable();

 private:
  struct Job;

  Task<> submit(const Work& work, bool retries_on_failure);
  void process_batch(BatchWorker::Batch batch);
  std::exception_ptr write_probe();
  bool retry_failed_writes();
  void run_transaction(const Work& work);
  bool checkpoint();
  void checkpoint_and_truncate();

  Connection connection_;
  Connection lock_connection_;  // holds the write lock during a checkpoint
  std::vector<Work> retry_queue_;
  std::atomic<bool> has_failed_ = false;
  BatchWorker worker_;
};

}  // namespace stepwell::storage::sqlite
