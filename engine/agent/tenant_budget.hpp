#pragma once

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Whether the run's tenant had spent its `cost_per_day` at the run's latest commit.
inline bool is_tenant_budget_spent(RunContext& run) { return run.get_journal().get_remaining_cost().value_or(1) <= 0; }

/// Has a value unless the run's tenant has spent its `cost_per_day`. Then the model request at `path` is suspended
/// until the next day, in UTC, or until the run is resumed.
Task<Outcome> await_tenant_budget(RunContext& run, const std::string& path);

}  // namespace stepwell::engine
