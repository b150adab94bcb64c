#include "run_queue.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

namespace stepwell::simulation {

std::optional<Time> find_due_time(const StoredRun& run, Time now) {
  if (run.ready_at) return run.ready_at;
  return run.wake_at && *run.wake_at <= now ? run.wake_at : std::nullopt;
}

bool has_dead_owner(const SimulatedStore& store, const StoredRun& run) {
  return run.owner != nullptr && !store.is_alive(run.owner);
}

bool is_within_tenant_limit(const SimulatedStore& store, const StoredRun& run) {
  const auto tenant = store.tenants.find(run.run_row.identity.tenant);
  if (tenant == store.tenants.end() || !tenant->second.limits.concurrency) return true;
  const auto is_running = [&](const StoredRun& other) {
    return store.is_alive(other.owner) && other.run_row.identity.tenant == tenant->first;
  };
  return std::ranges::count_if(store.runs, is_running) < *tenant->second.limits.concurrency;
}

bool is_claimable(const SimulatedStore& store, const StoredRun& run, Time now) {
  return find_due_time(run, now) && is_within_tenant_limit(store, run);
}

bool is_requested(const StoredRun& run, const storage::ClaimRequest& request) {
  return std::ranges::contains(request.queues, run.scheduling.queue) &&
         !std::ranges::contains(request.excluded_lanes,
                                storage::Lane{run.run_row.identity.tenant, run.scheduling.queue});
}

StoredRun* find_next_run(SimulatedStore& store, const storage::ClaimRequest& request) {
  const auto make_sort_key = [&request](const StoredRun& run) {
    const std::string& tenant = run.run_row.identity.tenant;
    const bool wraps_around = request.last_tenant && tenant <= *request.last_tenant;
    return std::tuple(wraps_around, tenant, *find_due_time(run, request.now) - run.scheduling.priority);
  };
  StoredRun* next = nullptr;
  for (StoredRun& run : store.runs) {
    if (has_dead_owner(store, run) && is_requested(run, request) && is_within_tenant_limit(store, run)) return &run;
    if (!is_claimable(store, run, request.now) || !is_requested(run, request)) continue;
    if (next == nullptr || make_sort_key(run) < make_sort_key(*next)) next = &run;
  }
  return next;
}

std::vector<std::string> list_due_queues(const SimulatedStore& store, Time now) {
  std::set<std::string> queues;
  for (const StoredRun& run : store.runs) {
    if (has_dead_owner(store, run) || find_due_time(run, now)) queues.insert(run.scheduling.queue);
  }
  return {queues.begin(), queues.end()};
}

std::vector<storage::QueueStatistics> compute_queue_statistics(const SimulatedStore& store, Time now) {
  std::map<std::string, storage::QueueStatistics> by_tenant;
  for (const StoredRun& run : store.runs) {
    const auto due_time = find_due_time(run, now);
    if (!due_time) continue;
    const std::string& tenant = run.run_row.identity.tenant;
    storage::QueueStatistics& statistics = by_tenant.try_emplace(tenant, tenant, 0, *due_time).first->second;
    ++statistics.depth;
    statistics.oldest_ready_at = std::min(statistics.oldest_ready_at, *due_time);
  }
  return by_tenant | std::views::values | std::ranges::to<std::vector>();
}

}  // namespace stepwell::simulation
