// Crashes a run at every prefix of its journal, on each store, and compares the outcome with an uninterrupted run.
#include <format>
#include <map>
#include <semaphore>

#include <stepwell/base/text.hpp>

#include "crash_scenarios.hpp"
#include "payment_fixture.hpp"
#include "support/forwarding_store.hpp"
#include "support/postgres_schema.hpp"
#include "support/skip.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

/// The process crashes with exactly `row_count` rows in the journal. If `is_immediate`, it crashes as soon as the last
/// row is durable, before the commit is acknowledged. Otherwise it acts on every row, and crashes at the next write.
struct CrashPoint {
  std::int64_t row_count = INT64_MAX;
  bool is_immediate = false;
  bool has_occurred = false;
};

class CrashingStore final : public ForwardingStore {
 public:
  CrashingStore(std::shared_ptr<Store> inner, CrashPoint& crash) : ForwardingStore(std::move(inner)), crash_(crash) {}

  Task<std::optional<storage::Claim>> create_run(const storage::RunIdentity& identity, const std::string& definition,
                                                 const std::vector<storage::EventRow>& rows,
                                                 const storage::RunScheduling& scheduling) override {
    auto claim = co_await ForwardingStore::create_run(identity, definition, rows, scheduling);
    if (claim && crash_.is_immediate && crash_.row_count == std::ssize(rows)) throw_crash();
    co_return claim;
  }

  Task<storage::CommitResult> commit(const storage::Commit& original) override {
    if (has_crashed_) throw_crash();
    storage::Commit truncated = original;
    std::int64_t row_count = truncated.next_seq;
    std::size_t write_count = 0;
    const auto is_before_crash = [&](bool is_row) {
      return crash_.has_occurred || row_count < crash_.row_count || !(is_row || crash_.is_immediate);
    };
    while (write_count < truncated.writes.size() && is_before_crash(truncated.writes[write_count].row.has_value())) {
      row_count += static_cast<int>(truncated.writes[write_count++].row.has_value());
    }
    const bool is_truncated = write_count < truncated.writes.size() || (truncated.release && !is_before_crash(true));
    truncated.writes.resize(write_count);
    if (is_truncated) truncated.release.reset();
    row_count += static_cast<int>(truncated.release.has_value());

    storage::CommitResult result = co_await ForwardingStore::commit(truncated);
    if (is_truncated || (crash_.is_immediate && !is_before_crash(true))) throw_crash();
    co_return result;
  }

  Task<> abandon_claim(storage::Claim /*claim*/, Time /*now*/, Duration /*delay*/) override { throw_crash(); }

 private:
  [[noreturn]] void throw_crash() {
    has_crashed_ = crash_.has_occurred = true;
    throw StoreError("crashed");
  }

  CrashPoint& crash_;
  bool has_crashed_ = false;
};

/// The externally observable outcome of a run.
struct ObservedOutcome {
  Json state;
  std::multiset<std::string> messages;
  std::multiset<std::string> effects;
  std::size_t request_count = 0;
  std::int64_t row_count = 0;
  bool has_one_key_per_call = true;
  bool has_crashed = false;
};

class CrashTrial {
 public:
  CrashTrial(const CrashScenario& scenario, const std::string& db, std::string id, CrashPoint crash)
      : scenario_(scenario), id_(std::move(id)), crash_(crash) {
    fixture_.script(scenario.script);
    fixture_.options.store = [this, db](const Executor& executor) {
      return std::make_unique<CrashingStore>(storage::open_store(executor, db, storage::IfMissing::create), crash_);
    };
    inject_scenario_failures(fixture_.options);
    fixture_.after_effect = [](const Payment& payment, Call& call) {
      if (payment.to == "flaky" && call.attempt() == 1) throw std::runtime_error("connection reset");
    };
  }

  ObservedOutcome run_to_completion() {
    const Workflow workflow = fixture_.load(scenario_.workflow);
    // A tenant for each trial isolates its business keys, caches and sessions.
    const RunOptions options = RunOptions().id(id_).session(scenario_.session).context(Json().with("tenant", id_));
    RunState state;
    for (int round = 0; round < 30 && !is_finished(state.status); ++round) {
      try {
        // A finished run is not run again after a crash, because that would retry a failed one.
        if (state.status == Status::interrupted) state = fixture_.engine().show(id_);
        if (!is_finished(state.status)) state = fixture_.engine().run(workflow, Json(), options);
        for (const Wait& wait : state.waiting) handle_wait(fixture_, id_, wait);
      } catch (const Error& error) {
        if (std::string_view(error.what()) != "crashed") throw;
        fixture_.restart();
        state.status = Status::interrupted;
      }
    }
    return collect_outcome(state);
  }

 private:
  ObservedOutcome collect_outcome(const RunState& state) {
    ObservedOutcome observed{.state = Json().with("status", to_json(state.status)).with("result", state.result),
                             .request_count = fixture_.requests.size(),
                             .has_crashed = crash_.has_occurred};
    observed.state = observed.state.with("turns", state.usage.turns).with("tool_calls", state.usage.tool_calls);
    if (state.error) observed.state = observed.state.with("error", state.error->code);

    const std::vector<Event> events = fixture_.engine().events(id_);
    observed.row_count = std::ssize(events);
    const Json history = history_of(events);
    for (const Json& message : history.items()) {
      const std::string path = message["path"].text();
      if (!path.contains("/reconcile")) observed.messages.insert(path + ": " + message["text"].text());
    }
    for (const auto& effect : fixture_.effects.all()) observed.effects.insert(effect.tool + ' ' + effect.to);

    std::map<std::string, std::string> keys;
    for (const auto& attempt : fixture_.attempts.all()) {
      observed.has_one_key_per_call &= keys.emplace(attempt.path, attempt.key).first->second == attempt.key;
    }
    return observed;
  }

  const CrashScenario& scenario_;
  std::string id_;
  CrashPoint crash_;
  PaymentFixture fixture_;
};

void check_every_crash_point(const std::string& db) {
  for (const CrashScenario& scenario : crash_scenarios) {
    CAPTURE(scenario.name);
    const ObservedOutcome baseline = CrashTrial(scenario, db, scenario.name, {}).run_to_completion();
    CHECK(baseline.state["status"] == scenario.expected_status);
    CHECK(join_strings(baseline.effects, ", ") == scenario.expected_effects);

    std::int64_t crash_count = 0;
    for (const bool is_immediate : {true, false}) {
      // Trials mostly wait for I/O, so several run concurrently.
      static std::counting_semaphore<> permits(8);
      std::vector<std::future<ObservedOutcome>> trials;
      for (std::int64_t row_count = 1; row_count <= baseline.row_count; ++row_count) {
        trials.push_back(std::async(std::launch::async, [&, row_count] {
          permits.acquire();
          const std::shared_ptr<void> permit_guard(nullptr, [](void*) { permits.release(); });
          return CrashTrial(scenario, db, std::format("{} {} {}", scenario.name, row_count, is_immediate),
                            {row_count, is_immediate})
              .run_to_completion();
        }));
      }
      for (std::int64_t row_count = 1; row_count <= baseline.row_count; ++row_count) {
        CAPTURE(row_count, is_immediate);
        const ObservedOutcome observed = trials[row_count - 1].get();
        crash_count += static_cast<int>(observed.has_crashed);
        CHECK(observed.state == baseline.state);
        CHECK(observed.effects == baseline.effects);
        CHECK(observed.messages == baseline.messages);
        CHECK(observed.has_one_key_per_call);
        CHECK(observed.request_count <= baseline.request_count + scenario.concurrent_agent_count);
      }
    }
    // The row count varies slightly when steps run concurrently.
    CHECK(crash_count >= 2 * baseline.row_count - 8);
  }
}

/// Simulates an owner that is suspended just after it commits its first intent, while an operator resolves the call as
/// not happened.
class SuspendedOwnerStore final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  Task<storage::CommitResult> commit(const storage::Commit& commit) override {
    storage::CommitResult result = co_await ForwardingStore::commit(commit);
    const storage::InboxMessage resolution{"a#doubt1", R"({"path": "a", "yes": false})"};
    is_lease_expired_ = co_await send_message(commit.claim.run, resolution, Time());
    co_return result;
  }
  bool has_valid_lease() const override { return !is_lease_expired_; }

 private:
  bool is_lease_expired_ = false;
};

TEST_CASE("an owner that was suspended skips an attempt that an operator has already resolved") {
  PaymentFixture fixture;
  fixture.options.store = [&fixture](const Executor& executor) {
    return std::make_unique<SuspendedOwnerStore>(
        storage::open_store(executor, fixture.options.db, storage::IfMissing::create));
  };
  fixture.after_effect = make_failing_hook(1);
  CHECK(format_waits(fixture.run("steps:\n  a: {tool: pay, with: {to: ann}}")) == "in_doubt at a");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a crash at any prefix of the journal changes nothing, on SQLite") {
  const TemporaryDirectory directory;
  check_every_crash_point(directory / "store.db");
}

// Under AddressSanitizer it takes minutes. There, the SQLite case covers the engine, and `storage` this store.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a crash at any prefix of the journal changes nothing, on PostgreSQL") {
  if (!PostgresSchema::is_available()) {
    skip_test("STEPWELL_TEST_POSTGRES is not set");
    return;
  }
  const PostgresSchema schema;
  check_every_crash_point(schema.url());
}
#endif

}  // namespace
}  // namespace stepwell::test
