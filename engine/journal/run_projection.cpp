// How each event changes a `RunProjection`. projection_queries.cpp reads one.
#include <algorithm>
#include <charconv>

#include <stepwell/engine/path.hpp>
#include <stepwell/engine/run_projection.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {

using models::Message;
using models::Role;

void RunProjection::apply_event(const Event& event) {
  switch (event.kind) {
    case RunCreated::kind:
      return apply_payload(event, decode_payload<RunCreated>(event.data));
    case RunResumed::kind:
      return apply_payload(event, decode_payload<RunResumed>(event.data));
    case StopRequested::kind:
      return apply_payload(event, decode_payload<StopRequested>(event.data));
    case RunStopped::kind:
      return apply_payload(event, decode_payload<RunStopped>(event.data));
    case StepStarted::kind:
      return apply_payload(event, decode_payload<StepStarted>(event.data));
    case StepEnded::kind:
      return apply_payload(event, decode_payload<StepEnded>(event.data));
    case MessageAdded::kind:
      return apply_payload(event, decode_payload<MessageAdded>(event.data));
    case ModelReplied::kind:
      return apply_payload(event, decode_payload<ModelReplied>(event.data));
    case AttemptFailed::kind:
      return apply_payload(event, decode_payload<AttemptFailed>(event.data));
    case CallStarted::kind:
      return apply_payload(event, decode_payload<CallStarted>(event.data));
    case CallEnded::kind:
      return apply_payload(event, decode_payload<CallEnded>(event.data));
    case WaitOpened::kind:
      return apply_payload(event, decode_payload<WaitOpened>(event.data));
    case WaitClosed::kind:
      return apply_payload(event, decode_payload<WaitClosed>(event.data));
  }
}

RunProjection project_events(std::span<const Event> events) {
  RunProjection projection;
  for (const Event& event : events) projection.apply_event(event);
  return projection;
}

void override_limits(workflows::Limits& limits, const workflows::Limits& overrides) {
  if (overrides.turns) limits.turns = overrides.turns;
  if (overrides.tool_calls) limits.tool_calls = overrides.tool_calls;
  if (overrides.tokens) limits.tokens = overrides.tokens;
  if (overrides.cost) limits.cost = overrides.cost;
}

void RunProjection::apply_payload(const Event& event, RunCreated payload) {
  creation = std::move(payload);
  created_at = event.at;
  model = creation.model;
  limits = creation.limits;
}

void RunProjection::apply_payload(const Event& /*event*/, const RunResumed& payload) {
  // The time that a run has spent without a process does not count against `retry_for`, unless it was pausing.
  if (!has_stopped_as(Status::waiting)) retry_states_.clear();
  last_stop.reset();
  if (payload.follows_crash) ++crash_count;
  if (!payload.model.empty()) model = payload.model;
  override_limits(limits, payload.limits);
  override_limits(limit_floors, payload.limit_floors);
  if (!payload.is_retry) return;
  was_retried = true;

  // Whatever failed the run is retried. Nothing that succeeded changes, and no usage is reset.
  for (auto& [path, step] : steps_) step.deadline.reset();
  for (auto& [path, conversation] : conversations_) conversation.turn_count_at_retry = conversation.turns.size();
  for (auto& [path, call] : calls_) {
    if (call.result && call.result->fails_step) call.result.reset();
  }
}

void RunProjection::apply_payload(const Event& /*event*/, StopRequested payload) {
  stop_request = std::move(payload);
  is_cancelled = false;
}

void RunProjection::apply_payload(const Event& /*event*/, RunStopped payload) {
  has_succeeded |= payload.status == Status::succeeded;
  is_cancelled = payload.status == Status::cancelled;
  last_stop = std::make_shared<RunStopped>(std::move(payload));
  crash_count = 0;
}

void RunProjection::apply_payload(const Event& event, const StepStarted& payload) {
  steps_[event.path] = {.is_started = true, .deadline = payload.deadline};
}

void RunProjection::apply_payload(const Event& event, StepEnded payload) {
  StepState& step = steps_[event.path];
  step.is_ended = true;
  step.is_skipped = payload.is_skipped;
  if (payload.error) step.error = std::make_shared<Failure>(std::move(*payload.error));
  step.item_errors = std::move(payload.item_errors);
  step.output = payload.output.value_or(Json());
  if (payload.has_call_output) {
    const auto& result = get_call(event.path).result;
    if (!result) throw StoreError("the run's journal lacks a call's result");
    step.output = result->get_value();
  }
  if (payload.item_count) {
    Json::Items items(*payload.item_count);
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = get_step(join_path(event.path, std::to_string(i))).output;
    step.output = Json::array(std::move(items));
  }
  if (payload.had_effects) effect_paths.insert(event.path);
  if (!open_wait_names.empty()) {
    open_wait_names.erase(event.path);
    open_wait_names.erase(open_wait_names.lower_bound(event.path + '/'), open_wait_names.lower_bound(event.path + '0'));
  }
  crash_count = 0;
}

void RunProjection::apply_payload(const Event& event, MessageAdded payload) {
  Conversation& conversation = conversations_[event.path];
  if (event.role == "system") {
    conversation.instructions = event.text;
    return;
  }
  if (payload.rejection) retried_layers.insert(payload.rejection->layer);
  EngineMessage added{std::make_shared<Message>(Message{.role = Role::user, .text = event.text}), std::move(payload)};
  if (conversation.turns.empty()) {
    conversation.prompt = std::move(added);
  } else {
    conversation.turns.back().feedback.push_back(std::move(added));
  }
}

void RunProjection::apply_payload(const Event& event, ModelReplied payload) {
  Conversation& conversation = conversations_[event.path];
  Turn& turn = conversation.turns.emplace_back();
  const auto message = std::make_shared<Message>(
      Message{.role = Role::assistant, .text = event.text, .origin = payload.origin, .opaque = payload.opaque});
  message->calls.reserve(payload.calls.size());  // `CallState::request` points into it
  for (RequestedCall& call : std::exchange(payload.calls, {})) {
    const std::string& path = turn.call_paths.emplace_back(std::move(call.path));
    const models::ToolCall& request = message->calls.emplace_back(std::move(call));
    calls_[path].request = &request;
    conversation.call_paths_by_id[request.id] = path;
    if (request.name != models::answer_tool) ++conversation.call_count;
  }
  turn.message = message;
  turn.finish_reason = payload.finish_reason;
  turn.summarized_count = payload.summarized_count.value_or(0);
  turn.input_tokens = payload.usage.input_tokens;
  turn.output_tokens = payload.usage.output_tokens;
  conversation.last_model_error.reset();
  if (!retry_states_.empty()) retry_states_.erase(event.path);
  payload.usage.turns = 1;
  add_usage(event.path, payload.usage);
  conversation.last_reply = std::move(payload);
  open_wait_names.erase(event.path);
  crash_count = 0;
}

void RunProjection::apply_payload(const Event& event, CallStarted payload) {
  CallState& call = calls_[event.path];
  call.start = std::make_shared<CallStarted>(std::move(payload));
  record_execution(call, call.start->tool, AttemptOutcome::unknown, "it did not end").args = call.start->args;
  if (call.start->is_counted) count_call(event.path, call);
  open_wait_names.erase(event.path);
  if (!call.start->intent) return;
  if (!call.has_unknown_outcome()) call.key_first_used_at = event.at;
  call.is_in_doubt = call.has_unknown_outcome();
  call.is_in_flight = true;
  call.failure_reason = "the process ended during the attempt";
  ++call.intent_count;
  ++call.attempt_count;
  in_doubt_paths.insert(event.path);
  effect_paths.insert(event.path);
}

void RunProjection::apply_payload(const Event& event, const AttemptFailed& payload) {
  using enum AttemptOutcome;
  if (payload.charge == AttemptCharge::none) {
    auto& failing_since = retry_states_[event.path].failing_since;
    failing_since = failing_since.value_or(event.at);
  }
  if (payload.tool.empty()) {
    conversations_[event.path].last_model_error = payload.outcome;
    return;
  }
  CallState& call = calls_[event.path];
  if (payload.was_attempted()) ++record_execution(call, payload.tool, payload.outcome, event.text).attempt_count;
  const bool had_intent = std::exchange(call.is_in_flight, false);
  if (payload.outcome == not_happened) {
    call.is_in_doubt = call.was_refused_in_doubt = false;
    call.had_earlier_doubt = true;
    if (payload.is_resolved) reset_attempts(event.path, call);
    open_wait_names.erase(event.path);
  } else {
    // An intent has already counted the attempt.
    const bool has_failed = payload.outcome != not_started && payload.outcome != misconfigured;
    const bool is_counted = has_failed && payload.charge != AttemptCharge::none;
    call.failure_count += static_cast<int>(has_failed);
    call.is_past_retry_for |= payload.charge == AttemptCharge::all;
    call.attempt_count += static_cast<int>(is_counted) - static_cast<int>(had_intent);
    if (payload.outcome == unknown && had_intent) call.is_in_doubt = true;
    if (payload.outcome == refusal || payload.outcome == misconfigured) call.was_refused_in_doubt = call.is_in_doubt;
    call.failure_reason = event.text;
  }
  if (call.is_in_doubt) return;
  in_doubt_paths.erase(event.path);
  effect_paths.erase(event.path);
}

void RunProjection::apply_payload(const Event& event, CallEnded payload) {
  CallState& call = calls_[event.path];
  const bool was_attempted = payload.source == CallSource::attempt;
  if (payload.outcome == CallOutcome::result && !payload.lacks_result && !payload.tool.empty()) {
    record_execution(call, payload.tool, std::nullopt, "");
  } else if (payload.outcome == CallOutcome::refusal && was_attempted) {
    record_execution(call, payload.tool, AttemptOutcome::refusal, event.text);
  }
  if (call.execution) {
    if (was_attempted) ++call.execution->attempt_count;
    if (const auto& args = payload.args ? payload.args : payload.edited_args) call.execution->args = args;
  }
  Message message{.role = Role::tool, .text = event.text, .is_error = payload.outcome != CallOutcome::result};
  if (call.request != nullptr) {
    message.call_id = call.request->id;
    message.tool = call.request->name;
  }
  call.result = {payload.outcome,
                 payload.is_json,
                 payload.lacks_result,
                 payload.fails_step,
                 std::make_shared<Message>(std::move(message)),
                 std::move(payload.edited_args)};
  if (payload.outcome == CallOutcome::invalid) {
    call.result->rejection = std::make_shared<Rejection>(payload.rejection.value_or(Rejection()));
    retried_layers.insert(call.result->rejection->layer);
  }
  call.is_in_flight = call.is_in_doubt = call.was_refused_in_doubt = false;
  reset_attempts(event.path, call);
  if (payload.is_counted) count_call(event.path, call);
  open_wait_names.erase(event.path);
  in_doubt_paths.erase(event.path);
  crash_count = 0;

  if (payload.outcome != CallOutcome::result) {
    effect_paths.erase(event.path);
    return;
  }
  if (payload.undo) undoable_effects.push_back({event.path, std::move(*payload.undo)});
  if (payload.origin == CallOrigin::undo) undone_paths.emplace(get_parent_path(event.path));
}

void RunProjection::apply_payload(const Event& event, WaitOpened payload) {
  const std::string& name = open_wait_names[event.path] = std::move(payload.name);
  Wait& wait = opened_waits_[name] = std::move(payload.wait);
  if (is_pause_name(name)) {
    RetryState& retry = retry_states_[event.path];
    retry.waiting_since = retry.waiting_since.value_or(event.at);
    ++retry.pause_count;
  } else if (!is_in_process_wait(wait.kind)) {
    retry_states_.erase(event.path);
  }
  if (!wait.takes_decision()) return;
  // The attempt is the number that ends the name, and 1 if there is none.
  wait.attempt = 1;
  std::from_chars(name.data() + name.find_last_not_of("0123456789") + 1, name.data() + name.size(), wait.attempt);
  if (wait.kind != Wait::Kind::in_doubt && wait.attempt > 1) wait_attempts_[event.path] = wait.attempt;
}

void RunProjection::apply_payload(const Event& event, WaitClosed payload) {
  const auto open = open_wait_names.find(event.path);
  if (open != open_wait_names.end() && open->second == payload.name) open_wait_names.erase(open);
  WaitClosed& closed = closed_waits_[payload.name];
  closed = std::move(payload);
}

ToolExecution& RunProjection::record_execution(CallState& call, const std::string& tool,
                                               std::optional<AttemptOutcome> failure, std::string_view failure_reason) {
  if (!call.execution) call.execution = ToolExecution{.index = execution_count_++, .tool = tool};
  call.execution->failure = failure;
  call.execution->failure_reason = failure_reason;
  return *call.execution;
}

void RunProjection::reset_attempts(const std::string& path, CallState& call) {
  call.attempt_count = call.failure_count = 0;
  call.is_past_retry_for = false;
  if (!retry_states_.empty()) retry_states_.erase(path);
}

void RunProjection::count_call(const std::string& path, CallState& call) {
  if (!std::exchange(call.is_counted, true)) add_usage(get_parent_path(path), {.tool_calls = 1});
}

void RunProjection::add_usage(std::string_view path, const Usage& usage) {
  for (; !path.empty(); path = get_parent_path(path)) usage_[std::string(path)] += usage;
  usage_[""] += usage;
  if (shared_usage != nullptr) *shared_usage += usage;
}

}  // namespace stepwell::engine
