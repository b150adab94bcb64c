// Generates the load scenario's services, tenants, workflows and runs.
#pragma once

#include <map>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/engine/scheduling.hpp>

#include "seeded_random.hpp"

namespace stepwell::simulation {

/// An interval of monotonic time in which a service fails its requests.
struct Incident {
  enum class Kind : std::uint8_t { unavailable, server_error, rate_limit, rate_limit_with_retry_after };

  Kind kind = Kind::unavailable;
  Time start;
  Time end;
  std::string tenant;  ///< unless empty, only this tenant's requests fail
};

/// A tool or a provider: the policy that the workflows give it, and how it behaves.
struct ServicePlan {
  std::optional<int> concurrency;
  std::optional<int> rate;  ///< a second
  std::optional<int> attempts;
  std::optional<Duration> retry_for;
  std::optional<int> capacity;  ///< it answers 429 past this many requests a second
  std::vector<Incident> incidents;
};

struct PlannedRun {
  std::string tenant;
  std::string workflow;
  Json input;
  std::string session;
  std::optional<Duration> priority;
  bool is_foreground = false;
  Duration submit_delay{0};
  std::optional<Duration> cancel_delay;  ///< from its creation
};

struct LoadPlan {
  /// The priority of the workflow `chat`.
  static constexpr Duration chat_priority{300};
  /// What a reply of this many input tokens costs is 1.
  static constexpr int tokens_per_reply = 10;

  /// The providers `primary` and `fallback`, and the tools `look`, `put` and `pay_keyed`.
  std::map<std::string, ServicePlan> services;
  std::map<std::string, TenantLimits> tenants;
  std::map<std::string, Json> workflows;   ///< `chat`, whose prompt is the run's id, and `order`
  std::map<std::string, PlannedRun> runs;  ///< by id
};

/// The simulation begins at the monotonic time `start`.
LoadPlan generate_load_plan(SeededRandom& random, Time start);
std::string format_load_plan(const LoadPlan& plan);

}  // namespace stepwell::simulation
