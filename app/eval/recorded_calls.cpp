#include "eval/recorded_calls.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace stepwell::eval {
namespace {

/// Converts the arguments that a model generated to those that `tool` received.
Json parse_request_args(const models::ToolCall& request, const workflows::Tool& tool) {
  const Json args = Json::try_parse(request.arguments).value_or(Json::object());
  return tool.input.conform_text(tool.input.document()["type"] == "object" ? args : args["value"]).value;
}

RecordedCall make_recorded_call(const std::string& path, const engine::CallState& state, const workflows::Tool& tool) {
  const engine::ToolExecution& execution = *state.execution;
  RecordedCall call{.path = path,
                    .tool = &tool,
                    .outcome = execution.failure ? enum_to_string(*execution.failure) : "result",
                    .value = execution.failure ? Json(execution.failure_reason) : state.result->get_value(),
                    .attempt_count = execution.attempt_count};
  if (execution.args) {
    call.args = *execution.args;
    call.has_exact_args = true;
  } else if (state.request != nullptr) {
    call.args = parse_request_args(*state.request, tool);
    call.has_exact_args = std::ranges::none_of(tool.checks, &workflows::Check::replace);
  }
  return call;
}

}  // namespace

std::vector<RecordedCall> list_recorded_calls(const engine::RunProjection& projection, const workflows::Plan& plan) {
  std::map<std::size_t, RecordedCall> calls_by_index;
  for (const auto& [path, state] : projection.get_calls()) {
    if (!state.execution) continue;
    if (const auto tool = plan.tools.find(state.execution->tool); tool != plan.tools.end())
      calls_by_index.emplace(state.execution->index, make_recorded_call(path, state, tool->second));
  }
  return calls_by_index | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

}  // namespace stepwell::eval
