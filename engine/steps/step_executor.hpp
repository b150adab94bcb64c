#pragma once

#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Runs each step of `block` once its dependencies have ended, and returns the block's result.
Task<Outcome> execute_block(const ExecutionContext& context, const workflows::Block& block, const std::string& path);

}  // namespace stepwell::engine
