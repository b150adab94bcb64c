#pragma once

#include "calls/tool_call.hpp"

namespace stepwell::engine {

/// Returns a value once the call has ended, with or without a result; the projection has its outcome.
Task<Outcome> execute_tool_call(const ExecutionContext& context, const ToolCallRequest& request);
/// Returns the call's result. Any other outcome is a failure.
Task<Outcome> execute_for_result(const ExecutionContext& context, const ToolCallRequest& request);
/// For a call that cannot start yet: opens its approval, if it needs one, so that a turn's approvals are seen together.
Task<Outcome> request_approval(const ExecutionContext& context, const ToolCallRequest& request);

}  // namespace stepwell::engine
