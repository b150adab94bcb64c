#include "postgres/reconnecting_connection.hpp"

#include <algorithm>
#include <array>
#include <format>

namespace stepwell::storage::postgres {

using namespace std::chrono_literals;

std::vector<Result> ReconnectingConnection::run_all(std::span<const Statement* const> statements,
                                                    const std::stop_token& stop) {
  for (bool is_first_attempt = true;; is_first_attempt = false) {
    try {
      if (!connection_) connection_.emplace(config_, store_application_name, config_.get_response_timeout());
      std::vector<Result> results = connection_->run_all(statements);
      first_failure_.reset();
      return results;
    } catch (const JobError& error) {
      connection_.reset();
      const std::string message = std::format("{}: {}", config_.redacted_url, error.what());
      if (is_first_attempt) throw JobError(message);
      throw StoreError(message);
    } catch (const ConnectionError& error) {
      connection_.reset();
      was_disconnected_ = true;
      if (!wait_before_retry(stop))
        throw ConnectionError(std::format("cannot reach {}: {}", config_.redacted_url, error.what()));
    }
  }
}

Result ReconnectingConnection::run(const Statement& statement, const std::stop_token& stop) {
  return std::move(run_all(std::array{&statement}, stop).front());
}

/// `reconnect_timeout` covers the whole outage, not each attempt, so that jobs queued behind a failure fail at once.
bool ReconnectingConnection::wait_before_retry(const std::stop_token& stop) {
  const auto now = SteadyClock::now();
  if (!first_failure_ || now - last_failure_ > config_.reconnect_timeout + 10s) first_failure_ = now;
  last_failure_ = now;
  const auto elapsed = std::chrono::floor<Duration>(now - *first_failure_);
  return elapsed < config_.reconnect_timeout &&
         sleep_unless_stopped(std::clamp<Duration>(elapsed / 2, 5ms, 500ms), stop);
}

}  // namespace stepwell::storage::postgres
