// The counters behind `/metrics` and `stats`.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <stepwell/engine/event_payloads.hpp>

namespace stepwell::telemetry {

inline constexpr std::size_t max_label_bytes = 200;
inline constexpr std::size_t max_field_count = 50;
/// The label value for all names beyond a cardinality limit.
inline constexpr std::string_view overflow_label = "(other)";

template <class T>
using NameMap = std::map<std::string, T, std::less<>>;
using Counts = NameMap<std::int64_t>;

template <class T>
T& get_or_insert(NameMap<T>& map, std::string_view name) {
  const auto found = map.find(name);
  return found != map.end() ? found->second : map[std::string(name)];
}

template <class Map>
void merge_into(Map& sum, const Map& other) {
  for (const auto& [name, value] : other) sum[name] += value;
}

/// A histogram of durations, each rounded up to two significant digits.
struct LatencyHistogram {
  void record(Duration duration);
  void operator+=(const LatencyHistogram& other);

  std::map<std::int64_t, std::int64_t> buckets;
  std::int64_t count = 0;
  std::int64_t sum_ms = 0;
};

/// The attempts at one model or tool.
struct AttemptMetrics {
  void record(std::string_view outcome, Duration duration);
  void operator+=(const AttemptMetrics& other);

  Counts outcomes;
  LatencyHistogram latency;
  Usage usage;
};

/// The counters of one workflow for one tenant. Its size is bounded, although a run's input may name any model and a
/// model may generate any field name.
class WorkflowMetrics {
 public:
  void handle_event(const Event& event);
  void operator+=(const WorkflowMetrics& other);

  /// Returns the number of schema violations of each field.
  Counts get_field_failures() const;

  std::int64_t started_count = 0;
  Counts runs_by_status, errors_by_code, retried_runs_by_layer, invalid_outputs_by_layer, waits_by_kind;
  LatencyHistogram latency;
  NameMap<AttemptMetrics> models, tools;

 private:
  void count_run_end(const engine::RunStopped& stopped);
  void count_reply(const engine::ModelReplied& reply);
  void count_failed_attempt(const engine::AttemptFailed& attempt);
  void count_call_end(const engine::CallEnded& call);
  void count_rejection(const std::optional<engine::Rejection>& rejection);
  void count_field_failure(const std::string& name);
  AttemptMetrics& get_model_metrics(std::string_view model);

  Counts field_failures_;
  std::int64_t overflow_field_failures_ = 0;
};

using MetricsByWorkflow = NameMap<WorkflowMetrics>;

}  // namespace stepwell::telemetry
