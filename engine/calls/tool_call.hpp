#pragma once

#include <optional>
#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

struct ToolCallRequest {
  const workflows::Tool* tool = nullptr;
  std::string path;
  Json args;  ///< an agent's have already passed the tool's schema
  CallOrigin origin = CallOrigin::agent;
  std::string idempotency_key;  ///< if set, it replaces the call's own
};

/// The state of one call that its stages share, and the events that end it.
class ToolCall {
 public:
  using KeyWrites = std::vector<storage::KeyWrite>;

  ToolCall(const ExecutionContext& execution_context, const ToolCallRequest& call_request)
      : context(execution_context),
        run(*context.run),
        request(call_request),
        tool(*request.tool),
        path(request.path),
        args(request.args) {}

  const CallState& get_state() const { return run.get_projection().get_call(path); }
  bool has_ended() const { return get_state().result.has_value(); }
  /// The names that the tool's expressions can read.
  workflows::Scope make_scope() const;
  std::string get_idempotency_key() const;

  /// Fails, or ends the call, if it would pass the limit on tool calls.
  Outcome check_call_limit();
  /// Holds a unit of that limit until the call's next event is appended, which counts it.
  void reserve_call();
  void release_reservation() { reservation_.reset(); }

  /// `intent` is empty for a sub-agent.
  Event make_start_event(std::optional<Intent> intent) const;
  /// Each appends `call_ended`, atomically with `keys`.
  void end_with_result(const Json& value, CallEnded ended = {}, KeyWrites keys = {});
  void end_without_result(CallEnded ended, std::string reason, KeyWrites keys = {});
  void refuse(std::string reason) { end_without_result({CallOutcome::refusal}, std::move(reason)); }

  const ExecutionContext context;
  RunContext& run;
  const ToolCallRequest& request;
  const workflows::Tool& tool;
  const std::string& path;
  Json args;  ///< after checks and edits

 private:
  bool is_limited() const { return request.origin == CallOrigin::agent || request.origin == CallOrigin::step; }
  UndoCall make_undo_call(const Json& output) const;
  void append_end_event(CallEnded ended, std::string text, KeyWrites keys);

  std::optional<UsageLimiter::Reservation> reservation_;
};

}  // namespace stepwell::engine
