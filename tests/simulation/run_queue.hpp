// Which runs of the simulated store are due, and the order in which workers get them.
#pragma once

#include "simulated_store.hpp"

namespace stepwell::simulation {

/// Returns the time at which `run` became due, or nothing if it has an owner or is not due at `now`.
std::optional<Time> find_due_time(const StoredRun& run, Time now);
bool has_dead_owner(const SimulatedStore& store, const StoredRun& run);
/// Whether the tenant of `run` is below its `concurrency`.
bool is_within_tenant_limit(const SimulatedStore& store, const StoredRun& run);
/// Whether `run` is due, has no owner, and is within its tenant's limit.
bool is_claimable(const SimulatedStore& store, const StoredRun& run, Time now);
bool is_requested(const StoredRun& run, const storage::ClaimRequest& request);

/// Returns the run that `request` gets next, or null.
StoredRun* find_next_run(SimulatedStore& store, const storage::ClaimRequest& request);
std::vector<std::string> list_due_queues(const SimulatedStore& store, Time now);
std::vector<storage::QueueStatistics> compute_queue_statistics(const SimulatedStore& store, Time now);

}  // namespace stepwell::simulation
