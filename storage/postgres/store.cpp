// The store in PostgreSQL. Reads, writes, the lease and health checks each have a thread and a connection; all but the
// first connection are opened on first use.
#include "postgres/store.hpp"

#include <atomic>
#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

#include "indexed_store.hpp"
#include "postgres/format.hpp"
#include "postgres/health_checker.hpp"
#include "postgres/jobs.hpp"
#include "postgres/lease.hpp"
#include "postgres/reconnecting_connection.hpp"
#include "postgres/text.hpp"
#include "postgres/writer.hpp"

namespace stepwell::storage::postgres {
namespace {

using Parameter = std::optional<std::string>;

Parameter to_parameter(std::int64_t number) { return std::to_string(number); }
Parameter to_parameter(Time time) { return to_parameter(time.time_since_epoch().count()); }
Parameter to_parameter(const std::string& text) { return escape(text); }
Parameter to_parameter(double number) { return std::format("{}", number); }
template <class T>
Parameter to_parameter(const std::optional<T>& value) {
  return value ? to_parameter(*value) : std::nullopt;
}
/// Formats an array literal. No element of `items` may need quoting.
template <class T>
Parameter to_parameter(const std::vector<T>& items) {
  return std::format("{{{}}}", join_strings(items, ","));
}

std::vector<std::int64_t> read_integers(const Json& list) {
  std::vector<std::int64_t> integers;
  integers.reserve(list.size());
  for (const Json& item : list.items()) integers.push_back(item.as_int());
  return integers;
}

/// Forwards notifications from the lease thread to the executor. Coalesces bursts, and may outlive the store.
struct Listener {
  std::function<void()> on_change;
  std::atomic<bool> is_posted = false;
};

class PostgresStore final : public IndexedStore {
 public:
  PostgresStore(const Executor& executor, const ConnectionConfig& config, Connection connection)
      : executor_(executor),
        config_(config),
        connection_(config, std::move(connection)),
        reader_(executor,
                [this](BatchWorker::Batch batch, const std::stop_token& stop) { process_reads(batch, stop); }),
        writer_(executor, config, owner_) {}
  ~PostgresStore() override { listener_->on_change = nullptr; }

  Task<std::optional<Claim>> create_run(const RunIdentity& identity, const std::string& definition,
                                        const std::vector<EventRow>& rows, const RunScheduling& scheduling) override {
    co_return read_first_claim(co_await write(make_create_job(identity, rows, scheduling), &definition));
  }

  Task<std::optional<Claim>> claim_run(RunKey run, Time now) override {
    co_return read_first_claim(co_await write(make_claim_job(run, now)));
  }

  Task<CommitResult> commit(const Commit& commit) override {
    co_return read_commit_result(co_await write(make_commit_job(commit)));
  }

  Task<> abandon_claim(Claim claim, Time now, Duration delay) override {
    writer_.remove_claim(claim);
    co_await write(make_abandon_claim_job(claim, now, delay));
  }

  bool has_valid_lease() const override { return !lease_ || lease_->is_valid(); }

  std::int64_t get_owner_id() const override { return owner_; }

  Task<std::vector<std::int64_t>> filter_live_owners(const std::vector<std::int64_t>& owner_ids) override {
    const Result result = co_await run_query(
        "SELECT to_json(ARRAY(SELECT id FROM unnest($2::bigint[]) AS id WHERE NOT is_owner_dead($1, id)))", owner_,
        owner_ids);
    co_return read_integers(result.json());
  }

  Task<> check_writable() override {
    writer_.require_no_lost_commits();
    if (!health_checker_) health_checker_.emplace(executor_, config_);
    co_await health_checker_->check_writable(writer_.get_failure_count());
  }

  Task<std::vector<std::string>> list_due_queues(Time now) override {
    const Result result =
        co_await run_query("SELECT DISTINCT list_due_queues($1, $2) COLLATE \"C\" ORDER BY 1", owner_, now);
    std::vector<std::string> queues(result.size());
    for (int i = 0; i < result.size(); ++i) queues[i] = result.text(i);
    co_return queues;
  }

  Task<std::vector<ClaimedRun>> claim_due_runs(const ClaimRequest& request) override {
    const Json result = co_await write(make_claim_due_job(request));
    std::vector<ClaimedRun> claimed;
    for (const Json& run : result["claimed"].items()) {
      claimed.push_back({read_run(run), read_claim(run), unescape(run["queue"].as_string())});
    }
    co_return claimed;
  }

  Task<std::vector<QueueStatistics>> read_queue_statistics(Time now) override {
    const Result result = co_await run_query("SELECT * FROM read_queue_statistics($1)", now);
    std::vector<QueueStatistics> statistics(result.size());
    for (int i = 0; i < result.size(); ++i) {
      statistics[i] = {result.text(i, 0), result.integer(i, 1), Time(Duration(result.integer(i, 2)))};
    }
    co_return statistics;
  }

  /// It is not part of a batch, so that no batch waits for a row of `tenants`.
  Task<> write_tenant_limits(const std::string& tenant, const TenantLimits& limits) override {
    co_await run_query("SELECT write_tenant_limits($1, $2, $3)", tenant, limits.concurrency, limits.cost_per_day);
  }

  void subscribe(std::function<void()> on_change) override {
    listener_->on_change = std::move(on_change);
    if (listener_->on_change) start_lease();
  }

  Task<bool> send_message(RunKey run, const InboxMessage& message, Time now) override {
    const Json result = co_await write(make_send_message_job(run, message, now));
    co_return result.as_bool();
  }

  Task<std::vector<InboxMessage>> read_inbox(RunKey run, std::size_t offset) override {
    const Result result = co_await run_query("SELECT read_inbox($1, $2)", run, clamp_to_int64(offset));
    co_return read_messages(result.json());
  }

  /// Compares each run's message count, because sequence values can commit out of order.
  Task<PolledChanges> poll_changes() override {
    Writer::Claims claimed_runs = writer_.get_claims();
    PolledChanges changes;
    // Allow one poll at a time, so that polls do not accumulate while the server is unreachable.
    if (claimed_runs.empty() || !poll_in_flight_.expired()) co_return changes;
    const auto in_flight = std::make_shared<bool>();
    poll_in_flight_ = in_flight;

    const Result result = co_await run_query(
        "SELECT key, letters, (SELECT json_agg(json_build_object('run', run, 'path', path)) FROM waiters "
        "WHERE run + 0 = key AND woken_at IS NOT NULL AND blocked_epoch = epoch) FROM runs WHERE owner = $1",
        owner_);
    std::map<RunKey, std::int64_t> counts;
    for (int i = 0; i < result.size(); ++i) {
      const RunKey run = result.integer(i, 0);
      claimed_runs.erase(run);
      counts[run] = result.integer(i, 1);
      if (counts[run] > message_counts_[run]) changes.runs.push_back(run);
      changes.woken_waiters.append_range(read_waiters(result.json(i, 2)));
    }
    // The remaining runs were claimed by another owner, or have just been released.
    for (const auto& [run, epoch] : claimed_runs) changes.runs.push_back(run);
    message_counts_ = std::move(counts);
    co_return changes;
  }

  Task<std::optional<RunRow>> find_run(const std::string& id) override {
    const Result result = co_await run_query("SELECT to_json(run_rows) FROM run_rows WHERE id = $1", id);
    if (result.size() == 0) co_return std::nullopt;
    co_return read_run(result.json());
  }

  Task<std::vector<EventRow>> read_events(RunKey run, std::int64_t first_seq, std::size_t limit) override {
    const Result result = co_await run_query(
        "SELECT at, kind, path, role, text, data, seq FROM events WHERE run = $1 AND seq >= $2 ORDER BY seq LIMIT $3",
        run, first_seq, clamp_to_int64(limit));
    std::vector<EventRow> rows(result.size());
    for (int i = 0; i < result.size(); ++i) {
      if (result.integer(i, 6) != first_seq + i) throw make_journal_gap_error();
      rows[i] = {Time(Duration(result.integer(i, 0))),
                 result.text(i, 1),
                 result.text(i, 2),
                 result.text(i, 3),
                 result.text(i, 4),
                 result.text(i, 5)};
    }
    co_return rows;
  }

  Task<std::string> read_definition(const std::string& hash) override {
    const Result result = co_await run_query("SELECT body FROM definitions WHERE hash = $1", hash);
    if (result.size() == 0) throw make_missing_definition_error();
    co_return result.text();
  }

  Task<std::string> read_key(const std::string& name, Time now) override {
    const Result result = co_await run_query(
        "SELECT value FROM keys WHERE name = $1 AND (expires_at IS NULL OR expires_at > $2)", name, now);
    co_return result.text();
  }

  Task<bool> write_key(const KeyWrite& key_write) override {
    const Json result = co_await write(make_write_key_job(key_write));
    co_return result.as_bool();
  }

  Task<std::string> find_first_waiter(const std::string& key) override {
    const Result result = co_await run_query(
        "SELECT id FROM runs WHERE key = (SELECT run FROM waiters WHERE name = $1 ORDER BY number LIMIT 1)", key);
    co_return result.text();
  }

  /// Autovacuum makes the space free for new runs.
  Task<std::int64_t> prune_runs(Time cutoff, Time now) override {
    std::int64_t pruned = 0;
    for (RunKey after = 0;;) {
      const Json keys = co_await write(make_prune_job(after, cutoff));
      pruned += std::ssize(keys.items());
      if (std::ssize(keys.items()) < prune_batch_size) break;
      after = keys.items().back().as_int();
    }
    co_await run_query("SELECT prune_rest($1)", now);
    co_return pruned;
  }

 private:
  struct ReadJob : BatchWorker::Job {
    Statement statement;
    Result result;
  };

  Task<Keys> find_keys_by_filter(const RunFilter& filter, RunKey before, std::int64_t count) override {
    const Result result =
        co_await run_query("SELECT to_json(keys_by_facets($1, $2, $3, $4, $5))", list_stored_statuses(filter),
                           filter.tenant, filter.workflow, before, count);
    co_return read_integers(result.json());
  }

  Task<Keys> find_keys_by_prefix(const std::string& prefix, RunKey before, std::int64_t count) override {
    const Result result = co_await run_query("SELECT to_json(keys_by_prefix($1, $2, $3))", prefix, before, count);
    co_return read_integers(result.json());
  }

  Task<std::vector<RunRow>> load_matching_runs(const Keys& keys, const RunFilter& filter, std::size_t limit) override {
    const Parameter status = filter.status ? Parameter(enum_to_string(*filter.status)) : Parameter();
    const Result result = co_await run_query(
        "SELECT to_json(run_rows) FROM run_rows WHERE key = ANY ($1) AND status <> 'pruned' "
        "AND status = coalesce($2, status) AND tenant = coalesce($3, tenant) AND workflow = coalesce($4, workflow) "
        "AND left(id, length($5)) = $5 ORDER BY key DESC LIMIT $6",
        keys, status, filter.tenant, filter.workflow, filter.id_prefix,
        static_cast<std::int64_t>(std::min(limit, keys.size())));
    std::vector<RunRow> runs(result.size());
    for (int i = 0; i < result.size(); ++i) runs[i] = read_run(result.json(i));
    co_return runs;
  }

  /// The statement may be sent more than once.
  template <class... Values>
  Task<Result> run_query(std::string_view sql, const Values&... values) {
    auto job = std::make_unique<ReadJob>();
    job->statement = {sql, {to_parameter(values)...}};
    return submit_query(std::move(job));
  }

  Task<Result> submit_query(std::unique_ptr<ReadJob> job) {
    co_await reader_.run_job(*job);
    co_return std::move(job->result);
  }

  void process_reads(BatchWorker::Batch batch, const std::stop_token& stop) {
    std::vector<const Statement*> statements;
    for (const BatchWorker::Job* job : batch) statements.push_back(&static_cast<const ReadJob*>(job)->statement);
    std::vector<Result> results = connection_.run_all(statements, stop);
    for (std::size_t i = 0; i < batch.size(); ++i) static_cast<ReadJob*>(batch[i])->result = std::move(results[i]);
  }

  Task<Json> write(Json job, const std::string* definition = nullptr) {
    start_lease();
    const std::int64_t expiry_count = lease_->get_expiry_count();
    Json result = co_await writer_.write(std::move(job), definition);
    // A result from before the lease expired is correct, but does not prove that this owner still holds the claim.
    if (lease_->get_expiry_count() != expiry_count) lease_->suspend_validity();
    co_return result;
  }

  void start_lease() {
    if (lease_) return;
    lease_.emplace(config_, owner_, [executor = executor_, listener = listener_] {
      if (listener->is_posted.exchange(true)) return;
      stepwell::post(executor, [listener] {
        listener->is_posted = false;
        // Copy the callback, because it may call `subscribe`.
        if (const auto on_change = listener->on_change) on_change();
      });
    });
  }

  Executor executor_;
  ConnectionConfig config_;
  std::int64_t owner_ = generate_owner_id();
  ReconnectingConnection connection_;
  BatchWorker reader_;
  Writer writer_;
  std::shared_ptr<Listener> listener_ = std::make_shared<Listener>();
  std::optional<Lease> lease_;
  std::map<RunKey, std::int64_t> message_counts_;
  std::weak_ptr<bool> poll_in_flight_;
  std::optional<HealthChecker> health_checker_;
};

}  // namespace

std::unique_ptr<Store> open(const Executor& executor, const ConnectionConfig& config, IfMissing if_missing) {
  return std::make_unique<PostgresStore>(
      executor, config, open_database(config, if_missing, store_application_name, config.get_response_timeout()));
}

}  // namespace stepwell::storage::postgres
