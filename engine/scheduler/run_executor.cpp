#include "scheduler/run_executor.hpp"

#include <format>
#include <new>

#include "agent/agent_executor.hpp"
#include "agent/session.hpp"
#include "calls/fork_lock.hpp"
#include "calls/rollback.hpp"
#include "scheduler/run_queue.hpp"
#include "steps/step_executor.hpp"

namespace stepwell::engine {
namespace {

constexpr int max_crash_count = CrashIsolator::max_crash_count;
const std::string root_path;

bool is_out_of_memory(const std::exception_ptr& error) try {
  if (error) std::rethrow_exception(error);
  return false;
} catch (const std::bad_alloc&) {
  return true;
} catch (...) {
  return false;
}

Failure make_crash_loop_failure() {
  return {"crash_loop", std::format("its process died or ran out of memory {} times in a row with nothing achieved",
                                    max_crash_count)};
}

}  // namespace

Task<> RunExecutor::execute() {
  if (budget_) run_.share_usage(budget_->used);
  is_crash_loop_ = projection_.crash_count >= max_crash_count;
  if (is_crash_loop_ || run_.is_abandoned()) run_.abandon();
  register_fork(run_);
  run_.get_wakeups().add_listener(root_path, [this] {
    is_woken_ = true;
    woken_.notify_all();
  });

  for (bool is_released = false; !is_released;) {
    is_woken_ = false;
    Outcome outcome = co_await catch_errors(run_, root_path, execute_workflow());
    if (outcome.is_suspended() && co_await wait_for_wakeup()) continue;
    if (!projection_.creation.session.empty() && (outcome.has_value() || outcome.is_failed())) {
      const std::size_t inbox_offset = run_.get_journal().get_inbox_offset();
      outcome = co_await catch_errors(run_, root_path, Session::release_run(run_, outcome));
      if (run_.get_journal().get_inbox_offset() != inbox_offset) continue;
    }
    // Without a `run_stopped`, the next resume counts this as a crash.
    if (is_out_of_memory(run_.get_error())) {
      co_await run_.get_journal().flush();
      break;
    }
    const bool had_error = run_.get_error() != nullptr;
    is_released = co_await release_claim(make_stop(outcome)) || had_error;
  }
  run_.get_wakeups().remove_listener(root_path);
  run_.get_wakeups().stop_timer();
  if (run_.get_error()) co_await rethrow_error();
}

Task<> RunExecutor::release_unstarted(std::optional<Failure> failure) {
  run_.slot.reset();
  run_.admission.reset();
  if (failure && !projection_.creation.session.empty())
    co_await catch_errors(run_, root_path, Session::release_run(run_, Outcome()));
  for (bool is_released = false; !is_released && !run_.get_error();) {
    is_released = co_await release_claim({.status = failure ? Status::failed : Status::queued, .error = failure});
  }
  run_.get_wakeups().stop_timer();
  if (run_.get_error()) co_await rethrow_error();
}

/// Enters the workflow from the top. What the journal holds returns at once, so this both starts and resumes.
Task<Outcome> RunExecutor::execute_workflow() {
  // A late inbox message can wake a cancelled run. Not even an interrupt may then change its status.
  if (projection_.is_cancelled) co_return Outcome();
  // It has crashed even while it was abandoned, so entering its steps is what crashes. Only they can resolve a call in
  // doubt.
  if (projection_.crash_count > max_crash_count && projection_.in_doubt_paths.empty())
    co_return make_crash_loop_failure();
  const workflows::WorkflowFile& file = run_.get_plan().root();
  const workflows::Scope scope = make_file_scope(projection_.creation.input, run_.get_user_context(), run_.get_id());
  std::optional<UsageLimiter> batch_limiter;
  if (budget_) batch_limiter.emplace(*budget_);
  Limits limits = file.limits;
  override_limits(limits, projection_.limits);
  UsageLimiter limiter = run_.make_limiter(batch_limiter ? &*batch_limiter : nullptr, root_path, limits);
  const ExecutionContext context{&run_, &scope, &scope, &run_.get_step_scope(), &limiter, execute_agent};

  const Outcome outcome = co_await catch_errors(run_, root_path, execute_block(context, file.block, root_path));
  if (run_.get_release_scope().is_draining() && (!outcome.has_value() || run_.is_abandoned()))
    co_return Outcome::stopped();
  // The calls that were waiting for business keys have stopped, and an undo may need the same keys.
  if (projection_.stop_request && !std::exchange(has_left_queues_, true)) run_.get_journal().leave_queues(root_path);
  if (projection_.is_rolling_back()) co_return co_await roll_back(context.with(run_.get_release_scope()));
  if (!projection_.in_doubt_paths.empty()) co_return Outcome::suspended();
  if (projection_.stop_request) co_return Outcome();
  if (!is_crash_loop_ || outcome.has_value()) co_return outcome;
  co_return make_crash_loop_failure();
}

/// Returns whether the suspended run has been woken. It waits only for a timer within `EngineOptions::linger`.
Task<bool> RunExecutor::wait_for_wakeup() {
  // A commit of a key can wake another call of this run.
  if (run_.get_journal().has_uncommitted_keys()) co_await run_.get_journal().flush();
  if (is_woken_ || run_.get_error() ||
      !run_.get_wakeups().should_linger(projection_, run_.get_services().options.linger))
    co_return is_woken_;
  run_.get_journal().schedule_flush();
  co_await woken_.wait(run_.get_release_scope().get_drain_token());
  co_return true;
}

RunStopped RunExecutor::make_stop(const Outcome& outcome) const {
  if (outcome.is_stopped()) return {.status = Status::interrupted};
  if (outcome.is_suspended()) return {.status = Status::waiting};
  if (outcome.is_failed()) return {.status = Status::failed, .error = outcome.get_failure()};
  if (!projection_.stop_request) return {.status = Status::succeeded, .result = outcome.get_value()};
  // A rollback that a step's failure began keeps that failure.
  std::optional<Failure> error = projection_.stop_request->error;
  if (error) error->details = error->details.with("rolled_back", true);
  return {.status = error ? Status::failed : Status::cancelled, .error = error};
}

Task<bool> RunExecutor::release_claim(RunStopped stopped) {
  const Status status = stopped.status;
  stopped.omits_waits = !is_finished(status) && projection_.open_wait_names.size() > max_listed_wait_count;
  if (!stopped.omits_waits) stopped.waits = projection_.list_waits(status);
  stopped.usage = projection_.get_usage(root_path);
  stopped.inbox_offset = run_.get_journal().get_inbox_offset();
  if (is_finished(status) && projection_.is_rolling_back())
    stopped.not_undone_paths = list_remaining_effects(projection_);
  stopped.elapsed = run_.now() - projection_.created_at;
  stopped.retried_layers = projection_.retried_layers;

  storage::Release release{.status = status};
  if (status == Status::waiting) release.wake_at = run_.get_wakeups().find_next_wakeup(projection_);
  if (!projection_.model.empty()) release.queue = make_queue_name(run_);
  return run_.get_journal().release_claim(make_event(root_path, stopped), std::move(release));
}

Task<> RunExecutor::rethrow_error() {
  try {
    // Otherwise the run would look owned for as long as this process lives.
    co_await run_.get_services().get_store().abandon_claim(run_.get_journal().get_claim(), run_.now(),
                                                           Duration::zero());
  } catch (const Error&) {
    // Ignored: the first error is more informative.
  }
  std::rethrow_exception(run_.get_error());
}

}  // namespace stepwell::engine
