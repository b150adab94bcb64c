#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/agent_toolset.hpp"
#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// The state that the parts of one agent share. It cannot move, as its members refer to each other.
struct AgentContext {
  AgentContext(const ExecutionContext& outer, const workflows::Agent& definition, const Json& arguments,
               const std::string& agent_path);

  const RunProjection& get_projection() const { return run.get_projection(); }
  const Conversation& get_conversation() const { return get_projection().get_conversation(path); }
  std::vector<const ModelRoute*> get_routes() const {
    return run.get_models().get_routes(agent, scope, get_projection().model);
  }
  /// The tools that the run's roles allow. Throws `tool_error` if they hide one that the agent requires.
  std::shared_ptr<const AgentToolset> load_toolset(bool with_paging_tool) const;
  /// Sends the model a message after its last turn.
  void add_feedback(FeedbackReason reason, std::string text, std::optional<Rejection> rejection = std::nullopt) const;

  RunContext& run;
  const workflows::Agent& agent;
  const std::string& path;
  const Json args;
  workflows::Scope scope;
  UsageLimiter limiter;
  const ExecutionContext execution;
  std::shared_ptr<const AgentToolset> toolset;
};

}  // namespace stepwell::engine
