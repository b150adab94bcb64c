// Checks that each request respects the limits on services, workers and tenants.
#pragma once

#include "cluster.hpp"
#include "traffic_log.hpp"

namespace stepwell::simulation {

class LimitChecker {
 public:
  LimitChecker(Cluster& cluster, const LoadPlan& plan, const TrafficLog& log)
      : cluster_(cluster), plan_(plan), log_(log) {}

  /// `request` is the last in the log, and is starting.
  void check_request(const ServiceRequest& request);

 private:
  bool is_from_live_process(const ServiceRequest& request) const;
  bool is_from_worker(const ServiceRequest& request) const;
  void check_limit(const ServiceRequest& request, std::string_view name, std::int64_t used, std::int64_t limit);
  void check_service_limits(const ServiceRequest& request);
  void check_run_limits(const ServiceRequest& request);
  void check_pauses(const ServiceRequest& request);
  void check_cost(const ServiceRequest& request);

  Cluster& cluster_;
  const LoadPlan& plan_;
  const TrafficLog& log_;
};

}  // namespace stepwell::simulation
