#include "telemetry/metrics/statistics_json.hpp"

#include <algorithm>

namespace stepwell::telemetry {
namespace {

std::int64_t get_count(const Counts& counts, std::string_view name) {
  const auto found = counts.find(name);
  return found == counts.end() ? 0 : found->second;
}

Json to_statistics(const Counts& counts) {
  Json::Members members;
  for (const auto& [name, count] : counts) members.push_back({name, count});
  return Json::object(std::move(members));
}

Json compute_percentile(const LatencyHistogram& latency, std::int64_t percent) {
  std::int64_t cumulative_count = 0;
  for (const auto& [ms, bucket_count] : latency.buckets) {
    cumulative_count += bucket_count;
    if (cumulative_count * 100 >= latency.count * percent) return ms;
  }
  return nullptr;
}

Json to_statistics(const LatencyHistogram& latency) {
  return Json::object({{"p50", compute_percentile(latency, 50)},
                       {"p95", compute_percentile(latency, 95)},
                       {"max", compute_percentile(latency, 100)}});
}

Json to_statistics(const Usage& usage) { return usage.to_json().without("tool_calls").with("cost", usage.cost); }

Json to_statistics(const AttemptMetrics& attempts) {
  return Json::object({{"attempts", attempts.latency.count},
                       {"outcomes", to_statistics(attempts.outcomes)},
                       {"ms", to_statistics(attempts.latency)}});
}

Json to_statistics(const WorkflowMetrics& metrics) {
  Usage usage;
  for (const auto& [name, attempts] : metrics.models) usage += attempts.usage;
  const auto finished_count = static_cast<double>(std::max<std::int64_t>(metrics.latency.count, 1));
  Json::Members shares;
  for (const char* layer : {"any", "parse", "schema", "checks"})
    shares.push_back({layer, static_cast<double>(get_count(metrics.retried_runs_by_layer, layer)) / finished_count});
  return Json::object({{"runs", metrics.started_count},
                       {"succeeded", get_count(metrics.runs_by_status, "succeeded")},
                       {"failed", get_count(metrics.runs_by_status, "failed")},
                       {"cancelled", get_count(metrics.runs_by_status, "cancelled")},
                       {"unfinished", metrics.started_count - metrics.latency.count},
                       {"errors", to_statistics(metrics.errors_by_code)},
                       {"ms", to_statistics(metrics.latency)},
                       {"retry_share", Json::object(std::move(shares))},
                       {"invalid_outputs", to_statistics(metrics.invalid_outputs_by_layer)},
                       {"usage", to_statistics(usage)}});
}

Json make_named_row(std::string_view key, const std::string& name, const Json& columns) {
  Json::Members members{{std::string(key), name}};
  members.insert(members.end(), columns.members().begin(), columns.members().end());
  return Json::object(std::move(members));
}

template <class T>
Json make_named_rows(std::string_view key, const NameMap<T>& metrics_by_name) {
  Json::Items rows;
  for (const auto& [name, metrics] : metrics_by_name) rows.push_back(make_named_row(key, name, to_statistics(metrics)));
  return Json::array(std::move(rows));
}

Json list_failing_fields(const MetricsByWorkflow& workflows) {
  Json::Items rows;
  for (const auto& [workflow, metrics] : workflows) {
    for (const auto& [field, count] : metrics.get_field_failures())
      rows.push_back(Json::object({{"workflow", workflow}, {"field", field}, {"failures", count}}));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Json& row) { return row["failures"].as_int(); });
  rows.resize(std::min(rows.size(), max_field_count));
  return Json::array(std::move(rows));
}

}  // namespace

Json make_statistics_json(const NameMap<MetricsByWorkflow>& tenants, const MetricsByWorkflow& overflow) {
  WorkflowMetrics total;
  NameMap<WorkflowMetrics> by_workflow, by_tenant;
  const auto add_tenant = [&](std::string_view tenant, const MetricsByWorkflow& workflows) {
    merge_into(by_workflow, workflows);
    for (const auto& [name, metrics] : workflows) {
      get_or_insert(by_tenant, tenant) += metrics;
      total += metrics;
    }
  };
  for (const auto& [tenant, workflows] : tenants) add_tenant(tenant, workflows);
  add_tenant(overflow_label, overflow);

  Json::Items models;
  for (const auto& [name, attempts] : total.models)
    models.push_back(
        make_named_row("model", name, to_statistics(attempts).with("usage", to_statistics(attempts.usage))));
  return Json::object({{"total", to_statistics(total)},
                       {"workflows", make_named_rows("workflow", by_workflow)},
                       {"tenants", make_named_rows("tenant", by_tenant)},
                       {"models", Json::array(std::move(models))},
                       {"tools", make_named_rows("tool", total.tools)},
                       {"fields", list_failing_fields(by_workflow)}});
}

}  // namespace stepwell::telemetry
