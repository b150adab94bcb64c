#include "scheduler/run_manager.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "journal/run_reader.hpp"
#include "runtime/durable_wait.hpp"
#include "scheduler/initial_events.hpp"
#include "scheduler/run_executor.hpp"

namespace stepwell::engine {

constexpr Duration unreadable_run_delay = std::chrono::minutes(1);

RunState get_run_state(RunContext& run) {
  const RunProjection& projection = run.get_projection();
  RunStopped stopped = projection.last_stop ? *projection.last_stop : RunStopped{.status = Status::running};
  if (stopped.omits_waits) stopped.waits = projection.list_waits(stopped.status);
  return make_run_state({.key = run.get_journal().get_claim().run,
                         .identity = run.get_identity(),
                         .created = projection.created_at,
                         .updated = run.now()},
                        stopped);
}

RunManager::StoredRun RunManager::restore_from_cache(const storage::RunRow& row) {
  StoredRun stored{row, ModelRouter(services_)};
  stored.previous = waiting_runs_.extract(row.key).value_or(nullptr);
  if (!stored.previous) return stored;
  stored.projection = stored.previous->take_projection();
  stored.position = stored.previous->get_journal().get_position();
  return stored;
}

Task<RunState> RunManager::resume_run(std::string id, RunOptions options) {
  const auto lock = co_await locks_.acquire_lock(id);
  const storage::RunRow row = co_await RunQueries(services_).get_row(id);
  co_return co_await claim_and_execute(row, options.get_values(), Purpose::resume);
}

Task<RunState> RunManager::claim_and_execute(const storage::RunRow& row, const RunOptions::Values& options,
                                             Purpose purpose) {
  storage::Store& store = services_.get_store();
  const bool is_final = row.status == Status::succeeded || row.status == Status::cancelled;
  if (is_final && row.inbox_size == 0) co_return co_await services_.reader.read_state(store, row);

  StoredRun stored = restore_from_cache(row);
  co_await load_events(store, row.key, stored.projection, stored.position);
  const std::vector<storage::InboxMessage> messages = co_await store.read_inbox(row.key, stored.position.inbox_offset);
  const auto is_requested = [&](StopMode mode) {
    return std::ranges::contains(messages, enum_to_string(mode), &storage::InboxMessage::name);
  };
  if (is_final && (!is_requested(StopMode::rollback) || stored.projection.is_rolling_back()))
    co_return co_await services_.reader.read_state(store, row);

  stored.definition = co_await services_.load_definition(row.identity.definition);
  const Definition& definition = *stored.definition->definition;
  if (purpose == Purpose::resume) definition.require_tools(services_.tools);
  if (!stored.projection.stop_request && !is_requested(StopMode::cancel) && !is_requested(StopMode::rollback)) {
    const std::string model = options.model.empty() ? stored.projection.model : make_model_path_absolute(options.model);
    stored.models.validate_routes(*definition.plan, model, has_cost_limit(options));
  }

  const auto claim = co_await store.claim_run(row.key, services_.clock->now());
  if (!claim) throw Error("owned", std::format("run {} is being run by another live process", quote(row.identity.id)));
  const auto run = co_await load_claimed(stored, *claim, options, purpose == Purpose::resume, Duration());
  run->waits_out_outages = options.wait_out_outages;
  run->convert_answer = options.convert_answer;
  if (options.detach) {
    co_await RunExecutor(*run).release_unstarted(std::nullopt);
  } else {
    co_await execute_run(*run, options.budget);
  }
  co_return get_run_state(*run);
}

Task<> RunManager::execute_claimed(storage::ClaimedRun claimed, std::unique_ptr<RunSlot> slot, QueueFilter& queues) {
  // An earlier claim of this engine may hold the lock, and be waiting for a run that needs this slot.
  if (locks_.is_locked(claimed.row.identity.id)) slot->release_if_idle();
  const auto lock = co_await locks_.acquire_lock(claimed.row.identity.id);
  StoredRun stored = restore_from_cache(claimed.row);
  stored.slot = std::move(slot);
  const auto run = co_await load_claimed(stored, claimed.claim, {}, false, unreadable_run_delay);
  run->waits_out_outages = true;

  // A process that changed the run's model may have crashed before it could move the run to that model's queue.
  if (const std::string queue = make_queue_name(*run); queue != claimed.queue) {
    if (!co_await queues.can_execute(queue)) co_return co_await RunExecutor(*run).release_unstarted(std::nullopt);
  }
  // The process that queued it has not checked its models.
  std::optional<Failure> failure;
  try {
    const RunProjection& projection = run->get_projection();
    if (stored.was_queued && !run->is_abandoned())
      run->get_models().validate_routes(run->get_plan(), projection.model, projection.limits.cost.has_value());
  } catch (const Error& error) {
    failure = Failure{error.code(), error.what()};
  }
  if (failure) co_return co_await RunExecutor(*run).release_unstarted(failure);
  co_await execute_run(*run, nullptr);
}

/// Reads the rest of the journal, and the inbox. On an error it abandons the claim, as the run would otherwise look
/// owned for as long as this process lives.
Task<std::shared_ptr<RunContext>> RunManager::load_claimed(StoredRun& stored, storage::Claim claim,
                                                           const RunOptions::Values& options, bool retries_failure,
                                                           Duration delay_on_error) {
  storage::Store& store = services_.get_store();
  std::exception_ptr error;
  try {
    if (!stored.definition) stored.definition = co_await services_.load_definition(stored.row.identity.definition);
    co_await load_events(store, claim.run, stored.projection, stored.position);
    // Nothing is appended before this wait, so a crash during it does not count against the run.
    const int crash_count = stored.projection.crash_count + static_cast<int>(!stored.projection.last_stop);
    auto admission = isolator_.try_admit_run(options.detach ? 0 : crash_count);
    if (!admission) {
      if (stored.slot) stored.slot->release_if_idle();
      admission = co_await isolator_.admit_run(crash_count, services_.shutdown.get_drain_token());
    }
    stored.was_queued = stored.projection.has_stopped_as(Status::queued);
    const bool is_retry = retries_failure && stored.projection.has_stopped_as(Status::failed);
    if (is_retry) co_await close_timed_out_waits(store, claim.run, stored.projection, services_.clock->now());
    const std::vector<storage::InboxMessage> messages =
        co_await store.read_inbox(claim.run, stored.position.inbox_offset);
    const RunResumed resumed = make_resume_payload(stored.projection, options, is_retry);
    auto run = std::make_shared<RunContext>(services_, stored.definition, stored.row.identity, claim,
                                            std::move(stored.projection), stored.position, std::move(stored.models));
    run->slot = std::move(stored.slot);
    run->admission = std::move(admission);
    // After a claim by anybody else, only the projection is still valid.
    if (stored.previous && stored.previous->get_journal().get_claim().epoch + 1 == claim.epoch)
      run->get_wakeups().take_over(stored.previous->get_wakeups());
    stored.previous.reset();
    run->append_event("", resumed);
    run->get_journal().set_flush_barrier();
    run->get_journal().apply_inbox_messages(messages);
    // The crash must be counted even if the next one comes before any call.
    if (resumed.follows_crash) co_await run->get_journal().flush();
    co_return run;
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  co_await store.abandon_claim(claim, services_.clock->now(), delay_on_error);
  std::rethrow_exception(error);
}

Task<> RunManager::execute_run(RunContext& run, std::shared_ptr<Budget> budget) {
  if (!run.admission) run.admission = isolator_.try_admit_run(0);
  poller_.add_run(run);
  try {
    if (!run.admission) run.admission = co_await isolator_.admit_run(0, run.get_step_scope().get_drain_token());
    co_await RunExecutor(run, std::move(budget)).execute();
  } catch (...) {
    finish_execution(run);
    throw;
  }
  finish_execution(run);
}

void RunManager::finish_execution(RunContext& run) {
  poller_.remove_run(run);
  run.slot.reset();
  run.admission.reset();
  const JournalPosition& position = run.get_journal().get_position();
  if (!run.get_error() && run.get_projection().has_stopped_as(Status::waiting) &&
      position.event_count >= min_cached_event_count)
    waiting_runs_.insert(run.get_journal().get_claim().run, run.shared_from_this(), position.byte_count);
}

}  // namespace stepwell::engine
