// The first two layers of output validation: parse, then schema. Nothing is repaired by guessing.
#pragma once

#include <expected>
#include <string>
#include <string_view>

#include <stepwell/engine/event_payloads.hpp>

#include "agent/agent_toolset.hpp"

namespace stepwell::engine {

struct OutputError {
  std::string message;  ///< for the model
  Rejection rejection;
};
using ParsedOutput = std::expected<Json, OutputError>;

inline std::unexpected<OutputError> reject_output(ValidationLayer layer, std::string message) {
  return std::unexpected(OutputError{std::move(message), {layer}});
}

ParsedOutput parse_arguments(std::string_view text, const WrappedSchema& schema);

// These ignore reasoning and end-of-turn tokens, and fail if the text contains a tool call.

/// Parses a reply without calls as `toolset.answer`, or as text if the agent has no output type.
ParsedOutput parse_answer(std::string_view text, const AgentToolset& toolset);
/// Parses a reply whose only call is to the answer tool.
ParsedOutput parse_answer_call(const models::Message& reply, const AgentToolset& toolset);
ParsedOutput parse_summary(std::string_view text, const AgentToolset& toolset);

}  // namespace stepwell::engine
