#include "builder/compilation_context.hpp"

#include <format>
#include <unordered_set>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {
namespace {

constexpr std::size_t max_total_source_bytes = std::size_t{32} << 20;

}  // namespace

const Element* CompilationContext::load_document(const std::string& path, SourceRange reference_range) {
  if (const auto known = documents.find(path); known != documents.end()) return known->second->get_root();
  const std::string name = (sources.display_directory / path).lexically_normal().string();
  const auto report_unreadable = [&](const std::string& message) {
    if (reference_range.source == nullptr) throw LoadError("invalid_workflow", {{.file = name, .message = message}});
    diagnostics.report_error(reference_range, message);
    return nullptr;
  };
  std::string bytes;
  try {
    bytes = sources.read(path);
  } catch (const Error& error) {
    return report_unreadable(error.what());
  }
  if (bytes.size() > max_source_bytes)
    return report_unreadable(std::format("{} is over {} MiB", quote(name), max_source_bytes >> 20));
  source_bytes += bytes.size();
  if (source_bytes > max_total_source_bytes || documents.size() == max_files) {
    return report_unreadable(
        std::format("a workflow may have {} files, of {} MiB in all", max_files, max_total_source_bytes >> 20));
  }
  return (documents[path] = std::make_unique<Document>(decode_source(bytes, name), diagnostics))->get_root();
}

Json CompilationContext::mark_foreign_defaults(const Json& schema) const {
  try {
    return applies_foreign_defaults || !schema.is_object() ? schema : mark_defaults_as_annotations(schema);
  } catch (const SchemaError&) {
    return schema;
  }
}

std::string resolve_path(const std::string& from, const std::string& name) {
  return (std::filesystem::path(from).parent_path() / name).lexically_normal().string();
}

std::vector<const Agent*> collect_sub_agents(std::vector<const Agent*> agents) {
  std::unordered_set<const Agent*> seen(agents.begin(), agents.end());
  const auto add = [&](const Tool* tool) {
    const auto* agent = tool != nullptr ? std::get_if<const Agent*>(&tool->body) : nullptr;
    if (agent != nullptr && seen.insert(*agent).second) agents.push_back(*agent);
  };
  for (std::size_t i = 0; i < agents.size(); ++i) {
    for (const Tool* tool : agents[i]->tools) add(tool);
    for (const Check& check : agents[i]->checks) add(check.invocation.tool);
  }
  return agents;
}

}  // namespace stepwell::workflows
