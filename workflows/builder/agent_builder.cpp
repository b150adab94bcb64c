#include "builder/agent_builder.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <unordered_set>

#include <stepwell/base/text.hpp>

#include "types/element_conversion.hpp"

namespace stepwell::workflows {
namespace {

constexpr std::int64_t max_retries = 1000;

std::vector<std::string> list_tool_names(const Agent& agent) {
  return {std::from_range, agent.tools | std::views::transform(&Tool::name)};
}

void read_retries(const MappingReader& keys, Agent& agent) {
  if (keys["retries"] == nullptr) return;
  const bool is_map = keys["retries"]->is_map();
  const MappingReader retries = is_map ? keys.read_nested("retries") : keys;
  agent.output_retries =
      static_cast<int>(retries.read_integer(is_map ? "output" : "retries", 0, max_retries).value_or(2));
  agent.tool_retries = static_cast<int>(retries.read_integer(is_map ? "tools" : "retries", 0, max_retries).value_or(2));
}

History read_history(const MappingReader& keys) {
  if (keys["turns"] == nullptr) keys.require_key("tokens", "bound the history by `turns` or `tokens`");
  return {keys.read_integer("turns"), keys.read_integer("tokens"), keys.read_boolean("summarize").value_or(false)};
}

}  // namespace

Agent AgentBuilder::make_agent(const std::string& name) const {
  return {.name = name, .file = &symbols_.file, .model = symbols_.model, .model_file = symbols_.model_file};
}

std::vector<const Agent*> AgentBuilder::declare_agents(const std::vector<Entry>& entries) {
  std::vector<const Agent*> agents;
  for (const Entry& entry : entries) {
    check_name(*entry.key, diagnostics_);
    Agent& agent = context_.agent_entries.emplace_back(make_agent(entry.get_name()));
    const MappingReader keys(entry.value, entry.key->range, "agent", diagnostics_);
    symbols_.agents.try_emplace(entry.get_name(), &agent, keys);
    read_signature(keys, agent);
    agents.push_back(&agent);
  }
  return agents;
}

void AgentBuilder::build_declared_agents() {
  for (const auto& [name, entry] : symbols_.agents) read_agent(entry.keys, *entry.agent);
}

AgentStep AgentBuilder::build_agent_step(const MappingReader& keys, const Step& step) {
  Agent& agent = context_.plan->agents.emplace_back(make_agent(step.name));
  context_.step_agents[&symbols_.file].push_back(&agent);
  if (const auto name = keys.read_text("agent")) {
    if (const auto named = symbols_.agents.find(*name); named != symbols_.agents.end()) {
      agent = *named->second.agent;
    } else {
      diagnostics_.report_error(
          keys["agent"]->range, "unknown agent " + quote(*name),
          symbols_.agents.empty() ? "declare it under `agents`" : suggest_choice(*name, list_keys(symbols_.agents)));
      agent.output = Schema();
    }
  } else if (keys["agent"] == nullptr && keys["instructions"] == nullptr && keys["with"] == nullptr) {
    keys.require_key("prompt",
                     "a step is an agent unless it has `tool`, `steps`, `result`, `workflow`, `ask` or `sleep`");
  }
  read_signature(keys, agent);
  read_agent(keys, agent);
  return {&agent, values_.compile_arguments(keys, "agent", agent.input)};
}

void AgentBuilder::read_signature(const MappingReader& keys, Agent& agent) {
  if (const Element* input = keys["input"]) agent.input = schemas_.build_schema(*input);
  if (const Element* output = keys["output"]) {
    agent.output = schemas_.build_schema(*output);
  } else if (!keys.has_only_known_keys()) {
    agent.output = Schema();
  }
}

void AgentBuilder::read_agent(const MappingReader& keys, Agent& agent) {
  keys.read_text("description");
  if (keys["instructions"] != nullptr) agent.instructions = values_.compile_prompt(keys, "instructions");
  if (keys["prompt"] != nullptr) agent.prompt = values_.compile_prompt(keys, "prompt");
  if (const auto mode = keys.read_enum("output_mode")) {
    agent.output_mode = *mode == "tool"     ? OutputMode::tool
                        : *mode == "native" ? OutputMode::native
                                            : OutputMode::prompted;
  }
  if (keys["model"] != nullptr) {
    agent.model = providers_.compile_model(keys["model"]);
    agent.model_file = &symbols_.file;
  } else if (agent.model && agent.model_file != &symbols_.file && reads_name(*agent.model.get_root(), "input")) {
    diagnostics_.report_error(keys.get_owner_range(),
                              "this agent would inherit a model that depends on the input of another file",
                              "set `model` in this file, or choose the model by `context`");
  }
  read_agent_tools(keys, agent);
  if (keys["settings"] != nullptr) read_settings(keys.read_nested("settings"), agent);
  if (keys["checks"] != nullptr)
    agent.checks = tools_.read_checks(keys, agent.output.value_or(context_.types.compile(get_string_schema())));
  read_retries(keys, agent);
  if (keys["limits"] != nullptr)
    agent.limits = providers_.read_limits(keys, [&agent] { return std::vector<const Agent*>{&agent}; });
  if (const auto on_limit = keys.read_enum("on_limit")) agent.answer_on_limit = *on_limit == "answer";
  if (keys["history"] != nullptr) agent.history = read_history(keys.read_nested("history"));
  if (keys["cache"] != nullptr) agent.cache = keys.read_duration("cache");
  agent.session = keys.read_boolean("session").value_or(agent.session);
}

void AgentBuilder::read_agent_tools(const MappingReader& keys, Agent& agent) {
  bool all_known = keys.has_only_known_keys();
  if (keys["tools"] != nullptr) agent.tools.clear();
  std::unordered_set<const Tool*> listed(agent.tools.begin(), agent.tools.end());
  for (const Element* name : keys.read_items("tools")) {
    const auto found = tools_.find_tools(*name);
    all_known = all_known && !found.empty();
    for (Tool* tool : found) {
      if (listed.insert(tool).second) agent.tools.push_back(tool);
      tools_.require_object_input(*tool);
    }
  }
  if (keys["require"] != nullptr) agent.require.clear();
  if (!std::ranges::all_of(agent.require, [&](const Tool* tool) { return listed.contains(tool); })) {
    diagnostics_.report_error(keys.get_key_range("tools"), "these tools leave out one that the agent requires");
  }
  for (const Element* name : keys.read_items("require")) {
    if (!read_scalar_text(*name, diagnostics_)) continue;
    const auto tool = std::ranges::find(agent.tools, name->text, &Tool::name);
    if (tool != agent.tools.end()) {
      agent.require.push_back(*tool);
    } else if (all_known) {
      const auto names = list_tool_names(agent);
      diagnostics_.report_error(
          name->range, quote(name->text) + " is required, but is not among the agent's tools",
          find_closest_match(name->text, names) ? suggest_choice(name->text, names) : "add it to `tools`");
    }
  }
}

void AgentBuilder::read_settings(const MappingReader& keys, Agent& agent) {
  Settings& settings = agent.settings = {.temperature = keys.read_number("temperature"),
                                         .max_tokens = keys.read_integer("max_tokens"),
                                         .tool_choice = keys.read_text("tool_choice").value_or("")};
  const auto require_one_of = [&](const char* key, const std::vector<std::string>& choices) {
    const auto choice = keys.read_text(key);
    if (!choice || std::ranges::contains(choices, *choice)) return;
    diagnostics_.report_error(keys[key]->range, std::format("'{}' cannot be {}", key, quote(*choice)),
                              suggest_choice(*choice, choices));
  };
  std::vector<std::string> choices = list_tool_names(agent);
  choices.insert(choices.begin(), {"auto", "none", "required"});
  require_one_of("tool_choice", choices);
  if (const Element* reasoning = keys["reasoning"]) {
    settings.reasoning = to_json(*reasoning, {}, diagnostics_);
    if (settings.reasoning.is_number()) {
      keys.read_integer("reasoning", 0);
    } else {
      require_one_of("reasoning", split_choices("none|minimal|low|medium|high|xhigh|max"));
    }
  }
  if (!keys.read_entries("extra").empty()) settings.extra = to_json(*keys["extra"], {}, diagnostics_);
}

}  // namespace stepwell::workflows
