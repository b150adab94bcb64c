#include "telemetry/metrics/metrics_registry.hpp"

#include "telemetry/metrics/prometheus_format.hpp"
#include "telemetry/metrics/statistics_json.hpp"

namespace stepwell::telemetry {

WorkflowMetrics& MetricsRegistry::get_workflow_metrics(const RunInfo& run) {
  constexpr std::size_t max_entry_count = 1000;
  if (const auto tenant = tenants_.find(run.tenant); tenant != tenants_.end()) {
    if (const auto found = tenant->second.find(run.workflow); found != tenant->second.end()) return found->second;
  }
  if (entry_count_ == max_entry_count) return overflow_[run.workflow];
  ++entry_count_;
  return tenants_[run.tenant][run.workflow];
}

void MetricsRegistry::handle_event(const RunInfo& run, const Event& event) {
  using enum Event::Kind;
  if (event.kind == step_started || event.kind == step_ended || event.kind == call_started) return;
  const std::lock_guard lock(mutex_);
  get_workflow_metrics(run).handle_event(event);
}

std::string MetricsRegistry::format_prometheus(const std::optional<std::string>& tenant) const {
  // Format a copy, because the engine's thread blocks on `mutex_`.
  NameMap<MetricsByWorkflow> tenants;
  MetricsByWorkflow overflow;
  {
    const std::lock_guard lock(mutex_);
    if (!tenant) {
      tenants = tenants_;
      overflow = overflow_;
    } else if (const auto found = tenants_.find(*tenant); found != tenants_.end()) {
      tenants.insert(*found);
    }
  }
  return format_prometheus_metrics(tenants, overflow);
}

Json MetricsRegistry::compute_statistics() const {
  const std::lock_guard lock(mutex_);
  return make_statistics_json(tenants_, overflow_);
}

}  // namespace stepwell::telemetry
