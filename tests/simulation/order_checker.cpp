#include "order_checker.hpp"

#include <format>

#include "run_queue.hpp"

namespace stepwell::simulation {

void OrderChecker::check_conversation(const StoredRun& run, const models::Request& request) {
  std::string prompts;
  for (const models::MessagePtr& message : request.messages) {
    if (message->role == models::Role::user) prompts += message->text + ' ';
  }
  const std::string& id = run.run_row.identity.id;
  const PlannedRun& planned = plan_.runs.at(id);
  std::string expected_prompts;
  bool has_unfinished_predecessor = false;
  for (const StoredRun& earlier : cluster_.store.runs) {
    if (&earlier == &run || planned.session.empty()) break;
    const std::string& earlier_id = earlier.run_row.identity.id;
    const PlannedRun& other = plan_.runs.at(earlier_id);
    if (other.tenant != planned.tenant || other.session != planned.session) continue;
    has_unfinished_predecessor |= find_events(earlier, "run_stopped", "").empty() ||
                                  (!is_finished(earlier.run_row.status) && earlier.inbox.empty());
    // A run that ended without a reply need not have left its prompt.
    if (prompts.contains(earlier_id) || !find_events(earlier, "model_replied", request.path).empty()) {
      expected_prompts += earlier_id + ' ';
    }
  }
  cluster_.checker.check_invariant(prompts == expected_prompts + id + ' ' && !has_unfinished_predecessor,
                                   "a session is served in the order of its runs' creation", prompts);
  if (!expected_prompts.empty()) ++cluster_.tally["session continued"];
}

void OrderChecker::check_key_order(const ServiceRequest& request) {
  const storage::RunRow& row = request.run->run_row;
  if (request.run->owner != request.process) return;
  // The plan has one business key for each tenant, and one call to it in each run.
  const auto has_ended = [this](const storage::Waiter& waiter) {
    const StoredRun& run = cluster_.store.get_run(waiter.run);
    return !find_events(run, "call_ended", waiter.path).empty() || !run.inbox.empty() ||
           is_finished(run.run_row.status);
  };
  bool is_next = false;
  for (const auto& [key, waiters] : cluster_.store.keys.join_history) {
    const auto own = std::ranges::find(waiters, row.key, &storage::Waiter::run);
    if (own == waiters.end()) continue;
    is_next = std::all_of(waiters.begin(), own, has_ended);
    if (own != waiters.begin()) ++cluster_.tally["business key passed on"];
  }
  cluster_.checker.check_invariant(is_next, "a business key is served first in, first out", row.identity.id);
}

void OrderChecker::check_claim(const SimulatedProcess& worker, const StoredRun& run,
                               const storage::ClaimRequest& request) {
  last_progress_ = cluster_.get_time();
  // A worker loses its position in the cycle when a response is lost, or it gets a dead owner's run.
  const int error_count = cluster_.connection_options.failed_write_count;
  if (std::exchange(store_error_count_, error_count) != error_count || run.owner != nullptr) served_tenants_.clear();
  if (run.owner != nullptr) return;
  check_priority(run, request);

  const std::string& tenant = run.run_row.identity.tenant;
  std::map<std::string, std::set<std::string>> served_tenants;
  for (const StoredRun& other : cluster_.store.runs) {
    const std::string& waiting = other.run_row.identity.tenant;
    if (waiting == tenant || !is_claimable(cluster_.store, other, request.now)) continue;
    // An excluded lane has a run in the worker already, and an absent queue has become due since it was listed.
    if (!is_requested(other, request)) continue;
    served_tenants[waiting] = served_tenants_[&worker][waiting];
  }
  for (auto& [waiting, served] : served_tenants) {
    cluster_.checker.check_invariant(served.insert(tenant).second, "tenants take turns",
                                     std::format("{} before tenant {}", run.run_row.identity.id, waiting));
    ++cluster_.tally["tenants competed"];
  }
  served_tenants_[&worker] = std::move(served_tenants);
}

/// Takes the priorities from the plan, and not from what the engine has stored.
void OrderChecker::check_priority(const StoredRun& run, const storage::ClaimRequest& request) {
  const auto get_rank = [&](const StoredRun& ranked) {
    const PlannedRun& planned = plan_.runs.at(ranked.run_row.identity.id);
    return *find_due_time(ranked, request.now) -
           planned.priority.value_or(planned.workflow == "chat" ? LoadPlan::chat_priority : Duration::zero());
  };
  for (const StoredRun& other : cluster_.store.runs) {
    const auto due_time = find_due_time(other, request.now);
    if (!due_time || other.run_row.identity.tenant != run.run_row.identity.tenant) continue;
    if (!is_requested(other, request)) continue;
    cluster_.checker.check_invariant(get_rank(run) <= get_rank(other), "priority orders a tenant's runs",
                                     run.run_row.identity.id);
    if (due_time < find_due_time(run, request.now)) ++cluster_.tally["priority applied"];
  }
}

void OrderChecker::check_worker_progress(const TrafficLog& log) {
  const auto is_ready = [this](const StoredRun& run) {
    return is_claimable(cluster_.store, run, cluster_.clock->now());
  };
  const auto ready = std::ranges::find_if(cluster_.store.runs, is_ready);
  if (ready == cluster_.store.runs.end()) {
    last_progress_ = cluster_.get_time();
    return;
  }
  for (const ServiceRequest& request : log.requests) {
    last_progress_ = std::max(last_progress_, request.end.value_or(cluster_.get_time()));
  }
  cluster_.checker.check_invariant(cluster_.get_time() < last_progress_ + Duration(1000),
                                   "a run that waits holds no worker slot", ready->run_row.identity.id);
}

}  // namespace stepwell::simulation
