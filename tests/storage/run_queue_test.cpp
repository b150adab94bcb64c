// The order in which every store gives out due runs, and tenants' limits.
#include <format>
#include <list>

#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

/// Returns `count` runs of `tenant`, whose ids sort in their order.
std::vector<RunSpecification> make_run_specifications(const std::string& tenant, int count,
                                                      const std::string& queue = "d") {
  std::vector<RunSpecification> runs;
  runs.reserve(count);
  for (int i = 0; i < count; ++i) runs.push_back({std::format("{}{:04}", tenant, i), tenant, queue});
  return runs;
}

ON_EACH_STORE("tenants take turns in the cyclic order of their names") {
  for (const char* id : {"a1", "a2", "a3", "a4", "c1", "c2", "b1"})
    store.queue_run({id, std::string(1, id[0]), id[1] == '2' ? "e" : "d"});
  store.queue_run({"default"});
  const auto [last_tenant, expected] = GENERATE(
      table<std::optional<std::string>, Strings>({{std::nullopt, {"default", "a1", "b1", "c1", "a2", "c2", "a3"}},
                                                  {"", {"a1", "b1", "c1", "default", "a2", "c2", "a3"}},
                                                  {"b", {"c1", "default", "a1", "b1", "c2", "a2", "a3"}},
                                                  {"z", {"default", "a1", "b1", "c1", "a2", "c2", "a3"}}}));
  CHECK(store.claim_due({"d", "e"}, 0, 2).empty());
  CHECK(store.claim_due({.queues = {"d", "e"}, .last_tenant = last_tenant, .limit = 7}) == expected);
  CHECK(store.claim_due({.queues = {"d", "e"}, .last_tenant = "a", .limit = SIZE_MAX}) == Strings{"a4"});
}

ON_EACH_STORE("priority orders a tenant's runs, and does not take another tenant's turn") {
  store.queue_run({"old", "a"}, 10);
  store.queue_run({"low", "a", "d", -100ms}, 1);
  store.queue_run({"high", "a", "e", 100ms}, 50);
  store.queue_run({"high but late", "a", "d", 100ms}, 111);
  store.release(store.create_scheduled_run({"timer", "a", "d", 100ms}), 1, Status::waiting, ms(60));
  store.queue_run({"other", "b", "d", -1h}, 999);
  CHECK(store.claim_due({"d", "e"}, 9, 60) == Strings{"high", "other", "timer", "old", "high but late", "low"});
}

ON_EACH_STORE("ready runs are due although the clock has stepped back, and timers are not") {
  store.queue_run({"queued"}, 1000);
  store.release(store.create_run("interrupted"), 1, Status::interrupted, ms(5000), 1001);
  store.wait(store->abandon_claim(store.create_run("abandoned"), ms(1002), 0ms));
  const Claim addressee = store.create_run("addressee");
  store.release(addressee, 1, Status::waiting, ms(5000));
  store.wait(store->send_message(addressee.run, {"message", ""}, ms(1003)));
  store.release(store.create_run("sleeping"), 1, Status::waiting, ms(999));

  CHECK(store.list_due_queues(0) == Strings{"d"});
  CHECK(store.claim_due({"d"}, 9, 0) == Strings{"queued", "interrupted", "abandoned", "addressee"});
  CHECK(store.list_due_queues(0).empty());
  CHECK(store.claim_due({"d"}, 9, 9999) == Strings{"sleeping"});
}

ON_EACH_STORE("a message does not move a queued run back in its queue") {
  const RunKey first = store.queue_run({"first"}, 1);
  store.queue_run({"second"}, 2);
  store.wait(store->send_message(first, {"message", ""}, ms(3)));
  CHECK(store.claim_due({"d"}, 9, 3) == Strings{"first", "second"});
}

ON_EACH_STORE("a release can move a run to another queue") {
  store.commit({.claim = store.create_run("r"),
                .next_seq = 1,
                .release = {{.row = make_row("last"), .status = Status::queued, .queue = "d+keys"}}});
  CHECK(store.list_due_queues(0) == Strings{"d+keys"});
  CHECK(store.claim_due({"d"}, 9, 0).empty());
  const ClaimedRun claimed = store.wait(store->claim_due_runs({.queues = {"d+keys"}, .limit = 1})).at(0);
  CHECK(claimed.queue == "d+keys");
  store.release(claimed.claim, 2, Status::queued);
  CHECK(store.list_due_queues(0) == Strings{"d+keys"});
}

ON_EACH_STORE("an excluded lane gives no run, not even a dead owner's") {
  fixture.run_as_crashing_owner(
      [](BlockingStore& crashing_owner) { crashing_owner.create_scheduled_run({"orphan", "a", "d"}); });
  REQUIRE(wait_until([&] { return store.list_due_queues(0) == Strings{"d"}; }));
  for (const char* id : {"ad", "ae", "bd"}) store.queue_run({id, std::string(1, id[0]), std::string(1, id[1])});
  CHECK(store.claim_due({.queues = {"d", "e"}, .excluded_lanes = {{"a", "d"}}, .limit = 9}) == Strings{"ae", "bd"});
  CHECK(store.claim_due({"d"}, 9, 0) == Strings{"orphan", "ad"});
}

ON_EACH_STORE("a backlog of due timers hides neither another tenant's nor another queue's") {
  store.create_released_runs(make_run_specifications("a", 1100), Status::waiting, ms(10));
  store.create_released_runs(make_run_specifications("b", 2), Status::waiting, ms(20));
  store.create_released_runs(make_run_specifications("c", 1), Status::waiting, ms(99));
  store.create_released_runs(make_run_specifications("e", 1, "e"), Status::waiting, ms(20));
  CHECK(store.claim_due({"e"}, 1, 20) == Strings{"e0000"});
  CHECK(store.claim_due({"d"}, 6, 20) == Strings{"a0000", "b0000", "a0001", "b0001", "a0002", "a0003"});
  CHECK(store.claim_due({"d"}, 2000, 20).size() == 1096);
}

ON_EACH_STORE("queue statistics count each tenant's due runs once") {
  store.queue_run({"queued", "b", "d", 1h}, 30);
  store.queue_run({"in another queue", "b", "e"}, 40);
  store.release(store.create_scheduled_run({"due timer", "b"}), 1, Status::waiting, ms(20));
  store.release(store.create_scheduled_run({"later timer", "c"}), 1, Status::waiting, ms(51));
  const Claim holder = store.create_scheduled_run({.id = "holder", .tenant = "c", .key_queue = "k"});
  const Claim waiter = store.create_scheduled_run({"woken", "a"});
  store.commit({waiter, 1, {{.join = {{"k", "p"}}}, {.join = {{"l", "q"}}}}});
  store.release(waiter, 1, Status::waiting);
  store.commit({holder, 1, {{.keys = {{"l", "v"}}}}, 0, {{make_row("last", 25), Status::succeeded}}});

  Strings lines;
  for (const QueueStatistics& each : store.wait(store->read_queue_statistics(ms(50)))) {
    lines.push_back(std::format("{} {} {}", each.tenant, each.depth, each.oldest_ready_at.time_since_epoch().count()));
  }
  CHECK(lines == Strings{"a 1 25", "b 3 20"});
}

ON_EACH_STORE("a tenant's concurrency counts the runs of every live owner") {
  store.wait(store->write_tenant_limits("a", {.concurrency = 2}));
  BlockingStore other(fixture.get_location());
  const Claim running = other.create_scheduled_run({"running", "a"});
  for (const char* id : {"a1", "a2", "a3", "a4", "b1", "b2"}) store.queue_run({id, std::string(1, id[0])});
  CHECK(store.claim_due({"d"}, 9, 0) == Strings{"a1", "b1", "b2"});
  CHECK(other.claim_due({"d"}, 9, 0).empty());

  other.release(running, 1, Status::waiting);
  CHECK(other.claim_due({"d"}, 9, 0) == Strings{"a2"});
  store.wait(store->write_tenant_limits("a", {}));
  CHECK(other.claim_due({"d"}, 9, 0) == Strings{"a3", "a4"});
}

ON_EACH_STORE("a dead owner's runs do not count towards a tenant's concurrency, and are claimed within it") {
  store.wait(store->write_tenant_limits("a", {.concurrency = 2}));
  fixture.run_as_crashing_owner([](BlockingStore& crashing_owner) {
    for (const char* id : {"x", "y", "z"}) crashing_owner.create_scheduled_run({id, "a", "e"});
  });
  REQUIRE(wait_until([&] { return store.list_due_queues(0) == Strings{"e"}; }));
  store.queue_run({"queued", "a"});
  CHECK(store.claim_due({"d"}, 9, 0) == Strings{"queued"});
  CHECK(store.claim_due({"e"}, 9, 0).size() == 1);
}

ON_EACH_STORE("a tenant's concurrency and spending hold with concurrent workers") {
  constexpr int run_count = 40;
  for (const char* tenant : {"a", "b"}) {
    store.wait(store->write_tenant_limits(tenant, {2, 100}));
    store.create_released_runs(make_run_specifications(tenant, run_count), Status::queued);
  }
  std::atomic<int> finished_count = 0;
  std::atomic<std::size_t> excess_count = 0;
  const auto run_worker = [&](BlockingStore& worker, const std::string& last_tenant) {
    while (finished_count < 2 * run_count) {
      std::deque<Commit> commits;
      std::vector<Task<CommitResult>> tasks;
      for (const ClaimedRun& run :
           worker.wait(worker->claim_due_runs({.queues = {"d"}, .last_tenant = last_tenant, .limit = 2}))) {
        const std::string& tenant = run.row.identity.tenant;
        if (worker.list_run_ids({.status = Status::running, .tenant = tenant}).size() > 2) ++excess_count;
        commits.push_back({run.claim, 2, {}, 0, {{make_row("last"), Status::succeeded}}, {{tenant, 1, 1}}});
        tasks.push_back(worker->commit(commits.back()));
      }
      finished_count += static_cast<int>(worker.wait_for_all(std::move(tasks)).size());
    }
  };
  std::list<BlockingStore> workers;
  std::vector<std::future<void>> futures;
  for (const char* last_tenant : {"a", "b", "a", "b"}) {
    futures.push_back(std::async(std::launch::async, run_worker, std::ref(workers.emplace_back(fixture.get_location())),
                                 last_tenant));
  }
  for (auto& future : futures) future.get();
  CHECK(excess_count == 0);
  CHECK(finished_count == 2 * run_count);
  CHECK(store.commit({.claim = store.create_run("r"), .next_seq = 1, .spending = {{"a", 1, 0}}}).remaining_cost ==
        100 - run_count);
}

ON_EACH_STORE("spending counts against a tenant's cost_per_day, and restarts only at a later day") {
  const Claim claim = store.create_run("r");
  const auto spend_cost = [&](std::int64_t day, double cost) {
    return store.commit({.claim = claim, .next_seq = 1, .spending = {{"t", day, cost}}}).remaining_cost;
  };
  CHECK_FALSE(spend_cost(10, 1));
  store.wait(store->write_tenant_limits("t", {.concurrency = 1}));
  CHECK_FALSE(spend_cost(10, 1));

  store.wait(store->write_tenant_limits("t", {.cost_per_day = 2.5}));
  CHECK(spend_cost(10, 0) == 2.5);
  CHECK(spend_cost(10, 1.25) == 1.25);
  CHECK(spend_cost(9, 2) == -0.75);
  store.wait(store->write_tenant_limits("t", {.cost_per_day = 4}));
  CHECK(spend_cost(10, 0) == 0.75);
  CHECK(spend_cost(11, 0) == 4);
  CHECK(spend_cost(11, 0.5) == 3.5);

  CHECK(store.commit({.claim = {claim.run, claim.epoch + 1}, .spending = {{"t", 11, 1}}}).fenced);
  CHECK(spend_cost(11, 0) == 3.5);
}

ON_EACH_STORE("prune keeps a finished run that is due") {
  const Claim claim = store.create_run("r");
  store.release(claim, 1, Status::failed);
  store.wait(store->send_message(claim.run, {"message", ""}, ms(3)));
  CHECK(store.wait(store->prune_runs(ms(9), ms(9))) == 0);
  CHECK(store.claim_due({"d"}, 9, 0) == Strings{"r"});
}

}  // namespace
}  // namespace stepwell::test
