#include "calls/in_doubt_resolver.hpp"

#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "calls/tool_call_executor.hpp"
#include "common/validation.hpp"
#include "runtime/durable_wait.hpp"

namespace stepwell::engine {

Task<Outcome> InDoubtResolver::resolve_unknown_outcome() {
  RunContext& run = call_.run;
  const RunProjection& projection = run.get_projection();
  const CallState& state = call_.get_state();
  const std::string wait_name = make_in_doubt_wait_name(call_.path, state);
  if (call_.tool.reconcile.tool != nullptr && projection.find_closed_wait(wait_name) == nullptr) {
    const Outcome outcome = co_await catch_errors(run, call_.path, run_reconcile());
    if (outcome.is_stopped() || !state.has_unknown_outcome()) co_return outcome;
  }

  if (const WaitClosed* decision = projection.find_closed_wait(wait_name)) {
    if (decision->is_affirmative == true) {
      key_lock_.complete_call(
          decision->value.value_or(Json()),
          {.source = CallSource::decision, .author = decision->author, .lacks_result = !decision->value}, target_);
    } else {
      key_lock_.record_failed_attempt(
          {.outcome = AttemptOutcome::not_happened, .is_resolved = true, .author = decision->author},
          "a person said that it did not happen");
    }
    co_return Outcome();
  }

  Wait wait = make_in_doubt_wait(call_.path, state);
  wait.until = std::exchange(next_reconcile_at_, std::nullopt);
  if (projection.find_opened_wait(wait_name) == nullptr) run.get_journal().write_keys(key_lock_.mark_holder(true));
  open_wait(run, wait_name, wait);
  co_return Outcome::suspended();
}

/// The last attempt may still happen until its deadline, so an earlier "did not happen" is asked again then.
Task<Outcome> InDoubtResolver::run_reconcile() {
  const workflows::ToolInvocation& reconcile = call_.tool.reconcile;
  const CallState& state = call_.get_state();
  const Time deadline = state.get_intent().deadline;
  const bool is_early = call_.run.now() < deadline;
  const ToolCallRequest request{
      reconcile.tool, join_path(call_.path, std::format("reconcile{}{}", state.intent_count, is_early ? "-early" : "")),
      reconcile.with ? reconcile.with.evaluate(call_.make_scope()) : call_.args, CallOrigin::reconcile,
      state.get_intent().idempotency_key};
  // It only reads, and the run cannot end without it, so only an interrupt cancels it.
  const Outcome outcome = co_await execute_for_result(call_.context.with(call_.run.get_release_scope()), request);
  if (outcome.is_stopped() || outcome.is_suspended()) co_return outcome;

  // Empty text is neither a result nor "did not happen". A tool that yields text says the latter by printing `null`.
  const Json& found = outcome.get_value();
  const bool has_answer = outcome.has_value() && !trim(found.string_or("?")).empty();
  const bool is_null = found.is_null() || (!reconcile.tool->declares_output && trim(found.string_or("")) == "null");
  if (has_answer && !is_null) {
    // A tool that yields text may be reconciled by one that yields JSON, so that it can return null.
    const bool needs_text = !call_.tool.output.accepts(found) && !call_.tool.declares_output;
    key_lock_.complete_call(
        validate_value(call_.tool.output, needs_text ? Json(found.text()) : found, "what reconcile found"),
        {.source = CallSource::reconcile}, target_);
  } else if (is_early) {
    next_reconcile_at_ = deadline;
    call_.run.get_wakeups().schedule_wakeup(call_.path, deadline, true);
  } else if (has_answer) {
    key_lock_.record_failed_attempt({.outcome = AttemptOutcome::not_happened}, "reconcile said that it did not happen");
  }
  co_return Outcome();
}

}  // namespace stepwell::engine
