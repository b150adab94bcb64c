#include "scheduler/run_commands.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "journal/inbox_messages.hpp"
#include "scheduler/decision_validation.hpp"
#include "scheduler/tenant_limits.hpp"

namespace stepwell::engine {

/// How long `stop_run` waits for another process to release the run.
constexpr Duration stop_timeout = std::chrono::seconds(10);
constexpr Duration stop_poll_interval{20};

Task<RunState> RunCommands::submit_decision(std::string id, std::string path, Decision decision) {
  const storage::RunRow row = co_await queries_.get_row(id);
  const auto loaded = co_await services_.load_definition(row.identity.definition);
  const auto projection = co_await services_.reader.read_projection(services_.get_store(), row);
  const Time now = services_.clock->now();
  const storage::InboxMessage message =
      validate_decision(*projection, row, *loaded->definition->plan, path, decision, now);
  if (!co_await services_.get_store().send_message(row.key, message, now))
    throw Error("already_decided", path + " was already decided");
  manager_.get_poller().notify_run(row.key);
  worker_.wake_up();
  co_return co_await queries_.get_state(id, max_listed_wait_count);
}

Task<RunState> RunCommands::stop_run(std::string id, StopMode mode, std::string author, CallerRoles roles) {
  const bool is_cancel = mode == StopMode::cancel;
  storage::RunRow row = co_await queries_.get_row(id);
  if (is_cancel && row.status == Status::succeeded) {
    throw Error("already_finished", std::format("run {} has already succeeded; a rollback would undo it", quote(id)));
  }
  if (is_cancel && row.status == Status::cancelled) co_return co_await queries_.get_state(id);
  if (!is_cancel && row.status != Status::running)
    (co_await services_.load_definition(row.identity.definition))->definition->require_tools(services_.tools);
  if (roles) {
    const auto loaded = co_await services_.load_definition(row.identity.definition);
    require_rollback_roles(*co_await services_.reader.read_projection(services_.get_store(), row),
                           *loaded->definition->plan, *roles);
  }
  Clock& clock = *services_.clock;
  co_await services_.get_store().send_message(row.key, make_stop_message({mode, author, clock.now()}), clock.now());
  manager_.get_poller().notify_run(row.key);

  for (const Time deadline = clock.get_monotonic_time() + stop_timeout; clock.get_monotonic_time() < deadline;) {
    try {
      // The lock is not held during the sleep: this engine's worker may have claimed the run, and be waiting for it.
      const auto lock = co_await manager_.get_locks().acquire_lock(id);
      row = co_await queries_.get_row(id);
      if (row.status != Status::running)
        co_return co_await manager_.claim_and_execute(
            row, {}, is_cancel ? RunManager::Purpose::cancel : RunManager::Purpose::resume);
    } catch (const Error& error) {
      if (error.code() != "owned") throw;
    }
    if (!co_await clock.sleep_for(stop_poll_interval, services_.shutdown.get_drain_token())) break;
  }
  co_return co_await queries_.get_state(id);
}

Task<std::int64_t> RunCommands::prune_runs(Duration older_than) {
  storage::Store& store = services_.open_store(storage::IfMissing::fail);
  const Time now = services_.clock->now();
  co_return co_await store.prune_runs(now - older_than, now);
}

Task<> RunCommands::set_tenant_limits(std::string tenant, TenantLimits limits) {
  co_await write_tenant_limits(services_.open_store(storage::IfMissing::create), tenant, limits);
  worker_.wake_up();
}

}  // namespace stepwell::engine
