#include "agent/agent_context.hpp"

#include <stepwell/base/text.hpp>

#include "common/validation.hpp"

namespace stepwell::engine {
namespace {

constexpr std::int64_t default_turn_limit = 15;

Limits get_agent_limits(const workflows::Agent& agent, const RunProjection& projection) {
  Limits limits = agent.limits;
  if (!limits.turns) limits.turns = projection.limits.turns.value_or(default_turn_limit);
  return limits;
}

}  // namespace

AgentContext::AgentContext(const ExecutionContext& outer, const workflows::Agent& definition, const Json& arguments,
                           const std::string& agent_path)
    : run(*outer.run),
      agent(definition),
      path(agent_path),
      args(arguments),
      scope(outer.scope),
      limiter(run.make_limiter(outer.limiter, path, get_agent_limits(agent, get_projection()))),
      execution(outer.with(scope).with(limiter)),
      toolset(load_toolset(false)) {
  scope.bind("args", args);
  limiter.answers_on_limit = agent.answer_on_limit;
}

std::shared_ptr<const AgentToolset> AgentContext::load_toolset(bool with_paging_tool) const {
  const Json& roles = run.get_user_context()["roles"];
  for (const workflows::Tool* tool : agent.require) {
    if (!has_role_for(*tool, roles))
      throw Error("tool_error", "the context has no role for the required tool " + quote(tool->name));
  }
  std::string variant(with_paging_tool ? "p" : "");
  for (const workflows::Tool* tool : agent.tools) variant += has_role_for(*tool, roles) ? '1' : '0';
  auto& cached = run.get_loaded_definition().toolsets[{&agent, variant}];
  if (!cached) cached = std::make_shared<AgentToolset>(agent, roles, with_paging_tool);
  return cached;
}

void AgentContext::add_feedback(FeedbackReason reason, std::string text, std::optional<Rejection> rejection) const {
  run.get_journal().append_event(make_event(path, MessageAdded{reason, std::move(rejection)}, "user", std::move(text)));
}

}  // namespace stepwell::engine
