// The queries that list runs. Their cost must not grow with the number of runs. Each names its index.
#pragma once

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"
#include "sqlite/owner_lock.hpp"

namespace stepwell::storage::sqlite {

/// See `IndexedStore`.
std::vector<RunKey> find_newest_by_filter(Connection& db, const RunFilter& filter, RunKey before, std::int64_t count);
std::vector<RunKey> find_newest_by_prefix(Connection& db, const std::string& prefix, RunKey before, std::int64_t count);
bool matches_filter(Connection& db, const OwnerLock& owner_lock, RunKey run, const RunFilter& filter);

}  // namespace stepwell::storage::sqlite
