// A run that was forked before it finished can still be resumed, and its forks would have the same effects. So only the
// first of these runs to start an effect may have any.
#pragma once

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Call it when `run` starts executing. If it is such a fork, this creates the lock that its source will look for.
void register_fork(RunContext& run);

/// Call it before an effect at `path`. Fails if another run holds the lock.
Task<Outcome> acquire_fork_lock(RunContext& run, const std::string& path);

}  // namespace stepwell::engine
