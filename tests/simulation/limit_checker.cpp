#include "limit_checker.hpp"

#include <format>
#include <ranges>

namespace stepwell::simulation {
namespace {

/// The longest time from a call's admission to its request: the commits of its intent.
constexpr Duration max_admission_delay{40};
/// The longest time that a process takes to learn of a change that another has stored.
constexpr Duration max_propagation_delay{1000};
/// The 429s of one burst share one write of the pause.
constexpr Duration max_unshared_extension{250};

std::string format_request(const ServiceRequest& request) {
  return std::format("{} {} {}", request.run->run_row.identity.id, request.path, request.service);
}

}  // namespace

void LimitChecker::check_request(const ServiceRequest& request) {
  if (!is_from_live_process(request)) return;
  check_service_limits(request);
  check_run_limits(request);
  check_pauses(request);
  check_cost(request);
}

/// Other processes may have taken the permits of one that was partitioned, and it takes time to find that out.
bool LimitChecker::is_from_live_process(const ServiceRequest& request) const {
  return !request.process->has_crashed && request.process->partitioned_until + max_propagation_delay <= request.start;
}

bool LimitChecker::is_from_worker(const ServiceRequest& request) const {
  return request.run->owner == request.process && !plan_.runs.at(request.run->run_row.identity.id).is_foreground;
}

void LimitChecker::check_limit(const ServiceRequest& request, std::string_view name, std::int64_t used,
                               std::int64_t limit) {
  cluster_.checker.check_invariant(used <= limit, std::format("{} is never exceeded", name), format_request(request));
  if (used == limit) ++cluster_.tally[std::format("{} reached", name)];
}

void LimitChecker::check_service_limits(const ServiceRequest& request) {
  const Time window_start = request.start - std::chrono::seconds(1) + max_admission_delay;
  int in_flight_count = 0;
  int recent_count = 0;
  for (const ServiceRequest& other : log_.requests) {
    if (other.service != request.service || !is_from_live_process(other)) continue;
    in_flight_count += static_cast<int>(!other.end);
    recent_count += static_cast<int>(other.start > window_start);
  }
  const ServicePlan& service = plan_.services.at(request.service);
  if (service.concurrency) check_limit(request, "a service's concurrency", in_flight_count, *service.concurrency);
  // Processes can share a rate only through the wall clock.
  if (service.rate && !log_.has_step_since(window_start - max_propagation_delay)) {
    check_limit(request, "a service's rate", recent_count, *service.rate);
  }
}

void LimitChecker::check_run_limits(const ServiceRequest& request) {
  const std::string& tenant = request.run->run_row.identity.tenant;
  std::set<const StoredRun*> worker_runs;
  std::set<const StoredRun*> tenant_runs;
  for (const ServiceRequest& other : log_.requests) {
    if (other.end || !is_from_worker(other) || !is_from_live_process(other)) continue;
    if (other.process == request.process) worker_runs.insert(other.run);
    if (other.run->run_row.identity.tenant == tenant) tenant_runs.insert(other.run);
  }
  check_limit(request, "a worker's concurrency", std::ssize(worker_runs),
              static_cast<std::int64_t>(cluster_.worker_concurrency));
  if (const auto limit = plan_.tenants.at(tenant).concurrency) {
    check_limit(request, "a tenant's concurrency", std::ssize(tenant_runs), *limit);
  }
}

void LimitChecker::check_pauses(const ServiceRequest& request) {
  // A call has a last attempt when its `retry_for` ends, even during a pause.
  if (plan_.services.at(request.service).retry_for) return;
  for (const ServiceRequest& refused : log_.requests) {
    if (!refused.response.retry_after || !refused.end || refused.service != request.service) continue;
    const Duration elapsed = request.start - *refused.end;
    const bool was_shared = is_from_live_process(refused) && cluster_.connection_options.failed_write_count == 0 &&
                            !log_.has_step_since(refused.start) && elapsed > max_propagation_delay;
    const bool is_own = refused.process == request.process;
    const bool is_known = is_own ? elapsed > max_admission_delay : was_shared;
    const Duration pause = *refused.response.retry_after - (is_own ? Duration::zero() : max_unshared_extension);
    cluster_.checker.check_invariant(!is_known || elapsed >= pause, "no request starts during a known pause",
                                     format_request(request));
  }
}

/// Requests in flight may overspend, so only the replies that were stored before the run was claimed are counted.
void LimitChecker::check_cost(const ServiceRequest& request) {
  const std::string& tenant = request.run->run_row.identity.tenant;
  const auto limit = plan_.tenants.at(tenant).cost_per_day;
  if (!limit || request.path != "reply") return;
  const auto resumes = find_events(*request.run, "run_resumed", "");
  const Time claimed_at = (resumes.empty() ? request.run->journal.front() : *resumes.back()).written_at;
  const auto today = std::chrono::floor<std::chrono::days>(cluster_.clock->now());
  double cost = 0;
  for (const StoredRun& run : cluster_.store.runs) {
    if (run.run_row.identity.tenant != tenant) continue;
    for (const StoredEvent* reply : find_events(run, "model_replied", "reply")) {
      if (reply->written_at < claimed_at && reply->row.at >= today) ++cost;
    }
  }
  cluster_.checker.check_invariant(cost < *limit, "no request starts after cost_per_day is spent",
                                   format_request(request));
}

}  // namespace stepwell::simulation
