// The requests that the load scenario's services have received, and their responses.
#pragma once

#include <deque>

#include "load_plan.hpp"
#include "simulated_store.hpp"

namespace stepwell::simulation {

struct ServiceResponse {
  int status = 200;  ///< 429, 500, or 503 for a failure that certainly had no effect
  std::optional<Duration> retry_after;
};

/// Its times are monotonic.
struct ServiceRequest {
  std::string service;
  const SimulatedProcess* process = nullptr;
  const StoredRun* run = nullptr;
  std::string path;
  Time start;
  std::optional<Time> end;
  ServiceResponse response;  ///< the engine knows it only from `end`
};

struct ClockStep {
  Time at;  ///< monotonic
  Duration offset;
};

struct TrafficLog {
  /// Returns how `service`, which behaves as `plan`, answers a request of `tenant` that arrives at `now`.
  ServiceResponse compute_response(const std::string& service, const ServicePlan& plan, const std::string& tenant,
                                   Time now) const;
  /// The sum of the wall clock's forward steps from `start` to `end`.
  Duration sum_forward_steps(Time start, Time end) const;
  bool has_step_since(Time start) const { return !clock_steps.empty() && clock_steps.back().at >= start; }
  /// With times relative to `origin`.
  std::string format_entries(const SimulatedStore& store, Time origin) const;

  std::deque<ServiceRequest> requests;  ///< by `start`
  std::vector<ClockStep> clock_steps;
};

}  // namespace stepwell::simulation
