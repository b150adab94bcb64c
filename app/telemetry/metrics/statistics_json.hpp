#pragma once

#include "telemetry/metrics/workflow_metrics.hpp"

namespace stepwell::telemetry {

/// Returns `{total, workflows, tenants, models, tools, fields}`.
Json make_statistics_json(const NameMap<MetricsByWorkflow>& tenants, const MetricsByWorkflow& overflow);

}  // namespace stepwell::telemetry
