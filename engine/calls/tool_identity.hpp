// Business keys go by a tool's name, so that they hold when the tool is edited or is used by another workflow. This
// tells such a tool from a different one that only has the same name.
#pragma once

#include <string>

#include "calls/tool_call.hpp"

namespace stepwell::engine {

struct ToolIdentity {
  std::string workflow_name;
  std::string declaration_digest;  ///< of the workflow's file and name
  std::string target_digest;       ///< of `PreparedCall::target`; empty if that has a guessable secret
  std::string format_1_digest;     ///< in place of those two: of the constant parts of a command line or a URL
};

ToolIdentity identify_tool(const ToolCall& call, const std::string& target);

/// Whether `recorded`, which the run `recording_run_id` stored, is the tool of `call`: it is declared in the same
/// workflow file, or makes the same request.
Task<bool> is_same_tool(const ToolCall& call, const ToolIdentity& recorded, const std::string& recording_run_id);

}  // namespace stepwell::engine
