#include "sqlite/search.hpp"

#include <algorithm>

#include "indexed_store.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// Adds the next keys of a query to the sorted `keys`, and keeps the newest `count`.
void merge_newest_keys(std::vector<RunKey>& keys, Query query, std::int64_t count) {
  const auto previous_size = std::ssize(keys);
  while (query.next()) keys.push_back(query.integer(0));
  std::inplace_merge(keys.begin(), keys.begin() + previous_size, keys.end(), std::greater());
  keys.resize(std::min(std::ssize(keys), count));
}

}  // namespace

std::vector<RunKey> find_newest_by_filter(Connection& db, const RunFilter& filter, RunKey before, std::int64_t count) {
  const std::string from = filter.tenant ? "FROM runs INDEXED BY runs_by_tenant WHERE tenant = ?1 AND status = ?2 "
                                         : "FROM runs INDEXED BY runs_by_status WHERE status = ?2 ";
  const std::string next_workflow = "SELECT workflow " + from + "AND workflow >= ?3 ORDER BY workflow LIMIT 1";
  const std::string newest =
      "SELECT key " + from + "AND workflow = ?3 AND key < ? AND key > ? ORDER BY key DESC LIMIT ?";
  const Snapshot snapshot(db);
  std::vector<RunKey> keys;
  for (const std::string_view status : list_stored_statuses(filter)) {
    // The index has a sorted list of keys for each workflow. A NUL makes the least text that sorts after a name.
    for (std::string min_workflow = filter.workflow.value_or("");;) {
      Query next = db.query(next_workflow, filter.tenant, status, min_workflow);
      if (!next.next()) break;
      const std::string workflow = next.text(0);
      if (filter.workflow && workflow != *filter.workflow) break;
      const RunKey min_key = std::ssize(keys) == count ? keys.back() : 0;
      merge_newest_keys(keys, db.query(newest, filter.tenant, status, workflow, before, min_key, count), count);
      min_workflow = workflow + '\0';
    }
  }
  return keys;
}

std::vector<RunKey> find_newest_by_prefix(Connection& db, const std::string& prefix, RunKey before,
                                          std::int64_t count) {
  const Snapshot snapshot(db);
  const std::string prefix_end = prefix + '\xFF';
  std::vector<RunKey> keys;
  for (auto block = db.query_integer("SELECT min(?, max(key)) >> 12 FROM runs", before);
       block >= 0 && std::ssize(keys) < count; --block) {
    Query query =
        db.query("SELECT key FROM runs INDEXED BY runs_by_block WHERE key >> 12 = ? AND id >= ? AND id < ? AND key < ?",
                 block, prefix, prefix_end, before);
    const auto previous_size = std::ssize(keys);
    while (query.next()) keys.push_back(query.integer(0));
    std::sort(keys.begin() + previous_size, keys.end(), std::greater());
  }
  keys.resize(std::min(std::ssize(keys), count));
  return keys;
}

bool matches_filter(Connection& db, const OwnerLock& owner_lock, RunKey run, const RunFilter& filter) {
  Query query = db.query(
      "SELECT status, owner, id FROM runs WHERE key = ? AND status <> 'pruned' AND tenant = ifnull(?, tenant) "
      "AND workflow = ifnull(?, workflow)",
      run, filter.tenant, filter.workflow);
  if (!query.next() || !query.text(2).starts_with(filter.id_prefix)) return false;
  const Status stored = parse_stored_status(query.text(0));
  const bool orphaned = stored == Status::running && !owner_lock.is_alive(query.integer(1));
  return !filter.status || filter.status == (orphaned ? Status::interrupted : stored);
}

}  // namespace stepwell::storage::sqlite
