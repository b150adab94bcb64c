#include "indexed_store.hpp"

#include <algorithm>
#include <format>
#include <limits>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/names.hpp>

namespace stepwell::storage {

Task<std::vector<RunRow>> IndexedStore::list_runs(const RunFilter& filter) {
  constexpr std::size_t max_candidate_count = 1024;
  const bool has_column_filter = filter.status || filter.tenant || filter.workflow;
  bool by_prefix = !filter.id_prefix.empty();
  RunKey before = filter.before.value_or(std::numeric_limits<RunKey>::max());
  std::vector<RunRow> runs;
  for (std::size_t count = filter.limit; runs.size() < filter.limit; count *= 2) {
    count = std::min(count, max_candidate_count);
    const auto limit = static_cast<std::int64_t>(count);
    const Keys keys = co_await (by_prefix ? find_keys_by_prefix(filter.id_prefix, before, limit)
                                          : find_keys_by_filter(filter, before, limit));
    if (keys.empty()) break;
    std::vector<RunRow> found = co_await load_matching_runs(keys, filter, filter.limit - runs.size());
    std::ranges::move(found, std::back_inserter(runs));
    if (keys.size() < count) break;
    before = keys.back();
    // Without a column filter, the other index can exclude only pruned runs.
    by_prefix = !filter.id_prefix.empty() && (!by_prefix || (!has_column_filter && !found.empty()));
  }
  co_return runs;
}

std::vector<std::string_view> list_stored_statuses(const RunFilter& filter) {
  std::vector<std::string_view> names;
  for (const auto& [status, name] : list_enum_names(Status())) {
    // A run whose owner died is still stored as "running".
    const bool may_be_interrupted = status == Status::running && filter.status == Status::interrupted;
    if (!filter.status || filter.status == status || may_be_interrupted) names.push_back(name);
  }
  return names;
}

Status parse_stored_status(std::string_view stored) {
  if (stored == "pruned") return Status::cancelled;
  if (const auto status = parse_enum<Status>(stored)) return *status;
  throw StoreError("the run's status is damaged");
}

bool is_ready_on_release(Status status) { return status == Status::queued || status == Status::interrupted; }

Time get_commit_time(const Commit& commit) {
  Time latest = commit.release ? commit.release->row.at : Time();
  for (const AtomicWrite& write : commit.writes) {
    if (write.row) latest = std::max(latest, write.row->at);
  }
  return latest;
}

std::int64_t clamp_to_int64(std::size_t count) {
  return static_cast<std::int64_t>(std::min<std::size_t>(count, std::numeric_limits<std::int64_t>::max()));
}

std::int64_t generate_owner_id() { return std::stoll(generate_random_hex(7), nullptr, 16) + 1; }

Error make_not_a_store_error(const std::string& location) {
  return {"not_a_store",
          std::format("{} is not a Stepwell store, and was left as it is; name another with --db", location)};
}

Error make_no_store_error(const std::string& location) { return {"no_store", "there is no store at " + location}; }

Error make_newer_store_error(const std::string& location, std::int64_t format, std::int64_t current_format) {
  return {"newer_store", std::format("{} was written by a newer Stepwell (format {}; this one reads up to {})",
                                     location, format, current_format)};
}

StoreError make_journal_gap_error() { return StoreError("the run's journal has a gap"); }

StoreError make_missing_definition_error() { return StoreError("the run's definition is missing from the store"); }

}  // namespace stepwell::storage
