#include "builder/tool_builder.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/enum_to_string.hpp>

#include <stepwell/base/text.hpp>

#include "builder/call_policy.hpp"
#include "builder/secret_names.hpp"
#include "types/assignability.hpp"

namespace stepwell::workflows {
namespace {

constexpr Duration default_timeout = std::chrono::seconds(60);

bool is_reserved_tool_name(std::string_view name) { return name == "final_answer" || name == "read_result"; }

const Json& get_task_input_schema() {
  static const Json schema = Json::parse(R"({"type": "object",
    "properties": {"task": {"type": "string", "description": "What to do, with all that is needed to do it"}},
    "required": ["task"], "additionalProperties": false})");
  return schema;
}

/// The first node of `expression` that reads a member of `args` other than `task`; else null.
const Node* find_non_task_argument(const Expression& expression) {
  const Node* found = nullptr;
  if (!expression) return found;
  any_of_nodes(*expression.get_root(), [&](const Node& node) {
    const bool is_args_member =
        node.op == Op::member && node.operands[0].op == Op::name && node.operands[0].name == "args";
    if (is_args_member && node.name != "task") found = &node;
    return found != nullptr;
  });
  return found;
}

}  // namespace

Tool& ToolBuilder::add_tool(const std::string& name) {
  Tool& tool = context_.plan->tools[symbols_.id_prefix + name];
  tool = {
      .name = name, .id = symbols_.id_prefix + name, .file = &symbols_.file, .policy = {.timeout = default_timeout}};
  return *(tools_[name] = &tool);
}

Tool& ToolBuilder::add_tool(const std::string& name, const Signature& signature, SourceRange range) {
  Tool& tool = add_tool(name);
  tool.description = signature.description;
  tool.effect = signature.effect;
  tool.declares_output = !signature.output.is_null();
  try {
    if (!signature.input.is_null()) tool.input = context_.types.compile(signature.input);
    tool.output = context_.types.compile(tool.declares_output ? signature.output : get_string_schema());
  } catch (const SchemaError& error) {
    diagnostics_.report_error(range, std::format("the schema of {} is not usable: {}", quote(name), error.what()));
  }
  return tool;
}

Tool& ToolBuilder::add_agent_tool(const Agent& agent, SourceRange range) {
  const MappingReader& keys = symbols_.agents.at(agent.name).keys;
  if (context_.catalog.tools.contains(agent.name)) {
    diagnostics_.report_error(range, quote(agent.name) + " names both an agent and a tool of the program",
                              "rename the agent");
  }
  Tool& tool = add_tool(agent.name);
  tool.body = &agent;
  tool.effect = Effect::none;
  tool.description = keys.read_text("description").value_or("");
  tool.input = keys["input"] != nullptr ? agent.input : context_.types.compile(get_task_input_schema());
  tool.declares_output = agent.output.has_value();
  tool.output = agent.output.value_or(context_.types.compile(get_string_schema()));
  if (keys["input"] != nullptr) return tool;
  symbols_.deferred_checks.emplace_back([this, &agent] {
    const Node* access = find_non_task_argument(agent.instructions);
    if (access == nullptr) access = find_non_task_argument(agent.prompt);
    if (access == nullptr) return;
    diagnostics_.report_error(
        access->focus, std::format("as a tool with no `input`, {} is given only `args.task`", quote(agent.name)),
        std::format("declare `input: {{{}: string}}` on the agent", truncate_with_ellipsis(access->name, 80)));
  });
  return tool;
}

std::vector<Tool*> ToolBuilder::find_mcp_tools(const std::string& name, FileSymbols::ServerEntry& server,
                                               SourceRange range) {
  const auto* server_tools = transports_.list_server_tools(server);
  if (server_tools == nullptr) return {};
  const std::string prefix = server.server->name + ".";
  const std::string tool_name = name.substr(prefix.size());
  const auto [first, last] =
      tool_name == "*" ? std::pair(server_tools->begin(), server_tools->end()) : server_tools->equal_range(tool_name);
  if (first == last && tool_name != "*") {
    diagnostics_.report_error(range,
                              std::format("the server {} has no tool {}", quote(server.server->name), quote(tool_name)),
                              suggest_choice(tool_name, list_keys(*server_tools)));
  }
  std::vector<Tool*> found;
  for (auto each = first; each != last; ++each) {
    if (!tools_.contains(prefix + each->first)) {
      Signature signature = each->second;
      signature.input = context_.mark_foreign_defaults(signature.input);
      signature.output = context_.mark_foreign_defaults(signature.output);
      Tool& tool = add_tool(prefix + each->first, signature, range);
      tool.body = McpTool{server.server, each->first};
      tool.secret_names = server.server->secret_names;
      if (!server.server->trust_hints) tool.effect = Effect::once;
    }
    if (Tool* tool = tools_[prefix + each->first]) found.push_back(tool);
  }
  return found;
}

std::vector<Tool*> ToolBuilder::find_tools(const Element& element) {
  if (!read_scalar_text(element, diagnostics_)) return {};
  const std::string& name = element.text;
  if (const auto known = tools_.find(name); known != tools_.end()) {
    return known->second != nullptr ? std::vector{known->second} : std::vector<Tool*>();
  }
  if (is_reserved_tool_name(name)) {
    diagnostics_.report_error(element.range, quote(name) + " is the name of one of the engine's own tools",
                              "choose another name");
    return {};
  }
  const std::size_t dot = name.find('.');
  if (const auto server = symbols_.servers.find(name.substr(0, dot));
      dot != std::string::npos && server != symbols_.servers.end()) {
    return find_mcp_tools(name, server->second, element.range);
  }
  if (const auto agent = symbols_.agents.find(name); agent != symbols_.agents.end()) {
    return {&add_agent_tool(*agent->second.agent, element.range)};
  }
  if (const auto registered = context_.catalog.tools.find(name); registered != context_.catalog.tools.end()) {
    return {&add_tool(name, registered->second, element.range)};
  }
  std::set<std::string> known;
  for (const auto& names : {list_keys(tools_), list_keys(symbols_.agents), list_keys(context_.catalog.tools)}) {
    known.insert(names.begin(), names.end());
  }
  for (const auto& [server, unused] : symbols_.servers)
    known.insert(server + (dot == std::string::npos ? ".*" : name.substr(dot)));
  const std::vector<std::string> choices(known.begin(), known.end());
  diagnostics_.report_error(
      element.range, "unknown tool " + quote(name),
      find_closest_match(name, choices)
          ? suggest_choice(name, choices)
          : "define it under `tools` with a `command` or `http`, or run the program that registers it");
  return {};
}

void ToolBuilder::require_object_input(Tool& tool) {
  if (tools_without_input_.erase(&tool) == 0) return;
  tool.input = context_.types.compile(get_empty_object_schema().without("additionalProperties"));
}

std::vector<const Tool*> ToolBuilder::list_tools() const {
  return {std::from_range,
          std::views::values(tools_) | std::views::filter([](const Tool* tool) { return tool != nullptr; })};
}

Tool* ToolBuilder::find_tool(const Element* name) {
  if (name == nullptr) return nullptr;
  if (name->text.ends_with(".*")) {
    diagnostics_.report_error(name->range, "expected one tool, found all those of a server");
    return nullptr;
  }
  const auto found = find_tools(*name);
  return found.empty() ? nullptr : found.front();
}

/// Creates or finds the tools that `entry` configures, and sets their signatures, which other entries need.
std::vector<Tool*> ToolBuilder::define_tools(const Entry& entry, MappingReader& keys) {
  const std::string& name = entry.get_name();
  const bool is_command = keys["command"] != nullptr;
  if (is_reserved_tool_name(name) || (!is_command && keys["http"] == nullptr)) {
    std::vector<Tool*> found;
    if (keys.has_only_known_keys()) found = find_tools(*entry.key);
    if (!found.empty()) keys.restrict_to("tool policy", "a tool that is defined elsewhere");
    if (found.empty() && !name.ends_with(".*")) tools_[name] = nullptr;
    return found;
  }
  keys.restrict_to(is_command ? "command tool" : "http tool", is_command ? "'command'" : "'http'");
  check_name(*entry.key, diagnostics_);
  if (symbols_.agents.contains(name))
    diagnostics_.report_error(entry.key->range, quote(name) + " names both an agent and a tool");
  Tool& tool = add_tool(name);
  tool.input = schemas_.read_schema(keys, "input", Json::object());
  if (keys["input"] == nullptr) tools_without_input_.insert(&tool);
  tool.output = schemas_.read_schema(keys, "output", get_string_schema());
  tool.declares_output = keys["output"] != nullptr;
  return {&tool};
}

void ToolBuilder::build_tools(const std::vector<Entry>& source_entries) {
  // An entry for one tool overrides the `SERVER.*` entry.
  std::vector<Entry> entries = source_entries;
  std::ranges::stable_partition(entries, [](const Entry& entry) { return entry.get_name().ends_with(".*"); });
  std::vector<std::pair<MappingReader, std::vector<Tool*>>> defined;
  for (const Entry& entry : entries) {
    MappingReader keys(entry.value->is_null() ? nullptr : entry.value, entry.key->range, "tool", diagnostics_);
    const std::vector<Tool*> tools = define_tools(entry, keys);
    for (Tool* tool : tools) {
      tool->description = keys.read_text("description").value_or(tool->description);
      if (const auto effect = keys.read_enum("effect"))
        boost::describe::enum_from_string(effect->c_str(), tool->effect);
    }
    defined.emplace_back(std::move(keys), tools);
  }
  for (const auto& [keys, tools] : defined) {
    for (Tool* tool : tools) read_policy(keys, *tool);
  }
}

void ToolBuilder::read_policy(const MappingReader& keys, Tool& tool) {
  if (keys["command"] != nullptr) {
    tool.secret_names = list_secret_names(tool.body.emplace<Command>(transports_.read_command(keys)));
  }
  if (keys["http"] != nullptr) {
    tool.secret_names =
        list_secret_names(tool.body.emplace<Http>(transports_.read_http(keys.read_nested("http"), tool.effect)));
  }
  tool.encoding = transports_.read_encoding(keys);
  for (const char* key : {"effect", "timeout", "attempts", "retry_for", "concurrency", "rate", "cache"}) {
    if (keys[key] == nullptr || !std::holds_alternative<const Agent*>(tool.body)) continue;
    diagnostics_.report_error(
        keys.get_key_range(key), std::format("'{}' does not apply to the agent {}", key, quote(tool.name)),
        "set it on the agent's tools or provider; an agent has `limits` and a `cache` of its own");
  }
  tool.policy = read_call_policy(keys, tool.policy, diagnostics_);
  tool.poll = keys.read_boolean("poll").value_or(tool.poll);
  if (const Element* approve = keys["approve"]; approve != nullptr && approve->is_map()) {
    const MappingReader approval = keys.read_nested("approve");
    tool.approve = approval["if"] != nullptr ? values_.compile_expression(approval["if"])
                                             : values_.make_expression(make_constant(true, approve->range));
    tool.approve_expires = approval.read_duration("expires");
  } else if (approve != nullptr) {
    tool.approve = values_.compile_expression(approve);
  }
  if (keys["roles"] != nullptr) {
    tool.roles = keys.read_texts("roles");
    const Type context = context_.types.from_schema(symbols_.file.context);
    if (keys.read_items("roles").empty())
      diagnostics_.report_error(keys.get_key_range("roles"), "'roles' is empty", "name a role, or leave the key out");
    if (context->is_closed && context->find_field("roles") == nullptr) {
      diagnostics_.report_error(keys.get_key_range("roles"),
                                "nobody can have a role, as 'context' has no field 'roles'",
                                "add `roles: string[]` to it");
    }
  }
  if (keys["checks"] != nullptr) {
    tool.checks = read_checks(keys, tool.input);
    symbols_.deferred_checks.emplace_back(
        [this, &tool, range = keys.get_key_range("checks")] { report_check_cycle(tool, range); });
  }
  if (keys["cache"] != nullptr) {
    tool.cache = keys.read_duration("cache");
    if (tool.effect != Effect::none) require_no_effect(tool, keys.get_key_range("cache"), "be cached");
  }
  read_effect_keys(keys, tool);
}

void ToolBuilder::read_effect_keys(const MappingReader& keys, Tool& tool) {
  for (const char* key : {"key", "key_ttl", "reconcile", "undo"}) {
    if (keys[key] == nullptr || tool.effect != Effect::none) continue;
    diagnostics_.report_error(keys.get_key_range(key),
                              std::format("'{}' is for a tool with an effect, and {} has none", key, quote(tool.name)),
                              "set `effect` to idempotent or once, or leave the key out");
  }
  if (keys["key"] != nullptr) tool.key = values_.compile_value(keys["key"], Kind::string);
  tool.key_ttl = keys.read_duration("key_ttl").value_or(tool.key_ttl);
  if (keys["undo"] != nullptr) tool.undo = read_invocation(keys.read_nested("undo"), tool.input);
  if (keys["reconcile"] == nullptr) return;
  const MappingReader reconcile = keys.read_nested("reconcile");
  tool.reconcile = read_invocation(reconcile, tool.input);
  const Tool* reconciler = tool.reconcile.tool;
  if (reconciler == nullptr) return;
  require_no_effect(*reconciler, reconcile["tool"]->range, "reconcile");
  if (!tool.declares_output || !reconciler->declares_output) return;
  if (const auto mismatch = find_mismatch(context_.types.from_schema(reconciler->output),
                                          context_.types.from_schema(tool.output).or_null())) {
    diagnostics_.report_error(reconcile["tool"]->range,
                              std::format("{} must return what {} does, or null: {}", quote(reconciler->name),
                                          quote(tool.name), mismatch->message));
  }
}

ToolInvocation ToolBuilder::read_invocation(const MappingReader& keys, const Schema& default_arguments) {
  ToolInvocation invocation{find_tool(keys.require_key("tool"))};
  if (keys["with"] != nullptr) {
    invocation.with =
        values_.compile_arguments(keys, "tool", invocation.tool != nullptr ? invocation.tool->input : Schema());
  } else if (invocation.tool != nullptr && keys.has_only_known_keys()) {
    // Deferred, because the tool's input schema changes if an agent lists the tool.
    symbols_.deferred_checks.emplace_back(
        [this, default_arguments, tool = invocation.tool, range = keys["tool"]->range] {
          require_assignable(default_arguments, tool->input, range,
                             quote(tool->name) + " cannot take the value as it is", "give it its arguments in `with`");
        });
  }
  return invocation;
}

void ToolBuilder::require_assignable(const Schema& actual, const Schema& expected, SourceRange range,
                                     std::string message, std::string hint) {
  if (const auto mismatch = find_mismatch(context_.types.from_schema(actual), context_.types.from_schema(expected))) {
    diagnostics_.report_error(range, message + ": " + mismatch->message, std::move(hint));
  }
}

void ToolBuilder::require_no_effect(const Tool& tool, SourceRange range, std::string_view usage) {
  const auto report_effect = [=, this, &tool](const Tool& effect_tool) {
    if (effect_tool.effect == Effect::none) return;
    diagnostics_.report_error(
        range,
        std::format("{} cannot {}, as {} is '{}'", quote(tool.name), usage,
                    &effect_tool == &tool ? "its effect" : "the effect of " + quote(effect_tool.name),
                    boost::describe::enum_to_string(effect_tool.effect, "")),
        "if it only reads, give it `effect: none`");
  };
  report_effect(tool);
  if (const auto* agent = std::get_if<const Agent*>(&tool.body)) {
    symbols_.deferred_checks.emplace_back([report_effect, agent = *agent] {
      for (const Agent* each : collect_sub_agents({agent})) {
        for (const Tool* called : each->tools) report_effect(*called);
      }
    });
  }
}

std::vector<Check> ToolBuilder::read_checks(const MappingReader& keys, const Schema& value) {
  std::vector<Check> checks;
  for (const Element* item : keys.read_items("checks")) {
    if (item->is_scalar()) {
      diagnostics_.report_error(item->range, "a check is a map", "write `- that: CONDITION`, or `- tool: NAME`");
    } else {
      checks.push_back(read_check({item, item->range, "check", diagnostics_}, value));
    }
  }
  return checks;
}

Check ToolBuilder::read_check(const MappingReader& keys, const Schema& value) {
  Check check{.condition = values_.compile_expression(keys["if"]),
              .that = values_.compile_expression(keys["that"]),
              .error_message = values_.compile_text(keys["else"])};
  if (const Element* rule = keys["that"]) {
    for (const char* key : {"tool", "with", "replace"}) {
      if (keys[key] != nullptr)
        diagnostics_.report_error(keys.get_key_range(key), std::format("'{}' does not go with 'that'", key),
                                  "make it a check of its own");
    }
    if (!check.error_message) {
      const std::string message = "This must hold: " + std::string(trim(rule->text));
      check.error_message = values_.make_expression(make_constant(message, rule->range));
    }
    return check;
  }
  if (keys["tool"] == nullptr) {
    keys.require_key("that", "a check has a rule under `that`, or a `tool`");
    return check;
  }
  check.invocation = read_invocation(keys, value);
  check.replace = keys.read_boolean("replace").value_or(false);
  if (const Tool* tool = check.invocation.tool) {
    require_no_effect(*tool, keys["tool"]->range, "be a check");
    if (check.replace) {
      require_assignable(tool->output, value, keys.get_key_range("replace"),
                         "the result of " + quote(tool->name) + " cannot replace the value",
                         tool->declares_output ? "" : "give the tool an `output`");
    }
  }
  return check;
}

void ToolBuilder::report_check_cycle(const Tool& tool, SourceRange range) {
  std::set<const Tool*> seen;
  for (std::vector<const Tool*> pending{&tool}; !pending.empty();) {
    const Tool* next = pending.back();
    pending.pop_back();
    for (const Check& check : next->checks) {
      if (check.invocation.tool == &tool)
        return diagnostics_.report_error(range, "checking a call of " + quote(tool.name) + " calls it again");
      if (check.invocation.tool != nullptr && seen.insert(check.invocation.tool).second)
        pending.push_back(check.invocation.tool);
    }
  }
}

}  // namespace stepwell::workflows
