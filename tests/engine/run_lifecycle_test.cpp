// The lifecycle of a run: its id, owner and definition; cancel, fork and prune.
#include "payment_fixture.hpp"
#include "support/forwarding_store.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

const std::string two_payment_workflow = R"(
input: {to: {type: string, default: ann}}
steps:
  a: {tool: pay, with: {to: "${{ input.to }}"}}
  b: {needs: [a], tool: pay, with: {to: bob}}
result: ${{ steps.b }})";

TEST_CASE("a reused run id returns the stored result, and is rejected with a different input or context") {
  PaymentFixture fixture;
  fixture.run(two_payment_workflow);
  CHECK(get_result(fixture.run(two_payment_workflow, R"({"to": "ann"})"_json)) == "paid bob");
  CHECK(get_thrown_error_code([&] { fixture.run(two_payment_workflow, R"({"to": "cy"})"_json); }) == "id_taken");
  CHECK(get_thrown_error_code([&] {
          fixture.run(two_payment_workflow, Json(), RunOptions().context(Json().with("user", "x")));
        }) == "id_taken");
  CHECK(fixture.format_ledger() == "pay ann, pay bob");
}

TEST_CASE("invalid input is rejected before a store is created") {
  PaymentFixture fixture;
  CHECK(get_thrown_error_code([&] { fixture.run(two_payment_workflow, R"({"to": 5})"_json); }) == "invalid_input");
  CHECK_FALSE(std::filesystem::exists(fixture.options.db));
}

TEST_CASE("a run has one owner for as long as its step takes") {
  ToolLatch latch;
  PaymentFixture fixture;
  fixture.before_effect = latch.make_hook();
  auto run = fixture.run_in_background(two_payment_workflow);
  REQUIRE(latch.wait_for_arrivals(1));
  Engine other_engine(fixture.tools, fixture.options);
  fixture.advance_clock(45s);
  CHECK(get_thrown_error_code([&] { other_engine.resume("r"); }) == "owned");
  CHECK(get_thrown_error_code([&] { other_engine.decide("r", "a", Decision::did_not_happen()); }) == "not_waiting");
  latch.release();
  CHECK(get_result(run.get()) == "paid bob");
  CHECK(fixture.format_ledger() == "pay ann, pay bob");
}

TEST_CASE("an interrupt or a cancel lets the effect in flight finish, and starts no other") {
  ToolLatch latch;
  PaymentFixture fixture;
  fixture.before_effect = latch.make_hook();
  const bool is_cancel = GENERATE(true, false);
  fixture.options.on_event = [&latch](const RunInfo&, const Event& event) {
    if (event.kind == Event::Kind::stop_requested) latch.release();
  };
  auto run = fixture.run_in_background(two_payment_workflow);
  REQUIRE(latch.wait_for_arrivals(1));
  if (is_cancel) {
    CHECK(Engine(fixture.tools, fixture.options).cancel("r").status == Status::cancelled);
  } else {
    fixture.engine().interrupt();
    fixture.engine().show("r");
    latch.release();
  }
  const RunState state = run.get();
  CHECK(state.status == (is_cancel ? Status::cancelled : Status::interrupted));
  CHECK(state.waiting.empty());
  CHECK(fixture.format_ledger() == "pay ann");

  fixture.restart();
  CHECK(fixture.resume().status == (is_cancel ? Status::cancelled : Status::succeeded));
  CHECK(fixture.effects.size() == (is_cancel ? 1 : 2));
}

/// Delays the result of `claim_due_runs` until a cancel has sent its message and read the run as running.
class DelayedClaimStore : public ForwardingStore {
 public:
  DelayedClaimStore(std::shared_ptr<Store> inner, std::atomic<bool>& has_claimed)
      : ForwardingStore(std::move(inner)), has_claimed_(has_claimed) {}

  Task<std::vector<storage::ClaimedRun>> claim_due_runs(const storage::ClaimRequest& request) override {
    auto runs = co_await ForwardingStore::claim_due_runs(request);
    has_claimed_ = true;
    while (!has_sent_message_ || lookup_count_ == 0) co_await lookup_condition_.wait();
    co_return runs;
  }
  Task<bool> send_message(storage::RunKey run, const storage::InboxMessage& message, Time now) override {
    has_sent_message_ = true;
    return ForwardingStore::send_message(run, message, now);
  }
  Task<std::optional<storage::RunRow>> find_run(const std::string& id) override {
    lookup_count_ += static_cast<int>(has_sent_message_);
    lookup_condition_.notify_all();
    return ForwardingStore::find_run(id);
  }

 private:
  std::atomic<bool>& has_claimed_;
  bool has_sent_message_ = false;
  int lookup_count_ = 0;
  AsyncConditionVariable lookup_condition_;
};

TEST_CASE("a cancel does not block the worker of the same engine, which has just claimed the run") {
  std::atomic<bool> has_claimed = false;
  PaymentFixture fixture;
  fixture.options.store = [&](const Executor& executor) {
    return std::make_unique<DelayedClaimStore>(
        storage::open_store(executor, fixture.options.db, storage::IfMissing::create), has_claimed);
  };
  fixture.run(two_payment_workflow, {}, RunOptions().detach());
  const std::jthread worker([&engine = fixture.engine()] { engine.work(1); });
  CHECK(wait_until([&] { return has_claimed.load(); }));
  CHECK(fixture.engine().cancel("r").status == Status::cancelled);
  CHECK(fixture.format_ledger().empty());
  fixture.engine().interrupt();
}

/// Sends a late decision to the first run, and calls `on_claim` when the worker claims it.
class LateMessageStore : public ForwardingStore {
 public:
  LateMessageStore(std::shared_ptr<Store> inner, std::function<void()> on_claim)
      : ForwardingStore(std::move(inner)), on_claim_(std::move(on_claim)) {}

  Task<std::vector<std::string>> list_due_queues(Time now) override {
    co_await send_message(1, {"a#answer", R"({"path": "a", "yes": true, "value": "late"})"}, now);
    co_return co_await ForwardingStore::list_due_queues(now);
  }
  Task<std::vector<storage::ClaimedRun>> claim_due_runs(const storage::ClaimRequest& request) override {
    on_claim_();
    return ForwardingStore::claim_due_runs(request);
  }

 private:
  std::function<void()> on_claim_;
};

TEST_CASE("a cancelled run stays cancelled when a late message wakes it during an interrupt") {
  PaymentFixture fixture;
  fixture.options.store = [&fixture](const Executor& executor) {
    return std::make_unique<LateMessageStore>(
        storage::open_store(executor, fixture.options.db, storage::IfMissing::create),
        [&fixture] { fixture.engine().interrupt(); });
  };
  fixture.run("steps:\n  a: {ask: Now?}");
  fixture.engine().cancel("r");
  fixture.engine().work(1);
  CHECK(std::ranges::count(fixture.engine().events("r"), Event::Kind::run_resumed, &Event::kind) == 2);
  CHECK(fixture.engine().show("r").status == Status::cancelled);
}

TEST_CASE("a run keeps the definition that it started with, and that of the files it uses") {
  PaymentFixture fixture;
  const std::string outer_workflow = "steps:\n  go: {ask: Now?}\n  inner: {needs: [go], workflow: inner.yaml}";
  fixture.directory.write("inner.yaml", "steps:\n  a: {tool: pay, with: {to: ann}}");
  fixture.run(outer_workflow);
  fixture.restart();
  fixture.decide("go", Decision::answer("yes"));

  SECTION("when they are edited") {
    fixture.directory.write("inner.yaml", "steps:\n  a: {tool: pay, with: {to: eve}}");
    fixture.run(outer_workflow);
  }
  SECTION("when they are deleted") {
    std::filesystem::remove(fixture.directory / "inner.yaml");
    std::filesystem::remove(fixture.directory / "flow.yaml");
    fixture.resume();
  }
  SECTION("a program with a mismatched tool cannot resume it, and leaves it unchanged") {
    Tools changed_tools;
    CHECK(get_thrown_error_code([&] { Engine(changed_tools, fixture.options).resume("r"); }) == "tool_mismatch");
    changed_tools.add({"pay"}, [](int cents) { return cents; });
    CHECK(get_thrown_error_code([&] { Engine(changed_tools, fixture.options).resume("r"); }) == "tool_mismatch");
    fixture.resume();
  }
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a resumed run sees exactly the same values as an uninterrupted one") {
  PaymentFixture fixture;
  const Json edge_values = R"({"big": 9007199254740993, "tiny": 5e-324, "third": 0.30000000000000004, "nul": "a\u0000b",
                       "text": "{\"looks\": \"like JSON\"}", "empty": {}, "none": null})"_json;
  fixture.tools.add({"edge_values", "", Effect::none}, [&edge_values] { return Json(edge_values); });
  fixture.tools.add({"text", "", Effect::none}, [] { return std::string("12\0z", 4); });
  fixture.run("steps:\n  a: {tool: edge_values}\n  b: {tool: text}\n  c: {needs: [a, b], ask: Now?}");
  fixture.restart();
  fixture.decide("c", Decision::answer("yes"));
  const Json result = get_result(fixture.resume());
  CHECK(result["a"].dump() == edge_values.dump());
  CHECK(result["b"] == std::string("12\0z", 4));
}

TEST_CASE("a fork keeps earlier outputs, and repeats an effect only with repeat_effects") {
  PaymentFixture fixture;
  const std::string yaml = R"(
steps:
  a: {tool: pay, with: {to: ann}}
  b: {tool: look, with: {to: "${{ steps.a }}"}}
)";
  fixture.run(yaml);
  Fork fork("b");
  SECTION("from a later step, onto an edited workflow") {
    fork.workflow = fixture.load(yaml + "  c: {tool: pay, with: {to: \"${{ steps.b }}\"}}");
    CHECK(fixture.engine().fork("r", fork).status == Status::succeeded);
    CHECK(fixture.format_ledger() == "pay ann, pay saw paid ann");
  }
  SECTION("from the effect") {
    fork.from = "a";
    CHECK(get_thrown_error_code([&] { fixture.engine().fork("r", fork); }) == "would_repeat_effects");
    fork.repeat_effects = true;
    fixture.engine().fork("r", fork);
    CHECK(fixture.format_ledger() == "pay ann, pay ann");
  }
  SECTION("onto a workflow whose type the kept output does not match") {
    fork.workflow = fixture.load("steps:\n  a: {prompt: Go, output: {n: integer}}\n  b: {result: '${{ steps.a.n }}'}");
    fixture.script("[]");
    CHECK(get_thrown_error_code([&] { fixture.engine().fork("r", fork); }) == "invalid_usage");
  }
}

TEST_CASE("only one of an unfinished run and its fork executes the remaining effects") {
  PaymentFixture fixture;
  fixture.run("steps:\n  a: {ask: Now?}\n  b: {needs: [a], tool: pay, with: {to: ann}}");
  Fork fork("a");
  fork.repeat_effects = GENERATE(false, true);
  fixture.engine().fork("r", fork, RunOptions().id("f"));
  const auto answer_and_resume = [&fixture](const std::string& id) {
    fixture.engine().decide(id, "a", Decision::answer("yes"));
    return fixture.engine().resume(id);
  };
  const bool fork_is_first = GENERATE(false, true);
  CHECK(answer_and_resume(fork_is_first ? "f" : "r").status == Status::succeeded);
  const RunState second = answer_and_resume(fork_is_first ? "r" : "f");
  if (!fork.repeat_effects) CHECK(get_error_code(second) == "would_repeat_effects");
  CHECK(fixture.effects.size() == (fork.repeat_effects ? 2 : 1));
}

TEST_CASE("prune deletes old finished runs, and keeps their ids reserved") {
  PaymentFixture fixture;
  fixture.run(two_payment_workflow);
  fixture.run("steps:\n  a: {ask: Well?}", Json(), RunOptions().id("waiting"));
  fixture.advance_clock(48h);
  fixture.run(two_payment_workflow, Json(), RunOptions().id("new"));
  CHECK(fixture.engine().prune(24h) == 1);
  CHECK(fixture.engine().list().size() == 2);
  CHECK(get_thrown_error_code([&] { fixture.run(two_payment_workflow); }) == "pruned");
  CHECK(fixture.effects.size() == 4);
}

TEST_CASE("plain SQL reads the messages") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("look", "ann") + "- done");
  fixture.run("steps:\n  a: {instructions: Be brief, prompt: Go, tools: [look]}");
  CHECK(run_sqlite_query(
            fixture.options.db,
            "SELECT group_concat(path || ' ' || role || ' ' || text, '|') FROM messages WHERE run_id = 'r'") ==
        "a system Be brief|a user Go|a assistant |a/call1 tool saw ann|a assistant done");
}

TEST_CASE("the store grows linearly with the conversation") {
  const auto measure_store_bytes = [](int turns) {
    PaymentFixture fixture;
    fixture.tools.add({"page", "", Effect::none},
                      [](const Payment& payment) { return payment.to + std::string(5000, 'x'); });
    std::string script;
    for (int i = 0; i < turns; ++i) script += make_call_turn("page", "p" + std::to_string(i));
    fixture.script(script + "- done");
    fixture.run("steps:\n  a: {prompt: Go, tools: [page], limits: {turns: 999}}");
    fixture.restart();
    return static_cast<double>(std::filesystem::file_size(fixture.options.db));
  };
  CHECK(measure_store_bytes(200) - measure_store_bytes(100) < 100 * 5000 * 1.5);
}

TEST_CASE("runs share a budget") {
  PaymentFixture fixture;
  fixture.script("- ok");
  const auto budget = std::make_shared<Budget>(Budget{.limits = {.turns = 2}});
  const auto run_with_budget = [&](const char* id) {
    return fixture.run("steps:\n  a: {prompt: Go}", Json(), RunOptions().id(id).budget(budget));
  };
  CHECK(run_with_budget("1").status == Status::succeeded);
  CHECK(run_with_budget("2").status == Status::succeeded);
  CHECK(get_error_code(run_with_budget("3")) == "limit_exceeded");
}

}  // namespace
}  // namespace stepwell::test
