// What every store does to list and prune runs.
#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

/// Creates `runs` concurrently, and releases each with the status that `get_status` returns for its index.
void make_runs(BlockingStore& store, const std::vector<RunIdentity>& runs,
               const std::function<Status(std::size_t)>& get_status) {
  const RunScheduling scheduling{"d"};
  const std::string definition = "text";
  const std::vector<EventRow> rows{make_row("first")};
  std::vector<std::future<std::optional<Claim>>> claims(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i)
    claims[i] = store.start(store->create_run(runs[i], definition, rows, scheduling));
  std::vector<Commit> commits(runs.size());
  std::vector<std::future<CommitResult>> results(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    commits[i] = {store.wait(std::move(claims[i])).value(), 1, {}, 0, {{make_row("last", 2), get_status(i)}}};
    results[i] = store.start(store->commit(commits[i]));
  }
  for (auto& end : results) store.wait(std::move(end));
}

/// Computes the expected listing by a linear scan of `all`.
Strings filter_by_scan(const std::vector<RunRow>& all, const storage::RunFilter& filter) {
  Strings ids;
  for (const RunRow& run : all) {
    const RunIdentity& identity = run.identity;
    if (ids.size() < filter.limit && run.status == filter.status.value_or(run.status) &&
        identity.tenant == filter.tenant.value_or(identity.tenant) &&
        identity.workflow == filter.workflow.value_or(identity.workflow) && identity.id.starts_with(filter.id_prefix) &&
        (!filter.before || run.key < *filter.before)) {
      ids.push_back(identity.id);
    }
  }
  return ids;
}

ON_EACH_STORE("a list is the newest runs that match its filter") {
  const Strings prefixes{"a", "a%", "a_", "ab", "é"};
  const Strings workflows{"w", "w2", "W"};
  const Strings tenants{"", "t", "t2", "u"};
  constexpr Status statuses[] = {Status::succeeded, Status::waiting, Status::failed, Status::queued};
  std::vector<RunIdentity> runs(140);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i] = {prefixes[i % 5] + std::to_string(i), workflows[i % 3], tenants[i % 4], "d", "f"};
  }
  const auto get_status = [&](std::size_t i) { return statuses[i % 7 % 4]; };
  make_runs(store, {runs.begin(), runs.begin() + 70}, get_status);
  fixture.skip_keys();
  make_runs(store, {runs.begin() + 70, runs.end()}, get_status);
  std::vector<RunRow> all(runs.size());
  std::ranges::transform(runs, all.begin(), [&](const RunIdentity& run) { return store.find_run(run.id); });
  std::ranges::sort(all, std::greater(), &RunRow::key);
  REQUIRE(all.front().key > 9000);

  std::mt19937 random(1);
  const auto pick_random = [&](const Strings& names) { return names[random() % names.size()]; };
  for (int round = 0; round < 150; ++round) {
    storage::RunFilter filter{.limit = random() % 4 == 0 ? 1000 : random() % 6};
    if (random() % 2 == 0) filter.status = statuses[random() % 4];
    if (random() % 2 == 0) filter.tenant = random() % 9 == 0 ? "nobody" : pick_random(tenants);
    if (random() % 2 == 0) filter.workflow = random() % 9 == 0 ? "w1" : pick_random(workflows);
    if (random() % 2 == 0) filter.id_prefix = pick_random(prefixes) + (random() % 3 == 0 ? "1" : "");
    if (random() % 2 == 0) filter.before = all[random() % all.size()].key;
    CAPTURE(round);
    REQUIRE(store.list_run_ids(filter) == filter_by_scan(all, filter));
  }
}

ON_EACH_STORE("prune deletes only finished runs that are old enough, and keeps their ids and keys") {
  const Claim old = store.create_run("old", "unused");
  store.commit({old, 1, {{std::nullopt, {{"business", "kept"}, {"cache", "stale", std::nullopt, ms(20)}}}}});
  store.release(old, 1, Status::succeeded, std::nullopt, 10);
  store.release(store.create_run("failed"), 1, Status::failed);
  store.release(store.create_run("cancelled"), 1, Status::cancelled);
  store.release(store.create_run("recent"), 1, Status::succeeded, std::nullopt, 11);
  store.release(store.create_run("waiting"), 1, Status::waiting);
  store.create_run("running");
  const Claim asked = store.create_run("asked to roll back");
  store.release(asked, 1, Status::succeeded);
  store.wait(store->send_message(asked.run, {"rollback", ""}, ms(3)));

  CHECK(store.wait(store->prune_runs(ms(10), ms(20))) == 3);
  CHECK(store.wait(store->prune_runs(ms(10), ms(20))) == 0);
  CHECK(store.list_run_ids({}) == Strings{"asked to roll back", "running", "waiting", "recent"});
  CHECK(store.list_run_ids({.id_prefix = "old"}).empty());
  CHECK(store.list_run_ids({.status = Status::cancelled}).empty());

  CHECK_FALSE(store.find_run("old").last_event);
  CHECK(store.read_texts(old.run).empty());
  CHECK_FALSE(store.wait(store->create_run({"old", "w", "", "d", "f"}, "text", {make_row("again")}, {"d"})));
  CHECK_FALSE(store.wait(store->claim_run(old.run, ms(30))));
  CHECK_FALSE(store.wait(store->send_message(old.run, {"late", ""}, ms(30))));
  CHECK(Strings{store.read_key("business"), store.read_key("cache")} == Strings{"kept", ""});
  CHECK(store.wait(store->read_definition("d")) == "text of d");
  CHECK(get_thrown_error_code([&] { store.wait(store->read_definition("unused")); }) == "store_error");

  store.create_run("new", "unused");
  CHECK(store.wait(store->read_definition("unused")) == "text of unused");
}

ON_EACH_STORE("prune continues past its first transaction") {
  std::vector<RunIdentity> runs(1101);
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i] = {"r" + std::to_string(i), "w", "", "d", "f"};
  make_runs(store, runs, [](std::size_t i) { return i == 0 ? Status::waiting : Status::succeeded; });
  CHECK(store.list_run_ids({.limit = 2000}).size() == runs.size());
  CHECK(store.wait(store->prune_runs(ms(2), ms(2))) == 1100);
  CHECK(store.list_run_ids({.id_prefix = "r", .limit = 1}) == Strings{"r0"});
}

}  // namespace
}  // namespace stepwell::test
