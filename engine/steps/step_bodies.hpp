#pragma once

#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Runs the body of `step` once. Each kind of step has an overload of `execute_body` in step_bodies.cpp.
Task<Outcome> execute_step_body(const ExecutionContext& context, const workflows::Step& step, const std::string& path);

}  // namespace stepwell::engine
