#include "telemetry/metrics/prometheus_format.hpp"

#include <algorithm>
#include <format>
#include <iterator>
#include <ranges>
#include <vector>

namespace stepwell::telemetry {
namespace {

/// Each has two significant digits at most, like the keys of a `LatencyHistogram`, so the buckets are exact.
constexpr std::int64_t bucket_bounds_ms[] = {10,    50,     100,    250,    500,     1'000,     2'500,
                                             5'000, 10'000, 30'000, 60'000, 300'000, 1'800'000, 18'000'000};

/// Prometheus requires the samples of a family to be contiguous, so each family has its own buffer.
class PrometheusWriter {
 public:
  void add_workflow(const std::string& labels, const WorkflowMetrics& metrics) {
    add_counter("runs_started", "Runs created.", labels, metrics.started_count);
    // Prometheus detects an increase from zero only if the zero was exported.
    Counts runs_by_status{{"succeeded", 0}, {"failed", 0}, {"cancelled", 0}};
    Counts retried_runs_by_layer{{"any", 0}, {"parse", 0}, {"schema", 0}, {"checks", 0}};
    Counts waits_by_kind{{"in_doubt", 0}};
    merge_into(runs_by_status, metrics.runs_by_status);
    merge_into(retried_runs_by_layer, metrics.retried_runs_by_layer);
    merge_into(waits_by_kind, metrics.waits_by_kind);
    add_counters("runs_finished", "Runs that ended.", labels, "status", runs_by_status);
    add_counters("runs_retried", "Runs that ended after an invalid output at this layer.", labels, "layer",
                 retried_runs_by_layer);
    add_counters("run_errors", "Runs that failed.", labels, "code", metrics.errors_by_code);
    add_histogram("run_duration_seconds", "From a run's creation to its end.", labels, metrics.latency);
    add_counters("waits", "Waits opened.", labels, "kind", waits_by_kind);
    add_counters("invalid_outputs", "Answers and calls sent back to the model.", labels, "layer",
                 metrics.invalid_outputs_by_layer);
    add_counters("invalid_fields", "Fields that broke their schema.", labels, "field", metrics.get_field_failures());
    for (const auto& [name, attempts] : metrics.models) add_model(labels + ',' + format_label("model", name), attempts);
    for (const auto& [name, attempts] : metrics.tools) {
      const std::string tool_labels = labels + ',' + format_label("tool", name);
      add_counters("tool_attempts", "Attempts at tools.", tool_labels, "outcome", attempts.outcomes);
      add_histogram("tool_duration_seconds", "The time of an attempt at a tool.", tool_labels, attempts.latency);
    }
  }

  void add_queue(const std::string& labels, const QueueState& queue) {
    add_gauge("queue_depth", "Runs in the store that are ready for a worker.", labels, queue.depth);
    add_gauge("queue_oldest_age_seconds", "How long the oldest of them has been ready.", labels,
              std::chrono::duration<double>(queue.oldest_age).count());
  }

  void add_circuit(const CircuitState& circuit) {
    const std::string labels =
        circuit.model.empty() ? format_label("tool", circuit.tool) : format_label("model", circuit.model);
    for (const auto& [mode, name] : list_enum_names(circuit.mode)) {
      add_gauge("circuit_state", "1 for the state that the circuit is in.", labels + ',' + format_label("state", name),
                static_cast<int>(mode == circuit.mode));
    }
    add_gauge("waiting_calls", "Calls that wait for a permit, a rate limit or an outage.", labels,
              circuit.waiting_call_count);
  }

  std::string join_families() const {
    return families_ | std::views::values | std::views::join | std::ranges::to<std::string>();
  }

  static std::string format_label(std::string_view name, std::string_view value) {
    std::string text = std::format("{}=\"", name);
    for (const char c : value) {
      if (c == '\\' || c == '"' || c == '\n') text += '\\';
      text += c == '\n' ? 'n' : c;
    }
    return text + '"';
  }

 private:
  void add_model(const std::string& labels, const AttemptMetrics& attempts) {
    const Usage& usage = attempts.usage;
    const Counts tokens{{"input", std::max<std::int64_t>(usage.input_tokens - usage.cached_tokens, 0)},
                        {"cached", usage.cached_tokens},
                        {"output", std::max<std::int64_t>(usage.output_tokens - usage.reasoning_tokens, 0)},
                        {"reasoning", usage.reasoning_tokens}};
    add_counters("model_requests", "Requests to models.", labels, "outcome", attempts.outcomes);
    add_histogram("model_duration_seconds", "The time of a request to a model.", labels, attempts.latency);
    add_counters("tokens", "Tokens. The types do not overlap.", labels, "type", tokens);
    add_counter("cost", "Cost, in the currency of the prices.", labels, usage.cost);
  }

  auto open_family(std::string_view name, std::string_view type, std::string_view help) {
    std::string& text = get_or_insert(families_, name);
    if (text.empty()) text = std::format("# HELP stepwell_{0} {1}\n# TYPE stepwell_{0} {2}\n", name, help, type);
    return std::back_inserter(text);
  }

  template <class Number>
  void add_counter(const std::string& name, std::string_view help, const std::string& labels, Number value) {
    std::format_to(open_family(name + "_total", "counter", help), "stepwell_{}_total{{{}}} {}\n", name, labels, value);
  }

  template <class Number>
  void add_gauge(std::string_view name, std::string_view help, const std::string& labels, Number value) {
    std::format_to(open_family(name, "gauge", help), "stepwell_{}{{{}}} {}\n", name, labels, value);
  }

  void add_counters(const std::string& name, std::string_view help, const std::string& labels, std::string_view key,
                    const Counts& counts) {
    for (const auto& [value, count] : counts) add_counter(name, help, labels + ',' + format_label(key, value), count);
  }

  void add_histogram(std::string_view name, std::string_view help, const std::string& labels,
                     const LatencyHistogram& latency) {
    const auto out = open_family(name, "histogram", help);
    auto next = latency.buckets.begin();
    std::int64_t cumulative_count = 0;
    for (const std::int64_t bound : bucket_bounds_ms) {
      for (; next != latency.buckets.end() && next->first <= bound; ++next) cumulative_count += next->second;
      std::format_to(out, "stepwell_{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, static_cast<double>(bound) / 1000,
                     cumulative_count);
    }
    std::format_to(
        out, "stepwell_{0}_bucket{{{1},le=\"+Inf\"}} {2}\nstepwell_{0}_sum{{{1}}} {3}\nstepwell_{0}_count{{{1}}} {2}\n",
        name, labels, latency.count, static_cast<double>(latency.sum_ms) / 1000);
  }

  NameMap<std::string> families_;
};

}  // namespace

std::string format_prometheus_metrics(const NameMap<MetricsByWorkflow>& tenants, const MetricsByWorkflow& overflow) {
  PrometheusWriter writer;
  const auto add_tenant = [&writer](const std::string& tenant_label, const MetricsByWorkflow& workflows) {
    for (const auto& [workflow, metrics] : workflows)
      writer.add_workflow(PrometheusWriter::format_label("workflow", workflow) + ',' + tenant_label, metrics);
  };
  for (const auto& [tenant, workflows] : tenants)
    add_tenant(PrometheusWriter::format_label("tenant", tenant), workflows);
  add_tenant(PrometheusWriter::format_label("overflow", "true"), overflow);
  return writer.join_families();
}

std::string format_scheduler_metrics(const SchedulerState& state, const std::optional<std::string>& tenant) {
  constexpr std::size_t max_label_count = 1000;
  PrometheusWriter writer;
  // This queue is exported even when it is empty, so that the series always exist.
  QueueState own_queue{.tenant = tenant.value_or("")};
  QueueState overflow;
  std::size_t queue_count = 0;
  for (const QueueState& queue : state.queues) {
    if (queue.tenant == own_queue.tenant) {
      own_queue = queue;
    } else if (tenant) {
      continue;
    } else if (++queue_count <= max_label_count) {
      writer.add_queue(PrometheusWriter::format_label("tenant", queue.tenant), queue);
    } else {
      overflow.depth += queue.depth;
      overflow.oldest_age = std::max(overflow.oldest_age, queue.oldest_age);
    }
  }
  writer.add_queue(PrometheusWriter::format_label("tenant", own_queue.tenant), own_queue);
  if (overflow.depth > 0) writer.add_queue(PrometheusWriter::format_label("overflow", "true"), overflow);
  if (tenant) return writer.join_families();

  // A run's input may name any model, so closed circuits are the first to be omitted.
  std::vector<CircuitState> circuits = state.circuits;
  std::ranges::stable_partition(circuits,
                                [](const CircuitState& circuit) { return circuit.mode != CircuitState::Mode::closed; });
  for (const CircuitState& circuit : circuits | std::views::take(max_label_count)) writer.add_circuit(circuit);
  return writer.join_families();
}

}  // namespace stepwell::telemetry
