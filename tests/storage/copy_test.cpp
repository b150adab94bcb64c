// Copying a SQLite store into PostgreSQL.
#include "blocking_store.hpp"
#include "fault_injection_proxy.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

struct CopyFixture {
  CopyFixture() { BlockingStore(file).create_run("interrupted"); }
  std::string get_copy_error(const std::string& to) const {
    return get_thrown_error([&] { storage::copy_store(file, to); });
  }
  std::string get_write_error() const {
    return get_thrown_error([&] { BlockingStore(file).create_run("later"); });
  }

  TemporaryDirectory directory;
  std::string file = directory / "s.db";
  PostgresSchema database;
};

TEST_CASE("a copy has every run, message and key, and the file can then only be read") {
  if (!require_postgres()) return;
  const CopyFixture fixture;
  const std::string unusual_bytes("a\0\xFF", 3);
  {
    BlockingStore source(fixture.file);
    source.release(source.create_run("pruned", "gone"), 1, Status::succeeded);
    source.wait(source->prune_runs(ms(9), ms(9)));
    const Claim asked = source.create_run("asked", "d", "flow", "007");
    source.commit(
        {asked, 1, {{make_row(unusual_bytes), {{"key", unusual_bytes}, {"cache", "c", std::nullopt, ms(50)}}}}});
    source.release(asked, 2, Status::waiting);
    for (const char* name : {"z", "a"}) source.wait(source->send_message(asked.run, {name, unusual_bytes}, ms(5)));
    source.release(source.create_run("sleeping"), 1, Status::waiting, ms(100));
  }
  CHECK(storage::copy_store(fixture.file, fixture.database.url()) == 3);

  BlockingStore copy(fixture.database.url(), IfMissing::fail);
  const RunRow asked = copy.find_run("asked");
  CHECK(copy.list_run_ids({}) == Strings{"sleeping", "asked", "interrupted"});
  CHECK(copy.list_run_ids({.tenant = "007"}) == Strings{"asked"});
  CHECK(copy.read_texts(asked.key) == Strings{"first", unusual_bytes, "last"});
  CHECK(Strings{copy.read_key("key"), copy.read_key("cache", 49), copy.read_key("cache", 50)} ==
        Strings{unusual_bytes, "c", ""});
  CHECK(copy.wait(copy->read_definition("d")) == "text of d");
  CHECK_FALSE(copy.find_run("pruned").last_event);

  CHECK_FALSE(copy.wait(copy->send_message(asked.key, {"a", ""}, ms(6))));
  CHECK(copy.wait(copy->send_message(asked.key, {"b", ""}, ms(6))));
  const std::vector<InboxMessage> messages = copy.wait(copy->read_inbox(asked.key, 0));
  CHECK(Strings{messages.at(0).name, messages.at(1).name, messages.at(2).name} == Strings{"z", "a", "b"});
  CHECK(copy.wait(copy->read_inbox(asked.key, 2)).at(0).name == "b");
  CHECK(copy.claim_due({"d"}, 9, 99) == Strings{"interrupted", "asked"});
  CHECK(copy.claim_due({"d"}, 9, 100) == Strings{"sleeping"});
  CHECK(copy.create_run("new").run > copy.find_run("sleeping").key);

  CHECK(BlockingStore(fixture.file).list_run_ids({}).size() == 3);
  CHECK_THAT(fixture.get_write_error(), Has("store_error") && Has("copied to postgresql://stepwell@"));
  CHECK(storage::copy_store(fixture.file, fixture.database.url()) == 3);
  CHECK_THAT(fixture.get_copy_error(PostgresSchema().url()), Has("copied to"));
}

TEST_CASE("a copy keeps the order of run queues and key queues, and tenants' limits and spending") {
  if (!require_postgres()) return;
  const CopyFixture fixture;
  {
    BlockingStore source(fixture.file);
    source.wait(source->write_tenant_limits("t", {3, 10}));
    source.queue_run({"late", "t", "q"}, 20);
    source.queue_run({"early", "t", "q"}, 10);
    source.queue_run({"urgent", "t", "q", 1s}, 30);
    source.queue_run({"over the limit", "t", "q"}, 40);
    const Claim second = source.create_run("second", "k");
    const Claim first = source.create_scheduled_run({.id = "first", .queue = "k", .key_queue = "key"});
    source.commit({.claim = second, .next_seq = 1, .writes = {{.join = {{"key", "p"}}}}, .spending = {{"t", 5, 2.5}}});
    for (const Claim& claim : {first, second}) source.release(claim, 1, Status::waiting);
  }
  storage::copy_store(fixture.file, fixture.database.url());

  BlockingStore copy(fixture.database.url());
  CHECK(copy.claim_due({"q", "k"}, 9, 0) == Strings{"urgent", "early", "late"});
  const Claim third = copy.create_scheduled_run({.id = "third", .key_queue = "key"});
  CHECK(copy.commit({.claim = third, .next_seq = 1, .spending = {{"t", 5, 0}}}).remaining_cost == 7.5);
  CHECK(copy.find_first_waiter("key") == "first");
  copy.release(copy.wait(copy->claim_run(copy.find_run("first").key, ms(3))).value(), 2, Status::succeeded);
  CHECK(copy.find_first_waiter("key") == "second");
  CHECK(copy.claim_due({"k"}, 9, 0) == Strings{"second"});
}

TEST_CASE("a copy that is refused leaves the file in use") {
  if (!require_postgres()) return;
  const CopyFixture fixture;
  SECTION("a live owner") {
    BlockingStore owner(fixture.file);
    owner.create_run("busy");
    CHECK_THAT(fixture.get_copy_error(fixture.database.url()), Has("owned") && Has("busy"));
  }
  SECTION("a database with runs") {
    BlockingStore(fixture.database.url()).create_run("theirs");
    CHECK_THAT(fixture.get_copy_error(fixture.database.url()), Has("bad_store") && Has("already holds runs"));
  }
  SECTION("a damaged row") {
    run_sqlite_query(fixture.file, "UPDATE events SET text = 'frist'");
    CHECK_THAT(fixture.get_copy_error(fixture.database.url()), Has("store_error") && Has("damaged"));
  }
  SECTION("no URL") { CHECK_THAT(fixture.get_copy_error(fixture.directory / "other.db"), Has("bad_store")); }
  SECTION("a connection that breaks half-way") {
    FaultInjectionProxy proxy(fixture.database.url());
    proxy.schedule_fault(FaultInjectionProxy::NetworkFault::lose_request, R"("text":"first")");
    CHECK_THAT(fixture.get_copy_error(proxy.url()), Has("store_error: cannot copy"));
  }
  CHECK(fixture.get_write_error() == "nothing was thrown");
}

TEST_CASE("a copy whose commit is in doubt is finished by copying again") {
  if (!require_postgres()) return;
  const CopyFixture fixture;
  const auto fault =
      GENERATE(FaultInjectionProxy::NetworkFault::lose_request, FaultInjectionProxy::NetworkFault::lose_response);
  {
    const BlockingStore schema_creator{fixture.database.url()};
  }
  {
    FaultInjectionProxy proxy(fixture.database.url());
    proxy.schedule_fault(fault, "COMMIT", 1);
    CHECK_THAT(fixture.get_copy_error(proxy.url()), Has("until the same copy is run again"));
  }
  CHECK_THAT(fixture.get_write_error(), Has("copied to"));
  CHECK(storage::copy_store(fixture.file, fixture.database.url()) == 1);
  CHECK(BlockingStore(fixture.database.url()).list_run_ids({}) == Strings{"interrupted"});
}

}  // namespace
}  // namespace stepwell::test
