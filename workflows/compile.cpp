#include <functional>
#include <set>

#include <stepwell/workflows/compile.hpp>

#include "builder/plan_builder.hpp"

namespace stepwell::workflows {
namespace {

/// Copies the reachable entries of `agents` into `plan`, and removes the tools of the unreachable ones.
void keep_reachable_agents(Plan& plan) {
  std::vector<const Tool*> pending;
  for (const auto& [id, tool] : plan.tools) {
    if (!std::holds_alternative<const Agent*>(tool.body)) pending.push_back(&tool);
  }
  const auto add_checks = [&](const std::vector<Check>& checks) {
    for (const Check& check : checks) pending.push_back(check.invocation.tool);
  };
  const auto add_agent = [&](const Agent& agent) {
    pending.insert(pending.end(), agent.tools.begin(), agent.tools.end());
    add_checks(agent.checks);
  };
  const std::function<void(const Block&)> add_block = [&](const Block& block) {
    for (const Step& step : block.steps) {
      if (const auto* invocation = std::get_if<ToolInvocation>(&step.body)) pending.push_back(invocation->tool);
      if (const auto* inner = std::get_if<Block>(&step.body)) add_block(*inner);
    }
  };
  for (const WorkflowFile& file : plan.files) add_block(file.block);
  for (const Agent& agent : plan.agents) add_agent(agent);

  std::set<const Tool*> reached;
  while (!pending.empty()) {
    const Tool* tool = pending.back();
    pending.pop_back();
    if (tool == nullptr || !reached.insert(tool).second) continue;
    pending.insert(pending.end(), {tool->reconcile.tool, tool->undo.tool});
    add_checks(tool->checks);
    if (auto* agent = std::get_if<const Agent*>(&plan.tools.at(tool->id).body)) {
      *agent = &plan.agents.emplace_back(**agent);
      add_agent(**agent);
    }
  }
  std::erase_if(plan.tools, [&](const auto& entry) { return !reached.contains(&entry.second); });
}

/// Why `output` does not match the output schema of the body of `step`. With `for_each`, each item is checked.
std::optional<std::string> find_body_mismatch(const Step& step, const Json& output) {
  Schema schema(get_string_schema());
  if (const auto* agent = std::get_if<AgentStep>(&step.body)) schema = agent->agent->output.value_or(schema);
  if (const auto* invocation = std::get_if<ToolInvocation>(&step.body)) schema = invocation->tool->output;
  if (const auto* ask = std::get_if<Ask>(&step.body)) schema = ask->output;
  if (const auto* block = std::get_if<Block>(&step.body)) schema = Schema(block->result_schema);
  if (const auto* other = std::get_if<WorkflowStep>(&step.body)) schema = Schema(other->file->result_schema);
  if (std::holds_alternative<Sleep>(step.body)) return std::nullopt;
  for (const Json& value : step.for_each ? output.items() : std::span(&output, 1)) {
    if (value.is_null() && continues_on_item_error(step)) continue;
    if (const auto faults = schema.conform(value).faults; !faults.empty()) return describe(faults);
  }
  return std::nullopt;
}

std::shared_ptr<const Plan> compile_plan(const Sources& sources, const Catalog& catalog,
                                         bool applies_foreign_defaults) {
  CompilationContext context(sources, catalog);
  context.applies_foreign_defaults = applies_foreign_defaults;
  const std::string path = resolve_path("", sources.entry);
  if (const Element* root = context.load_document(path, {})) PlanBuilder(context, path, nullptr).build_file(*root);
  context.diagnostics.throw_if_any();
  keep_reachable_agents(*context.plan);
  context.plan->secrets.assign(context.secrets.begin(), context.secrets.end());
  context.plan->required_secrets.assign_range(context.required_secrets);
  return context.plan;
}

}  // namespace

std::shared_ptr<const Plan> compile(const Sources& sources, const Catalog& catalog) {
  try {
    return compile_plan(sources, catalog, false);
  } catch (const LoadError&) {
    if (!sources.is_stored) throw;
  }
  // A definition that release 0.1.0 stored may be well typed only with foreign defaults, and then needs their values.
  return compile_plan(sources, catalog, true);
}

std::optional<std::string> find_output_mismatch(const Step& step, const Json& output) {
  if (output.is_null() && is_optional(step)) return std::nullopt;
  if (step.for_each && !output.is_array()) return "the step has `for_each`, but the output is not a list";
  return find_body_mismatch(step, output);
}

}  // namespace stepwell::workflows
