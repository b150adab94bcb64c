#include "definition/agent_definitions.hpp"

#include <stepwell/base/text.hpp>

namespace stepwell::engine {
namespace {

constexpr const char* agent_output_type = "Output";

template <class T>
Json to_json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Returns an object of those `members` that are not null, or null if there are none.
Json make_sparse_object(Json::Members members) {
  std::erase_if(members, [](const Json::Member& member) { return member.value.is_null(); });
  return members.empty() ? Json() : Json::object(std::move(members));
}

Json encode_agent_settings(const workflows::Settings& settings) {
  return make_sparse_object({{"temperature", to_json_or_null(settings.temperature)},
                             {"max_tokens", to_json_or_null(settings.max_tokens)},
                             {"tool_choice", settings.tool_choice.empty() ? Json() : Json(settings.tool_choice)},
                             {"reasoning", settings.reasoning},
                             {"extra", settings.extra}});
}

Json encode_agent_limits(const workflows::Limits& limits) {
  return make_sparse_object({{"turns", to_json_or_null(limits.turns)},
                             {"tool_calls", to_json_or_null(limits.tool_calls)},
                             {"tokens", to_json_or_null(limits.tokens)},
                             {"cost", to_json_or_null(limits.cost)}});
}

Json encode_output_mode(workflows::OutputMode mode) {
  if (mode == workflows::OutputMode::tool) return {};
  return mode == workflows::OutputMode::native ? "native" : "prompted";
}

std::string write_agent_source(const AgentSpec& spec, bool has_output_type) {
  const Json step = make_sparse_object(
      {{"model", spec.model.empty() ? Json() : Json(spec.model)},
       {"instructions", "${{ input.instructions }}"},
       {"prompt", "${{ input.prompt }}"},
       {"tools", spec.tools.empty() ? Json() : Json::array(Json::Items(spec.tools.begin(), spec.tools.end()))},
       {"output", has_output_type ? Json(agent_output_type) : Json()},
       {"output_mode", encode_output_mode(spec.output_mode)},
       {"settings", encode_agent_settings(spec.settings)},
       {"limits", encode_agent_limits(spec.limits)},
       {"session", true}});
  return Json()
      .with("name", spec.name)
      .with("input", Json().with("instructions", "string").with("prompt", "string"))
      .with("steps", Json().with(spec.name, step))
      .with("result", "${{ steps[" + Json(spec.name).dump() + "] }}")
      .pretty();
}

}  // namespace

std::shared_ptr<const Definition> AgentDefinitions::get_definition(const AgentSpec& spec,
                                                                   const std::optional<Json>& output_schema,
                                                                   const Tools& tools, const Providers& providers) {
  if (spec.model.contains("${{"))
    throw Error("invalid_usage", "an agent's `model` is provider:model, and not an expression: " + quote(spec.model));
  const std::string source = write_agent_source(spec, output_schema.has_value());
  const std::string key = source + output_schema.value_or(Json()).dump();

  const std::lock_guard lock(mutex_);
  if (const auto* cached = definitions_.find(key)) return *cached;
  // Neither the program's other types nor its working directory are part of the definition.
  Tools agent_tools;
  for (const auto& [name, function] : tools.functions()) agent_tools.add(function);
  if (output_schema) agent_tools.type(agent_output_type, *output_schema);
  auto definition = Definition::compile(source, "/AgentSpec", agent_tools, providers);
  definitions_.insert(key, definition);
  return definition;
}

}  // namespace stepwell::engine
