#pragma once

#include <optional>

#include "batch_worker.hpp"
#include "postgres/connection.hpp"

namespace stepwell::storage::postgres {

/// Checks that the server takes writes. It has its own thread and connection, with short timeouts, so that a check
/// never waits behind a read or a write that is reconnecting.
class HealthChecker {
 public:
  HealthChecker(Executor executor, ConnectionConfig config);

  /// Throws `StoreError` if the server is unreachable or read-only. If `failure_count`, the number of failed writes,
  /// has grown since the last successful check, it also throws unless a test write succeeds.
  Task<> check_writable(std::int64_t failure_count);

 private:
  struct Job;

  void process_batch(BatchWorker::Batch batch, const std::stop_token& stop);
  void run_check(bool writes_probe, const std::stop_token& stop);

  ConnectionConfig config_;
  std::optional<Connection> connection_;
  std::int64_t checked_failure_count_ = 0;
  BatchWorker worker_;
};

}  // namespace stepwell::storage::postgres
