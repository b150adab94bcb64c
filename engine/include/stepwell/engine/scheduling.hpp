// The limits and the state of an engine's scheduler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <stepwell/base/names.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell {

/// They hold for all the workers on a store.
struct TenantLimits {
  std::optional<std::int64_t> concurrency;  ///< runs at a time; the others stay queued
  std::optional<double> cost_per_day;       ///< once it is spent, model requests wait for the next day, in UTC
};

/// One tenant's runs that are ready for a worker, in the whole store.
struct QueueState {
  std::string tenant;
  std::int64_t depth = 0;
  Duration oldest_age{};
};

/// How this engine treats the calls to one tool or model.
struct CircuitState {
  enum class Mode : std::uint8_t {
    closed,
    open,    ///< after failures in a row, for at least one tenant
    paused,  ///< after a 429
  };

  std::string tool, model;  ///< one of the two is set
  Mode mode = Mode::closed;
  std::int64_t waiting_call_count = 0;
};

constexpr auto list_enum_names(CircuitState::Mode /*tag*/) {
  using enum CircuitState::Mode;
  return std::to_array<EnumName<CircuitState::Mode>>({{closed, "closed"}, {open, "open"}, {paused, "paused"}});
}

struct SchedulerState {
  std::vector<QueueState> queues;      ///< of the tenants that have a ready run
  std::vector<CircuitState> circuits;  ///< one for each name of a tool or model that this engine has used
};

}  // namespace stepwell
