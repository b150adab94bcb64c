#include "simulated_connection.hpp"

#include <algorithm>
#include <ranges>

#include <stepwell/base/error.hpp>

#include "run_queue.hpp"

namespace stepwell::simulation {
namespace {

using namespace storage;

std::vector<Claim> list_claims(const std::optional<Claim>& claim) {
  return claim ? std::vector{*claim} : std::vector<Claim>();
}

class SimulatedConnection final : public Store {
 public:
  SimulatedConnection(SimulatedStore& store, ConnectionOptions& options, SimulatedProcess& process)
      : store_(store), options_(options), process_(process), owner_id_(std::ssize(store.owners) + 1) {
    store_.owners.push_back(&process);
  }
  ~SimulatedConnection() override { options_.subscribers.erase(owner_id_); }

  Task<std::optional<Claim>> create_run(const RunIdentity& identity, const std::string& definition,
                                        const std::vector<EventRow>& rows, const RunScheduling& scheduling) override {
    // Creations are applied in the order of the calls.
    const std::int64_t ticket = requested_creation_count_++;
    const std::exception_ptr error = co_await catch_store_error(send_request());
    while (ended_creation_count_ < ticket) co_await creation_ended_.wait();
    ++ended_creation_count_;
    creation_ended_.notify_all();
    if (error) std::rethrow_exception(error);

    const std::optional<Claim> claim = store_.create_run(process_, identity, rows, scheduling);
    if (claim) store_.definitions[identity.definition] = definition;
    co_await receive_response_or_abandon(list_claims(claim));
    co_return claim;
  }

  Task<std::optional<Claim>> claim_run(RunKey key, Time /*now*/) override {
    co_await send_request();
    StoredRun& run = store_.get_run(key);
    std::optional<Claim> claim;
    if (run.owner == &process_ || !store_.is_alive(run.owner)) claim = store_.assign_claim(process_, run);
    co_await receive_response_or_abandon(list_claims(claim));
    co_return claim;
  }

  Task<CommitResult> commit(const Commit& commit) override {
    co_await send_request();
    StoredRun& run = store_.get_run(commit.claim.run);
    const std::size_t first_index = run.journal.size();
    const CommitResult result = store_.apply_commit(commit);
    const std::size_t end_index = run.journal.size();
    if (run.ready_at || !result.woken_waiters.empty()) send_hints();
    co_await receive_response();
    for (std::size_t i = first_index; i < end_index; ++i) run.journal[i].acknowledged_to = &process_;
    co_return result;
  }

  /// Never fails while the process is alive, because a real store retries this write until it succeeds.
  Task<> abandon_claim(Claim claim, Time now, Duration delay) override {
    co_await simulate_latency();
    store_.abandon_claim(claim, now, delay);
  }

  bool has_valid_lease() const override { return get_time() >= process_.partitioned_until + Duration(100); }
  std::int64_t get_owner_id() const override { return owner_id_; }

  Task<std::vector<std::int64_t>> filter_live_owners(const std::vector<std::int64_t>& owner_ids) override {
    co_await simulate_latency();
    const auto is_alive = [this](std::int64_t id) { return store_.is_alive(store_.owners.at(id - 1)); };
    co_return owner_ids | std::views::filter(is_alive) | std::ranges::to<std::vector>();
  }

  Task<> check_writable() override {
    if (!has_write_failed_) co_return;
    co_await send_request();
    has_write_failed_ = false;
  }

  Task<std::vector<std::string>> list_due_queues(Time now) override {
    throw_if_crashed();
    co_return simulation::list_due_queues(store_, now);
  }

  Task<std::vector<ClaimedRun>> claim_due_runs(const ClaimRequest& request) override {
    co_await send_request();
    std::vector<ClaimedRun> claimed;
    std::vector<Claim> claims;
    for (ClaimRequest next = request; claimed.size() < request.limit;) {
      StoredRun* run = find_next_run(store_, next);
      if (run == nullptr) break;
      if (options_.on_claim) options_.on_claim(process_, *run, request);
      if (run->owner == nullptr) next.last_tenant = run->run_row.identity.tenant;
      claims.push_back(store_.assign_claim(process_, *run));
      claimed.push_back({store_.make_run_row(*run), claims.back(), run->scheduling.queue});
      claimed.back().row.last_event.reset();
    }
    co_await receive_response_or_abandon(std::move(claims));
    co_return claimed;
  }

  Task<std::vector<QueueStatistics>> read_queue_statistics(Time now) override {
    co_await simulate_latency();
    co_return compute_queue_statistics(store_, now);
  }

  Task<> write_tenant_limits(const std::string& tenant, const storage::TenantLimits& limits) override {
    co_await send_request();
    store_.tenants[tenant].limits = limits;
    co_await receive_response();
  }

  void subscribe(std::function<void()> on_change) override { options_.subscribers[owner_id_] = std::move(on_change); }

  Task<bool> send_message(RunKey key, const InboxMessage& message, Time now) override {
    co_await send_request();
    StoredRun& run = store_.get_run(key);
    const bool is_new = !std::ranges::contains(run.inbox, message.name, &InboxMessage::name);
    if (is_new) {
      if (!options_.accepts_message(run, message)) throw_store_error();
      run.inbox.push_back(message);
      mark_ready(run, now);
      send_hints();
    }
    co_await receive_response();
    co_return is_new;
  }

  Task<std::vector<InboxMessage>> read_inbox(RunKey key, std::size_t offset) override {
    co_await simulate_latency();
    co_return store_.get_run(key).inbox | std::views::drop(offset) | std::ranges::to<std::vector>();
  }

  Task<PolledChanges> poll_changes() override {
    co_await simulate_latency();
    PolledChanges changes;
    for (const StoredRun& run : store_.runs) {
      const std::int64_t version = std::ssize(run.inbox) + run.epoch;
      if (std::exchange(polled_versions_[run.run_row.key], version) != version) changes.runs.push_back(run.run_row.key);
    }
    for (const Waiter& waiter : store_.keys.list_woken_waiters()) {
      if (store_.get_run(waiter.run).owner == &process_) changes.woken_waiters.push_back(waiter);
    }
    co_return changes;
  }

  Task<std::optional<RunRow>> find_run(const std::string& id) override {
    co_await simulate_latency();
    const StoredRun* run = store_.find_run(id);
    if (run == nullptr) co_return std::nullopt;
    co_return store_.make_run_row(*run);
  }

  Task<std::vector<EventRow>> read_events(RunKey key, std::int64_t first_seq, std::size_t limit) override {
    co_await simulate_latency();
    const auto& journal = store_.get_run(key).journal;
    co_return journal | std::views::drop(first_seq) | std::views::take(std::min(limit, journal.size())) |
        std::views::transform(&StoredEvent::row) | std::ranges::to<std::vector>();
  }

  Task<std::string> read_definition(const std::string& hash) override { co_return store_.definitions.at(hash); }

  Task<std::string> read_key(const std::string& name, Time now) override {
    co_await simulate_latency();
    co_return store_.keys.read_key(name, now);
  }

  Task<bool> write_key(const KeyWrite& write) override {
    co_await send_request();
    const bool is_written = store_.keys.write_key(write);
    co_await receive_response();
    co_return is_written;
  }

  Task<std::string> find_first_waiter(const std::string& key) override {
    co_await simulate_latency();
    const auto queue = store_.keys.queues.find(key);
    if (queue == store_.keys.queues.end()) co_return std::string();
    co_return store_.get_run(queue->second.front().run).run_row.identity.id;
  }

  Task<std::vector<RunRow>> list_runs(const storage::RunFilter& /*filter*/) override {
    throw std::logic_error("not simulated");
  }
  Task<std::int64_t> prune_runs(Time /*cutoff*/, Time /*now*/) override { throw std::logic_error("not simulated"); }

 private:
  Time get_time() const { return store_.clock.get_monotonic_time(); }
  [[noreturn]] static void throw_store_error() { throw StoreError("simulated"); }
  void throw_if_crashed() const {
    if (process_.has_crashed) throw_store_error();
  }
  static Task<std::exception_ptr> catch_store_error(Task<> task) {
    try {
      co_await std::move(task);
    } catch (const StoreError&) {
      co_return std::current_exception();
    }
    co_return nullptr;
  }

  Task<> simulate_latency() {
    co_await store_.clock.sleep(options_.random.draw_duration_ms(1, 4));
    while (get_time() < process_.partitioned_until) {
      co_await store_.clock.sleep(process_.partitioned_until - get_time());
    }
    throw_if_crashed();
  }
  /// Either half of a write can fail: the request before it is applied, or the response after.
  Task<> send_request() {
    options_.on_write(process_);
    co_await simulate_latency();
    if (options_.random.draw_int(1, 2000) > options_.write_faults_per_1000) co_return;
    has_write_failed_ = true;
    ++options_.failed_write_count;
    throw_store_error();
  }
  Task<> receive_response() { return send_request(); }
  Task<> receive_response_or_abandon(std::vector<Claim> claims) {
    const std::exception_ptr error = co_await catch_store_error(receive_response());
    if (!error) co_return;
    throw_if_crashed();
    for (const Claim& claim : claims) store_.abandon_claim(claim, store_.clock.now(), Duration::zero());
    std::rethrow_exception(error);
  }

  void send_hints() {
    if (!options_.sends_hints) return;
    for (const auto& [owner_id, on_change] : options_.subscribers) {
      if (on_change && store_.is_alive(store_.owners[owner_id - 1]) && options_.random.draw_bool(67)) on_change();
    }
  }

  SimulatedStore& store_;
  ConnectionOptions& options_;
  SimulatedProcess& process_;
  std::int64_t owner_id_;
  bool has_write_failed_ = false;
  std::int64_t requested_creation_count_ = 0;
  std::int64_t ended_creation_count_ = 0;
  AsyncConditionVariable creation_ended_;
  std::map<RunKey, std::int64_t> polled_versions_;  // as of the last `poll_changes`
};

}  // namespace

std::unique_ptr<storage::Store> connect_to_store(SimulatedStore& store, ConnectionOptions& options,
                                                 SimulatedProcess& process) {
  return std::make_unique<SimulatedConnection>(store, options, process);
}

}  // namespace stepwell::simulation
