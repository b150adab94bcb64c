// The SQLite store. Writes run on the writer's thread. Reads run on the executor, and never wait for a write.
#include "sqlite/store.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <format>

#include "indexed_store.hpp"
#include "sqlite/commit.hpp"
#include "sqlite/format.hpp"
#include "sqlite/key_queue.hpp"
#include "sqlite/owner_lock.hpp"
#include "sqlite/rows.hpp"
#include "sqlite/run_queue.hpp"
#include "sqlite/search.hpp"
#include "sqlite/writer.hpp"

namespace stepwell::storage::sqlite {
namespace {

constexpr std::string_view incremental_vacuum_sql = "PRAGMA incremental_vacuum(4096)";

/// Prunes up to `prune_batch_size` runs with keys above `cursor`, and sets `last` to the last key pruned.
std::int64_t prune_batch(Connection& db, Time cutoff, RunKey cursor, RunKey& last) {
  std::vector<RunKey> runs;
  for (Query query = db.query("SELECT key FROM runs WHERE key > ? AND +status IN ('succeeded', 'failed', 'cancelled') "
                              "AND updated_at <= ? AND wake_at IS NULL AND ready_at IS NULL ORDER BY key LIMIT ?",
                              cursor, cutoff, prune_batch_size);
       query.next();) {
    runs.push_back(last = query.integer(0));
  }
  for (const RunKey run : runs) {
    db.run("DELETE FROM events WHERE run = ?", run);
    db.run("DELETE FROM inbox WHERE run = ?", run);
    db.run(
        "UPDATE runs SET status = 'pruned', definition = '', queue = '', fingerprint = '', letters = 0 WHERE key = ?",
        run);
  }
  return std::ssize(runs);
}

class SqliteStore final : public IndexedStore {
 public:
  SqliteStore(const Executor& executor, Connection connection)
      : reader_(connection.path()), owner_(connection.path()), writer_(executor, std::move(connection)) {
    last_message_number_ = reader_.query_integer("SELECT max(number) FROM inbox");
  }

  Task<std::optional<Claim>> create_run(const RunIdentity& identity, const std::string& definition,
                                        const std::vector<EventRow>& rows, const RunScheduling& scheduling) override {
    std::optional<Claim> claim;
    const Writer::Work work = [&](Connection& db) {
      claim.reset();
      if (db.run("INSERT OR IGNORE INTO runs (id, workflow, tenant, definition, fingerprint, status, created_at, "
                 "updated_at, owner, queue, priority) VALUES (?, ?, ?, ?, ?, 'running', ?6, ?6, ?, ?, ?)",
                 identity.id, identity.workflow, identity.tenant, identity.definition, identity.fingerprint,
                 rows.front().at, owner_.get_id(), scheduling.queue, scheduling.priority.count()) == 0) {
        return;
      }
      claim = Claim{db.get_last_insert_rowid(), 1};
      if (db.query_integer("SELECT 1 FROM definitions WHERE hash = ?", identity.definition) == 0) {
        db.run("INSERT INTO definitions VALUES (?, ?)", identity.definition, definition);
      }
      std::int64_t seq = 0;
      for (const EventRow& row : rows) insert_row(db, claim->run, seq++, row);
      if (!scheduling.key_queue.empty()) enqueue_waiter(db, scheduling.key_queue, claim->run, "");
    };
    co_await writer_.write(work);
    co_return claim;
  }

  Task<std::optional<Claim>> claim_run(RunKey run, Time now) override {
    std::optional<Claim> claim;
    const Writer::Work work = [&](Connection& db) {
      claim.reset();
      const std::int64_t owner = db.query_integer("SELECT owner FROM runs WHERE key = ?", run);
      if (owner != 0 && owner != owner_.get_id() && owner_.is_alive(owner)) return;
      const std::int64_t epoch = acquire_claim(db, run, now);
      if (epoch != 0) claim = Claim{run, epoch};
    };
    co_await writer_.write(work);
    co_return claim;
  }

  Task<CommitResult> commit(const Commit& commit) override {
    CommitResult result;
    const Writer::Work work = [&](Connection& db) { result = apply_commit(db, commit); };
    co_await writer_.write(work);
    co_return result;
  }

  Task<> abandon_claim(Claim claim, Time now, Duration delay) override {
    const Writer::Work work = [claim, now, delay](Connection& db) {
      const std::int64_t released_count = db.run(
          "UPDATE runs SET status = 'interrupted', owner = NULL, updated_at = ?1, ready_at = iif(?2 = 0, ?1, NULL), "
          "wake_at = iif(?2 = 0, NULL, ?1 + ?2) WHERE key = ? AND epoch = ? AND owner NOT NULL",
          now, delay.count(), claim.run, claim.epoch);
      if (released_count != 0) promote_woken_waiters(db, claim, now);
    };
    co_await writer_.write_with_retry(work);
  }

  bool has_valid_lease() const override { return true; }

  std::int64_t get_owner_id() const override { return owner_.get_id(); }

  Task<std::vector<std::int64_t>> filter_live_owners(const std::vector<std::int64_t>& owner_ids) override {
    std::vector<std::int64_t> live_ids = owner_ids;
    std::erase_if(live_ids, [this](std::int64_t id) { return !owner_.is_alive(id); });
    co_return live_ids;
  }

  Task<> check_writable() override {
    require_not_moved(reader_);
    co_await writer_.check_writable();
  }

  Task<std::vector<std::string>> list_due_queues(Time now) override { co_return find_due_queues(reader_, owner_, now); }

  Task<std::vector<ClaimedRun>> claim_due_runs(const ClaimRequest& request) override {
    std::vector<ClaimedRun> claimed;
    const Writer::Work work = [&](Connection& db) {
      claimed.clear();
      dequeue_due_runs(db, owner_, request, [&](RunKey run) {
        const Claim claim{run, acquire_claim(db, run, request.now)};
        Query queue = db.query("SELECT queue FROM runs WHERE key = ?", run);
        queue.next();
        claimed.push_back({read_run_summary(db, run), claim, queue.text(0)});
      });
    };
    co_await writer_.write(work);
    co_return claimed;
  }

  Task<std::vector<QueueStatistics>> read_queue_statistics(Time now) override {
    co_return compute_queue_statistics(reader_, now);
  }

  Task<> write_tenant_limits(const std::string& tenant, const TenantLimits& limits) override {
    const Writer::Work work = [&](Connection& db) {
      db.run("INSERT OR REPLACE INTO tenants VALUES (?, ?, ?)", tenant, limits.concurrency, limits.cost_per_day);
      db.run("INSERT OR IGNORE INTO spending VALUES (?, 0, 0)", tenant);
    };
    co_await writer_.write(work);
  }

  void subscribe(std::function<void()> /*on_change*/) override {}

  Task<bool> send_message(RunKey run, const InboxMessage& message, Time now) override {
    bool is_inserted = false;
    const Writer::Work work = [&](Connection& db) {
      is_inserted = db.run(
                        "INSERT OR IGNORE INTO inbox (run, name, body) "
                        "SELECT key, ?, ? FROM runs WHERE key = ? AND status <> 'pruned'",
                        message.name, message.body, run) != 0;
      if (!is_inserted) return;
      db.run("UPDATE runs SET letters = letters + 1 WHERE key = ?", run);
      mark_ready(db, run, now);
    };
    co_await writer_.write(work);
    co_return is_inserted;
  }

  Task<std::vector<InboxMessage>> read_inbox(RunKey run, std::size_t offset) override {
    co_return read_messages(reader_, run, offset);
  }

  Task<PolledChanges> poll_changes() override {
    const Snapshot snapshot(reader_);
    PolledChanges changes{.woken_waiters = find_woken_waiters(reader_, owner_.get_id())};
    for (Query query =
             reader_.query("SELECT number, run FROM inbox WHERE number > ? ORDER BY number", last_message_number_);
         query.next();) {
      last_message_number_ = query.integer(0);
      changes.runs.push_back(query.integer(1));
    }
    co_return changes;
  }

  Task<std::optional<RunRow>> find_run(const std::string& id) override {
    const Snapshot snapshot(reader_);
    const RunKey key = reader_.query_integer("SELECT key FROM runs WHERE id = ?", id);
    if (key == 0) co_return std::nullopt;
    co_return read_run(key);
  }

  Task<std::vector<EventRow>> read_events(RunKey run, std::int64_t first_seq, std::size_t limit) override {
    co_return read_rows(reader_, run, first_seq, limit);
  }

  Task<std::string> read_definition(const std::string& hash) override {
    Query query = reader_.query("SELECT body FROM definitions WHERE hash = ?", hash);
    if (!query.next()) throw make_missing_definition_error();
    co_return query.text(0);
  }

  Task<std::string> read_key(const std::string& name, Time now) override {
    Query query =
        reader_.query("SELECT value FROM keys WHERE name = ? AND (expires_at IS NULL OR expires_at > ?)", name, now);
    if (!query.next()) co_return std::string();
    co_return query.text(0);
  }

  Task<bool> write_key(const KeyWrite& write) override {
    bool is_applied = false;
    const Writer::Work work = [&](Connection& db) { is_applied = compare_and_set_keys(db, {&write, 1}); };
    co_await writer_.write(work);
    co_return is_applied;
  }

  Task<std::string> find_first_waiter(const std::string& key) override {
    Query query = reader_.query(
        "SELECT id FROM runs WHERE key = (SELECT run FROM waiters WHERE name = ? ORDER BY number LIMIT 1)", key);
    if (!query.next()) co_return std::string();
    co_return query.text(0);
  }

  Task<std::int64_t> prune_runs(Time cutoff, Time now) override {
    std::int64_t pruned = 0;
    std::int64_t count = prune_batch_size;
    RunKey cursor = 0;
    RunKey last = 0;
    const Writer::Work prune_runs = [&](Connection& db) {
      count = prune_batch(db, cutoff, cursor, last);
      if (count == prune_batch_size) return;
      db.run("DELETE FROM keys WHERE expires_at <= ?", now);
      db.run("DELETE FROM definitions WHERE hash NOT IN (SELECT definition FROM runs)");
    };
    for (; count == prune_batch_size; cursor = last, pruned += count) co_await writer_.write(prune_runs);

    bool has_free_pages = true;
    const Writer::Work shrink = [&](Connection& db) {
      const std::int64_t before = db.query_integer("PRAGMA freelist_count");
      db.run(incremental_vacuum_sql);
      has_free_pages = db.query_integer("PRAGMA freelist_count") < before;
    };
    while (has_free_pages) co_await writer_.write(shrink);
    co_await writer_.truncate_wal();
    co_return pruned;
  }

 private:
  /// The new epoch, or 0 for a pruned run.
  std::int64_t acquire_claim(Connection& db, RunKey run, Time now) const {
    return db.query_integer(
        "UPDATE runs SET status = 'running', owner = ?, epoch = epoch + 1, updated_at = ?, wake_at = NULL, "
        "ready_at = NULL WHERE key = ? AND status <> 'pruned' RETURNING epoch",
        owner_.get_id(), now, run);
  }

  /// All but its last row. The run must exist.
  RunRow read_run_summary(Connection& db, RunKey key) const {
    Query query = db.query(
        "SELECT id, workflow, tenant, definition, fingerprint, status, created_at, updated_at, "
        "letters, owner FROM runs WHERE key = ?",
        key);
    if (!query.next()) throw StoreError(db.path() + ": its list of runs is damaged");
    RunRow run{.key = key,
               .identity = {query.text(0), query.text(1), query.text(2), query.text(3), query.text(4)},
               .status = parse_stored_status(query.text(5)),
               .created = query.time(6),
               .updated = query.time(7),
               .inbox_size = static_cast<std::size_t>(query.integer(8))};
    if (run.status == Status::running && !owner_.is_alive(query.integer(9))) run.status = Status::interrupted;
    return run;
  }

  /// Call it within a snapshot.
  RunRow read_run(RunKey key) {
    RunRow run = read_run_summary(reader_, key);
    run.last_event = read_last_row(reader_, key);
    return run;
  }

  Task<Keys> find_keys_by_filter(const RunFilter& filter, RunKey before, std::int64_t count) override {
    co_return find_newest_by_filter(reader_, filter, before, count);
  }

  Task<Keys> find_keys_by_prefix(const std::string& prefix, RunKey before, std::int64_t count) override {
    co_return find_newest_by_prefix(reader_, prefix, before, count);
  }

  Task<std::vector<RunRow>> load_matching_runs(const Keys& keys, const RunFilter& filter, std::size_t limit) override {
    const Snapshot snapshot(reader_);
    std::vector<RunRow> runs;
    for (const RunKey key : keys) {
      if (!matches_filter(reader_, owner_, key, filter)) continue;
      // Its owner may have died since.
      RunRow run = read_run(key);
      if (!filter.status || run.status == filter.status) runs.push_back(std::move(run));
      if (runs.size() == limit) break;
    }
    co_return runs;
  }

  Connection reader_;
  OwnerLock owner_;
  Writer writer_;
  std::int64_t last_message_number_ = 0;
};

}  // namespace

std::unique_ptr<Store> open(const Executor& executor, const std::string& path, IfMissing if_missing) {
  return std::make_unique<SqliteStore>(executor, open_file(path, if_missing));
}

std::unique_ptr<Store> open_temporary(const Executor& executor) {
  std::error_code error;
  std::string directory = std::filesystem::temp_directory_path(error) / "stepwell-XXXXXX";
  if (error || mkdtemp(directory.data()) == nullptr) {
    throw Error("bad_store", std::format("cannot create a temporary store in $TMPDIR or /tmp: {}",
                                         error ? error.message() : std::strerror(errno)));
  }
  // The store's constructor opens every file that it needs. Once they are unlinked, not even SIGKILL leaves one behind.
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { std::filesystem::remove_all(directory, error); });
  return open(executor, directory + "/store.db", IfMissing::create);
}

}  // namespace stepwell::storage::sqlite
