// A PostgreSQL store on a network, and a server, that fail.
#include "blocking_store.hpp"
#include "fault_injection_proxy.hpp"

namespace stepwell::test {
namespace {

using namespace storage;
using NetworkFault = FaultInjectionProxy::NetworkFault;

TEST_CASE("a write interrupted by a disconnect is neither repeated nor lost") {
  if (!require_postgres()) return;
  const NetworkFault fault = GENERATE(NetworkFault::lose_request, NetworkFault::lose_response, NetworkFault::lose_sync,
                                      NetworkFault::hold_request);
  CAPTURE(fault);
  const PostgresSchema database;
  FaultInjectionProxy proxy(database.url());
  BlockingStore store(proxy.url() + "&lease=1s");

  // Each operation would return a different result if it were executed twice.
  const auto run_with_fault = [&](auto task) {
    const int before = proxy.get_fault_count();
    proxy.schedule_fault(fault, R"("now":)");
    auto result = store.wait(std::move(task));
    REQUIRE(proxy.get_fault_count() == before + 1);
    if (fault == NetworkFault::hold_request) proxy.deliver_held();
    return result;
  };
  const Claim claim =
      run_with_fault(store->create_run({"r", "w", "", "d", "f"}, "text", {make_row("first")}, {"d"})).value();
  CHECK(run_with_fault(store->send_message(claim.run, {"message", ""}, ms(1))));

  proxy.schedule_fault(fault, "second");
  const CommitResult committed = store.commit(
      {claim, 1, {{make_row("second"), {{"k", "taken", ""}}}}, 1, {{make_row("last"), Status::queued, ms(1)}}});
  CHECK(proxy.get_fault_count() == 3);
  if (fault == NetworkFault::hold_request) proxy.deliver_held();
  CHECK_FALSE(committed.fenced);
  CHECK(committed.skipped_indexes.empty());

  CHECK(run_with_fault(store->claim_due_runs({.queues = {"d"}, .limit = 9, .now = ms(2)})).at(0).claim.epoch ==
        claim.epoch + 1);
  CHECK(store.read_texts(claim.run) == Strings{"first", "second", "last"});
  CHECK(store.find_run("r").inbox_size == 1);
}

TEST_CASE("a read interrupted by a disconnect is retried") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  FaultInjectionProxy proxy(database.url());
  BlockingStore store(proxy.url());
  store.create_run("target");
  proxy.schedule_fault(NetworkFault::lose_response, "target");
  CHECK(store.find_run("target").status == Status::running);
  CHECK(proxy.get_fault_count() == 1);
}

TEST_CASE("a disconnected owner loses its lease, and is fenced once its run is taken") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  FaultInjectionProxy proxy(database.url());
  BlockingStore disconnected(proxy.url() + "&lease=1s");
  BlockingStore other(database.url());
  const Claim taken = disconnected.create_run("taken", "d");
  const Claim left = disconnected.create_run("left", "e");

  proxy.set_down(true);
  const Commit late = make_commit(taken, 1, {"late"});
  auto pending = disconnected.start(disconnected->commit(late));
  CHECK(wait_until([&] { return other.claim_due({"d"}, 9, 2) == Strings{"taken"}; }));
  CHECK_FALSE(disconnected->has_valid_lease());

  proxy.set_down(false);
  const CommitResult commit_result = disconnected.wait(std::move(pending));
  CHECK(commit_result.fenced);
  CHECK(other.read_texts(taken.run) == Strings{"first"});
  CHECK_FALSE(disconnected.commit(make_commit(left, 1, {"still mine"})).fenced);
  CHECK(wait_until([&] { return disconnected->has_valid_lease(); }));
}

TEST_CASE("after an outage of all owners, the first to reconnect gives the others a grace period") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  FaultInjectionProxy first_proxy(database.url());
  FaultInjectionProxy second_proxy(database.url());
  BlockingStore first(first_proxy.url() + "&lease=3s");
  BlockingStore second(second_proxy.url() + "&lease=500ms");
  BlockingStore watcher(database.url());
  first.create_run("of the first");
  second.create_run("of the second");
  first_proxy.set_down(true);
  second_proxy.set_down(true);
  REQUIRE(wait_until([&] { return watcher.list_run_ids({.status = Status::running}).empty(); }));

  first_proxy.set_down(false);
  const std::vector owner_ids{second->get_owner_id()};
  CHECK(first.wait(first->filter_live_owners(owner_ids)) == owner_ids);
  CHECK(first.claim_due({"d"}, 9, 2).empty());
  CHECK(wait_until([&] { return first.claim_due({"d"}, 9, 2) == Strings{"of the second"}; }));
  CHECK(first.wait(first->filter_live_owners(owner_ids)).empty());
}

TEST_CASE("a store that has lost an acknowledged commit takes no more from that owner") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  BlockingStore store(database.url());
  const Claim claim = store.create_run("r");
  database.sql("CREATE TABLE backup AS TABLE receipts");
  store.commit(make_commit(claim, 1, {"lost"}));
  database.sql("DELETE FROM events WHERE seq = 1; DELETE FROM receipts; INSERT INTO receipts TABLE backup");

  CHECK_THROWS_AS(store.commit(make_commit(claim, 2, {"would leave a gap"})), PermanentStoreError);
  CHECK_THAT(get_thrown_error([&] { store.create_run("new"); }), Has("store_error") && Has("lost commits"));
  CHECK_THROWS_AS(store.wait(store->check_writable()), PermanentStoreError);
  BlockingStore fresh(database.url());
  CHECK(fresh.claim_due({"d"}, 9, 2) == Strings{"r"});
  CHECK(fresh.read_texts(claim.run) == Strings{"first"});
}

TEST_CASE("after the reconnect timeout a store fails, and releases orphaned claims on reconnecting") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  FaultInjectionProxy proxy(database.url());
  BlockingStore store(proxy.url() + "&patience=200ms&lease=1h");
  BlockingStore other(database.url());
  const Claim kept = store.create_run("kept");
  const Claim dropped = store.create_run("dropped");

  proxy.set_down(true);
  CHECK_THAT(get_thrown_error([&] { store.wait(store->abandon_claim(dropped, ms(2), 0ms)); }),
             Has("store_error: cannot reach postgresql://stepwell@127.0.0.1"));
  CHECK(get_thrown_error_code([&] { store.find_run("kept"); }) == "store_error");

  proxy.set_down(false);
  CHECK(wait_until([&] { return other.find_run("dropped").status == Status::interrupted; }));
  CHECK(store.find_run("kept").status == Status::running);
  CHECK_FALSE(store.commit(make_commit(kept, 1, {"goes on"})).fenced);
}

TEST_CASE("a subscriber is notified of a queued run, a message and a woken waiter") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  BlockingStore worker(database.url());
  BlockingStore other(database.url());
  int notification_count = 0;
  const auto wait_for_notification = [&] {
    const int before = notification_count;
    return wait_until([&] { return worker.poll(), notification_count > before; });
  };
  worker->subscribe([&notification_count] { ++notification_count; });
  REQUIRE(wait_for_notification());  // the initial notification, sent on connecting

  const Claim claim = other.create_run("r");
  other.release(claim, 1, Status::queued, ms(2));
  CHECK(wait_for_notification());
  other.wait(other->send_message(claim.run, {"message", ""}, ms(3)));
  CHECK(wait_for_notification());

  const Claim holder = other.create_scheduled_run({.id = "holder", .key_queue = "k"});
  other.commit({other.create_run("waiter"), 1, {{.join = {{"k", ""}}}}});
  other.release(holder, 1, Status::succeeded);
  CHECK(wait_for_notification());
}

TEST_CASE("a schema that is not ours, or is newer, is refused and left alone") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  const auto get_open_error = [&](IfMissing if_missing) {
    return get_thrown_error_code([&] { BlockingStore(database.url(), if_missing); });
  };
  const auto count_tables = [&] {
    return database.sql("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema");
  };
  CHECK(get_open_error(IfMissing::fail) == "no_store");
  CHECK(count_tables() == "0");

  database.sql("CREATE TABLE runs (distance integer)");
  CHECK(get_open_error(IfMissing::create) == "not_a_store");
  CHECK(count_tables() == "1");

  database.sql("DROP TABLE runs");
  CHECK(get_open_error(IfMissing::create) == "nothing was thrown");
  database.sql("UPDATE stepwell SET format = 99");
  CHECK(get_open_error(IfMissing::create) == "newer_store");
  CHECK(database.sql("SELECT format FROM stepwell") == "99");
}

TEST_CASE("no message about a URL shows its password") {
  const std::string url = GENERATE(
      as<std::string>(), "postgresql://me:hunter2@/db?host=NOWHERE", "postgresql:///db?password=hunter2&host=NOWHERE",
      "postgresql:///db?pass%77ord=hunter2&host=NOWHERE", "postgresql://me:x@hunter2@/db?host=NOWHERE",
      "postgres://me:x/hunter2@/?host=NOWHERE", "postgresql://me:hunter2%zz@/db?host=NOWHERE",
      "postgresql://me:hunter2@/db?lease=soon&host=NOWHERE", "postgresql://me:hunter2@/db?colour=red&host=NOWHERE",
      "mysql://me:hunter2@/NOWHERE", "host=NOWHERE password=hunter2");
  const TemporaryDirectory empty;  // where libpq finds no socket
  std::string location = url;
  location.replace(location.find("NOWHERE"), 7, empty.path().string());
  CAPTURE(url);
  CHECK_THAT(get_thrown_error([&] { BlockingStore{location}; }), Has("bad_store") && !Has("hunter2"));
}

TEST_CASE("no owner loses a run across a restart of the server", "[.restart]") {
  const char* control = std::getenv("STEPWELL_TEST_PG_CTL");
  REQUIRE(control != nullptr);
  const std::string mode = GENERATE(as<std::string>(), "fast", "immediate");
  const PostgresSchema database;
  BlockingStore owner(database.url() + "&lease=2s");
  BlockingStore competitor(database.url() + "&lease=2s");
  const Claim claim = owner.create_run("r");
  competitor.create_run("of the rival");
  owner.commit(make_commit(claim, 1, {"before"}));

  REQUIRE(run_child({{control, "stop", "--mode", mode}}).code == 0);
  const Commit during = make_commit(claim, 2, {"during"});
  auto committed = owner.start(owner->commit(during));
  const ClaimRequest request{.queues = {"d"}, .limit = 9, .now = ms(9)};
  auto stolen = competitor.start(competitor->claim_due_runs(request));
  CHECK(wait_until([&] { return !owner->has_valid_lease(); }));
  REQUIRE(run_child({{control, "start"}}).code == 0);

  const auto taken = competitor.wait(std::move(stolen));
  const CommitResult commit_result = owner.wait(std::move(committed));
  CHECK(taken.empty());
  CHECK_FALSE(commit_result.fenced);
  CHECK(competitor.read_texts(claim.run) == Strings{"first", "before", "during"});
  CHECK(wait_until([&] { return owner->has_valid_lease(); }));
}

}  // namespace
}  // namespace stepwell::test
