#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "telemetry/metrics/workflow_metrics.hpp"

namespace stepwell::telemetry {

/// Aggregates events by tenant and workflow. Thread-safe, and its memory is bounded for any events.
/// docs/observability.md lists the series.
class MetricsRegistry {
 public:
  static constexpr const char* prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

  /// Uses only the `tenant` and `workflow` of `run`. Throws `StoreError` if `event` is damaged.
  void handle_event(const RunInfo& run, const Event& event);

  /// Returns the series of `tenant`, or all series if it is not set, in Prometheus' text format.
  std::string format_prometheus(const std::optional<std::string>& tenant) const;
  /// Returns `{total, workflows, tenants, models, tools, fields}`, as `stats --json` prints it.
  Json compute_statistics() const;

 private:
  WorkflowMetrics& get_workflow_metrics(const RunInfo& run);

  mutable std::mutex mutex_;
  NameMap<MetricsByWorkflow> tenants_;
  std::size_t entry_count_ = 0;
  MetricsByWorkflow overflow_;  ///< has no tenant name, so no tenant can query it
};

}  // namespace stepwell::telemetry
