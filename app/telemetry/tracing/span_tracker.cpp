#include "telemetry/tracing/span_tracker.hpp"

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "telemetry/tracing/semantic_conventions.hpp"
#include "telemetry/tracing/span_attributes.hpp"

namespace stepwell::telemetry {
namespace {

constexpr std::size_t max_span_event_count = 128;

void add_span_event(std::vector<SpanEvent>& events, const Event& event, std::string_view name, auto reason) {
  if (events.size() < max_span_event_count)
    events.push_back({event.at, name, std::string(enum_to_string(reason)), event.path});
}

bool is_numbered_segment(std::string_view name, std::string_view prefix) {
  return name.size() > prefix.size() && name.starts_with(prefix) && name[prefix.size()] >= '0' &&
         name[prefix.size()] <= '9';
}

}  // namespace

SpanTracker::SpanTracker(RunInfo run, Time start_time, SpanEmitter& emitter)
    : run_(std::move(run)), emitter_(&emitter), start_time_(start_time), root_(open_spans_[""]) {
  root_ = {.role = Role::workflow,
           .id = parse_hex(run_.get_span_id("")),
           .parent_id = parse_hex(run_.parent_span_id),
           .start = start_time_};
}

void SpanTracker::handle_event(const Event& event, const engine::RunProjection& projection) {
  using engine::decode_payload;
  run_.projection = &projection;
  switch (event.kind) {
    case Event::Kind::step_started:
      open_span(event.path, Role::step, event.at, true);
      return;
    case Event::Kind::step_ended:
      return handle_payload(event, decode_payload<engine::StepEnded>(event.data));
    case Event::Kind::message_added:
      return handle_payload(event, decode_payload<engine::MessageAdded>(event.data));
    case Event::Kind::model_replied:
      return handle_payload(event, decode_payload<engine::ModelReplied>(event.data));
    case Event::Kind::attempt_failed:
      return handle_payload(event, decode_payload<engine::AttemptFailed>(event.data));
    case Event::Kind::call_started:
      return handle_payload(event, decode_payload<engine::CallStarted>(event.data));
    case Event::Kind::call_ended:
      return handle_payload(event, decode_payload<engine::CallEnded>(event.data));
    case Event::Kind::wait_opened:
      return add_span_event(root_.events, event, "wait", decode_payload<engine::WaitOpened>(event.data).wait.kind);
    default:
      return;
  }
}

void SpanTracker::close_all_spans(Time end, const engine::RunStopped& stopped,
                                  const engine::RunProjection& projection) {
  run_.projection = &projection;
  close_spans("", end, stopped.error, enum_to_string(stopped.status));
}

/// A path that started before a resume has no new start event, so the first event at or under `path` opens its span.
SpanTracker::OpenSpan& SpanTracker::open_span(std::string_view path, Role role, Time start, bool is_step) {
  auto found = open_spans_.find(path);
  if (found == open_spans_.end()) {
    const std::uint64_t parent_id = open_parent_span(path, is_step).id;
    found =
        open_spans_
            .emplace(path, OpenSpan{.id = parse_hex(run_.get_span_id(path)), .parent_id = parent_id, .start = start})
            .first;
  }
  OpenSpan& open = found->second;
  open.is_step |= is_step;
  if (open.role == Role::step) open.role = role;
  return open;
}

SpanTracker::OpenSpan& SpanTracker::open_parent_span(std::string_view path, bool is_step) {
  const std::string_view name = engine::get_basename(path);
  path = engine::get_parent_path(path);
  if (is_step || !(name == "undo" || is_numbered_segment(name, "check") || is_numbered_segment(name, "reconcile")))
    return open_span(path, !is_step && is_numbered_segment(name, "call") ? Role::agent : Role::step, start_time_);
  // The target of an undo, check or reconcile may have no span (an answer) or an ended one: use the nearest open span.
  while (!open_spans_.contains(path)) path = engine::get_parent_path(path);
  return open_spans_.find(path)->second;
}

SpanTracker::OpenSpan& SpanTracker::open_call_span(const Event& event, Role role, const std::string& tool,
                                                   Duration elapsed, bool is_step) {
  OpenSpan& call = open_span(event.path, role, event.at - elapsed, is_step);
  call.tool = tool;
  return call;
}

/// Ends the span at `path`, and any descendants that a failure or a stop has left open.
void SpanTracker::close_spans(const std::string& path, Time end, const std::optional<Failure>& error,
                              std::string_view status) {
  const auto close_span = [&](OpenSpans::iterator entry) {
    const bool contains_error = error && engine::is_within(error->path, entry->first);
    emit_span(entry->first, entry->second, end, contains_error ? &*error : nullptr, status);
    return open_spans_.erase(entry);
  };
  close_span(open_spans_.find(path));
  const std::string prefix = path.empty() ? "" : path + '/';
  for (auto entry = open_spans_.lower_bound(prefix); entry != open_spans_.end() && entry->first.starts_with(prefix);)
    entry = close_span(entry);
}

void SpanTracker::handle_payload(const Event& event, const engine::StepEnded& step) {
  if (step.is_skipped || step.is_kept) return;
  open_span(event.path, Role::step, start_time_, true);
  close_spans(event.path, event.at, step.error, "");
}

void SpanTracker::handle_payload(const Event& event, const engine::MessageAdded& message) {
  OpenSpan& agent = open_span(event.path, Role::agent, start_time_);
  if (message.rejection) add_span_event(agent.events, event, "invalid_output", message.rejection->layer);
  if (captures_content() && event.role != "system")
    agent.pending_messages.push_back(make_input_message(event, "", emitter_->max_content_bytes));
}

void SpanTracker::handle_payload(const Event& event, const engine::ModelReplied& reply) {
  const bool is_summary = reply.summarized_count.has_value();
  const std::string_view agent_path = get_agent_path(event.path, is_summary);
  OpenSpan& agent = open_span(agent_path, Role::agent, start_time_);
  agent.model = reply.model;
  Span& span = start_chat_span(event, agent, reply.model, reply.request_id, reply.duration);
  add_reply_attributes(span, reply);
  const std::string output =
      captures_content() ? format_output_messages(event.text, reply, emitter_->max_content_bytes) : "";
  add_string_attribute(span, "gen_ai.output.messages", output);
  emit_chat_span(span, agent_path, agent, !is_summary);
  if (!is_summary) agent.pending_messages.clear();
}

void SpanTracker::handle_payload(const Event& event, const engine::AttemptFailed& attempt) {
  const Duration duration = attempt.duration.value_or(Duration());
  if (!attempt.model.empty()) {
    const std::string_view agent_path = get_agent_path(event.path, false);
    const OpenSpan& agent = open_span(agent_path, Role::agent, start_time_);
    Span& span = start_chat_span(event, agent, attempt.model, attempt.request_id, duration);
    set_error_status(span, enum_to_string(attempt.outcome), attempt.model_error, emitter_->max_content_bytes);
    return emit_chat_span(span, agent_path, agent, true);
  }
  OpenSpan& open = open_call_span(event, Role::tool, attempt.tool, duration, false);
  open.error_type = enum_to_string(attempt.outcome);
  if (attempt.was_attempted()) ++open.attempt_count;
  open.result = truncate_content(event.text);
  add_span_event(open.events, event, "attempt_failed", attempt.outcome);
}

void SpanTracker::handle_payload(const Event& event, const engine::CallStarted& call) {
  OpenSpan& open = open_call_span(event, call.intent ? Role::tool : Role::agent, call.tool, Duration(),
                                  call.origin == engine::CallOrigin::step);
  if (captures_content()) open.arguments = truncate_content(call.args.dump());
}

void SpanTracker::handle_payload(const Event& event, const engine::CallEnded& call) {
  if (call.origin == engine::CallOrigin::agent && (call.rejection || captures_content())) {
    OpenSpan& agent = open_span(engine::get_parent_path(event.path), Role::agent, start_time_);
    if (call.rejection) add_span_event(agent.events, event, "invalid_output", call.rejection->layer);
    if (captures_content()) {
      const models::ToolCall* request = run_.projection->get_call(event.path).request;
      agent.pending_messages.push_back(
          make_input_message(event, request != nullptr ? request->id : "", emitter_->max_content_bytes));
    }
  }
  // A call that never reached a tool has no span.
  if (call.outcome == engine::CallOutcome::invalid || call.tool.empty()) {
    open_spans_.erase(event.path);
    return;
  }
  OpenSpan& open = open_call_span(event, Role::tool, call.tool, call.duration, call.origin == engine::CallOrigin::step);
  open.error_type = call.outcome == engine::CallOutcome::result ? "" : enum_to_string(call.outcome);
  if (call.source == engine::CallSource::attempt) ++open.attempt_count;
  open.end = event.at;
  if (captures_content() && call.args) open.arguments = truncate_content(call.args->dump());
  open.result = truncate_content(event.text);
  if (!open.is_step) close_spans(event.path, event.at, std::nullopt, "");
}

/// A summary request has its own path, under the agent's. The payload of a failed one does not mark it as a summary.
std::string_view SpanTracker::get_agent_path(std::string_view request_path, bool is_summary) const {
  const std::string_view parent_path = engine::get_parent_path(request_path);
  if (!is_summary && engine::get_basename(request_path) == "summary") {
    const auto parent = open_spans_.find(parent_path);
    is_summary = parent != open_spans_.end() && parent->second.role == Role::agent;
  }
  return is_summary ? parent_path : request_path;
}

Span& SpanTracker::start_chat_span(const Event& event, const OpenSpan& agent, std::string_view model,
                                   std::string_view request_id, Duration duration) {
  Span& span = emitter_->span_buffer;
  reset_span(span, run_, "chat", event.path);
  span.subject = add_model_attributes(span, model);
  span.kind = Span::Kind::client;
  // An odd multiplier maps each `seq` of the run to a distinct id.
  span.id = root_.id + static_cast<std::uint64_t>(event.seq + 1) * 0x9e3779b97f4a7c15;
  span.parent_id = agent.id;
  span.start = event.at - duration;
  span.end = event.at;
  add_string_attribute(span, "gen_ai.conversation.id", run_.projection->creation.session);
  add_string_attribute(span, "stepwell.request.id", request_id);
  return span;
}

void SpanTracker::emit_chat_span(Span& span, std::string_view agent_path, const OpenSpan& agent, bool has_input) {
  std::string instructions, input;
  if (captures_content() && has_input) {
    const std::string& text = run_.projection->get_conversation(std::string(agent_path)).instructions;
    if (!text.empty()) instructions = make_message_parts(text, {}, emitter_->max_content_bytes).dump();
    if (!agent.pending_messages.empty()) input = Json::array(agent.pending_messages).dump();
    add_string_attribute(span, "gen_ai.system_instructions", instructions);
    add_string_attribute(span, "gen_ai.input.messages", input);
  }
  emitter_->emit(span);
}

void SpanTracker::emit_span(const std::string& path, const OpenSpan& open, Time end, const Failure* error,
                            std::string_view status) {
  const engine::RunCreated& creation = run_.projection->creation;
  Span& span = emitter_->span_buffer;
  reset_span(span, run_,
             open.role == Role::workflow ? "invoke_workflow"
             : open.role == Role::agent  ? "invoke_agent"
             : open.role == Role::tool   ? "execute_tool"
                                         : "step",
             path);
  span.subject = open.role == Role::workflow ? run_.workflow : open.tool.empty() ? get_step_name(path) : open.tool;
  span.id = open.id;
  span.parent_id = open.parent_id;
  span.start = open.start;
  span.end = std::max(open.end.value_or(end), open.start);
  span.events = open.events;
  if (!open.end) add_string_attribute(span, "stepwell.status", status);
  if (error != nullptr) set_error_status(span, error->code, error->message, emitter_->max_content_bytes);
  if (open.role == Role::workflow) add_workflow_attributes(span, run_, creation.version);
  if (open.role == Role::agent) {
    add_string_attribute(span, "gen_ai.agent.name", span.subject);
    add_string_attribute(span, "gen_ai.conversation.id", creation.session);
    add_model_attributes(span, open.model);
  }
  if (open.tool.empty()) return emitter_->emit(span);

  const models::ToolCall* request = run_.projection->get_call(path).request;
  // The only record of the arguments of a read-only call is the model's request.
  const std::string arguments =
      request != nullptr && open.arguments.empty() ? truncate_content(request->arguments) : open.arguments;
  add_tool_attributes(span, open.tool, request != nullptr ? std::string_view(request->id) : "", arguments);
  if (open.role == Role::tool && open.attempt_count != 1)
    span.attributes.push_back({"stepwell.attempts", open.attempt_count});
  if (open.error_type.empty()) {
    add_string_attribute(span, "gen_ai.tool.call.result", open.result);
  } else if (!span.is_error) {
    set_error_status(span, open.error_type, open.result, emitter_->max_content_bytes);
  }
  emitter_->emit(span);
}

/// Returns an empty string if content capture is off.
std::string SpanTracker::truncate_content(std::string_view text) const {
  return captures_content() ? truncate_with_ellipsis(text, emitter_->max_content_bytes) : "";
}

}  // namespace stepwell::telemetry
