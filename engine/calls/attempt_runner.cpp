#include "calls/attempt_runner.hpp"

#include <format>

#include <stepwell/base/offload.hpp>
#include <stepwell/base/text.hpp>

#include "calls/fork_lock.hpp"
#include "runtime/durable_wait.hpp"
#include "runtime/progress_reporter.hpp"
#include "runtime/redactions.hpp"
#include "runtime/result_cache.hpp"

namespace stepwell::engine {
namespace {

using AttemptKind = tools::AttemptResult::Kind;

constexpr std::size_t max_reason_bytes = std::size_t{1} << 20;

/// A result that cannot be used makes the outcome unknown, as its effect may have happened.
void validate_result(const Schema& schema, tools::AttemptResult& attempt) {
  if (attempt.value.depth() > max_value_depth) {
    attempt = {.kind = AttemptKind::unknown, .reason = "its result is nested too deeply"};
  } else if (attempt.value.string_or("").size() > tools::max_result_bytes) {
    attempt = {.kind = AttemptKind::unknown, .reason = "its result is too large"};
  } else if (Conformed result = schema.conform(attempt.value); result.faults.empty()) {
    attempt.value = std::move(result.value);
  } else {
    attempt = {.kind = AttemptKind::unknown,
               .reason = std::format("its result does not fit its output:\n{}\nThe result: {}", describe(result.faults),
                                     attempt.value.dump())};
  }
}

FailureCause get_failure_cause(const tools::AttemptResult& attempt) {
  if (attempt.is_rate_limited) return FailureCause::rate_limit;
  return attempt.kind == AttemptKind::transient || attempt.is_service_failure ? FailureCause::outage
                                                                              : FailureCause::other;
}

}  // namespace

AttemptRunner::AttemptRunner(ToolCall& call, BusinessKeyLock& key_lock, const PreparedCall& prepared,
                             std::string cache_key)
    : call_(call),
      run_(call.run),
      key_lock_(key_lock),
      prepared_(prepared),
      cache_key_(std::move(cache_key)),
      gate_(run_, call.path, run_.get_traffic_control(call.tool), call.tool.policy, initial_tool_backoff),
      resolver_(call, key_lock, prepared.target) {}

Task<Outcome> AttemptRunner::run_attempts() {
  Outcome outcome;
  while (outcome.has_value() && !call_.has_ended()) {
    const CallState& state = call_.get_state();
    if (state.has_unknown_outcome() && !can_repeat_in_doubt()) {
      outcome = co_await resolver_.resolve_unknown_outcome();
    } else if (has_attempts_left()) {
      outcome = co_await run_attempt();
      gate_.end_attempt();
    } else {
      const int count = std::max(state.failure_count, state.attempt_count);
      call_.end_without_result({CallOutcome::failure},
                               std::format("The tool failed, after {} attempt{}.", count, count == 1 ? "" : "s"));
    }
  }
  co_return outcome;
}

bool AttemptRunner::is_abandoned() const {
  return run_.is_abandoned() && !run_.get_projection().is_undo_path(call_.path);
}

bool AttemptRunner::has_attempts_left() const {
  return call_.get_state().attempt_count < call_.tool.policy.attempts && !call_.get_state().is_past_retry_for;
}

/// Whether a call whose outcome is unknown may be sent again.
bool AttemptRunner::can_repeat_in_doubt() const {
  const CallState& state = call_.get_state();
  const std::string wait_name = make_in_doubt_wait_name(call_.path, state);
  return call_.tool.effect == Effect::idempotent && has_attempts_left() && !state.was_refused_in_doubt &&
         run_.now() < state.key_first_used_at + call_.tool.key_ttl && !is_abandoned() &&
         run_.get_projection().find_opened_wait(wait_name) == nullptr &&
         run_.get_projection().find_closed_wait(wait_name) == nullptr;
}

Task<Outcome> AttemptRunner::run_attempt() {
  EngineServices& services = run_.get_services();
  // A call whose outcome is unknown counts as in flight, so it is completed even if its step is stopping.
  const bool is_repeat = call_.get_state().has_unknown_outcome();
  const std::stop_token stop = (is_repeat ? run_.get_release_scope() : *call_.context.cancellation).get_drain_token();
  if (stop.stop_requested()) co_return Outcome::stopped();
  // A call that may wait for its business key is admitted only once it is its turn: the holder may need the permit.
  if ((!call_.tool.key || is_repeat) && (has_open_pause(run_.get_projection(), call_.path) || !gate_.try_admit())) {
    if (Outcome outcome = co_await admit_attempt(); !outcome.has_value()) co_return outcome;
    if (is_repeat && !can_repeat_in_doubt()) co_return Outcome();
  }

  if (call_.tool.effect != Effect::none) {
    bool may_invoke = false;
    if (Outcome outcome = co_await start_effect(stop, may_invoke); !may_invoke) co_return outcome;
  } else if (run_.get_journal().has_pending_barrier()) {
    co_await run_.get_journal().flush();
    if (stop.stop_requested()) co_return Outcome::stopped();
  }

  const Time start = services.clock->get_monotonic_time();
  const tools::AttemptResult attempt = co_await invoke_tool();
  if (attempt.kind == AttemptKind::transient && attempt.out_of_file_descriptors) {
    key_lock_.record_failed_attempt({.outcome = AttemptOutcome::not_started}, attempt.reason);
    gate_.end_attempt();
    co_await services.descriptor_queue.wait(*services.clock, ++descriptor_wait_count_, call_.get_idempotency_key(),
                                            stop);
    co_return Outcome();
  }
  services.descriptor_queue.notify_one();
  co_return record_attempt(attempt, services.clock->get_monotonic_time() - start);
}

/// Has a value once the attempt is admitted, or once a call whose outcome is unknown has been abandoned.
Task<Outcome> AttemptRunner::admit_attempt() {
  const bool is_repeat = call_.get_state().has_unknown_outcome();
  const bool is_undo = run_.get_projection().is_undo_path(call_.path);
  const ExecutionContext context =
      !is_repeat ? call_.context : call_.context.with(is_undo ? run_.get_release_scope() : run_.get_step_scope());
  while (true) {
    Outcome outcome;
    if (has_open_pause(run_.get_projection(), call_.path)) {
      outcome = co_await await_pause(context, call_.path);
      gate_.end_pause();
    }
    if (outcome.has_value()) {
      const AttemptGate::Admission admission = co_await gate_.admit(context.cancellation->get_drain_token());
      if (admission == AttemptGate::Admission::deferred) {
        open_pause(run_, call_.path, gate_.get_long_delay().value_or(Duration()), gate_.get_reason());
        continue;
      }
      if (admission == AttemptGate::Admission::stopped) outcome = Outcome::stopped();
    }
    co_return is_repeat&& outcome.is_stopped() && !run_.get_release_scope().is_draining() ? Outcome() : outcome;
  }
}

/// Commits the intent, and sets `may_invoke` unless something has come up since that forbids the effect.
Task<Outcome> AttemptRunner::start_effect(const std::stop_token& stop, bool& may_invoke) {
  const Clock& clock = *run_.get_services().clock;
  const Duration clock_offset = clock.now() - clock.get_monotonic_time();
  if (Outcome outcome = co_await commit_intent(); !outcome.has_value() || call_.has_ended()) co_return outcome;
  // If this process was suspended since the commit, another may own the run. A further commit detects that.
  while (!run_.get_services().get_store().has_valid_lease() && !run_.get_release_scope().is_draining()) {
    co_await run_.get_journal().poll_inbox();
  }
  // Skip the attempt if an operator resolved this call while the process was suspended.
  if (run_.get_projection().find_closed_wait(make_in_doubt_wait_name(call_.path, call_.get_state())) != nullptr)
    co_return Outcome();
  // The commit read the inbox, so a cancel that came before it is seen here.
  if (stop.stop_requested() || is_abandoned()) {
    key_lock_.record_failed_attempt({.outcome = AttemptOutcome::not_started}, "the run was stopping");
    co_return call_.get_state().has_unknown_outcome() && !stop.stop_requested() ? Outcome() : Outcome::stopped();
  }
  // A step of the wall clock has used up the stored deadline, so the attempt needs a new intent.
  if (call_.get_state().get_intent().deadline <= clock.now() &&
      clock.now() - clock.get_monotonic_time() > clock_offset + Duration(100)) {
    key_lock_.record_failed_attempt({.outcome = AttemptOutcome::not_started}, "the clock stepped past its deadline");
    co_return Outcome();
  }
  may_invoke = true;
  co_return Outcome();
}

/// Commits the call's intent, the write-ahead `call_started`, before its effect may start.
Task<Outcome> AttemptRunner::commit_intent() {
  const bool is_repeat = call_.get_state().has_unknown_outcome();
  if (!run_.holds_fork_lock && !is_repeat && !run_.get_projection().is_undo_path(call_.path)) {
    if (Outcome outcome = co_await acquire_fork_lock(run_, call_.path); !outcome.has_value()) co_return outcome;
  }
  if (call_.tool.key && !is_repeat) {
    co_return co_await key_lock_.acquire_business_key([this] { return admit_attempt(); },
                                                      [this] { gate_.end_attempt(); });
  }

  Intent intent = is_repeat ? call_.get_state().get_intent() : Intent{call_.tool.effect, call_.get_idempotency_key()};
  intent.deadline = run_.now() + call_.tool.policy.timeout;
  run_.get_journal().append_event(call_.make_start_event(std::move(intent)), key_lock_.mark_holder(false));
  call_.release_reservation();
  co_await run_.get_journal().flush();
  co_return Outcome();
}

Task<tools::AttemptResult> AttemptRunner::invoke_tool() {
  const workflows::Tool& tool = call_.tool;
  const CallState& state = call_.get_state();
  const bool is_read = tool.effect == Effect::none;
  std::stop_source stop;
  const auto request_stop = [&stop] { stop.request_stop(); };
  const std::stop_callback on_abort(is_read ? call_.context.cancellation->get_abort_token() : std::stop_token(),
                                    request_stop);
  // An effect's deadline is the stored one, which is what `reconcile` waits for.
  const Duration timeout =
      is_read ? tool.policy.timeout : std::min(state.get_intent().deadline - run_.now(), tool.policy.timeout);
  if (timeout <= Duration::zero())
    co_return tools::AttemptResult{.kind = AttemptKind::transient, .reason = "it timed out before it could start"};
  const Clock::Timer timer = run_.get_services().clock->schedule_timer(timeout, request_stop);

  ProgressReporter progress(run_, tool, call_.path);
  Call call({run_.get_id(), call_.path, is_read ? call_.get_idempotency_key() : state.get_intent().idempotency_key,
             is_read ? state.failure_count + 1 : state.intent_count, run_.get_user_context(), stop.get_token(),
             run_.format_traceparent(call_.path), progress.make_callback()});
  const auto& intercept = run_.get_services().options.intercept;
  auto attempt = intercept ? intercept(run_.get_info(), call_.path, tool, call_.args) : std::nullopt;
  if (!attempt) attempt = co_await prepared_.invoke(std::move(call));
  progress.finish();
  if (attempt->kind == AttemptKind::unknown && stop.stop_requested()) {
    attempt->reason = "it did not finish within " + format_duration(tool.policy.timeout);
  }
  // The result is validated before `record_attempt` redacts it, so redaction cannot put a call in doubt.
  if (attempt->kind == AttemptKind::result) {
    const auto validate = [&] { validate_result(tool.output, *attempt); };
    if (is_large_value(attempt->value)) {
      co_await offload_call(validate);
    } else {
      validate();
    }
  }
  attempt->reason = run_.get_redactor().apply(std::move(attempt->reason), tool.secret_names);
  attempt->reason = truncate_with_ellipsis(to_valid_utf8(attempt->reason), max_reason_bytes);
  co_return std::move(*attempt);
}

Outcome AttemptRunner::record_attempt(const tools::AttemptResult& attempt, Duration duration) {
  const workflows::Tool& tool = call_.tool;
  if (attempt.kind == AttemptKind::result) {
    gate_.record_success();
    const RedactedResult result = redact_result(run_, tool, attempt.value);
    ToolCall::KeyWrites keys;
    if (tool.cache && result.is_cacheable)
      keys.push_back(make_cache_write(run_, cache_key_, result.value, *tool.cache));
    key_lock_.complete_call(result.value, {.source = CallSource::attempt, .duration = duration}, prepared_.target,
                            std::move(keys));
    return Outcome();
  }
  if (tool.effect == Effect::none && call_.context.cancellation->is_aborted()) return Outcome::stopped();
  // A refusal says nothing about an earlier attempt, so it cannot end a call that is in doubt.
  if (attempt.kind == AttemptKind::refusal && !call_.get_state().is_in_doubt) {
    gate_.record_success();
    call_.end_without_result({CallOutcome::refusal, CallSource::attempt, duration}, attempt.reason,
                             key_lock_.release_business_key(true));
    return Outcome();
  }

  const AttemptCharge charge = gate_.record_failure(get_failure_cause(attempt), attempt.retry_after, attempt.reason);
  key_lock_.record_failed_attempt({.outcome = to_attempt_outcome(attempt.kind), .charge = charge, .duration = duration},
                                  attempt.reason);
  const bool is_in_doubt = call_.get_state().has_unknown_outcome();
  if (attempt.kind != AttemptKind::misconfigured || is_in_doubt) return Outcome();
  return Failure{"tool_error", tool.name + ": " + attempt.reason, call_.path, Json().with("tool", tool.id)};
}

}  // namespace stepwell::engine
