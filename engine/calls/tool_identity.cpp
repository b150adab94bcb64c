#include "calls/tool_identity.hpp"

#include <algorithm>

#include <stepwell/base/digest.hpp>

#include "calls/prepared_call.hpp"

namespace stepwell::engine {
namespace {

struct ConstantParts {
  std::string operator()(const workflows::Command& command) const {
    std::string text;
    for (const workflows::Expression& argument : command.arguments) text += format_part(argument);
    return text;
  }
  std::string operator()(const workflows::Http& http) const {
    std::string text = http.method;
    for (const workflows::UrlPart& part : http.url) text += format_part(part.text);
    return text;
  }
  std::string operator()(const workflows::McpTool& remote) const {
    return remote.server->command ? (*this)(*remote.server->command) : format_part(remote.server->url);
  }
  std::string operator()(const auto& /*function_or_agent*/) const { return ""; }

  static std::string format_part(const workflows::Expression& part) {
    return part.get_constant() != nullptr ? part.get_constant()->dump() : "?";
  }
};

/// Format 1 did not record the file. A workflow without a `name` of its own is therefore identified by its run.
Task<bool> is_same_format_1_tool(const ToolCall& call, const ToolIdentity& recorded,
                                 const std::string& recording_run_id) {
  const workflows::WorkflowFile& file = *call.tool.file;
  if (recorded.workflow_name != file.name ||
      recorded.format_1_digest != compute_digest({std::visit(ConstantParts(), call.tool.body)}))
    co_return false;
  if (file.name != file.path.stem()) co_return true;
  EngineServices& services = call.run.get_services();
  const auto run = co_await services.get_store().find_run(recording_run_id);
  if (!run || !run->last_event) co_return false;
  const auto loaded = co_await services.load_definition(run->identity.definition);
  co_return std::ranges::contains(loaded->definition->plan->files, file.path, &workflows::WorkflowFile::path);
}

}  // namespace

ToolIdentity identify_tool(const ToolCall& call, const std::string& target) {
  const workflows::Tool& tool = call.tool;
  // A low-entropy secret could be recovered from its digest.
  const bool is_guessable = call.run.get_redactor().has_low_entropy_secret(tool.secret_names);
  return {tool.file->name, compute_digest({tool.file->path.native(), tool.file->name}),
          is_guessable ? "" : compute_digest({target})};
}

Task<bool> is_same_tool(const ToolCall& call, const ToolIdentity& recorded, const std::string& recording_run_id) {
  if (!recorded.format_1_digest.empty()) co_return co_await is_same_format_1_tool(call, recorded, recording_run_id);
  co_return recorded.declaration_digest == identify_tool(call, "").declaration_digest ||
      (!recorded.target_digest.empty() &&
       recorded.target_digest == identify_tool(call, prepare_call(call).target).target_digest);
}

}  // namespace stepwell::engine
