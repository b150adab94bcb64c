#include "sqlite/key_queue.hpp"

#include <algorithm>

#include "sqlite/run_queue.hpp"

namespace stepwell::storage::sqlite {

std::int64_t enqueue_waiter(Connection& db, const std::string& key, RunKey run, const std::string& path) {
  const std::int64_t number =
      db.query_integer("SELECT number FROM waiters WHERE run = ? AND path = ? AND name = ?", run, path, key);
  if (number != 0) return number;
  db.run("INSERT INTO waiters (name, run, path) VALUES (?, ?, ?)", key, run, path);
  return db.get_last_insert_rowid();
}

bool is_first_waiter(Connection& db, const std::string& key, std::int64_t number) {
  return db.query_integer("SELECT min(number) FROM waiters WHERE name = ?", key) == number;
}

void set_waiter_state(Connection& db, std::int64_t number, std::optional<std::int64_t> blocked_epoch) {
  db.run("UPDATE waiters SET blocked_epoch = ?, woken_at = NULL WHERE number = ?", blocked_epoch, number);
}

std::vector<std::string> remove_waiters(Connection& db, RunKey run, const std::optional<std::string>& path) {
  const auto select_waiters = [&] {
    if (!path) return db.query("SELECT number, name FROM waiters WHERE run = ?", run);
    if (path->empty()) return db.query("SELECT number, name FROM waiters WHERE run = ? AND path > ''", run);
    // '0' is the character after '/'.
    return db.query(
        "SELECT number, name FROM waiters WHERE run = ?1 AND path = ?2 UNION ALL "
        "SELECT number, name FROM waiters WHERE run = ?1 AND path >= ?2 || '/' AND path < ?2 || '0'",
        run, *path);
  };
  std::vector<std::int64_t> numbers;
  std::vector<std::string> keys;
  for (Query query = select_waiters(); query.next();) {
    numbers.push_back(query.integer(0));
    keys.push_back(query.text(1));
  }
  for (const std::int64_t number : numbers) db.run("DELETE FROM waiters WHERE number = ?", number);
  return keys;
}

std::optional<Waiter> wake_first_waiter(Connection& db, const std::string& key, Time at) {
  Query first = db.query(
      "SELECT number, run, path, updated_at FROM waiters JOIN runs ON runs.key = run "
      "WHERE number = (SELECT min(number) FROM waiters WHERE name = ?) AND blocked_epoch = epoch AND woken_at IS NULL",
      key);
  if (!first.next()) return std::nullopt;
  const std::int64_t number = first.integer(0);
  Waiter waiter{first.integer(1), first.text(2)};
  if (mark_ready(db, waiter.run, std::max(at, first.time(3)))) {
    // The run is due until it is claimed, which would make the waiter idle.
    set_waiter_state(db, number, std::nullopt);
  } else {
    db.run("UPDATE waiters SET woken_at = ? WHERE number = ?", at, number);
  }
  return waiter;
}

void promote_woken_waiters(Connection& db, Claim claim, Time at) {
  const std::int64_t latest_epoch = db.query_integer(
      "SELECT max(blocked_epoch) FROM waiters INDEXED BY woken_waiters WHERE run = ? AND woken_at NOT NULL", claim.run);
  if (latest_epoch == 0) return;
  if (latest_epoch == claim.epoch) mark_ready(db, claim.run, at);
  db.run(
      "UPDATE waiters INDEXED BY woken_waiters SET blocked_epoch = NULL, woken_at = NULL "
      "WHERE run = ? AND woken_at NOT NULL",
      claim.run);
}

std::vector<Waiter> find_woken_waiters(Connection& db, std::int64_t owner_id) {
  std::vector<Waiter> waiters;
  for (Query query =
           db.query("SELECT run, path FROM waiters INDEXED BY woken_waiters CROSS JOIN runs ON runs.key = run "
                    "WHERE woken_at NOT NULL AND blocked_epoch = epoch AND owner = ?",
                    owner_id);
       query.next();) {
    waiters.push_back({query.integer(0), query.text(1)});
  }
  return waiters;
}

}  // namespace stepwell::storage::sqlite
