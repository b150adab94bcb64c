// What the SQLite and PostgreSQL stores have in common.
#pragma once

#include <string_view>

#include <stepwell/base/error.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::storage {

/// The maximum number of runs pruned in one transaction, so that other writers are not starved.
constexpr std::int64_t prune_batch_size = 500;
/// The maximum number of a queue's due timers that one claim makes ready in the order of their wake times. If there are
/// more, each tenant also has its earliest made ready on its turn, so that one tenant's backlog delays no other.
constexpr std::int64_t timer_batch_size = 500;

/// Lists runs without a table scan, for any filter. It alternates between two indexes, so that a long range of runs is
/// skipped as soon as either index excludes it.
class IndexedStore : public Store {
 public:
  Task<std::vector<RunRow>> list_runs(const RunFilter& filter) final;

 protected:
  using Keys = std::vector<RunKey>;

  /// Each gives the newest `count` keys below `before`, newest first: of the runs that have the filter's tenant,
  /// workflow and one of its `list_stored_statuses`, and of those whose id has the prefix.
  virtual Task<Keys> find_keys_by_filter(const RunFilter& filter, RunKey before, std::int64_t count) = 0;
  virtual Task<Keys> find_keys_by_prefix(const std::string& prefix, RunKey before, std::int64_t count) = 0;
  /// Loads the first `limit` runs of `keys` that match all of `filter`.
  virtual Task<std::vector<RunRow>> load_matching_runs(const Keys& keys, const RunFilter& filter,
                                                       std::size_t limit) = 0;
};

/// Returns the values that the `status` column can have for a run that matches `filter`.
std::vector<std::string_view> list_stored_statuses(const RunFilter& filter);
/// The status in a `status` column. A pruned run counts as cancelled, which is final.
Status parse_stored_status(std::string_view stored);

/// Whether a run that is released with `status` is ready at once.
bool is_ready_on_release(Status status);
/// Returns the time of the latest row of `commit`, or the Unix epoch if it has none. A run that `commit` wakes is due
/// since this time, or since its own release if that is later.
Time get_commit_time(const Commit& commit);
/// Converts `count` for use in SQL, saturating at the maximum.
std::int64_t clamp_to_int64(std::size_t count);

/// Returns a random positive 56-bit id.
std::int64_t generate_owner_id();

Error make_not_a_store_error(const std::string& location);
Error make_no_store_error(const std::string& location);
Error make_newer_store_error(const std::string& location, std::int64_t format, std::int64_t current_format);
StoreError make_journal_gap_error();
StoreError make_missing_definition_error();

}  // namespace stepwell::storage
