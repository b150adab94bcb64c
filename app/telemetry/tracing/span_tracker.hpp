#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include <stepwell/engine/run_projection.hpp>

#include "telemetry/tracing/span.hpp"

namespace stepwell::telemetry {

/// The destination of finished spans, shared by all runs of an engine.
struct SpanEmitter {
  std::function<void(const Span&)> emit;
  std::size_t max_content_bytes = 0;  ///< per text; 0 if content capture is off
  Span span_buffer;                   ///< reused, so that emitting a span does not allocate
};

/// Converts the events of one run to spans, from its creation or a resume to its next stop. In that interval each path
/// has one span, whose id is `RunInfo::get_span_id`, as sent to its tool or provider. Only open spans are stored.
class SpanTracker {
 public:
  SpanTracker(RunInfo run, Time start_time, SpanEmitter& emitter);
  SpanTracker(const SpanTracker&) = delete;
  SpanTracker& operator=(const SpanTracker&) =
      delete;  /// `projection` is the `RunInfo::projection` of the current callback.
  void handle_event(const Event& event, const engine::RunProjection& projection);
  /// Ends every open span. This must be the last call.
  void close_all_spans(Time end, const engine::RunStopped& stopped, const engine::RunProjection& projection);

 private:
  enum class Role : std::uint8_t { workflow, step, agent, tool };

  struct OpenSpan {
    Role role = Role::step;
    bool is_step = false;
    std::uint64_t id = 0;
    std::uint64_t parent_id = 0;
    Time start;
    std::optional<Time> end;      ///< of a tool step's call, which may be long before its run stops
    std::string tool;             ///< or sub-agent
    std::string model;            ///< of an agent's latest reply
    std::string_view error_type;  ///< a call's latest outcome, unless that is a result
    std::int64_t attempt_count = 0;
    std::vector<SpanEvent> events;
    // Only with content capture:
    std::string arguments, result;
    Json::Items pending_messages;  ///< since the last reply
  };
  using OpenSpans = std::map<std::string, OpenSpan, std::less<>>;

  OpenSpan& open_span(std::string_view path, Role role, Time start, bool is_step = false);
  OpenSpan& open_parent_span(std::string_view path, bool is_step);
  OpenSpan& open_call_span(const Event& event, Role role, const std::string& tool, Duration elapsed, bool is_step);
  void close_spans(const std::string& path, Time end, const std::optional<Failure>& error, std::string_view status);

  void handle_payload(const Event& event, const engine::StepEnded& step);
  void handle_payload(const Event& event, const engine::MessageAdded& message);
  void handle_payload(const Event& event, const engine::ModelReplied& reply);
  void handle_payload(const Event& event, const engine::AttemptFailed& attempt);
  void handle_payload(const Event& event, const engine::CallStarted& call);
  void handle_payload(const Event& event, const engine::CallEnded& call);

  std::string_view get_agent_path(std::string_view request_path, bool is_summary) const;
  Span& start_chat_span(const Event& event, const OpenSpan& agent, std::string_view model, std::string_view request_id,
                        Duration duration);
  void emit_chat_span(Span& span, std::string_view agent_path, const OpenSpan& agent, bool has_input);
  void emit_span(const std::string& path, const OpenSpan& open, Time end, const Failure* error,
                 std::string_view status);
  bool captures_content() const { return emitter_->max_content_bytes > 0; }
  std::string truncate_content(std::string_view text) const;

  RunInfo run_;  ///< its `projection` is replaced on each public call
  SpanEmitter* emitter_;
  Time start_time_;
  OpenSpans open_spans_;
  OpenSpan& root_;
};

}  // namespace stepwell::telemetry
