#include "postgres/connection.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>

#include <poll.h>
#include <sys/socket.h>

#include <stepwell/base/text.hpp>

#include "postgres/libpq.hpp"
#include "postgres/text.hpp"

namespace stepwell::storage::postgres {
namespace {

using namespace std::chrono_literals;

/// Whatever the server's defaults are, a commit is durable and each statement sees what was committed before it. The
/// plans are made once, often while the tables are empty, so the planner is left no choice but the indexes.
constexpr std::string_view session_settings = R"sql(
SELECT set_config('default_transaction_isolation', 'read committed', false),
       set_config('plan_cache_mode', 'force_generic_plan', false), set_config('jit', 'off', false),
       set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),
       set_config('enable_sort', 'off', false), set_config('enable_incremental_sort', 'off', false),
       set_config('enable_hashjoin', 'off', false), set_config('enable_mergejoin', 'off', false),
       set_config('max_parallel_workers_per_gather', '0', false),
       CASE WHEN current_setting('synchronous_commit') <> 'remote_apply'
            THEN set_config('synchronous_commit', 'on', false) END
)sql";

/// Lost connections, serialization failures, too many connections, server shutdown, cancellation and lock timeouts.
bool is_transient_sqlstate(std::string_view state) {
  return state.starts_with("08") || state.starts_with("40") || state.starts_with("57") || state == "53300" ||
         state == "55P03";
}

std::string get_first_line(std::string_view message) {
  return escape_control_characters(trim(message.substr(0, message.find('\n'))));
}

}  // namespace

void Result::Clear::operator()(pg_result* result) const { pq().clear(result); }

int Result::size() const { return pq().ntuples(result_.get()); }

std::string_view Result::get_raw_text(int row, int column) const {
  return row < size() ? pq().getvalue(result_.get(), row, column) : "";
}

std::string Result::text(int row, int column) const { return unescape(get_raw_text(row, column)); }

std::int64_t Result::integer(int row, int column) const {
  const std::string_view digits = get_raw_text(row, column);
  std::int64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

Json Result::json(int row, int column) const {
  const std::string_view text = get_raw_text(row, column);
  return text.empty() ? Json() : Json::parse(text);
}

void Connection::Finish::operator()(pg_conn* connection) const { pq().finish(connection); }

Connection::Connection(const ConnectionConfig& config, const char* name, Duration response_timeout,
                       std::stop_token stop)
    : response_timeout_(response_timeout), stop_(std::move(stop)) {
  // The URL overrides what comes before it, and not what comes after.
  const std::array<const char*, 5> names{"connect_timeout", "dbname", "client_encoding", "application_name"};
  const std::string connect_timeout = std::to_string(config.connect_timeout.count());
  const std::array<const char*, 5> values{connect_timeout.c_str(), config.url.c_str(), "UTF8", name};
  connection_.reset(pq().connectdbParams(names.data(), values.data(), 1));
  if (pq().status(connection_.get()) != CONNECTION_OK) throw_connection_error();
  pq().setNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  if (pq().setnonblocking(connection_.get(), 1) != 0 || pq().enterPipelineMode(connection_.get()) != 1)
    throw_connection_error();
  run({session_settings});
}

std::vector<Result> Connection::run_all(std::span<const Statement* const> statements) {
  for (const Statement* statement : statements) prepare(statement->sql);
  for (const Statement* statement : statements) {
    std::vector<const char*> values;
    values.reserve(statement->values.size());
    for (const auto& value : statement->values) values.push_back(value ? value->c_str() : nullptr);
    sync_pipeline(pq().sendQueryPrepared(connection_.get(), prepare(statement->sql).c_str(),
                                         static_cast<int>(values.size()), values.data(), nullptr, nullptr, 0));
  }
  std::vector<Result> results(statements.size());
  for (Result& result : results) result = receive_result();
  return results;
}

Result Connection::run(const Statement& statement) { return std::move(run_all(std::array{&statement}).front()); }

bool Connection::wait_for_notification(SteadyClock::time_point until) {
  for (bool is_notified = false;; poll_socket(until)) {
    for (; PGnotify* notice = pq().notifies(connection_.get()); is_notified = true) pq().freemem(notice);
    if (is_notified || SteadyClock::now() >= until) return is_notified;
  }
}

const std::string& Connection::prepare(std::string_view sql) {
  const auto [entry, is_new] = prepared_.try_emplace(sql);
  if (is_new) {
    entry->second = std::format("s{}", prepared_.size());
    sync_pipeline(pq().sendPrepare(connection_.get(), entry->second.c_str(), std::string(sql).c_str(), 0, nullptr));
    receive_result();
  }
  return entry->second;
}

void Connection::sync_pipeline(int accepted) {
  if (accepted != 1 || pq().pipelineSync(connection_.get()) != 1) throw_connection_error();
}

/// A statement's rows arrive before its transaction commits. Only the sync that follows says that it has.
Result Connection::receive_result() {
  for (Result rows;;) {
    Result next = wait_for_result();
    PGresult* raw = next.result_.get();
    if (raw == nullptr) continue;
    const ExecStatusType status = pq().resultStatus(raw);
    if (status == PGRES_PIPELINE_SYNC) return rows;
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      const char* state = pq().resultErrorField(raw, PG_DIAG_SQLSTATE);
      if (state == nullptr) throw_connection_error();
      // The details would quote rows.
      const std::string message = get_first_line(pq().resultErrorField(raw, PG_DIAG_MESSAGE_PRIMARY));
      const char* severity = pq().resultErrorField(raw, PG_DIAG_SEVERITY_NONLOCALIZED);
      if (is_transient_sqlstate(state) || severity == nullptr || std::string_view(severity) != "ERROR")
        throw ConnectionError(message);
      throw JobError(message);
    }
    rows = std::move(next);
  }
}

Result Connection::wait_for_result() {
  for (auto until = SteadyClock::now() + response_timeout_; pq().isBusy(connection_.get()) != 0;) {
    // Poll once more after the deadline, because this process may have been suspended.
    const bool is_timed_out = SteadyClock::now() >= until;
    if (poll_socket(until)) {
      until = SteadyClock::now() + response_timeout_;
    } else if (is_timed_out) {
      throw ConnectionError("the server has not responded for " + format_duration(response_timeout_));
    }
  }
  if (pq().status(connection_.get()) != CONNECTION_OK) throw_connection_error();
  return Result(pq().getResult(connection_.get()));
}

/// Flushes output and reads input. Returns false if the socket was not ready in time.
bool Connection::poll_socket(SteadyClock::time_point until) {
  const int unsent = pq().flush(connection_.get());
  if (unsent < 0) throw_connection_error();
  pollfd socket{pq().socket(connection_.get()), static_cast<short>(unsent == 0 ? POLLIN : POLLIN | POLLOUT), 0};
  // The wait is short because TLS can hold back bytes that no poll reports.
  const auto wait = std::clamp<Duration>(std::chrono::ceil<Duration>(until - SteadyClock::now()), 0ms, 200ms);
  int ready = 0;
  {
    const std::stop_callback wake(stop_, [descriptor = socket.fd] { shutdown(descriptor, SHUT_RDWR); });
    ready = poll(&socket, 1, static_cast<int>(wait.count()));
  }
  if (pq().consumeInput(connection_.get()) != 1) throw_connection_error();
  return ready > 0;
}

void Connection::throw_connection_error() const {
  throw ConnectionError(get_first_line(pq().errorMessage(connection_.get())));
}

bool sleep_unless_stopped(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace stepwell::storage::postgres
