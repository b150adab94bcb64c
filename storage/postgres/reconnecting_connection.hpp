#pragma once

#include <optional>
#include <utility>

#include "postgres/connection.hpp"

namespace stepwell::storage::postgres {

/// A connection that reconnects after a `ConnectionError`.
class ReconnectingConnection {
 public:
  explicit ReconnectingConnection(ConnectionConfig config) : config_(std::move(config)) {}
  ReconnectingConnection(ConnectionConfig config, Connection connection)
      : config_(std::move(config)), connection_(std::move(connection)) {}

  /// Resends `statements` after a `ConnectionError`, for up to `reconnect_timeout`, so they must be idempotent. Throws
  /// `JobError` only if the first attempt is rejected.
  std::vector<Result> run_all(std::span<const Statement* const> statements, const std::stop_token& stop);
  Result run(const Statement& statement, const std::stop_token& stop);

  /// If true, a statement sent on an earlier connection may still be in flight.
  bool was_disconnected() const { return was_disconnected_; }
  std::optional<Connection>& get_connection() { return connection_; }

 private:
  bool wait_before_retry(const std::stop_token& stop);

  ConnectionConfig config_;
  std::optional<Connection> connection_;
  std::optional<SteadyClock::time_point> first_failure_;  // of this outage
  SteadyClock::time_point last_failure_;
  bool was_disconnected_ = false;
};

}  // namespace stepwell::storage::postgres
