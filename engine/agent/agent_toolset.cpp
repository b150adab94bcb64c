#include "agent/agent_toolset.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "common/json_object_builder.hpp"
#include "common/validation.hpp"

namespace stepwell::engine {
namespace {

constexpr std::size_t max_name_length = 64;

/// Whether a call can have no effect, even through sub-agents.
bool is_read_only(const workflows::Tool& tool, std::set<const workflows::Agent*>& visited) {
  const auto* agent = std::get_if<const workflows::Agent*>(&tool.body);
  if (agent == nullptr) return tool.effect == Effect::none;
  return !visited.insert(*agent).second ||
         std::ranges::all_of((*agent)->tools,
                             [&visited](const workflows::Tool* each) { return is_read_only(*each, visited); });
}

/// A name that every provider accepts, and that no other entry has.
std::string make_portable_name(const std::string& name, const AgentToolset& toolset) {
  std::string base = name.substr(0, max_name_length);
  std::ranges::replace_if(base, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  std::string result = base;
  for (int n = 2; toolset.entries.contains(result) || result == models::answer_tool || result == paging_tool; ++n) {
    result = base.substr(0, max_name_length - 4) + '_' + std::to_string(n);
  }
  return result;
}

void add_entry(AgentToolset& toolset, const std::string& name, const std::string& description,
               AgentToolset::Entry entry) {
  toolset.declarations.tools.push_back({name, description, entry.schema.make_declaration()});
  toolset.entries.emplace(name, std::move(entry));
}

void add_paging_tool(AgentToolset& toolset) {
  static const Schema schema(
      Json::parse(R"({"type": "object", "additionalProperties": false, "required": ["result", "offset"],
    "properties": {"result": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}}})"));
  add_entry(toolset, std::string(paging_tool), "Read more of a tool result that was too large to show whole.",
            {nullptr, WrappedSchema(schema)});
}

void add_answer(AgentToolset& toolset, const workflows::Agent& agent) {
  const Json schema = toolset.answer.emplace(*agent.output).make_declaration();
  toolset.declarations.answer_schema = schema;
  toolset.answers_by_tool = agent.output_mode == workflows::OutputMode::tool;
  if (toolset.answers_by_tool) {
    toolset.declarations.tools.push_back(
        {std::string(models::answer_tool), "Give your final answer. Call it alone, when you are done.", schema});
  } else {
    toolset.answer_instructions =
        "Give your final answer as JSON alone, in the form of this JSON Schema:\n" + schema.dump();
  }
}

}  // namespace

WrappedSchema::WrappedSchema(const Schema& type) : original(type) {
  if (type.document()["type"] == "object") return;
  Json::Members definitions;
  JsonObjectBuilder object;
  object.set("type", "object").set("properties", Json().with("value", nest_schema(type.document(), definitions)));
  object.set("required", Json::array({"value"})).set("additionalProperties", false);
  if (!definitions.empty()) object.set("$defs", Json::object(std::move(definitions)));
  wrapper.emplace(object.build_object());
}

AgentToolset::AgentToolset(const workflows::Agent& agent, const Json& roles, bool with_paging_tool) {
  for (const workflows::Tool* tool : agent.tools) {
    if (!has_role_for(*tool, roles)) continue;
    std::set<const workflows::Agent*> visited;
    add_entry(*this, make_portable_name(tool->name, *this), tool->description,
              {tool, WrappedSchema(tool->input), is_read_only(*tool, visited)});
  }
  if (agent.output) add_answer(*this, agent);
  if (with_paging_tool) add_paging_tool(*this);
}

const AgentToolset::Entry* AgentToolset::find_entry(const std::string& name) const {
  if (const auto found = entries.find(name); found != entries.end()) return &found->second;
  // Instructions may use the name that the workflow gives the tool.
  for (const auto& [declared_name, entry] : entries) {
    if (entry.tool != nullptr && entry.tool->name == name) return &entry;
  }
  return nullptr;
}

std::string AgentToolset::get_declared_name(const workflows::Tool& tool) const {
  for (const auto& [name, entry] : entries) {
    if (entry.tool == &tool) return name;
  }
  return tool.name;
}

}  // namespace stepwell::engine
