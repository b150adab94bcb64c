#include "mcp/workflow_tool.hpp"

#include <algorithm>
#include <cctype>

#include <stepwell/base/text.hpp>

namespace stepwell::app::mcp {
namespace {

constexpr std::size_t max_tool_name_length = 128;

bool is_tool_name(std::string_view name) {
  return !name.empty() && name.size() <= max_tool_name_length && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

Json wrap_schema(const Json& schema, const char* name) {
  Json::Members definitions;
  const Json inner = nest_schema(schema, definitions);
  const Json outer =
      Json().with("type", "object").with("properties", Json().with(name, inner)).with("required", Json::array({name}));
  return definitions.empty() ? outer : outer.with("$defs", Json::object(std::move(definitions)));
}

Json make_text_content(const std::string& text) {
  return Json::array({Json().with("type", "text").with("text", text)});
}

}  // namespace

WorkflowTool::WorkflowTool(Workflow workflow)
    : workflow_(std::move(workflow)),
      wraps_input_(workflow_.input().document()["type"] != "object"),
      wraps_result_(workflow_.plan().root().result_schema["type"] != "object") {
  if (is_tool_name(workflow_.name())) return;
  throw Error("invalid_usage", quote(workflow_.name()) +
                                   " cannot name an MCP tool; give the workflow a `name` of up to 128 letters, digits "
                                   "and _-.");
}

Json WorkflowTool::make_list_entry() const {
  const workflows::Plan& plan = workflow_.plan();
  const workflows::WorkflowFile& file = plan.root();
  const bool is_read_only =
      std::ranges::all_of(plan.tools, [](const auto& tool) { return tool.second.effect == Effect::none; });
  const Json& input = file.input.document();
  return Json()
      .with("name", file.name)
      .with("description", file.description.empty() ? "Runs the workflow " + file.name : file.description)
      .with("inputSchema", wraps_input_ ? wrap_schema(input, "input") : input)
      .with("outputSchema", wraps_result_ ? wrap_schema(file.result_schema, "result") : file.result_schema)
      .with("annotations", Json().with("readOnlyHint", is_read_only));
}

Json WorkflowTool::extract_input(const Json& arguments) const { return wraps_input_ ? arguments["input"] : arguments; }

Json WorkflowTool::make_success_result(const Json& result) const {
  return Json()
      .with("content", make_text_content(result.text()))
      .with("structuredContent", wraps_result_ ? Json().with("result", result) : result)
      .with("isError", false);
}

Json make_error_result(const std::string& text) {
  return Json().with("content", make_text_content(text)).with("isError", true);
}

}  // namespace stepwell::app::mcp
