#include "failure_checker.hpp"

#include <format>

namespace stepwell::simulation {
namespace {

constexpr Duration default_retry_for = std::chrono::minutes(15);
/// The longest time from an event to its commit, without a partition.
constexpr Duration max_flush_delay{110};

/// `details` has a `tool` or a `model`.
std::string get_service_name(const Json& details) {
  const std::string name(details[details.find("tool") != nullptr ? "tool" : "model"].string_or(""));
  return name.substr(0, name.find(':'));
}

/// `event` records that the engine gave up on the call at its path.
void check_failed_call(Cluster& cluster, const LoadPlan& plan, const TrafficLog& log, const StoredRun& run,
                       const StoredEvent& event) {
  const std::string location = run.run_row.identity.id + ' ' + event.row.path;
  std::vector<const ServiceRequest*> requests;
  for (const ServiceRequest& request : log.requests) {
    if (request.run == &run && request.path == event.row.path) requests.push_back(&request);
  }
  // An intent whose outcome a fault has lost spends an attempt.
  const bool has_lost_attempt =
      std::ranges::any_of(run.journal,
                          [&](const StoredEvent& other) {
                            return other.row.kind == "run_resumed" && parse_event_data(other)["crashed"] == true;
                          }) &&
      !find_events(run, "call_started", event.row.path).empty();
  if (has_lost_attempt) return;
  cluster.checker.check_invariant(!requests.empty(), "no call fails untried", location);
  if (requests.empty()) return;

  const ServicePlan& service = plan.services.at(requests.back()->service);
  // `retry_for` also counts the time that the call waited because of other calls' failures.
  const auto is_failure = [&](const ServiceRequest& request) {
    return request.service == requests.back()->service && request.response.status != 200;
  };
  const auto first_failure = std::ranges::find_if(log.requests, is_failure);
  const Time step_start = find_events(run, "step_started", event.row.path).front()->written_at - max_flush_delay;
  const Time first_start =
      std::max(step_start, first_failure == log.requests.end() ? event.written_at : first_failure->start);
  // Between processes, the time since the first failure is known only from the wall clock.
  const Duration elapsed = event.written_at - first_start + log.sum_forward_steps(first_start, event.written_at);
  Duration retry_after{0};
  for (const ServiceRequest& request : log.requests) {
    if (request.service != requests.back()->service || !request.end || *request.end > event.written_at) continue;
    if (!request.response.retry_after) continue;
    retry_after = std::max(retry_after, *request.end + *request.response.retry_after - event.written_at);
  }
  if (elapsed + retry_after >= service.retry_for.value_or(default_retry_for)) {
    ++cluster.tally["failed after retry_for"];
    return;
  }

  const auto is_outage = [](const ServiceRequest* request) { return request->response.status >= 500; };
  const std::int64_t outage_count = std::ranges::count_if(requests, is_outage);
  if (service.attempts || outage_count == 0) {
    cluster.checker.check_invariant(outage_count >= service.attempts.value_or(1), "a 429 spends no attempt", location);
    ++cluster.tally["failed after attempts"];
  } else {
    cluster.checker.check_invariant(false, "no call fails from an outage shorter than retry_for", location);
  }
}

void check_written_attempts(Cluster& cluster, const LoadPlan& plan, const StoredRun& run) {
  std::map<std::pair<std::string, std::string>, int> failure_counts;
  for (const StoredEvent& event : run.journal) {
    // A model's attempts are counted from the run's latest claim.
    if (event.row.kind == "run_resumed") failure_counts.erase({"reply", "primary"});
    if (event.row.kind != "attempt_failed") continue;
    const Json data = parse_event_data(event);
    if (data["resolved"] == true) failure_counts.clear();
    if (!event.row.text.starts_with("HTTP 5") && !data["trouble"].string_or("").starts_with("HTTP 5")) continue;
    const std::string service = get_service_name(data);
    const int failure_count = ++failure_counts[{event.row.path, service}];
    if (failure_count > 3) ++cluster.tally["outage outlasted 3 attempts"];
    cluster.checker.check_invariant(failure_count <= plan.services.at(service).attempts.value_or(failure_count),
                                    "an `attempts` that is written out holds", run.run_row.identity.id);
  }
}

void check_outage_wait(Cluster& cluster, const TrafficLog& log, const StoredRun& run, const StoredEvent& event) {
  const std::string service = get_service_name(parse_event_data(event)["details"]);
  const auto is_cause = [&](const ServiceRequest& request) {
    return request.service == service && request.response.status >= 500 && request.start <= event.written_at &&
           request.run->run_row.identity.tenant == run.run_row.identity.tenant;
  };
  cluster.checker.check_invariant(std::ranges::any_of(log.requests, is_cause),
                                  "one tenant's failures do not open the circuit for another", run.run_row.identity.id);
}

}  // namespace

void check_failures(Cluster& cluster, const LoadPlan& plan, const TrafficLog& log) {
  for (const StoredRun& run : cluster.store.runs) {
    check_written_attempts(cluster, plan, run);
    bool is_cancelled = false;
    for (const StoredEvent& event : run.journal) {
      const storage::EventRow& row = event.row;
      const Json data = parse_event_data(event);
      is_cancelled |= row.kind == "stop_requested";
      if (row.kind == "wait_opened") ++cluster.tally["wait for " + data["kind"].text()];
      if (row.kind == "wait_opened" && data["kind"] == "outage") check_outage_wait(cluster, log, run, event);
      if (row.kind == "run_stopped" && data["status"] == "failed") {
        cluster.checker.check_invariant(data["error"]["code"] == "crash_loop", "only a step fails", row.data);
      }
      const bool is_failure = (row.kind == "call_ended" && data["outcome"] == "failure") ||
                              (row.kind == "wait_opened" && data["kind"] == "in_doubt") ||
                              (row.kind == "step_ended" && row.path == "reply" && data.find("error") != nullptr);
      if (is_failure && !is_cancelled) check_failed_call(cluster, plan, log, run, event);
    }
  }
}

}  // namespace stepwell::simulation
