#pragma once

#include <optional>
#include <string>

#include <stepwell/engine/scheduling.hpp>

#include "telemetry/metrics/workflow_metrics.hpp"

namespace stepwell::telemetry {

/// Returns the series of `tenants` and `overflow` in Prometheus' text exposition format.
std::string format_prometheus_metrics(const NameMap<MetricsByWorkflow>& tenants, const MetricsByWorkflow& overflow);

/// Returns the gauges of the queues and circuits of `state` in the same format. With `tenant`, it returns only that
/// tenant's queue, because a circuit reveals the activity of other tenants.
std::string format_scheduler_metrics(const SchedulerState& state, const std::optional<std::string>& tenant);

}  // namespace stepwell::telemetry
