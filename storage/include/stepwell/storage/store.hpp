// Persistence of runs: event rows, claims, the run queue, inboxes, keys and their queues. A store does not interpret
// events.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/error.hpp>
#include <stepwell/base/status.hpp>
#include <stepwell/base/task.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell::storage {

/// A run's row id. Later runs have larger keys.
using RunKey = std::int64_t;

/// One row of a run's journal. A row with a `role` is a conversation message.
struct EventRow {
  Time at;
  std::string kind;
  std::string path;
  std::string role;
  std::string text;
  std::string data;  ///< a JSON object, or empty
};

/// The immutable attributes of a run.
struct RunIdentity {
  std::string id;
  std::string workflow;
  std::string tenant;
  std::string definition;   ///< its hash
  std::string fingerprint;  ///< a digest of the request that created the run
};

/// How a new run is scheduled.
struct RunScheduling {
  /// The run queue that it is in whenever it is ready. A worker executes all of a queue's runs or none. The name is the
  /// hash of the definition, and then a space and the run's own model, if it has one.
  std::string queue;
  Duration priority{0};   ///< subtracted from the time at which it becomes ready
  std::string key_queue;  ///< unless empty, the key whose queue it joins at its creation, with an empty path
};

struct RunRow {
  RunKey key = 0;
  RunIdentity identity;
  Status status = Status::running;  ///< `interrupted` if its owner has died
  Time created;
  Time updated;
  std::size_t inbox_size = 0;          ///< the number of messages, read or unread
  std::optional<EventRow> last_event;  ///< nothing once the run is pruned
};

/// The right to append to a run's journal. A later claim fences it.
struct Claim {
  RunKey run = 0;
  std::int64_t epoch = 0;
};

struct ClaimedRun {
  RunRow row;  ///< without `last_event`
  Claim claim;
  std::string queue;
};

/// The runs of one tenant in one run queue.
struct Lane {
  std::string tenant;
  std::string queue;

  auto operator<=>(const Lane&) const = default;
};

struct ClaimRequest {
  std::vector<std::string> queues;
  std::vector<Lane> excluded_lanes;
  std::optional<std::string> last_tenant;  ///< that the caller served last
  std::size_t limit = 0;
  Time now;
};

struct QueueStatistics {
  std::string tenant;
  std::int64_t depth = 0;
  Time oldest_ready_at;
};

struct TenantLimits {
  std::optional<std::int64_t> concurrency;
  std::optional<double> cost_per_day;
};

/// A decision or stop request for the run's owner. `name` is unique within an inbox.
struct InboxMessage {
  std::string name;
  std::string body;
};

/// A write to the key table. An empty `value` means that there is no entry.
struct KeyWrite {
  std::string name;
  std::string value;
  std::optional<std::string> expected;  ///< if set, the value that must be there now, expired or not
  std::optional<Time> expires;
};

/// A key has a first-in, first-out queue of waiters, each a run and a path within it. A waiter is idle, blocked or
/// woken. When a commit writes the key, or removes a waiter from its queue, a first waiter that is blocked becomes
/// woken. A run that has a woken waiter and no owner is due; claiming a run makes all its waiters idle. Per key, these
/// changes are serializable, so no wake-up is lost.
struct Waiter {
  RunKey run = 0;
  std::string path;
};

/// Adds the committing run to the queue of `key`, unless it is there with this `path`. The waiter becomes idle if the
/// write is applied and writes `key`, and blocked otherwise.
struct QueueJoin {
  std::string key;
  std::string path;
};

/// Written atomically. `row` and `keys` are skipped if any of `keys` does not have its `expected` value, or if the
/// waiter of `join` is not the first. `join` and `leave_path` are never skipped, and `leave_path` is applied last.
struct AtomicWrite {
  std::optional<EventRow> row;
  std::vector<KeyWrite> keys;
  std::optional<QueueJoin> join;
  /// Removes the run's waiters whose path is this one, or starts with it and `/`. If it is empty, removes those whose
  /// path is not empty.
  std::optional<std::string> leave_path;
};

/// Releases a claim, with a final row. A run that is `queued` or `interrupted` is ready at once, whatever any clock
/// says. One that has finished leaves every key's queue.
struct Release {
  EventRow row;
  Status status = Status::interrupted;
  std::optional<Time> wake_at;       ///< when a waiting run becomes due
  std::optional<std::string> queue;  ///< replaces `RunScheduling::queue`
};

/// Money that a run of `tenant` has spent since its last commit.
struct Spending {
  std::string tenant;
  std::int64_t day = 0;  ///< since the Unix epoch. The total restarts at a later day, and never at an earlier one
  double cost = 0;
};

struct Commit {
  Claim claim;
  std::int64_t next_seq = 0;  ///< the number of rows that the run has
  std::vector<AtomicWrite> writes;
  std::size_t inbox_offset = 0;
  std::optional<Release> release;    ///< skipped if the inbox has messages past `inbox_offset`
  std::optional<Spending> spending;  ///< ignored unless the tenant has a `cost_per_day`
};

struct CommitResult {
  bool fenced = false;                       ///< the claim has ended, and nothing was written
  std::vector<std::size_t> skipped_indexes;  ///< indexes into `Commit::writes`
  std::vector<InboxMessage> messages;        ///< those past `Commit::inbox_offset`
  std::vector<Waiter> woken_waiters;         ///< that this commit woke, of any run
  std::optional<double> remaining_cost;      ///< of `cost_per_day`, if `Commit::spending` counted; may be negative
};

struct PolledChanges {
  /// At least this owner's runs that received a message, or were claimed by another owner, since the last poll.
  std::vector<RunKey> runs;
  std::vector<Waiter> woken_waiters;  ///< all of this owner's runs
};

struct RunFilter {
  std::optional<Status> status;
  std::optional<std::string> tenant;
  std::optional<std::string> workflow;
  std::string id_prefix;
  std::optional<RunKey> before;
  std::size_t limit = 100;
};

/// A write failure that must not be retried: the file was copied to PostgreSQL, or the database has lost commits that
/// it acknowledged to this process.
class PermanentStoreError : public StoreError {
 public:
  explicit PermanentStoreError(const std::string& message) : StoreError(message) {}
};

/// Not thread-safe: call it only on its executor. Arguments must outlive the returned task. A write is durable when its
/// task completes, and concurrent writes share one sync. Any task may throw `StoreError`, after which the outcome of
/// its write is unknown.
class Store {
 public:
  virtual ~Store() = default;

  /// Creates and claims a run with the initial `rows`, which must not be empty. `definition` is the text that
  /// `identity.definition` hashes. Returns nothing, and changes nothing, if `identity.id` exists. Runs join a key's
  /// queue in the order of the calls.
  virtual Task<std::optional<Claim>> create_run(const RunIdentity& identity, const std::string& definition,
                                                const std::vector<EventRow>& rows, const RunScheduling& scheduling) = 0;
  /// Returns nothing if `run` has another live owner, or was pruned.
  virtual Task<std::optional<Claim>> claim_run(RunKey run, Time now) = 0;
  /// Applies `commit` in one transaction, unless its claim is fenced.
  virtual Task<CommitResult> commit(const Commit& commit) = 0;
  /// Releases `claim` without a final row, after a commit has failed. The run becomes `interrupted`, and due: at
  /// once if `delay` is zero, and otherwise at `now + delay`.
  virtual Task<> abandon_claim(Claim claim, Time now, Duration delay) = 0;
  /// False while this owner's lease may have expired, and briefly afterwards, so that a commit acknowledged before the
  /// process was suspended is not trusted after it. Does no I/O.
  virtual bool has_valid_lease() const = 0;
  /// Distinguishes this object from every other that has opened the store.
  virtual std::int64_t get_owner_id() const = 0;
  /// Returns those of `owner_ids` that are alive, by the rule that frees a dead owner's runs.
  virtual Task<std::vector<std::int64_t>> filter_live_owners(const std::vector<std::int64_t>& owner_ids) = 0;
  /// Throws `StoreError` if the store takes no writes. It writes only if a write has failed since its last success.
  virtual Task<> check_writable() = 0;

  /// Returns at least the queues that have a due run. A run is due if its owner has died, or if it has no owner and is
  /// ready, has a woken waiter, or has a wake time at or before `now`.
  virtual Task<std::vector<std::string>> list_due_queues(Time now) = 0;
  /// Claims up to `limit` due runs in `queues`, outside `excluded_lanes`. No other caller gets them. Runs whose owner
  /// has died come first. Then tenants take turns, one run each, in the cyclic order of their names after
  /// `last_tenant`. A tenant that has `concurrency` runs with live owners gets no run of either kind. Within a tenant,
  /// the order is by the time at which a run became due less its priority, and then by key; but of hundreds of timers
  /// that become due at once in a queue, one call ranks only the earliest. The result is in the order of the claims.
  virtual Task<std::vector<ClaimedRun>> claim_due_runs(const ClaimRequest& request) = 0;
  /// Of the due runs without an owner, for each tenant that has one, by name.
  virtual Task<std::vector<QueueStatistics>> read_queue_statistics(Time now) = 0;
  /// Keeps what `tenant` has spent today.
  virtual Task<> write_tenant_limits(const std::string& tenant, const TenantLimits& limits) = 0;
  /// Calls `on_change` on the executor when a run may have become due, received a message or had a waiter woken. It is
  /// only a hint, which SQLite never gives. An empty function unsubscribes.
  virtual void subscribe(std::function<void()> on_change) = 0;

  /// Returns false if the inbox already has `message.name`, or `run` was pruned. A run without an owner becomes ready.
  virtual Task<bool> send_message(RunKey run, const InboxMessage& message, Time now) = 0;
  /// Returns the messages of `run` past the first `offset`, oldest first. Its cost does not grow with `offset`.
  virtual Task<std::vector<InboxMessage>> read_inbox(RunKey run, std::size_t offset) = 0;
  virtual Task<PolledChanges> poll_changes() = 0;

  virtual Task<std::optional<RunRow>> find_run(const std::string& id) = 0;
  /// Returns the unpruned runs that match `filter`, newest first.
  virtual Task<std::vector<RunRow>> list_runs(const RunFilter& filter) = 0;
  /// Returns up to `limit` rows of the journal of `run`, from row `first_seq`, counting from 0. Throws `StoreError` on
  /// a gap or corruption.
  virtual Task<std::vector<EventRow>> read_events(RunKey run, std::int64_t first_seq, std::size_t limit) = 0;
  /// Throws `StoreError` if no definition has `hash`.
  virtual Task<std::string> read_definition(const std::string& hash) = 0;
  /// Returns an empty string if `name` has no entry, or its entry has expired at `now`.
  virtual Task<std::string> read_key(const std::string& name, Time now) = 0;
  /// Applies `write` outside any run, and wakes no waiter. Returns false if the key does not have the `expected` value.
  virtual Task<bool> write_key(const KeyWrite& write) = 0;
  /// Returns the id of the first run in the queue of `key`, or an empty string.
  virtual Task<std::string> find_first_waiter(const std::string& key) = 0;

  /// Deletes the journals of runs that finished by `cutoff` and the keys expired at `now`, and reclaims the space. The
  /// run ids stay reserved. Returns the number of pruned runs.
  virtual Task<std::int64_t> prune_runs(Time cutoff, Time now) = 0;
};

enum class IfMissing : std::uint8_t { create, fail };

/// Names a store that is private to whoever opens it, and is gone when it is closed.
inline constexpr std::string_view temporary_store = ":memory:";

/// Opens `location`: a SQLite path, `temporary_store`, or a `postgresql://` or `postgres://` URL. Blocks. Throws
/// `no_store`, `not_a_store`, `newer_store` or `bad_store`, leaving existing data unchanged.
std::unique_ptr<Store> open_store(const Executor& executor, const std::string& location, IfMissing if_missing);

/// Returns `location` without any password, for display. Thread-safe.
std::string redact_password(const std::string& location);

/// Copies the SQLite file `from` into the empty PostgreSQL store `to`, in one transaction, and returns the number of
/// runs. Blocks. The file then rejects writes, so that no run is resumed in both stores. Throws `owned` while a run has
/// a live owner, `StoreError`, and the errors of `open_store`.
std::int64_t copy_store(const std::string& from, const std::string& to);

}  // namespace stepwell::storage
