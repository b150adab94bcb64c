// The queues of keys. A waiter is idle unless its `blocked_epoch` is the epoch of its run, so a claim need not write
// it.
#pragma once

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"

namespace stepwell::storage::sqlite {

/// Appends an idle waiter to the queue of `key`, unless it is there. Returns its number.
std::int64_t enqueue_waiter(Connection& db, const std::string& key, RunKey run, const std::string& path);
bool is_first_waiter(Connection& db, const std::string& key, std::int64_t number);
/// Makes the waiter blocked, or idle if `blocked_epoch` is empty.
void set_waiter_state(Connection& db, std::int64_t number, std::optional<std::int64_t> blocked_epoch);

/// Removes the waiters of `run` that `AtomicWrite::leave_path` describes, or all of them if there is no `path`. Returns
/// their keys.
std::vector<std::string> remove_waiters(Connection& db, RunKey run, const std::optional<std::string>& path);
/// Wakes and returns the first waiter of `key`, if it is blocked. A run without an owner becomes ready.
std::optional<Waiter> wake_first_waiter(Connection& db, const std::string& key, Time at);
/// Makes the run of `claim`, which has just been released, ready since `at` if it has a woken waiter.
void promote_woken_waiters(Connection& db, Claim claim, Time at);
std::vector<Waiter> find_woken_waiters(Connection& db, std::int64_t owner_id);

}  // namespace stepwell::storage::sqlite
