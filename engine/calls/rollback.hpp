#pragma once

#include <string>
#include <vector>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Calls the run's undos, newest first. A failed undo does not block the others. A call in doubt does, as it may need
/// an undo itself.
Task<Outcome> roll_back(const ExecutionContext& context);

/// The paths of the effects that had no `undo` or a failed one, and of the steps with effects that a fork kept.
std::vector<std::string> list_remaining_effects(const RunProjection& projection);

}  // namespace stepwell::engine
