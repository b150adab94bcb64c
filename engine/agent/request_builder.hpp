#pragma once

#include <string>

#include "agent/agent_context.hpp"
#include "agent/model_request_executor.hpp"
#include "agent/transcript.hpp"
#include "agent/turn_monitor.hpp"

namespace stepwell::engine {

/// Builds what an agent sends its model.
class RequestBuilder {
 public:
  RequestBuilder(AgentContext& context, Transcript& transcript, const TurnMonitor& monitor)
      : context_(context), transcript_(transcript), monitor_(monitor) {}

  std::string render_instructions() const;
  std::string render_prompt() const;
  /// If a limit leaves the model only the choice to answer, this also appends feedback that says so.
  TurnRequest build_next_request();

 private:
  void set_tool_choice(TurnRequest& turn) const;

  AgentContext& context_;
  Transcript& transcript_;
  const TurnMonitor& monitor_;
};

/// A request with the agent's models and settings, and no messages, for the conversation at `path`.
TurnRequest make_empty_request(const AgentContext& context, const std::string& path);

}  // namespace stepwell::engine
