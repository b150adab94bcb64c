#include "telemetry/metrics/workflow_metrics.hpp"

#include <algorithm>

#include <stepwell/base/text.hpp>

namespace stepwell::telemetry {
namespace {

constexpr std::size_t max_model_count = 50;

/// Converts `items[2].sku` to `items[].sku`.
std::string remove_indexes(std::string_view path) {
  std::string field;
  for (const char c : truncate_utf8(path, max_label_bytes)) {
    if (c < '0' || c > '9' || !field.ends_with('[')) field += c;
  }
  return field.empty() ? "(value)" : field;
}

}  // namespace

void LatencyHistogram::record(Duration duration) {
  const auto ms = std::clamp<std::int64_t>(duration.count(), 0, std::int64_t{1} << 42);
  std::int64_t unit = 1;
  while (ms / unit >= 100) unit *= 10;
  ++buckets[(ms + unit - 1) / unit * unit];
  ++count;
  sum_ms += ms;
}

void LatencyHistogram::operator+=(const LatencyHistogram& other) {
  merge_into(buckets, other.buckets);
  count += other.count;
  sum_ms += other.sum_ms;
}

void AttemptMetrics::record(std::string_view outcome, Duration duration) {
  ++get_or_insert(outcomes, outcome);
  latency.record(duration);
}

void AttemptMetrics::operator+=(const AttemptMetrics& other) {
  merge_into(outcomes, other.outcomes);
  latency += other.latency;
  usage += other.usage;
}

void WorkflowMetrics::handle_event(const Event& event) {
  using engine::decode_payload;
  switch (event.kind) {
    case Event::Kind::run_created:
      ++started_count;
      return;
    case Event::Kind::run_stopped:
      return count_run_end(decode_payload<engine::RunStopped>(event.data));
    case Event::Kind::model_replied:
      return count_reply(decode_payload<engine::ModelReplied>(event.data));
    case Event::Kind::attempt_failed:
      return count_failed_attempt(decode_payload<engine::AttemptFailed>(event.data));
    case Event::Kind::call_ended:
      return count_call_end(decode_payload<engine::CallEnded>(event.data));
    case Event::Kind::message_added:
      return count_rejection(decode_payload<engine::MessageAdded>(event.data).rejection);
    case Event::Kind::wait_opened:
      ++get_or_insert(waits_by_kind, enum_to_string(decode_payload<engine::WaitOpened>(event.data).wait.kind));
      return;
    default:
      return;
  }
}

void WorkflowMetrics::count_run_end(const engine::RunStopped& stopped) {
  const Status status = stopped.status;
  if (status != Status::succeeded && status != Status::failed && status != Status::cancelled) return;
  ++get_or_insert(runs_by_status, enum_to_string(status));
  latency.record(stopped.elapsed);
  if (status == Status::failed) ++errors_by_code[stopped.error ? stopped.error->code : ""];
  if (!stopped.retried_layers.empty()) ++get_or_insert(retried_runs_by_layer, "any");
  for (const auto layer : stopped.retried_layers) ++get_or_insert(retried_runs_by_layer, enum_to_string(layer));
}

void WorkflowMetrics::count_reply(const engine::ModelReplied& reply) {
  AttemptMetrics& attempts = get_model_metrics(reply.model);
  attempts.record("reply", reply.duration);
  attempts.usage += reply.usage;
  ++attempts.usage.turns;
}

void WorkflowMetrics::count_failed_attempt(const engine::AttemptFailed& attempt) {
  if (!attempt.was_attempted()) return;
  AttemptMetrics& attempts = attempt.model.empty() ? tools[attempt.tool] : get_model_metrics(attempt.model);
  attempts.record(enum_to_string(attempt.outcome), attempt.duration.value_or(Duration()));
}

void WorkflowMetrics::count_call_end(const engine::CallEnded& call) {
  if (call.source == engine::CallSource::attempt) tools[call.tool].record(enum_to_string(call.outcome), call.duration);
  count_rejection(call.rejection);
}

AttemptMetrics& WorkflowMetrics::get_model_metrics(std::string_view model) {
  const std::string_view name = truncate_utf8(model, max_label_bytes);
  return get_or_insert(models, models.size() < max_model_count || models.contains(name) ? name : overflow_label);
}

void WorkflowMetrics::count_rejection(const std::optional<engine::Rejection>& rejection) {
  if (!rejection) return;
  ++get_or_insert(invalid_outputs_by_layer, enum_to_string(rejection->layer));
  for (const std::string& path : rejection->field_paths) count_field_failure(remove_indexes(path));
}

/// At `max_field_count`, a field with one failure is evicted, so that generated names cannot displace frequent ones.
void WorkflowMetrics::count_field_failure(const std::string& name) {
  if (field_failures_.size() >= max_field_count && !field_failures_.contains(name)) {
    const auto evicted = std::ranges::find(field_failures_, 1, &Counts::value_type::second);
    ++overflow_field_failures_;
    if (evicted == field_failures_.end()) return;
    field_failures_.erase(evicted);
  }
  ++field_failures_[name];
}

Counts WorkflowMetrics::get_field_failures() const {
  Counts failures = field_failures_;
  if (overflow_field_failures_ > 0) get_or_insert(failures, overflow_label) += overflow_field_failures_;
  return failures;
}

void WorkflowMetrics::operator+=(const WorkflowMetrics& other) {
  started_count += other.started_count;
  latency += other.latency;
  overflow_field_failures_ += other.overflow_field_failures_;
  for (const auto counts :
       {&WorkflowMetrics::runs_by_status, &WorkflowMetrics::errors_by_code, &WorkflowMetrics::retried_runs_by_layer,
        &WorkflowMetrics::invalid_outputs_by_layer, &WorkflowMetrics::waits_by_kind, &WorkflowMetrics::field_failures_})
    merge_into(this->*counts, other.*counts);
  merge_into(models, other.models);
  merge_into(tools, other.tools);
}

}  // namespace stepwell::telemetry
