// Checks the order in which sessions, business keys and workers serve runs.
#pragma once

#include "cluster.hpp"
#include "traffic_log.hpp"

namespace stepwell::simulation {

class OrderChecker {
 public:
  OrderChecker(Cluster& cluster, const LoadPlan& plan) : cluster_(cluster), plan_(plan) {}

  /// The user messages of `request` are run ids. A creation is acknowledged only after it is stored, so the order of
  /// the runs in the store implies the order of the acknowledgements.
  void check_conversation(const StoredRun& run, const models::Request& request);
  /// `request` is an attempt at a tool that has a business key.
  void check_key_order(const ServiceRequest& request);
  /// `worker` is about to get `run`.
  void check_claim(const SimulatedProcess& worker, const StoredRun& run, const storage::ClaimRequest& request);
  /// Call it periodically, and only if no process or store fault is injected.
  void check_worker_progress(const TrafficLog& log);

 private:
  void check_priority(const StoredRun& run, const storage::ClaimRequest& request);

  Cluster& cluster_;
  const LoadPlan& plan_;
  // For a worker and a tenant that has a claimable run, the tenants that the worker has served since.
  std::map<const SimulatedProcess*, std::map<std::string, std::set<std::string>>> served_tenants_;
  int store_error_count_ = 0;
  Time last_progress_;
};

}  // namespace stepwell::simulation
