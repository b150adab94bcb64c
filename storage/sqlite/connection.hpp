#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <stepwell/base/error.hpp>
#include <stepwell/base/time.hpp>

struct sqlite3;
struct sqlite3_stmt;

namespace stepwell::storage::sqlite {

/// A `store_error` with SQLite's primary result code. Its message starts with the file's path.
class SqliteError : public StoreError {
 public:
  SqliteError(int result, const std::string& message) : StoreError(message), result_(result) {}
  int result() const noexcept { return result_; }

 private:
  int result_;
};

/// One use of a prepared statement. Bound text must outlive it.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(Query&& other) noexcept
      : statement_(std::exchange(other.statement_, nullptr)), bound_count_(other.bound_count_) {}
  ~Query();

  /// Each binds the next parameter.
  void bind(std::int64_t value);
  void bind(std::string_view text);
  void bind(std::floating_point auto value) { bind_real(value); }
  void bind(Time time) { bind(time.time_since_epoch().count()); }
  template <class T>
  void bind(const std::optional<T>& value) {
    value ? bind(*value) : bind_null();
  }

  /// False when there are no more rows.
  bool next();

  bool is_null(int column) const;
  bool is_integer(int column) const;
  std::string get_column_name(int column) const;
  int get_column_count() const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  Time time(int column) const { return Time(Duration(integer(column))); }
  /// Empty for NULL.
  std::string text(int column) const;

 private:
  void bind_null();
  void bind_real(double value);

  sqlite3_stmt* statement_;
  int bound_count_ = 0;
};

/// A connection for one thread at a time. It keeps every statement that it has prepared, and never checkpoints after a
/// commit.
class Connection {
 public:
  /// The file must exist.
  explicit Connection(const std::string& path);

  template <class... Values>
  Query query(std::string_view sql, const Values&... values) {
    Query result(prepare(sql));
    (result.bind(values), ...);
    return result;
  }

  /// Returns the number of rows that it changed.
  template <class... Values>
  std::int64_t run(std::string_view sql, const Values&... values) {
    for (Query statement = query(sql, values...); statement.next();) continue;
    return get_change_count();
  }

  /// The first column of the first row, or 0.
  template <class... Values>
  std::int64_t query_integer(std::string_view sql, const Values&... values) {
    Query statement = query(sql, values...);
    return statement.next() ? statement.integer(0) : 0;
  }

  /// Runs several statements.
  void execute_script(const std::string& sql);
  /// Sets whether the last connection to close checkpoints the WAL.
  void set_checkpoint_on_close(bool enabled);
  /// The number of frames in the WAL after this connection's last commit.
  int get_wal_frame_count() const { return *wal_frame_count_; }
  /// Runs a passive checkpoint. Another connection must hold the write lock meanwhile; see `Writer::checkpoint`.
  /// Returns true if the database file now holds every frame of the WAL.
  bool checkpoint_wal();
  /// Writes the open transaction's dirty pages to the WAL, without committing them.
  void flush_cache();
  /// Does nothing outside a transaction.
  void roll_back() noexcept;
  std::int64_t get_last_insert_rowid() const;
  /// Absolute, with links resolved.
  std::string path() const;

 private:
  struct Close {
    void operator()(sqlite3* db) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepare(std::string_view sql);
  std::int64_t get_change_count() const;

  std::unique_ptr<int> wal_frame_count_ = std::make_unique<int>();  // the WAL hook keeps its address across a move
  std::unique_ptr<sqlite3, Close> db_;
  // Each key is the statement's own copy of its text.
  std::unordered_map<std::string_view, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

/// A scoped read transaction: reads see one state of the store, and take its lock only once.
class Snapshot {
 public:
  explicit Snapshot(Connection& db) : db_(db) { db.run("BEGIN"); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() { db_.roll_back(); }

 private:
  Connection& db_;
};

}  // namespace stepwell::storage::sqlite
