#pragma once

#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Runs the agent loop until the model gives a valid answer, and returns that answer.
Task<Outcome> execute_agent(const ExecutionContext& context, const workflows::Agent& agent, const Json& args,
                            const std::string& path);

}  // namespace stepwell::engine
