// One process's connection to the simulated store. It injects the latency and the faults that `Store` allows.
#pragma once

#include "seeded_random.hpp"
#include "simulated_store.hpp"

namespace stepwell::simulation {

/// Shared by all the connections to a store.
struct ConnectionOptions {
  SeededRandom& random;
  int write_faults_per_1000 = 0;  ///< half of the failed writes are still applied
  /// Whether a subscriber is told of changes, as with PostgreSQL. A third of the hints are lost.
  bool sends_hints = false;
  /// Called before a new message enters an inbox. If it returns false, the write fails.
  std::function<bool(const StoredRun&, const storage::InboxMessage&)> accepts_message;
  /// Called before and after each write is applied.
  std::function<void(SimulatedProcess&)> on_write;
  /// Optional. Called before `claim_due_runs` assigns a run to a process.
  std::function<void(const SimulatedProcess&, const StoredRun&, const storage::ClaimRequest&)> on_claim;
  int failed_write_count = 0;
  std::map<std::int64_t, std::function<void()>> subscribers;  ///< by owner id
};

/// The arguments must outlive the connection.
std::unique_ptr<storage::Store> connect_to_store(SimulatedStore& store, ConnectionOptions& options,
                                                 SimulatedProcess& process);

}  // namespace stepwell::simulation
