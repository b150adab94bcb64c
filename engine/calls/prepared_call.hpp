#pragma once

#include <functional>
#include <string>

#include <stepwell/tools/attempt.hpp>

#include "calls/tool_call.hpp"

namespace stepwell::engine {

/// A call with every expression evaluated.
struct PreparedCall {
  std::function<Task<tools::AttemptResult>(Call call)> invoke;
  /// For a tool with a `cache` or a `key`: all that the result depends on, besides the arguments. It may hold secrets.
  std::string target;
};

/// For any tool but a sub-agent. Throws `expression_error` or `tool_mismatch`.
PreparedCall prepare_call(const ToolCall& call);

/// Each attempt of the result is `misconfigured`, for `reason`.
PreparedCall make_misconfigured_call(std::string reason);

}  // namespace stepwell::engine
