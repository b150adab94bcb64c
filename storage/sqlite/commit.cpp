#include "sqlite/commit.hpp"

#include <algorithm>
#include <utility>

#include <stepwell/base/names.hpp>

#include "indexed_store.hpp"
#include "sqlite/key_queue.hpp"
#include "sqlite/rows.hpp"

namespace stepwell::storage::sqlite {
namespace {

bool has_expected_value(Connection& db, const KeyWrite& key) {
  if (!key.expected) return true;
  Query query = db.query("SELECT value FROM keys WHERE name = ?", key.name);
  return *key.expected == (query.next() ? query.text(0) : "");
}

/// Applies the `join` and the `keys` of `write`. Returns false if `write` is skipped.
bool apply_conditional_write(Connection& db, Claim claim, const AtomicWrite& write) {
  if (!write.join) return compare_and_set_keys(db, write.keys);
  const std::int64_t number = enqueue_waiter(db, write.join->key, claim.run, write.join->path);
  const bool is_applied = is_first_waiter(db, write.join->key, number) && compare_and_set_keys(db, write.keys);
  const bool is_idle = is_applied && std::ranges::contains(write.keys, write.join->key, &KeyWrite::name);
  set_waiter_state(db, number, is_idle ? std::nullopt : std::optional(claim.epoch));
  return is_applied;
}

void release_claim(Connection& db, RunKey run, const Release& release) {
  const bool is_ready = is_ready_on_release(release.status);
  db.run(
      "UPDATE runs SET status = ?, updated_at = ?, ready_at = ?, wake_at = ?, queue = ifnull(?, queue), owner = NULL "
      "WHERE key = ?",
      enum_to_string(release.status), release.row.at, is_ready ? std::optional(release.row.at) : std::nullopt,
      is_ready ? std::nullopt : release.wake_at, release.queue, run);
}

/// Returns `CommitResult::remaining_cost`.
std::optional<double> record_spending(Connection& db, const Spending& spending) {
  Query limit = db.query("SELECT cost_per_day FROM tenants WHERE name = ? AND cost_per_day NOT NULL", spending.tenant);
  if (!limit.next()) return std::nullopt;
  if (spending.cost != 0) {
    db.run("UPDATE spending SET cost = iif(day < ?1, 0, cost) + ?2, day = max(day, ?1) WHERE tenant = ?3", spending.day,
           spending.cost, spending.tenant);
  }
  Query total = db.query("SELECT cost FROM spending WHERE tenant = ? AND day >= ?", spending.tenant, spending.day);
  return limit.real(0) - (total.next() ? total.real(0) : 0);
}

}  // namespace

CommitResult apply_commit(Connection& db, const Commit& commit) {
  CommitResult result;
  const RunKey run = commit.claim.run;
  const std::int64_t message_count =
      db.query_integer("SELECT letters + 1 FROM runs WHERE key = ? AND epoch = ? AND owner NOT NULL", run,
                       commit.claim.epoch) -
      1;
  if (message_count < 0) return {.fenced = true};

  const Time commit_time = get_commit_time(commit);
  const auto wake_waiter = [&](const std::string& key) {
    if (auto waiter = wake_first_waiter(db, key, commit_time)) result.woken_waiters.push_back(std::move(*waiter));
  };
  std::int64_t seq = commit.next_seq;
  for (std::size_t i = 0; i < commit.writes.size(); ++i) {
    const AtomicWrite& write = commit.writes[i];
    if (apply_conditional_write(db, commit.claim, write)) {
      if (write.row) insert_row(db, run, seq++, *write.row);
      for (const KeyWrite& key : write.keys) wake_waiter(key.name);
    } else {
      result.skipped_indexes.push_back(i);
    }
    if (write.leave_path) std::ranges::for_each(remove_waiters(db, run, write.leave_path), wake_waiter);
  }
  if (commit.spending) result.remaining_cost = record_spending(db, *commit.spending);

  if (std::cmp_greater(message_count, commit.inbox_offset)) {
    result.messages = read_messages(db, run, commit.inbox_offset);
  } else if (const auto& release = commit.release) {
    insert_row(db, run, seq, release->row);
    release_claim(db, run, *release);
    if (is_finished(release->status)) {
      std::ranges::for_each(remove_waiters(db, run, std::nullopt), wake_waiter);
    } else {
      promote_woken_waiters(db, commit.claim, release->row.at);
    }
  }
  return result;
}

bool compare_and_set_keys(Connection& db, std::span<const KeyWrite> keys) {
  if (!std::ranges::all_of(keys, [&db](const KeyWrite& key) { return has_expected_value(db, key); })) return false;
  for (const KeyWrite& key : keys) {
    if (key.value.empty()) {
      db.run("DELETE FROM keys WHERE name = ?", key.name);
    } else {
      db.run("INSERT OR REPLACE INTO keys VALUES (?, ?, ?)", key.name, key.expires, key.value);
    }
  }
  return true;
}

/// Reads backwards from the newest message, because OFFSET would step over each earlier one.
std::vector<InboxMessage> read_messages(Connection& db, RunKey run, std::size_t offset) {
  std::vector<InboxMessage> messages;
  Query query = db.query(
      "SELECT name, body FROM inbox INDEXED BY inbox_by_run WHERE run = ?1 ORDER BY number DESC "
      "LIMIT ifnull((SELECT max(letters - ?2, 0) FROM runs WHERE key = ?1), 0)",
      run, clamp_to_int64(offset));
  while (query.next()) messages.push_back({query.text(0), query.text(1)});
  std::ranges::reverse(messages);
  return messages;
}

}  // namespace stepwell::storage::sqlite
