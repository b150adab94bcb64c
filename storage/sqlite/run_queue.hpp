// The run queues. A run without an owner is ready if it has a `ready_at`, and has a timer if it has a `wake_at`; it
// never has both. A claim first makes the runs of due timers ready.
#pragma once

#include <functional>

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"
#include "sqlite/owner_lock.hpp"

namespace stepwell::storage::sqlite {

/// Makes `run` ready since `at`, or since its wake time if that is earlier. A run that is ready keeps its rank. Returns
/// false, and changes nothing, if `run` has an owner.
bool mark_ready(Connection& db, RunKey run, Time at);

/// See `Store::list_due_queues`.
std::vector<std::string> find_due_queues(Connection& db, const OwnerLock& owner_lock, Time now);
/// Calls `claim_run`, which must claim its argument, for each run that `Store::claim_due_runs` selects, in order.
void dequeue_due_runs(Connection& db, const OwnerLock& owner_lock, const ClaimRequest& request,
                      const std::function<void(RunKey)>& claim_run);
/// See `Store::read_queue_statistics`.
std::vector<QueueStatistics> compute_queue_statistics(Connection& db, Time now);

}  // namespace stepwell::storage::sqlite
