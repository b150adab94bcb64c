#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <stepwell/base/json.hpp>

#include "batch_worker.hpp"
#include "postgres/connection_config.hpp"

struct pg_conn;
struct pg_result;

namespace stepwell::storage::postgres {

using SteadyClock = std::chrono::steady_clock;

/// A transient error, such as a lost connection. The outcome of the statements that were sent is unknown.
class ConnectionError : public StoreError {
 public:
  explicit ConnectionError(const std::string& message) : StoreError(message) {}
};

/// Outside a BEGIN, each is a transaction of its own.
struct Statement {
  std::string_view sql;                            ///< a constant
  std::vector<std::optional<std::string>> values;  ///< already escaped
};

class Result {
 public:
  explicit Result(pg_result* result = nullptr) : result_(result) {}

  int size() const;
  /// Each is empty, 0 or null for NULL, and past the last row.
  std::string_view get_raw_text(int row = 0, int column = 0) const;
  std::string text(int row = 0, int column = 0) const;
  std::int64_t integer(int row = 0, int column = 0) const;
  Json json(int row = 0, int column = 0) const;

 private:
  friend class Connection;
  struct Clear {
    void operator()(pg_result* result) const;
  };
  std::unique_ptr<pg_result, Clear> result_;
};

/// A blocking connection for one thread. Throws `ConnectionError`, or `JobError` if the server rejects a statement, and
/// is unusable afterwards.
class Connection {
 public:
  /// The connection fails if the server sends nothing for `response_timeout`. `stop` interrupts any wait.
  Connection(const ConnectionConfig& config, const char* name, Duration response_timeout, std::stop_token stop = {});

  /// Sends `statements` in one round trip, after preparing those that are new.
  std::vector<Result> run_all(std::span<const Statement* const> statements);
  Result run(const Statement& statement);
  /// Waits for a NOTIFY. Returns false if `until` passes first.
  bool wait_for_notification(SteadyClock::time_point until);
  void set_response_timeout(Duration timeout) { response_timeout_ = timeout; }

 private:
  struct Finish {
    void operator()(pg_conn* connection) const;
  };

  const std::string& prepare(std::string_view sql);
  void sync_pipeline(int accepted);
  Result receive_result();
  Result wait_for_result();
  bool poll_socket(SteadyClock::time_point until);
  [[noreturn]] void throw_connection_error() const;

  std::unique_ptr<pg_conn, Finish> connection_;
  Duration response_timeout_;
  std::stop_token stop_;
  std::map<std::string_view, std::string> prepared_;
};

/// The `application_name` of a store's connections.
constexpr const char* store_application_name = "stepwell";

/// Returns false if `stop` was requested.
bool sleep_unless_stopped(Duration duration, const std::stop_token& stop);

}  // namespace stepwell::storage::postgres
