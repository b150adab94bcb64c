#include "builder/plan_type_checker.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "expression/type_checker.hpp"

namespace stepwell::workflows {
namespace {

class PlanTypeChecker {
 public:
  explicit PlanTypeChecker(CompilationContext& context)
      : context_(context),
        types_(context.types),
        checker_(context.types, context.diagnostics, context.outputs, context.sources.is_stored) {}

  void check(WorkflowFile& file, const Expression& model, const std::vector<const Tool*>& tools,
             const std::vector<const Agent*>& agents) {
    static const TypeNode run{.kinds = Kind::object, .fields = {{"id", {Kind::string}}}, .is_closed = true};
    file_ = &file;
    file_model_ = model.get_root();
    checker_.bind("input", types_.from_schema(file.input));
    checker_.bind("context", types_.from_schema(file.context));
    checker_.bind("run", Type(run));
    check_model(model);
    for (const Tool* tool : tools) check(*tool);
    for (const Agent* agent : agents) check(*agent, types_.from_schema(agent->input));
    const Type result = context_.results[&file] = check(file.block);
    file.result_schema = file.block.result_schema = types_.to_schema(result);
    for (Step& step : file.block.steps) {
      if (auto* block = std::get_if<Block>(&step.body)) block->result_schema = types_.to_schema(results_.at(block));
    }
  }

  void check(const McpServer& server) {
    checker_.bind("env", {});
    if (server.command) check(*server.command, std::nullopt);
    checker_.check(server.url);
    check(server.headers);
  }

  void check(const Provider& provider) {
    checker_.bind("env", {});
    checker_.check(provider.base_url);
    check(provider.headers);
  }

 private:
  void check(const std::map<std::string, Expression>& values) {
    for (const auto& [name, value] : values) checker_.check(value);
  }

  void check(const Command& command, std::optional<Type> args) {
    for (const Expression& argument : command.arguments) checker_.check(argument, Kind::scalar);
    for (const Expression& path : command.writable) checker_.check(path);
    for (const Expression& path : command.readable) checker_.check(path);
    checker_.check(command.cwd);
    if (args) checker_.bind("args", *args);
    check(command.env);
  }

  void check(const Http& http, Type args) {
    check(http.headers);
    checker_.bind("args", args);
    for (const UrlPart& part : http.url) checker_.check(part.text, Kind::scalar);
    checker_.check(http.body);
  }

  void check(const Tool& tool) {
    const Type args = types_.from_schema(tool.input);
    {
      const ExpressionTypeChecker::ScopeGuard transport_scope(checker_);
      checker_.bind("env", {});
      if (const auto* command = std::get_if<Command>(&tool.body)) check(*command, args);
      if (const auto* http = std::get_if<Http>(&tool.body)) check(*http, args);
    }
    const ExpressionTypeChecker::ScopeGuard policy_scope(checker_);
    checker_.bind("args", args);
    check(tool.checks);
    check_key(tool.key);
    checker_.check(tool.approve, Kind::boolean);
    check(tool.reconcile);
    checker_.bind("output", types_.from_schema(tool.output));
    check(tool.undo);
  }

  void check_key(const Expression& key) {
    checker_.check(key, Kind::scalar | Kind::list);
    if (context_.sources.is_stored || !checker_.reads_only_optional_values(key)) return;
    context_.diagnostics.report_error(
        key.get_root()->range, "every value in this key may be null, so unrelated calls would share it and be skipped",
        "add a value that is always present, such as a required argument; or write `?? run.id`");
  }

  Type check(const ToolInvocation& invocation) {
    checker_.check(invocation.with,
                   invocation.tool != nullptr ? types_.from_schema(invocation.tool->input) : get_unknown_type());
    return invocation.tool != nullptr ? types_.from_schema(invocation.tool->output) : Type();
  }

  void check(const std::vector<Check>& checks) {
    for (const Check& each : checks) {
      const ExpressionTypeChecker::ScopeGuard scope(checker_);
      checker_.check_and_assume(each.condition);
      checker_.check(each.that, Kind::boolean);
      check(each.invocation);
      checker_.assume_failed(each.that);
      checker_.check(each.error_message);
    }
  }

  void check_model(const Expression& model) {
    static const TypeNode names{.kinds = Kind::string | Kind::list, .item = Type(Kind::string)};
    checker_.check(model, Type(names));
  }

  Type check(const Agent& agent, Type args) {
    const ExpressionTypeChecker::ScopeGuard scope(checker_);
    checker_.bind("args", args);
    checker_.check(agent.instructions);
    checker_.check(agent.prompt);
    if (agent.model_file == file_ && agent.model.get_root() != file_model_) check_model(agent.model);
    const Type output = agent.output ? types_.from_schema(*agent.output) : Kind::string;
    checker_.bind("output", output);
    check(agent.checks);
    return output;
  }

  Type check(const Block& block) {
    for (const std::size_t index : context_.step_order[&block]) {
      const Step& step = block.steps[index];
      const Type output = check(step);
      context_.outputs[&step] = output;
    }
    return checker_.check(block.result);
  }

  /// The type of the step's output when it has run.
  Type check(const Step& step) {
    const ExpressionTypeChecker::ScopeGuard scope(checker_);
    checker_.check_and_assume(step.condition);
    check_needs(step);
    if (step.for_each) {
      const Type item = checker_.check(step.for_each->items, Kind::list).get_item_type();
      checker_.bind(step.for_each->as, item.get_kinds() == Kind::none ? Type() : item);
      checker_.bind("index", Kind::integer);
    }
    const Type output = step.repeat ? check_rounds(step) : check_body(step);
    return step.for_each ? types_.make_list_type(output.or_null(continues_on_item_error(step))) : output;
  }

  void check_needs(const Step& step) {
    const auto required_steps = context_.required_steps.find(&step);
    if (required_steps == context_.required_steps.end()) return;
    for (const RequiredStep& required_step : required_steps->second) {
      const auto references_step = [&required_step](const Node& node) {
        return node.step == required_step.step || node.op == Op::invalid;
      };
      if (!context_.outputs.contains(required_step.step) || checker_.has_run(*required_step.step)) continue;
      if (step.condition && any_of_nodes(*step.condition.get_root(), references_step)) continue;
      context_.diagnostics.report_error(
          required_step.range,
          std::format("{} {}", quote(required_step.step->name),
                      required_step.step->condition ? "may be skipped" : "may fail"),
          std::format("write `{0}?` to run either way, or guard this step with `if: steps.{0} != null`",
                      required_step.step->name));
    }
  }

  /// `previous` has the body's output type, which a first pass infers with diagnostics muted.
  Type check_rounds(const Step& step) {
    Type output;
    // Nested loops share the outermost first pass; otherwise the number of passes would double at each level.
    if (!std::exchange(context_.diagnostics.is_muted, true)) {
      const ExpressionTypeChecker::ScopeGuard trial_scope(checker_);
      checker_.bind_round({});
      output = check_body(step);
      erase_outputs(step);
      context_.diagnostics.is_muted = false;
    }
    checker_.bind_round(output);
    output = check_body(step);
    checker_.bind("output", output);
    checker_.check(step.repeat->until, Kind::boolean);
    return output;
  }

  void erase_outputs(const Step& step) {
    context_.outputs.erase(&step);
    if (const auto* block = std::get_if<Block>(&step.body)) {
      for (const Step& inner : block->steps) erase_outputs(inner);
    }
  }

  Type check_body(const Step& step) {
    if (const auto* invocation = std::get_if<ToolInvocation>(&step.body)) return check(*invocation);
    if (const auto* block = std::get_if<Block>(&step.body)) {
      const Type result = check(*block);
      return results_[block] = result;
    }
    if (const auto* call = std::get_if<AgentStep>(&step.body)) {
      const Type input = types_.from_schema(call->agent->input);
      const Type with = checker_.check(call->with, input);
      return check(*call->agent, input.is_any() ? with : input);
    }
    if (const auto* other = std::get_if<WorkflowStep>(&step.body)) {
      checker_.check(other->with, other->file != nullptr ? types_.from_schema(other->file->input) : get_unknown_type());
      return context_.results[other->file];
    }
    if (const auto* ask = std::get_if<Ask>(&step.body)) {
      checker_.check(ask->question);
      return types_.from_schema(ask->output);
    }
    checker_.check(std::get<Sleep>(step.body).duration, Kind::string);
    return Type(Kind::none).or_null();
  }

  /// The input type of an unresolved tool or file: any value, including null.
  static Type get_unknown_type() {
    static const TypeNode type_node{.additional_type = Type().or_null()};
    return Type(type_node).or_null();
  }

  CompilationContext& context_;
  TypeArena& types_;
  ExpressionTypeChecker checker_;
  const WorkflowFile* file_ = nullptr;
  const Node* file_model_ = nullptr;
  std::unordered_map<const Block*, Type> results_;
};

}  // namespace

void check_file_types(CompilationContext& context, WorkflowFile& file, const Expression& model,
                      const std::vector<const Tool*>& tools, const std::vector<const Agent*>& agents) {
  PlanTypeChecker(context).check(file, model, tools, agents);
}

void check_server_types(CompilationContext& context, const McpServer& server) {
  PlanTypeChecker(context).check(server);
}

void check_provider_types(CompilationContext& context, const Provider& provider) {
  PlanTypeChecker(context).check(provider);
}

}  // namespace stepwell::workflows
