#include "calls/tool_call.hpp"

#include <stepwell/base/digest.hpp>

namespace stepwell::engine {

workflows::Scope ToolCall::make_scope() const {
  workflows::Scope scope(context.file_scope);
  scope.bind("args", args);
  return scope;
}

std::string ToolCall::get_idempotency_key() const {
  return request.idempotency_key.empty() ? compute_digest({run.get_projection().creation.uid, path})
                                         : request.idempotency_key;
}

Outcome ToolCall::check_call_limit() {
  const auto exceeded =
      is_limited() && !get_state().is_counted ? context.limiter->check_call_limit(path) : std::nullopt;
  if (!exceeded) return Outcome();
  if (request.origin != CallOrigin::agent || !context.limiter->answers_on_limit) return *exceeded;
  refuse("This call did not run: the limit on tool calls is reached. Answer with what you have.");
  return Outcome();
}

void ToolCall::reserve_call() {
  if (is_limited() && !get_state().is_counted) reservation_.emplace(*context.limiter, &Usage::tool_calls);
}

Event ToolCall::make_start_event(std::optional<Intent> intent) const {
  return make_event(path, CallStarted{tool.id, args, request.origin, reservation_.has_value(), std::move(intent)});
}

UndoCall ToolCall::make_undo_call(const Json& output) const {
  UndoCall undo{tool.undo.tool->id};
  if (tool.file != &run.get_plan().root()) undo.input = *context.file_scope->find("input");
  try {
    undo.args = tool.undo.with ? tool.undo.with.evaluate(make_scope().bind("output", output)) : args;
  } catch (const Error& error) {
    undo.error = error.what();
  }
  return undo;
}

void ToolCall::end_with_result(const Json& value, CallEnded ended, KeyWrites keys) {
  if (tool.undo.tool != nullptr && get_state().has_unknown_outcome() && !run.get_projection().is_undo_path(path)) {
    ended.undo = make_undo_call(value);
  }
  ended.is_json = !value.is_string();
  append_end_event(std::move(ended), value.text(), std::move(keys));
}

void ToolCall::end_without_result(CallEnded ended, std::string reason, KeyWrites keys) {
  // A check's refusal is its verdict, and a failed `reconcile` leaves the call in doubt.
  ended.fails_step = request.origin == CallOrigin::check
                         ? ended.outcome == CallOutcome::failure
                         : request.origin == CallOrigin::step || request.origin == CallOrigin::undo;
  append_end_event(std::move(ended), std::move(reason), std::move(keys));
}

void ToolCall::append_end_event(CallEnded ended, std::string text, KeyWrites keys) {
  const CallState& state = get_state();
  ended.tool = tool.id;
  ended.origin = request.origin;
  ended.is_counted = reservation_.has_value();
  if (request.origin != CallOrigin::agent) {
    if (!state.start) ended.args = args;
  } else if (const WaitClosed* approval = tool.approve ? run.get_projection().find_approval(path) : nullptr) {
    if (approval->is_affirmative == true && approval->value) ended.edited_args = args;
  }

  const bool ends_effect = state.has_unknown_outcome();
  reservation_.reset();
  JournalWriter& journal = run.get_journal();
  journal.append_event(make_event(path, ended, "tool", std::move(text)), std::move(keys));
  if (ends_effect) {
    journal.set_flush_barrier();
    journal.schedule_flush();
  }
  // A sub-agent that has failed may have left calls of its own in a queue.
  if (tool.key || (ended.outcome == CallOutcome::failure && state.start && !state.start->intent)) {
    journal.leave_queues(path);
    journal.schedule_flush();
  }
}

}  // namespace stepwell::engine
