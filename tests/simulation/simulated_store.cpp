#include "simulated_store.hpp"

#include <algorithm>

namespace stepwell::simulation {
namespace {

using namespace storage;

void append_row(StoredRun& run, const EventRow& row, const Clock& clock) {
  run.journal.push_back({row, clock.get_monotonic_time(), run.inbox.size()});
}

void release_run(StoredRun& run, Status status, std::optional<Time> wake_at) {
  run.owner = nullptr;
  run.run_row.status = status;
  run.wake_at = wake_at;
}

/// Returns the remaining cost, if `tenant` has a limit.
std::optional<double> add_spending(StoredTenant& tenant, const Spending& spending) {
  if (!tenant.limits.cost_per_day) return std::nullopt;
  if (spending.day > tenant.day) tenant = {tenant.limits, spending.day};
  tenant.spent_cost += spending.cost;
  return *tenant.limits.cost_per_day - tenant.spent_cost;
}

}  // namespace

void mark_ready(StoredRun& run, Time now) {
  if (run.owner == nullptr && !run.ready_at) run.ready_at = std::min(now, run.wake_at.value_or(now));
}

StoredRun* SimulatedStore::find_run(const std::string& id) {
  for (StoredRun& run : runs) {
    if (run.run_row.identity.id == id) return &run;
  }
  return nullptr;
}

bool SimulatedStore::is_alive(const SimulatedProcess* process) const {
  return process != nullptr && !process->has_crashed && process->partitioned_until <= clock.get_monotonic_time();
}

RunRow SimulatedStore::make_run_row(const StoredRun& run) const {
  RunRow row = run.run_row;
  if (run.owner != nullptr && !is_alive(run.owner)) row.status = Status::interrupted;
  row.inbox_size = run.inbox.size();
  row.last_event = run.journal.back().row;
  return row;
}

std::optional<Claim> SimulatedStore::create_run(const SimulatedProcess& owner, const RunIdentity& identity,
                                                const std::vector<EventRow>& rows, const RunScheduling& scheduling) {
  if (find_run(identity.id) != nullptr) return std::nullopt;
  StoredRun& run = runs.emplace_back();
  run.run_row = {.key = std::ssize(runs), .identity = identity, .created = rows.front().at};
  run.scheduling = scheduling;
  run.owner = &owner;
  for (const EventRow& row : rows) append_row(run, row, clock);
  if (!scheduling.key_queue.empty()) keys.join_queue(scheduling.key_queue, run.run_row.key, "");
  return Claim{run.run_row.key, run.epoch};
}

Claim SimulatedStore::assign_claim(const SimulatedProcess& owner, StoredRun& run) {
  run.owner = &owner;
  run.run_row.status = Status::running;
  run.ready_at = run.wake_at = std::nullopt;
  keys.mark_waiters_idle(run.run_row.key);
  return {run.run_row.key, ++run.epoch};
}

void SimulatedStore::abandon_claim(Claim claim, Time now, Duration delay) {
  StoredRun& run = get_run(claim.run);
  if (run.epoch != claim.epoch || run.owner == nullptr) return;
  release_run(run, Status::interrupted, now + delay);
  const bool is_woken = std::ranges::contains(keys.list_woken_waiters(), claim.run, &Waiter::run);
  if (delay == Duration::zero() || is_woken) mark_ready(run, now);
}

CommitResult SimulatedStore::apply_commit(const Commit& commit) {
  StoredRun& run = get_run(commit.claim.run);
  CommitResult result;
  result.fenced = run.epoch != commit.claim.epoch || run.owner == nullptr;
  if (result.fenced) return result;
  if (commit.next_seq != std::ssize(run.journal)) throw std::logic_error("a commit is out of sequence");

  for (std::size_t i = 0; i < commit.writes.size(); ++i) {
    const AtomicWrite& write = commit.writes[i];
    if (!keys.apply_write(commit.claim.run, write, result.woken_waiters)) {
      result.skipped_indexes.push_back(i);
    } else if (write.row) {
      append_row(run, *write.row, clock);
    }
  }
  if (commit.spending) result.remaining_cost = add_spending(tenants[commit.spending->tenant], *commit.spending);
  result.messages.assign(run.inbox.begin() + static_cast<std::ptrdiff_t>(commit.inbox_offset), run.inbox.end());
  if (const auto& release = commit.release; release && result.messages.empty()) {
    append_row(run, release->row, clock);
    release_run(run, release->status, release->wake_at);
    if (release->queue) run.scheduling.queue = *release->queue;
    if (release->status == Status::queued || release->status == Status::interrupted) mark_ready(run, release->row.at);
    if (is_finished(release->status)) keys.leave_all_queues(commit.claim.run, result.woken_waiters);
  }
  for (const Waiter& waiter : keys.list_woken_waiters()) mark_ready(get_run(waiter.run), clock.now());
  return result;
}

}  // namespace stepwell::simulation
