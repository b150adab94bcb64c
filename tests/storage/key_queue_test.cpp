// The queues of keys, and the wake-ups of their waiters, in every store.
#include <list>

#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

/// Joins the queue of `key`, and writes the key if it has no entry.
AtomicWrite make_acquire_write(const std::string& key, const std::string& path) {
  return {.keys = {{key, "held", ""}}, .join = {{key, path}}};
}

AtomicWrite make_release_write(const std::string& key, const std::string& path) {
  return {.keys = {{key, ""}}, .leave_path = path};
}

bool try_acquire_key(BlockingStore& store, Claim claim, const std::string& key, const std::string& path) {
  return store.commit({claim, 1, {make_acquire_write(key, path)}}).skipped_indexes.empty();
}

Strings get_paths(const std::vector<Waiter>& waiters) {
  Strings paths;
  for (const Waiter& waiter : waiters) paths.push_back(waiter.path);
  return paths;
}

Strings poll_woken_paths(BlockingStore& store) { return get_paths(store.wait(store->poll_changes()).woken_waiters); }

ON_EACH_STORE("only the first waiter takes a key, and it is woken once when the key is free") {
  const Claim holder = store.create_run("holder");
  BlockingStore other(fixture.get_location());
  const Claim third = other.create_run("third");
  const Claim second = other.create_run("second");
  CHECK(store.find_first_waiter("k").empty());
  CHECK(try_acquire_key(store, holder, "k", "1"));
  CHECK_FALSE(try_acquire_key(other, second, "k", "2"));
  CHECK_FALSE(try_acquire_key(other, third, "k", "3"));
  CHECK_FALSE(try_acquire_key(other, second, "k", "2"));
  CHECK(store.commit({holder, 1, {{.keys = {{"k", "still held"}}}}}).woken_waiters.empty());
  CHECK(poll_woken_paths(other).empty());

  const std::vector<Waiter> woken = store.commit({holder, 1, {make_release_write("k", "1")}}).woken_waiters;
  REQUIRE(get_paths(woken) == Strings{"2"});
  CHECK(woken[0].run == second.run);
  CHECK(store.commit({holder, 1, {{.keys = {{"k", ""}}}}}).woken_waiters.empty());
  CHECK(poll_woken_paths(store).empty());
  CHECK(store.claim_due({"d"}, 9, 0).empty());
  CHECK(poll_woken_paths(other) == Strings{"2"});

  const CommitResult overtaking =
      other.commit({third, 1, {{make_row("skipped"), {{"k", "held", ""}}, {{"k", "3"}}}, {make_row("kept")}}});
  CHECK(overtaking.skipped_indexes == std::vector<std::size_t>{0});
  CHECK(other.read_texts(third.run) == Strings{"first", "kept"});
  CHECK(try_acquire_key(other, second, "k", "2"));
  CHECK(poll_woken_paths(other).empty());
  CHECK(store.find_first_waiter("k") == "second");
}

ON_EACH_STORE("a first waiter that does not write its key is blocked until a commit does") {
  const Claim waiter = store.create_run("waiter");
  CHECK(store.commit({waiter, 1, {{.join = {{"k", "p"}}}}}).skipped_indexes.empty());
  CHECK(store.wait(store->write_key({"k", "outside"})));
  const Claim writer = store.create_run("writer");
  CHECK(store.commit({writer, 1, {{.keys = {{"k", "v", "stale"}}}}}).woken_waiters.empty());
  CHECK(poll_woken_paths(store).empty());
  CHECK(get_paths(store.commit({writer, 1, {{.keys = {{"k", "v"}}}}}).woken_waiters) == Strings{"p"});
}

ON_EACH_STORE("a run with a woken waiter is due once it has no owner, until it is claimed") {
  const Claim holder = store.create_scheduled_run({.id = "holder", .key_queue = "k"});
  const Claim waiter = store.create_run("waiter");
  CHECK_FALSE(try_acquire_key(store, waiter, "k", "p"));
  SECTION("woken after its release") {
    store.release(waiter, 1, Status::waiting, ms(999));
    CHECK(store.list_due_queues(0).empty());
    store.release(holder, 1, Status::succeeded);
  }
  SECTION("woken before its release") {
    store.release(holder, 1, Status::cancelled);
    CHECK(store.list_due_queues(0).empty());
    store.release(waiter, 1, Status::waiting);
  }
  SECTION("woken before its claim is abandoned") {
    store.release(holder, 1, Status::failed);
    store.wait(store->abandon_claim(waiter, ms(2), 1h));
  }
  CHECK(store.list_due_queues(0) == Strings{"d"});
  const Claim reclaimed = store.wait(store->claim_due_runs({.queues = {"d"}, .limit = 9})).at(0).claim;
  CHECK(poll_woken_paths(store).empty());
  store.release(reclaimed, 2, Status::waiting);
  CHECK(store.list_due_queues(9999).empty());
  CHECK(store.claim_due({"d"}, 9, 9999).empty());
}

ON_EACH_STORE("claim_run makes a run's waiters idle") {
  const Claim waiter = store.create_run("waiter");
  const Claim writer = store.create_run("writer");
  store.commit({waiter, 1, {{.join = {{"k", "woken"}}}, {.join = {{"l", "blocked"}}}}});
  store.commit({writer, 1, {{.keys = {{"k", "v"}}}}});
  const Claim reclaimed = store.wait(store->claim_run(waiter.run, ms(2))).value();
  CHECK(store.commit({writer, 1, {{.keys = {{"l", "v"}}}}}).woken_waiters.empty());
  CHECK(poll_woken_paths(store).empty());
  store.release(reclaimed, 1, Status::waiting);
  CHECK(store.list_due_queues(0).empty());
  CHECK(store.claim_due({"d"}, 9, 0).empty());
}

ON_EACH_STORE("leave_path removes the waiters at and below a path, even if its write is skipped") {
  const Claim claim = store.create_scheduled_run({.id = "r", .key_queue = "0"});
  const std::string long_path = "a/1/" + std::string(4000, 'x');
  const Strings paths{"", "a/1", "a/1/b", "a/10", "a/1#c", "a", long_path, long_path + "y"};
  Commit joins{claim, 1};
  for (std::size_t i = 1; i < paths.size(); ++i) joins.writes.push_back({.join = {{std::to_string(i), paths[i]}}});
  store.commit(joins);
  const auto leave_queues = [&](const std::string& path) {
    store.commit({claim, 1, {{.keys = {{"other", "v", "stale"}}, .leave_path = path}}});
    std::string remaining_keys;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      if (!store.find_first_waiter(std::to_string(i)).empty()) remaining_keys += std::to_string(i);
    }
    return remaining_keys;
  };
  CHECK(leave_queues(long_path) == "0123457");
  CHECK(leave_queues("a/1") == "0345");
  CHECK(leave_queues("") == "0");

  store.commit({claim, 1, {{.join = {{"k", "p"}}, .leave_path = "p"}}});
  CHECK(store.find_first_waiter("k").empty());
}

ON_EACH_STORE("a run stays in its queues until a release finishes it") {
  const Claim stale = store.create_scheduled_run({.id = "r", .key_queue = "k"});
  store.release(stale, 1, Status::waiting);
  const Claim claim = store.wait(store->claim_run(stale.run, ms(3))).value();
  CHECK(store.release(stale, 2, Status::succeeded).fenced);
  store.wait(store->send_message(claim.run, {"message", ""}, ms(3)));
  CHECK(store.release(claim, 2, Status::succeeded).messages.size() == 1);
  CHECK(store.find_first_waiter("k") == "r");

  store.commit({claim, 2, {{.join = {{"l", "p"}}}}, 1, {{make_row("last"), Status::succeeded}}});
  CHECK(Strings{store.find_first_waiter("k"), store.find_first_waiter("l")} == Strings{"", ""});
}

ON_EACH_STORE("runs that are created together join a key's queue in the order of the calls") {
  std::vector<RunSpecification> runs;
  for (const char* id : {"c", "a", "d", "b"}) runs.push_back({.id = id, .key_queue = "k"});
  store.create_released_runs(runs, Status::waiting);
  CHECK_FALSE(store.wait(store->create_run({"a", "w", "", "d", "f"}, "text", {make_row("again")}, {"d", 0ms, "l"})));
  CHECK(store.find_first_waiter("l").empty());
  for (const RunSpecification& run : runs) {
    CHECK(store.find_first_waiter("k") == run.id);
    store.release(store.wait(store->claim_run(store.find_run(run.id).key, ms(3))).value(), 2, Status::succeeded);
  }
}

ON_EACH_STORE("concurrent workers lose no wake-up, and serve each key's queue in order") {
  constexpr int run_count = 90;
  std::vector<RunSpecification> runs;
  std::map<std::string, Strings> expected;
  for (int i = 0; i < run_count; ++i) {
    // The later a run is in its key's queue, the earlier it is claimed.
    runs.push_back({std::to_string(i), std::to_string(i % 3), "d", Duration(i), std::to_string(i % 3)});
    expected[runs.back().key_queue].push_back(runs.back().id);
  }
  store.create_released_runs(runs, Status::queued);

  SynchronizedVector<RunIdentity> served;
  const auto run_worker = [&](BlockingStore& worker) {
    return wait_until([&] {
      const std::vector<ClaimedRun> claimed = worker.wait(worker->claim_due_runs({.queues = {"d"}, .limit = 4}));
      std::deque<Commit> commits;
      std::vector<Task<CommitResult>> joins;
      for (const ClaimedRun& run : claimed) {
        // A claim's one row is its release, so the run has as many rows as claims.
        commits.push_back({run.claim, run.claim.epoch, {make_acquire_write(run.row.identity.tenant, "")}});
        joins.push_back(worker->commit(commits.back()));
      }
      const std::vector<CommitResult> results = worker.wait_for_all(std::move(joins));
      std::vector<Task<CommitResult>> releases;
      for (std::size_t i = 0; i < claimed.size(); ++i) {
        const bool is_holder = results[i].skipped_indexes.empty();
        commits[i].writes.clear();
        commits[i].release = {make_row("last"), is_holder ? Status::succeeded : Status::waiting};
        if (is_holder) {
          served.add(claimed[i].row.identity);
          commits[i].writes.push_back(make_release_write(claimed[i].row.identity.tenant, ""));
        }
        releases.push_back(worker->commit(commits[i]));
      }
      worker.wait_for_all(std::move(releases));
      return served.all().size() == run_count;
    });
  };
  std::list<BlockingStore> workers;
  std::vector<std::future<bool>> futures(4);
  for (auto& future : futures)
    future = std::async(std::launch::async, run_worker, std::ref(workers.emplace_back(fixture.get_location())));
  for (auto& future : futures) CHECK(future.get());
  std::map<std::string, Strings> actual;
  for (const RunIdentity& run : served.all()) actual[run.tenant].push_back(run.id);
  CHECK(actual == expected);
}

ON_EACH_STORE("a wake-up that races with the waiter's release is not lost") {
  BlockingStore other(fixture.get_location());
  for (int i = 0; i < 30; ++i) {
    const std::string key = std::to_string(i);
    const Claim holder = store.create_scheduled_run({.id = "holder " + key, .key_queue = key});
    const Claim waiter = other.create_run(key);
    const Commit suspend{waiter, 1, {make_acquire_write(key, "p")}, 0, {{make_row("last"), Status::waiting}}};
    const Commit release{.claim = waiter, .next_seq = 1, .release = suspend.release};
    const bool joins_first = i % 2 == 0;
    if (joins_first) REQUIRE_FALSE(try_acquire_key(other, waiter, key, "p"));
    auto suspended = other.start(other->commit(joins_first ? release : suspend));
    store.release(holder, 1, Status::succeeded);
    const bool is_blocked = !other.wait(std::move(suspended)).skipped_indexes.empty() || joins_first;
    CHECK(store.claim_due({"d"}, 9, 0) == (is_blocked ? Strings{key} : Strings{}));
  }
}

}  // namespace
}  // namespace stepwell::test
