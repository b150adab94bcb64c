#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include <stepwell/storage/store.hpp>

#include "batch_worker.hpp"
#include "postgres/reconnecting_connection.hpp"

namespace stepwell::storage::postgres {

/// Sends each batch as one numbered call of `write_batch`: one round trip and one transaction. The server stores the
/// results of an owner's last batch, so a resent batch is not executed twice.
class Writer {
 public:
  /// Each run's epoch.
  using Claims = std::map<RunKey, std::int64_t>;

  Writer(Executor executor, const ConnectionConfig& config, std::int64_t owner);
  /// Releases the remaining claims, if the server is reachable.
  ~Writer();

  /// See `write_batch` for jobs and their results. A job that creates a run comes with the definition's text.
  Task<Json> write(Json request, const std::string* definition = nullptr);

  /// Returns the claims that callers hold. After a failed batch, any other claim of this owner is released as soon as
  /// the server is reachable.
  Claims get_claims() const;
  void remove_claim(Claim claim);

  /// The number of batches that have failed.
  std::int64_t get_failure_count() const { return failure_count_; }
  /// Throws `PermanentStoreError` if a batch has found that the server lost acknowledged commits.
  void require_no_lost_commits() const;

 private:
  struct Job;

  void process_batch(BatchWorker::Batch batch, const std::stop_token& stop);
  Json send_batch(Json definitions, Json creations, Json jobs, const std::stop_token& stop);
  void update_claims(const Job& job);
  bool release_orphaned_claims(const std::stop_token& stop);

  std::int64_t owner_;
  Duration lease_;
  std::string redacted_url_;
  ReconnectingConnection connection_;
  std::int64_t batch_number_ = 0;
  std::int64_t acknowledged_batch_number_ = 0;
  bool may_have_orphaned_claims_ = false;
  std::atomic<std::int64_t> failure_count_ = 0;
  std::atomic<bool> has_lost_commits_ = false;
  mutable std::mutex claims_mutex_;
  Claims claims_;
  BatchWorker worker_;
};

}  // namespace stepwell::storage::postgres
