// `check_writable` on a full disk, and on a server that is unreachable or rejects writes.
#include "fault_injection_vfs.hpp"
#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

std::string get_health_error(BlockingStore& store) {
  return get_thrown_error([&] { store.wait(store->check_writable()); });
}

TEST_CASE("a full disk fails the health check until there is space, although small writes fit in the WAL") {
  FaultInjectionVfs vfs;
  const TemporaryDirectory directory;
  BlockingStore store(directory / "s.db");
  const Claim claim = store.create_run("r");
  vfs.set_max_file_size(2 << 20);
  CHECK_THROWS_AS(store.commit(make_commit(claim, 1, {std::string(3 << 20, 'x')})), StoreError);
  CHECK_THAT(get_health_error(store), Has("store_error") && Has("full"));
  store.commit(make_commit(claim, 1, {"small"}));
  CHECK_THAT(get_health_error(store), Has("store_error") && Has("full"));

  vfs.set_max_file_size(INT64_MAX);
  CHECK_NOTHROW(store.wait(store->check_writable()));
  CHECK(store.read_texts(claim.run) == Strings{"first", "small"});
  CHECK(run_sqlite_query(directory / "s.db", "SELECT count(*) FROM keys") == "0");

  // A healthy store's check does not write.
  vfs.set_max_file_size(0);
  CHECK_NOTHROW(store.wait(store->check_writable()));
  vfs.set_max_file_size(INT64_MAX);
}

TEST_CASE("the health check of an unreachable server fails while a write is still reconnecting") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  FaultInjectionProxy proxy(database.url());
  BlockingStore store(proxy.url());
  const Commit commit = make_commit(store.create_run("r"), 1, {"second"});
  CHECK_NOTHROW(store.wait(store->check_writable()));

  proxy.set_down(true);
  auto pending = store.start(store->commit(commit));
  CHECK_THAT(get_health_error(store), Has("store_error: cannot write to postgresql://"));
  CHECK(pending.wait_for(0s) == std::future_status::timeout);

  proxy.set_down(false);
  CHECK_NOTHROW(store.wait(store->check_writable()));
  const storage::CommitResult result = store.wait(std::move(pending));
  CHECK_FALSE(result.fenced);

  // A connection that broke between two checks is not an error.
  proxy.set_down(true);
  proxy.set_down(false);
  CHECK_NOTHROW(store.wait(store->check_writable()));
}

TEST_CASE("a read-only server fails the health check") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  BlockingStore(database.url()).create_run("r");
  BlockingStore store(database.url() + "%20-cdefault_transaction_read_only%3Don");
  CHECK_THAT(get_health_error(store), Has("store_error") && Has("read-only"));
}

TEST_CASE("a server that rejects writes fails the health check until it takes them again") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  BlockingStore store(database.url());
  database.sql(R"sql(
    CREATE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER fail_write BEFORE INSERT ON events EXECUTE FUNCTION fail_write())sql");
  CHECK_THROWS_AS(store.create_run("r"), StoreError);
  CHECK_THAT(get_health_error(store), Has("store_error") && Has("disk_full"));

  database.sql("DROP TRIGGER fail_write ON events");
  CHECK_NOTHROW(store.wait(store->check_writable()));
  CHECK(database.sql("SELECT count(*) FROM events") == "0");
}

}  // namespace
}  // namespace stepwell::test
