// What every store does with claims and due runs.
#include <set>

#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

void create_sleeping_run(BlockingStore& store, const std::string& id, const std::string& queue, std::int64_t wake) {
  store.release(store.create_run(id, queue), 1, Status::waiting, ms(wake));
}

ON_EACH_STORE("a run has one owner until it is released") {
  const Claim first = store.create_run("r");
  BlockingStore other(fixture.get_location());
  CHECK_FALSE(other.wait(other->claim_run(first.run, ms(2))));
  CHECK(other.claim_due({"d"}, 9, 99).empty());
  CHECK(store->has_valid_lease());

  store.release(first, 1, Status::failed, std::nullopt, 7);
  CHECK(other.find_run("r").status == Status::failed);
  CHECK(other.find_run("r").updated == ms(7));
  CHECK(store.commit(make_commit(first, 2, {"after its end"})).fenced);

  const Claim second = other.wait(other->claim_run(first.run, ms(8))).value();
  CHECK(second.epoch > first.epoch);
  CHECK(store.find_run("r").status == Status::running);
  CHECK_FALSE(store.wait(store->claim_run(first.run, ms(9))));
}

ON_EACH_STORE("a fenced claim can change nothing") {
  const Claim stale = store.create_run("r");
  const Claim fresh = store.wait(store->claim_run(stale.run, ms(2))).value();
  CHECK(
      store.commit({stale, 1, {{make_row("stale"), {{"k", "v"}}}}, 0, {{make_row("last"), Status::succeeded}}}).fenced);
  store.wait(store->abandon_claim(stale, ms(3), 0ms));

  CHECK(store.find_run("r").status == Status::running);
  CHECK(store.read_key("k").empty());
  CHECK_FALSE(store.commit(make_commit(fresh, 1, {"fresh"})).fenced);
  CHECK(store.read_texts(fresh.run) == Strings{"first", "fresh"});
}

ON_EACH_STORE("a run whose claim is abandoned is interrupted, and due after the delay") {
  const Claim claim = store.create_run("r");
  store.wait(store->abandon_claim(claim, ms(2), 3ms));
  CHECK(store.find_run("r").status == Status::interrupted);
  CHECK(store.commit(make_commit(claim, 1, {"late"})).fenced);
  CHECK(store.claim_due({"d"}, 9, 4).empty());
  CHECK(store.claim_due({"d"}, 9, 5) == Strings{"r"});
}

ON_EACH_STORE("a dead owner's runs are interrupted, and come before queued ones") {
  store.queue_run({"queued"}, 1);
  fixture.run_as_crashing_owner([](BlockingStore& crashing_owner) {
    crashing_owner.create_run("orphan", "d");
    crashing_owner.create_run("by hand", "d");
    crashing_owner.create_run("of another kind", "e");
  });
  REQUIRE(wait_until([&] { return store.list_due_queues(0) == Strings{"d", "e"}; }));
  CHECK(store.find_run("orphan").status == Status::interrupted);
  CHECK(store.list_run_ids({.status = Status::interrupted}) == Strings{"of another kind", "by hand", "orphan"});
  CHECK(store.list_run_ids({.status = Status::running}).empty());

  CHECK(store.wait(store->claim_run(store.find_run("by hand").key, ms(2))));
  CHECK(store.claim_due({"d"}, 1, 2) == Strings{"orphan"});
  CHECK(store.claim_due({"d"}, 9, 2) == Strings{"queued"});
}

ON_EACH_STORE("filter_live_owners drops the owners that have died") {
  BlockingStore other(fixture.get_location());
  CHECK(other.wait(other->write_key({"permit", "held"})));
  std::int64_t crashed_id = 0;
  fixture.run_as_crashing_owner([&](BlockingStore& crashing_owner) {
    crashing_owner.wait(crashing_owner->write_key({"permit", "held twice"}));
    crashed_id = crashing_owner->get_owner_id();
    CHECK(wait_until([&] { return store.wait(store->filter_live_owners({crashed_id})) == std::vector{crashed_id}; }));
  });
  const std::vector ids{other->get_owner_id(), crashed_id, store->get_owner_id()};
  CHECK(wait_until([&] { return store.wait(store->filter_live_owners(ids)) == std::vector{ids[0], ids[2]}; }));
  CHECK(store.wait(store->filter_live_owners({})).empty());
}

ON_EACH_STORE("an owner that closes its store frees its runs at once") {
  BlockingStore(fixture.get_location()).create_run("r");
  CHECK(store.find_run("r").status == Status::interrupted);
  CHECK(store.claim_due({"d"}, 9, 2) == Strings{"r"});
}

ON_EACH_STORE("due runs are claimed longest due first, from the requested queues") {
  create_sleeping_run(store, "third", "a", 30);
  create_sleeping_run(store, "first", "b", 10);
  create_sleeping_run(store, "second", "a", 20);
  create_sleeping_run(store, "fourth", "b", 40);
  create_sleeping_run(store, "not yet", "a", 99);
  create_sleeping_run(store, "not requested", "c", 1);
  create_sleeping_run(store, "far off", "z", 999);
  store.release(store.create_run("waits for a decision", "a"), 1, Status::waiting);

  CHECK(store.list_due_queues(0).empty());
  CHECK(store.list_due_queues(50) == Strings{"a", "b", "c"});
  CHECK(store.claim_due({"a", "b", "a"}, 3, 50) == Strings{"first", "second", "third"});

  const std::vector<ClaimedRun> rest =
      store.wait(store->claim_due_runs({.queues = {"a", "b"}, .limit = 9, .now = ms(50)}));
  REQUIRE(rest.size() == 1);
  CHECK(rest[0].row.identity.id == "fourth");
  CHECK(rest[0].queue == "b");
  CHECK(rest[0].row.status == Status::running);
  CHECK_FALSE(store.commit(make_commit(rest[0].claim, 2, {"resumed"})).fenced);
  CHECK(store.list_due_queues(50) == Strings{"c"});
}

ON_EACH_STORE("a message makes a run due, unless it has an owner") {
  const Claim owned = store.create_run("owned");
  const Claim suspended = store.create_run("parked");
  const Claim sleeping = store.create_run("sleeping");
  store.release(suspended, 1, Status::waiting);
  store.release(sleeping, 1, Status::waiting, ms(999));
  for (const Claim& claim : {owned, suspended, sleeping})
    store.wait(store->send_message(claim.run, {"message", ""}, ms(5)));

  BlockingStore other(fixture.get_location());
  CHECK(other.claim_due({"d"}, 9, 5) == Strings{"parked", "sleeping"});
}

ON_EACH_STORE("workers that race for due runs get each one once") {
  constexpr std::size_t runs = 60;
  for (std::size_t i = 0; i < runs; ++i)
    store.queue_run({std::to_string(i), std::to_string(i % 3), i % 2 == 0 ? "a" : "b"});
  std::list<BlockingStore> workers;
  std::vector<std::future<Strings>> futures(4);
  for (auto& future : futures) {
    future = std::async(std::launch::async, [&client = workers.emplace_back(fixture.get_location())] {
      Strings claimed_ids;
      while (!client.list_due_queues(2).empty()) {
        std::ranges::copy(client.claim_due({"a", "b"}, 3, 2), std::back_inserter(claimed_ids));
      }
      return claimed_ids;
    });
  }
  Strings all;
  for (auto& future : futures) std::ranges::copy(future.get(), std::back_inserter(all));
  CHECK(all.size() == runs);
  CHECK(std::set(all.begin(), all.end()).size() == runs);
}

}  // namespace
}  // namespace stepwell::test
