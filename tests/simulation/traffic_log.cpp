#include "traffic_log.hpp"

#include <algorithm>
#include <format>

namespace stepwell::simulation {

ServiceResponse TrafficLog::compute_response(const std::string& service, const ServicePlan& plan,
                                             const std::string& tenant, Time now) const {
  for (const Incident& incident : plan.incidents) {
    if (now < incident.start || now >= incident.end) continue;
    if (!incident.tenant.empty() && incident.tenant != tenant) continue;
    switch (incident.kind) {
      case Incident::Kind::unavailable:
        return {503};
      case Incident::Kind::server_error:
        return {500};
      case Incident::Kind::rate_limit:
        return {429};
      case Incident::Kind::rate_limit_with_retry_after:
        return {429, std::chrono::ceil<std::chrono::seconds>(incident.end - now)};
    }
  }
  const auto uses_capacity = [&](const ServiceRequest& request) {
    return request.start > now - std::chrono::seconds(1) && request.response.status == 200 &&
           request.service == service;
  };
  return {plan.capacity && std::ranges::count_if(requests, uses_capacity) >= *plan.capacity ? 429 : 200};
}

Duration TrafficLog::sum_forward_steps(Time start, Time end) const {
  Duration sum{0};
  for (const auto& [at, offset] : clock_steps) {
    if (at >= start && at <= end) sum += std::max(offset, Duration::zero());
  }
  return sum;
}

std::string TrafficLog::format_entries(const SimulatedStore& store, Time origin) const {
  std::string text;
  for (const auto& [at, offset] : clock_steps) text += std::format("clock step {} by {}\n", at - origin, offset);
  for (const ServiceRequest& request : requests) {
    const auto owner_id = std::ranges::find(store.owners, request.process) - store.owners.begin() + 1;
    text += std::format("request {} to {} from process {}: {} {} {} got {}, Retry-After {}\n", request.start - origin,
                        request.end.value_or(request.start) - origin, owner_id, request.run->run_row.identity.id,
                        request.path, request.service, request.response.status,
                        request.response.retry_after.value_or(Duration::zero()));
  }
  return text;
}

}  // namespace stepwell::simulation
