#include "builder/plan_builder.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "builder/plan_type_checker.hpp"

namespace stepwell::workflows {
namespace {

constexpr std::size_t max_file_nesting = 16;

}  // namespace

PlanBuilder::PlanBuilder(CompilationContext& context, const std::string& path, const FileSymbols* parent)
    : context_(context), symbols_{path, context.plan->files.emplace_back()} {
  WorkflowFile& file = symbols_.file;
  file.path = (context.sources.base_directory / path).lexically_normal();
  file.directory = file.path.parent_path();
  if (parent == nullptr) return;
  file.providers = parent->file.providers;
  symbols_.providers_file = parent->providers_file;
  symbols_.model = parent->model;
  symbols_.model_file = parent->model_file;
  auto& copies = context.compiled[path];
  copies.push_back({&file, parent->model.get_root(), parent->providers_file});
  symbols_.id_prefix = copies.size() == 1 ? path + "#" : std::format("{}~{}#", path, copies.size());
}

const WorkflowFile& PlanBuilder::build_file(const Element& root) {
  WorkflowFile& file = symbols_.file;
  context_.open_files.push_back(symbols_.path);
  const MappingReader keys(&root, root.entries.empty() ? root.range : root.entries[0].key->range, "workflow",
                           diagnostics_);
  file.version = keys.read_text("version").value_or("");
  file.priority = keys.read_duration("priority").value_or(Duration::zero());
  if (context_.open_files.size() == 1) diagnostics_.version = file.version;
  file.name = keys.read_text("name").value_or(std::filesystem::path(symbols_.path).stem().string());
  file.description = keys.read_text("description").value_or("");
  schemas_.declare_types(keys.read_named_entries("types"));
  file.input = schemas_.read_schema(keys, "input", get_empty_object_schema());
  file.context = schemas_.read_schema(keys, "context", Json().with("type", "object"));

  for (const Entry& entry : keys.read_named_entries("providers")) providers_.build_provider(entry);
  const Expression own_model = providers_.compile_model(keys["model"]);
  if (own_model) {
    symbols_.model = own_model;
    symbols_.model_file = &file;
  }
  file.limits = providers_.read_limits(keys, [this] { return providers_.list_file_agents(); });
  for (const Entry& entry : keys.read_named_entries("mcp")) transports_.build_server(entry);

  const std::vector<const Agent*> agents = agents_.declare_agents(keys.read_named_entries("agents"));
  tools_.build_tools(keys.read_named_entries("tools"));
  agents_.build_declared_agents();
  steps_.build_block(keys, file.block);
  for (const auto& check : symbols_.deferred_checks) check();

  check_file_types(context_, file, own_model, tools_.list_tools(), agents);
  context_.open_files.pop_back();
  return file;
}

const WorkflowFile* PlanBuilder::import_file(const Element& name) {
  if (!read_scalar_text(name, diagnostics_)) return nullptr;
  const std::string path = resolve_path(symbols_.path, name.text);
  const auto& open = context_.open_files;
  if (const auto first = std::ranges::find(open, path); first != open.end()) {
    diagnostics_.report_error(name.range,
                              std::format("these files use each other: {} -> {}",
                                          join_strings(std::ranges::subrange(first, open.end()), " -> "), path),
                              "to do something again, use `repeat`");
    return nullptr;
  }
  for (const CompilationContext::CompiledFile& copy : context_.compiled[path]) {
    if (copy.model == symbols_.model.get_root() && copy.providers_file == symbols_.providers_file) return copy.file;
  }
  if (open.size() == max_file_nesting || context_.plan->files.size() == max_files) {
    diagnostics_.throw_fatal_error(
        name.range, std::format("a workflow may use {} files, nested {} deep", max_files, max_file_nesting));
  }
  const Element* root = context_.load_document(path, name.range);
  return root != nullptr ? &PlanBuilder(context_, path, &symbols_).build_file(*root) : nullptr;
}

}  // namespace stepwell::workflows
