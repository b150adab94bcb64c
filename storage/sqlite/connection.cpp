#include "sqlite/connection.hpp"

#include <cstring>
#include <format>
#include <thread>

#include <sqlite3.h>

namespace stepwell::storage::sqlite {
namespace {

SqliteError make_sqlite_error(sqlite3* db, int result, std::string_view path) {
  const int primary = result & 0xFF;
  std::string reason = sqlite3_errmsg(db);
  if (const int cause = sqlite3_system_errno(db);
      cause != 0 && (primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN)) {
    reason += std::format(" ({})", std::strerror(cause));
  }
  return {primary, std::format("{}: {}", path, reason)};
}

void check_result(sqlite3* db, int result) {
  if (result != SQLITE_OK) throw make_sqlite_error(db, result, sqlite3_db_filename(db, "main"));
}

/// SQLite's own handler backs off to 100 ms, and would starve beside a process that commits without a pause.
int handle_busy(void* /*unused*/, int attempt_count) {
  constexpr auto retry_interval = std::chrono::microseconds(500);
  std::this_thread::sleep_for(retry_interval);
  return attempt_count * retry_interval < std::chrono::seconds(30) ? 1 : 0;
}

int record_wal_frame_count(void* destination, sqlite3* /*db*/, const char* /*schema*/, int frame_count) {
  *static_cast<int*>(destination) = frame_count;
  return SQLITE_OK;
}

}  // namespace

Query::~Query() { sqlite3_reset(statement_); }

void Query::bind(std::int64_t value) { sqlite3_bind_int64(statement_, ++bound_count_, value); }

void Query::bind(std::string_view text) {
  const char* bytes = text.empty() ? "" : text.data();
  check_result(sqlite3_db_handle(statement_),
               sqlite3_bind_text64(statement_, ++bound_count_, bytes, text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Query::bind_null() { sqlite3_bind_null(statement_, ++bound_count_); }

void Query::bind_real(double value) { sqlite3_bind_double(statement_, ++bound_count_, value); }

bool Query::next() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) check_result(sqlite3_db_handle(statement_), result);
  return result == SQLITE_ROW;
}

bool Query::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }

bool Query::is_integer(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_INTEGER; }

std::string Query::get_column_name(int column) const { return sqlite3_column_name(statement_, column); }

int Query::get_column_count() const { return sqlite3_column_count(statement_); }

std::int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Query::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Query::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_, column));
}

void Connection::Close::operator()(sqlite3* db) const { sqlite3_close_v2(db); }

void Connection::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Connection::Connection(const std::string& path) {
  sqlite3* db = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  db_.reset(db);
  if (result != SQLITE_OK) throw make_sqlite_error(db, result, path);
  sqlite3_busy_handler(db, handle_busy, nullptr);
  // This replaces SQLite's automatic checkpoint.
  sqlite3_wal_hook(db, record_wal_frame_count, wal_frame_count_.get());
}

sqlite3_stmt* Connection::prepare(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  sqlite3_stmt* statement = nullptr;
  check_result(db_.get(), sqlite3_prepare_v3(db_.get(), sql.data(), static_cast<int>(sql.size()),
                                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  statements_[sqlite3_sql(statement)].reset(statement);
  return statement;
}

void Connection::execute_script(const std::string& sql) {
  check_result(db_.get(), sqlite3_exec(db_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::set_checkpoint_on_close(bool enabled) {
  sqlite3_db_config(db_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

bool Connection::checkpoint_wal() {
  int frame_count = 0;
  int copied_count = 0;
  const int result =
      sqlite3_wal_checkpoint_v2(db_.get(), "main", SQLITE_CHECKPOINT_PASSIVE, &frame_count, &copied_count);
  if (result == SQLITE_BUSY) return false;
  check_result(db_.get(), result);
  return copied_count == frame_count;
}

void Connection::flush_cache() {
  // This call does not set the connection's error message.
  if (const int result = sqlite3_db_cacheflush(db_.get()); result != SQLITE_OK) {
    throw SqliteError(result & 0xFF, std::format("{}: {}", path(), sqlite3_errstr(result)));
  }
}

void Connection::roll_back() noexcept {
  try {
    run("ROLLBACK");
  } catch (const std::exception&) {
    // Ignored: SQLite rolls back automatically after some errors.
  }
}

std::int64_t Connection::get_change_count() const { return sqlite3_changes64(db_.get()); }

std::int64_t Connection::get_last_insert_rowid() const { return sqlite3_last_insert_rowid(db_.get()); }

std::string Connection::path() const { return sqlite3_db_filename(db_.get(), "main"); }

}  // namespace stepwell::storage::sqlite
