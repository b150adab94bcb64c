// The migration of stores that the first release wrote.
#include <regex>

#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;

/// Adds two messages to the fixture: one that its sleeping run has read, and one that came from a clock that is ahead.
constexpr const char* add_messages_sql = R"sql(
  UPDATE runs SET letters = 1 WHERE id IN ('timer', 'key');
  UPDATE events SET data = '{"result":"\u0000","letters":1}' WHERE run = (SELECT key FROM runs WHERE id = 'timer');
  UPDATE runs SET wake_at = wake_at + 3600000 WHERE id = 'key')sql";

void verify_migrated_queues(const std::string& location) {
  BlockingStore store(location, IfMissing::fail);
  const Strings queues{store.find_run("queued").identity.definition + " script:/dev/stdin"};
  CHECK(store.list_due_queues(0) == queues);
  CHECK(store.claim_due(queues, 9, 0) == Strings{"interrupted", "queued", "decided", "key"});
  // The rewritten events of this run name no model.
  CHECK(store.claim_due({store.find_run("queued").identity.definition}, 9, INT64_MAX) == Strings{"timer"});

  const Claim resumed = store.wait(store->claim_run(store.find_run("failed").key, ms(1))).value();
  store.release(resumed, std::ssize(store.read_texts(resumed.run)), Status::queued);
  CHECK(store.claim_due(queues, 9, 0) == Strings{"failed"});
}

const std::filesystem::path format_1_directory = STEPWELL_SOURCE_DIR "/tests/system/cli/testdata";

TEST_CASE("the queued runs and unread messages of a format 1 file are ready after its migration") {
  const TemporaryDirectory directory;
  const std::string file = directory / "s.db";
  directory.write("s.db", read_file(format_1_directory / "format-1.db"));
  REQUIRE(run_sqlite_query(file, add_messages_sql).empty());
  verify_migrated_queues(file);
}

TEST_CASE("the queued runs and unread messages of a format 1 schema are ready after its migration") {
  if (!require_postgres()) return;
  const PostgresSchema database;
  const std::string dump = std::regex_replace(read_file(format_1_directory / "format-1.sql"), std::regex(R"(public\.)"),
                                              database.sql("SELECT current_schema") + ".");
  REQUIRE(run_child({.arguments = {"psql", "-Xq", "-v", "ON_ERROR_STOP=1", database.url()}, .input = dump}).code == 0);
  database.sql(add_messages_sql);
  database.sql("DELETE FROM owners");
  verify_migrated_queues(database.url());

  const PostgresSchema new_database;
  const BlockingStore new_store(new_database.url());
  const std::string list_routines_sql =
      "SELECT string_agg(proname || md5(prosrc), ' ' ORDER BY proname) FROM pg_proc "
      "WHERE pronamespace = current_schema::regnamespace";
  CHECK(database.sql(list_routines_sql) == new_database.sql(list_routines_sql));
}

}  // namespace
}  // namespace stepwell::test
