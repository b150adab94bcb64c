// The data of an in-memory store that simulated processes share, and its transactions.
#pragma once

#include <deque>
#include <map>

#include <stepwell/storage/store.hpp>

#include "key_table.hpp"
#include "virtual_clock.hpp"

namespace stepwell::simulation {

struct SimulatedProcess {
  bool has_crashed = false;  ///< or exited
  /// Until this monotonic time the process cannot reach the store, and other processes may take its claims.
  Time partitioned_until;
};

struct StoredEvent {
  storage::EventRow row;
  Time written_at;                                    ///< in monotonic time
  std::size_t inbox_size = 0;                         ///< when the row was written
  const SimulatedProcess* acknowledged_to = nullptr;  ///< null if the commit's response was lost
};

struct StoredRun {
  storage::RunRow run_row;
  storage::RunScheduling scheduling;
  std::deque<StoredEvent> journal;
  std::vector<storage::InboxMessage> inbox;
  const SimulatedProcess* owner = nullptr;
  std::int64_t epoch = 1;
  std::optional<Time> ready_at;  ///< if set, the run is due whatever the clock says
  std::optional<Time> wake_at;
};

struct StoredTenant {
  storage::TenantLimits limits;
  std::int64_t day = 0;
  double spent_cost = 0;
};

/// Each function is one transaction, without latency or faults.
struct SimulatedStore {
  /// Returns null if there is no run `id`.
  StoredRun* find_run(const std::string& id);
  StoredRun& get_run(storage::RunKey key) { return runs.at(key - 1); }
  bool is_alive(const SimulatedProcess* process) const;
  storage::RunRow make_run_row(const StoredRun& run) const;

  std::optional<storage::Claim> create_run(const SimulatedProcess& owner, const storage::RunIdentity& identity,
                                           const std::vector<storage::EventRow>& rows,
                                           const storage::RunScheduling& scheduling);
  storage::Claim assign_claim(const SimulatedProcess& owner, StoredRun& run);
  void abandon_claim(storage::Claim claim, Time now, Duration delay);
  storage::CommitResult apply_commit(const storage::Commit& commit);

  VirtualClock& clock;
  std::deque<StoredRun> runs;
  std::map<std::string, std::string> definitions;
  std::map<std::string, StoredTenant> tenants;
  KeyTable keys;
  std::vector<const SimulatedProcess*> owners;  ///< an owner's id is its index plus 1
};

/// Makes `run` due from `now`, unless it has an owner or is ready already.
void mark_ready(StoredRun& run, Time now);

}  // namespace stepwell::simulation
