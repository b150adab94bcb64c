#include "sqlite/writer.hpp"

#include <algorithm>
#include <filesystem>
#include <format>

#include <sqlite3.h>

#include "sqlite/format.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// The threshold of SQLite's own automatic checkpoint.
constexpr int checkpoint_frame_count = 1000;

/// Commits a page without changing the store.
void rewrite_header(Connection& db) {
  const std::int64_t format = db.query_integer("PRAGMA user_version");
  db.execute_script(std::format("PRAGMA user_version = {}", format));
}

/// Writes uncommitted pages until the WAL file has grown. On a full disk, a small commit can still succeed in the space
/// that the file already has. Call it within a transaction, and roll that back.
void grow_wal(Connection& db) {
  constexpr std::int64_t chunk_bytes = 256 << 10;
  const auto get_wal_size = [&db] {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(db.path() + "-wal", error);
    return error ? 0 : static_cast<std::int64_t>(size);
  };
  const std::int64_t required_size = get_wal_size() + chunk_bytes;
  for (std::int64_t written = 0; written < required_size && get_wal_size() < required_size; written += chunk_bytes) {
    db.run("INSERT INTO keys VALUES (hex(randomblob(16)), NULL, zeroblob(?))", chunk_bytes);
    db.flush_cache();
  }
}

}  // namespace

struct Writer::Job : BatchWorker::Job {
  const Work* work = nullptr;  // null for `check_writable`
  bool retries_on_failure = false;
  bool truncates_wal = false;
};

Writer::Writer(Executor executor, Connection connection)
    : connection_(std::move(connection)),
      lock_connection_(connection_.path()),
      worker_(
          std::move(executor), [this](BatchWorker::Batch batch, const std::stop_token&) { process_batch(batch); },
          [this](const std::stop_token&) { return retry_failed_writes(); }) {
  // A connection opens the WAL at its first read. Later, the process may have no descriptor to spare.
  lock_connection_.query_integer("PRAGMA user_version");
}

Task<> Writer::submit(const Work& work, bool retries_on_failure) {
  Job job;
  job.work = &work;
  job.retries_on_failure = retries_on_failure;
  co_await worker_.run_job(job);
}

Task<> Writer::truncate_wal() {
  const Work nothing = [](Connection&) {};
  Job job;
  job.work = &nothing;
  job.truncates_wal = true;
  co_await worker_.run_job(job);
}

Task<> Writer::check_writable() {
  if (!has_failed_) co_return;
  Job job;
  co_await worker_.run_job(job);
}

void Writer::process_batch(BatchWorker::Batch batch) try {
  run_transaction([batch](Connection& db) {
    for (const BatchWorker::Job* job : batch) {
      if (const Work* work = static_cast<const Job*>(job)->work) (*work)(db);
    }
  });
  for (BatchWorker::Job* job : batch) {
    if (static_cast<const Job*>(job)->work == nullptr) job->error = write_probe();
  }
  if (std::ranges::any_of(batch,
                          [](const BatchWorker::Job* job) { return static_cast<const Job*>(job)->truncates_wal; })) {
    checkpoint_and_truncate();
  } else if (connection_.get_wal_frame_count() >= checkpoint_frame_count) {
    checkpoint();
  }
} catch (const std::exception&) {
  for (const BatchWorker::Job* entry : batch) {
    if (const auto* job = static_cast<const Job*>(entry); job->retries_on_failure) retry_queue_.push_back(*job->work);
  }
  throw;
}

/// Returns the error, if the probe fails. It has its own transactions, so that it fails no other job.
std::exception_ptr Writer::write_probe() try {
  if (!has_failed_) return nullptr;
  run_transaction([](Connection& db) {
    grow_wal(db);
    // Not a savepoint: before SQLite 3.50.2, a rollback to one can leave later WAL frames without checksums.
    db.execute_script("ROLLBACK; BEGIN IMMEDIATE");
    rewrite_header(db);
  });
  has_failed_ = false;
  return nullptr;
} catch (const StoreError&) {
  return std::current_exception();
}

bool Writer::retry_failed_writes() try {
  if (retry_queue_.empty()) return true;
  run_transaction([this](Connection& db) {
    for (const Work& work : retry_queue_) work(db);
  });
  retry_queue_.clear();
  return true;
} catch (const std::exception&) {
  return false;
}

void Writer::run_transaction(const Work& work) {
  try {
    connection_.run("BEGIN IMMEDIATE");
    require_not_moved(connection_);
    work(connection_);
    connection_.run("COMMIT");
  } catch (const std::exception& error) {
    connection_.roll_back();
    const auto* sqlite_error = dynamic_cast<const SqliteError*>(&error);
    const int result = sqlite_error == nullptr ? SQLITE_OK : sqlite_error->result();
    const std::string message =
        "cannot write to " + (sqlite_error == nullptr ? connection_.path() + ": " : "") + error.what();
    if (result == SQLITE_CONSTRAINT || result == SQLITE_TOOBIG || result == SQLITE_CORRUPT) throw JobError(message);
    has_failed_ = true;
    if (dynamic_cast<const PermanentStoreError*>(&error) != nullptr) throw PermanentStoreError(message);
    throw StoreError(message);
  }
}

/// Before SQLite 3.51.3, a checkpoint corrupts the database if another connection resets the WAL just after the
/// checkpoint has read its header. Only a writer resets the WAL, so the write lock is held throughout. SQLite's own
/// blocking modes do not do that: they continue as a passive checkpoint when that lock is busy. The checkpoint at close
/// is safe, as it runs only under an exclusive lock on the database.
///
/// Returns true if the database file holds every frame. A failure loses nothing, and the next commit tries again.
bool Writer::checkpoint() {
  bool is_complete = false;
  try {
    lock_connection_.run("BEGIN IMMEDIATE");
    is_complete = connection_.checkpoint_wal();
  } catch (const SqliteError&) {
    is_complete = false;
  }
  lock_connection_.roll_back();
  return is_complete;
}

/// The first commit after a complete checkpoint resets the WAL, and truncates it to `journal_size_limit`.
void Writer::checkpoint_and_truncate() {
  if (!checkpoint()) return;
  try {
    lock_connection_.execute_script("PRAGMA journal_size_limit = 0; BEGIN IMMEDIATE");
    rewrite_header(lock_connection_);
    lock_connection_.run("COMMIT");
  } catch (const SqliteError&) {
    // The WAL keeps its size, and the batch stays committed.
    lock_connection_.roll_back();
  }
}

}  // namespace stepwell::storage::sqlite
