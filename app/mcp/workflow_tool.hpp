// Exposes a workflow as an MCP tool. It does no I/O.
#pragma once

#include <stepwell/engine/engine.hpp>

namespace stepwell::app::mcp {

/// MCP requires objects, so any other input or result is wrapped in an object, as the member `input` or `result`.
class WorkflowTool {
 public:
  /// Throws `invalid_usage` if the name of `workflow` is not a valid tool name.
  explicit WorkflowTool(Workflow workflow);

  const Workflow& get_workflow() const { return workflow_; }
  /// Returns the entry for `tools/list`.
  Json make_list_entry() const;
  Json extract_input(const Json& arguments) const;
  /// Returns the `tools/call` result for a run that succeeded with `result`.
  Json make_success_result(const Json& result) const;

 private:
  Workflow workflow_;
  bool wraps_input_;
  bool wraps_result_;
};

/// Returns a `tools/call` error result. `text` is read by a model.
Json make_error_result(const std::string& text);

}  // namespace stepwell::app::mcp
