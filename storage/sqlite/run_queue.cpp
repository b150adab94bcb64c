#include "sqlite/run_queue.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <set>

#include "indexed_store.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// A run whose owner has died.
struct Orphan {
  RunKey key;
  Lane lane;
};

/// Returns them in the order of their keys.
std::vector<Orphan> find_orphans(Connection& db, const OwnerLock& owner_lock) {
  std::vector<Orphan> found;
  std::map<std::int64_t, bool> alive;
  for (Query query = db.query("SELECT owner, key, tenant, queue FROM runs INDEXED BY runs_by_status "
                              "WHERE status = 'running' AND owner <> ?",
                              owner_lock.get_id());
       query.next();) {
    const auto [owner, is_new] = alive.try_emplace(query.integer(0));
    if (is_new) owner->second = owner_lock.is_alive(owner->first);
    if (!owner->second) found.push_back({query.integer(1), {query.text(2), query.text(3)}});
  }
  std::ranges::sort(found, {}, &Orphan::key);
  return found;
}

/// Returns the least text that sorts after `name`.
std::string get_successor(const std::string& name) { return name + '\0'; }

/// Returns the first column of the first row, if there is one.
std::optional<std::string> read_first_text(Query query) {
  return query.next() ? std::optional(query.text(0)) : std::nullopt;
}

std::vector<std::string> find_queues_with_due_timers(Connection& db, Time now) {
  std::vector<std::string> queues;
  for (std::string min_queue;;) {
    Query first = db.query(
        "SELECT queue, wake_at FROM runs INDEXED BY timers_by_queue WHERE wake_at NOT NULL AND queue >= ? "
        "ORDER BY queue, wake_at LIMIT 1",
        min_queue);
    if (!first.next()) return queues;
    if (first.time(1) <= now) queues.push_back(first.text(0));
    min_queue = get_successor(first.text(0));
  }
}

/// One execution of a `ClaimRequest`.
class Dequeuer {
 public:
  Dequeuer(Connection& db, const OwnerLock& owner_lock, const ClaimRequest& request,
           const std::function<void(RunKey)>& claim_run)
      : db_(db),
        owner_lock_(owner_lock),
        request_(request),
        claim_run_(claim_run),
        queues_(std::from_range, request.queues),
        excluded_lanes_(std::from_range, request.excluded_lanes) {}

  void dequeue_runs() {
    for (const Orphan& orphan : find_orphans(db_, owner_lock_)) {
      if (is_full()) return;
      if (is_requested(orphan.lane) && get_capacity(orphan.lane.tenant) > 0) claim(orphan.key, orphan.lane.tenant);
    }
    promote_due_timers();

    // The first round finds the tenants. Later rounds visit only those that got a run in the round before.
    if (request_.last_tenant) serve_tenant_range(get_successor(*request_.last_tenant), std::nullopt);
    serve_tenant_range("", request_.last_tenant);
    for (; !served_tenants_.empty() && !is_full(); served_tenants_.pop_front()) serve_tenant(served_tenants_.front());
  }

 private:
  bool is_full() const { return claimed_count_ >= request_.limit; }
  bool is_requested(const Lane& lane) const { return queues_.contains(lane.queue) && !excluded_lanes_.contains(lane); }

  void claim(RunKey run, const std::string& tenant) {
    --get_capacity(tenant);
    ++claimed_count_;
    claim_run_(run);
  }

  /// The number of further runs that the `concurrency` of `tenant` allows.
  std::int64_t& get_capacity(const std::string& tenant) {
    const auto [entry, is_new] = capacities_.try_emplace(tenant, std::numeric_limits<std::int64_t>::max());
    if (!is_new) return entry->second;
    Query limit = db_.query("SELECT concurrency FROM tenants WHERE name = ? AND concurrency NOT NULL", tenant);
    if (!limit.next()) return entry->second;
    entry->second = limit.integer(0);
    for (Query owners = db_.query("SELECT owner, count(*) FROM runs INDEXED BY runs_by_tenant "
                                  "WHERE tenant = ? AND status = 'running' GROUP BY owner",
                                  tenant);
         owners.next();) {
      if (owner_lock_.is_alive(owners.integer(0))) entry->second -= owners.integer(1);
    }
    return entry->second;
  }

  void promote_due_timers() {
    for (const std::string& queue : queues_) {
      const std::int64_t promoted_count = db_.run(
          "UPDATE runs SET ready_at = wake_at, wake_at = NULL WHERE key IN (SELECT key FROM runs INDEXED BY "
          "timers_by_queue WHERE queue = ? AND wake_at <= ? ORDER BY wake_at LIMIT ?)",
          queue, request_.now, timer_batch_size);
      if (promoted_count == timer_batch_size) backlogged_queues_.insert(queue);
    }
  }

  /// Gives one turn to each tenant from `min_tenant` to `max_tenant`, inclusive.
  void serve_tenant_range(std::string min_tenant, const std::optional<std::string>& max_tenant) {
    while (!is_full()) {
      const std::optional<std::string> tenant = find_next_tenant(min_tenant);
      if (!tenant || (max_tenant && *tenant > *max_tenant)) return;
      serve_tenant(*tenant);
      min_tenant = get_successor(*tenant);
    }
  }

  /// Returns the first tenant from `min_tenant` that may have a due run.
  std::optional<std::string> find_next_tenant(const std::string& min_tenant) {
    std::optional<std::string> next;
    const auto add_candidate = [&next](Query query) {
      if (auto tenant = read_first_text(std::move(query)); tenant && (!next || *tenant < *next)) next = tenant;
    };
    for (const std::string& queue : queues_) {
      add_candidate(db_.query(
          "SELECT tenant FROM runs INDEXED BY ready_runs WHERE ready_at NOT NULL AND queue = ? AND tenant >= ? "
          "ORDER BY tenant LIMIT 1",
          queue, min_tenant));
    }
    for (const std::string& queue : backlogged_queues_) {
      add_candidate(db_.query(
          "SELECT tenant FROM runs INDEXED BY timers_by_lane WHERE wake_at NOT NULL AND queue = ? AND tenant >= ? "
          "ORDER BY tenant LIMIT 1",
          queue, min_tenant));
    }
    return next;
  }

  /// Claims the first run of `tenant`, if it has one and its `concurrency` allows.
  void serve_tenant(const std::string& tenant) {
    if (get_capacity(tenant) <= 0) return;
    std::optional<std::pair<std::int64_t, RunKey>> first;
    for (const std::string& queue : queues_) {
      if (!is_requested({tenant, queue})) continue;
      if (backlogged_queues_.contains(queue)) {
        db_.run(
            "UPDATE runs SET ready_at = wake_at, wake_at = NULL WHERE key = (SELECT key FROM runs INDEXED BY "
            "timers_by_lane WHERE queue = ? AND tenant = ? AND wake_at <= ? ORDER BY wake_at LIMIT 1)",
            queue, tenant, request_.now);
      }
      Query head = db_.query(
          "SELECT ready_at - priority, key FROM runs INDEXED BY ready_runs "
          "WHERE ready_at NOT NULL AND queue = ? AND tenant = ? ORDER BY ready_at - priority, key LIMIT 1",
          queue, tenant);
      if (!head.next()) continue;
      if (const std::pair rank(head.integer(0), head.integer(1)); !first || rank < *first) first = rank;
    }
    if (!first) return;
    claim(first->second, tenant);
    served_tenants_.push_back(tenant);
  }

  Connection& db_;
  const OwnerLock& owner_lock_;
  const ClaimRequest& request_;
  const std::function<void(RunKey)>& claim_run_;
  std::set<std::string> queues_;
  std::set<Lane> excluded_lanes_;
  std::set<std::string> backlogged_queues_;  // those that may have due timers left after `promote_due_timers`
  std::map<std::string, std::int64_t> capacities_;
  std::deque<std::string> served_tenants_;
  std::size_t claimed_count_ = 0;
};

}  // namespace

bool mark_ready(Connection& db, RunKey run, Time at) {
  return db.run(
             "UPDATE runs SET ready_at = ifnull(ready_at, min(ifnull(wake_at, ?1), ?1)), wake_at = NULL "
             "WHERE key = ? AND owner IS NULL",
             at, run) != 0;
}

std::vector<std::string> find_due_queues(Connection& db, const OwnerLock& owner_lock, Time now) {
  const Snapshot snapshot(db);
  std::set<std::string> queues(std::from_range, find_queues_with_due_timers(db, now));
  for (Orphan& orphan : find_orphans(db, owner_lock)) queues.insert(std::move(orphan.lane.queue));
  for (std::string min_queue;;) {
    const std::optional<std::string> queue = read_first_text(db.query(
        "SELECT queue FROM runs INDEXED BY ready_runs WHERE ready_at NOT NULL AND queue >= ? ORDER BY queue LIMIT 1",
        min_queue));
    if (!queue) return {queues.begin(), queues.end()};
    queues.insert(*queue);
    min_queue = get_successor(*queue);
  }
}

void dequeue_due_runs(Connection& db, const OwnerLock& owner_lock, const ClaimRequest& request,
                      const std::function<void(RunKey)>& claim_run) {
  Dequeuer(db, owner_lock, request, claim_run).dequeue_runs();
}

std::vector<QueueStatistics> compute_queue_statistics(Connection& db, Time now) {
  const Snapshot snapshot(db);
  std::map<std::string, QueueStatistics> by_tenant;
  const auto add_groups = [&by_tenant](Query query) {
    while (query.next()) {
      const std::string tenant = query.text(0);
      QueueStatistics& total = by_tenant.try_emplace(tenant, tenant, 0, Time::max()).first->second;
      total.depth += query.integer(1);
      total.oldest_ready_at = std::min(total.oldest_ready_at, query.time(2));
    }
  };
  add_groups(
      db.query("SELECT tenant, count(*), min(ready_at) FROM runs INDEXED BY ready_runs WHERE ready_at NOT NULL "
               "GROUP BY queue, tenant"));
  for (const std::string& queue : find_queues_with_due_timers(db, now)) {
    add_groups(
        db.query("SELECT tenant, count(*), min(wake_at) FROM runs INDEXED BY timers_by_queue "
                 "WHERE queue = ? AND wake_at <= ? GROUP BY tenant",
                 queue, now));
  }
  std::vector<QueueStatistics> statistics;
  statistics.reserve(by_tenant.size());
  for (auto& [tenant, total] : by_tenant) statistics.push_back(std::move(total));
  return statistics;
}

}  // namespace stepwell::storage::sqlite
