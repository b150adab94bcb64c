// A SQLite store as files: who may read them, what may be wrong with them, and how large they are.
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "order_workload.hpp"
#include "store_fixture.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

using namespace storage;
namespace fs = std::filesystem;

std::map<std::string, std::string> read_all_files(const TemporaryDirectory& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(directory.path())) files[entry.path().filename()] = read_file(entry);
  return files;
}

std::uintmax_t get_total_bytes(const TemporaryDirectory& directory) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(directory.path())) bytes += entry.file_size();
  return bytes;
}

/// On a thread to which file permissions apply, even under root.
std::string get_unprivileged_error(const std::function<void()>& action) {
  const auto attempt = [&action] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{};
    syscall(SYS_capset, &header, none.data());
    return get_thrown_error(action);
  };
  return std::async(std::launch::async, attempt).get();
}

TEST_CASE("a store's files are for their owner alone, whatever the umask") {
  const TemporaryDirectory directory;
  const mode_t previous_umask = umask(0);
  BlockingStore store(directory / "s.db");
  store.create_run("r");
  umask(previous_umask);
  Strings names;
  for (const auto& entry : fs::directory_iterator(directory.path())) {
    CHECK(entry.status().permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  CHECK(names == Strings{"s.db", "s.db-owners", "s.db-shm", "s.db-wal"});
}

TEST_CASE("a reader makes no store, and a missing directory is named") {
  const TemporaryDirectory directory;
  CHECK(get_thrown_error_code([&] { BlockingStore(directory / "s.db", IfMissing::fail); }) == "no_store");
  CHECK_THAT(get_thrown_error([&] { BlockingStore{directory / "no/s.db"}; }),
             Has("bad_store") && Has("no/s.db") && Has("No such file"));
  CHECK(get_thrown_error_code([&] { BlockingStore{directory.path()}; }) == "not_a_store");
  CHECK(read_all_files(directory).empty());
}

TEST_CASE("a file that is not ours, or is newer, is refused and left as it is") {
  const TemporaryDirectory directory;
  const std::string file = directory / "s.db";
  std::string expected = "not_a_store";
  SECTION("text") { directory.write("s.db", std::string(5000, 'a')); }
  SECTION("one byte") { directory.write("s.db", "\n"); }
  SECTION("a few bytes") { directory.write("s.db", "notes\n"); }
  SECTION("another program's database") { run_sqlite_query(file, "CREATE TABLE runs (distance)"); }
  SECTION("a database with a WAL") {
    run_sqlite_query(file, "PRAGMA journal_mode = WAL; CREATE TABLE t (a); PRAGMA user_version = 1");
  }
  SECTION("a newer store") {
    BlockingStore(file).create_run("r");
    run_sqlite_query(file, "PRAGMA user_version = 99");
    expected = "newer_store";
  }
  const auto before = read_all_files(directory);
  CHECK_THAT(get_thrown_error([&] { BlockingStore{file}; }), Has(expected) && Has(file));
  CHECK((read_all_files(directory) == before));
}

TEST_CASE("a store that cannot be written is refused, with the reason") {
  const TemporaryDirectory directory;
  const std::string file = directory / "s.db";
  SECTION("a new one in a read-only directory") { fs::permissions(directory.path(), fs::perms(0500)); }
  SECTION("an old one in a read-only directory") {
    BlockingStore(file).create_run("old");
    fs::permissions(directory.path(), fs::perms(0500));
  }
  SECTION("a read-only file") {
    BlockingStore(file).create_run("old");
    fs::permissions(file, fs::perms(0400));
  }
  const auto before = read_all_files(directory);
  CHECK_THAT(get_unprivileged_error([&] { BlockingStore(file).create_run("new"); }),
             Has("bad_store") && Has(file) && Has("Permission denied"));
  CHECK((read_all_files(directory) == before));
  fs::permissions(directory.path(), fs::perms::owner_all);
}

TEST_CASE("a truncated or overwritten store gives an error, and no effect is repeated") {
  constexpr std::size_t page = 4096;
  OrderWorkload intact;
  const Strings ids{"a", "b", "c"};
  for (const std::string& id : ids) intact.finish_order(id);
  intact.fixture.restart();
  const std::string bytes = read_file(intact.fixture.options.db);

  const auto verify_damaged_file = [&](const std::string& damaged) {
    OrderWorkload workload({intact.get_effect_log().effects});
    workload.fixture.directory.write("test.db", damaged);
    std::string error = workload.verify_orders(ids);
    CHECK((workload.get_effect_log().effects == intact.get_effect_log().effects));
    return error;
  };
  const auto clear_error = Catch::Matchers::Matches(R"((store_error|bad_store|not_a_store): .*test\.db.*)");
  for (const std::size_t size : {std::size_t{1}, std::size_t{60}, page, bytes.size() / 2, bytes.size() - page,
                                 bytes.size() - page / 2, bytes.size() - 1}) {
    CAPTURE(size);
    CHECK_THAT(verify_damaged_file(bytes.substr(0, size)), clear_error);
  }
  int detected_count = 0;
  for (std::size_t offset = 0; offset < bytes.size(); offset += page) {
    for (const char filler : {'\0', '\x5A'}) {
      CAPTURE(offset, filler);
      const std::string error = verify_damaged_file(std::string(bytes).replace(offset, page, page, filler));
      if (error.empty()) continue;  // the page was not needed
      ++detected_count;
      CHECK_THAT(error, clear_error);
    }
  }
  CHECK(detected_count > 8);
}

TEST_CASE("a changed byte in a journal is detected, unless the row was edited on purpose") {
  const TemporaryDirectory directory;
  const std::string file = directory / "s.db";
  const RunKey run = [&] {
    BlockingStore store(file);
    const Claim claim = store.create_run("r");
    store.commit(make_commit(claim, 1, {"refund 100 euros", "last"}));
    return claim.run;
  }();
  std::string bytes = read_file(file);
  bytes[bytes.find("100 euros")] = '9';
  directory.write("s.db", bytes);
  CHECK_THAT(get_thrown_error([&] { BlockingStore(file).read_texts(run); }),
             Has("store_error") && Has(file) && Has("row 1") && Has("damaged"));

  run_sqlite_query(file, "UPDATE events SET text = 'redacted', checksum = NULL WHERE seq = 1");
  CHECK(BlockingStore(file).read_texts(run) == Strings{"first", "redacted", "last"});
}

TEST_CASE("a damaged run does not keep a worker from the others") {
  OrderWorkload workload;
  for (const char* id : {"damaged", "sound"})
    workload.fixture.run("steps: {one: {result: 1}}", {}, RunOptions().id(id).detach());
  workload.fixture.restart();
  run_sqlite_query(workload.fixture.options.db, "UPDATE events SET text = 'noise' WHERE run = 1");

  SynchronizedVector<std::string> failed_run_ids;
  workload.fixture.options.on_error = [&failed_run_ids](const std::string& run, const Error&) {
    failed_run_ids.add(run);
  };
  Engine& engine = workload.fixture.engine();
  auto worker = std::async(std::launch::async, [&engine] { engine.work(1); });
  CHECK(wait_until([&] { return engine.show("sound").status == Status::succeeded; }));
  engine.interrupt();
  worker.get();
  CHECK(failed_run_ids.all() == Strings{"damaged"});
}

TEST_CASE("prune reclaims the space, and leaves no text behind") {
  const TemporaryDirectory directory;
  std::optional<BlockingStore> store(directory / "s.db");
  store->release(store->create_run("waiting"), 1, Status::waiting);
  for (int i = 0; i < 40; ++i) {
    const Claim claim = store->create_run(std::to_string(i));
    store->commit(make_commit(claim, 1, {"confidential", std::string(200'000, 'x') + "confidential"}));
    store->release(claim, 3, Status::succeeded);
  }
  CHECK(get_total_bytes(directory) > 8'000'000);

  // Another process keeps the store open, as a worker would.
  BlockingStore other(directory / "s.db");
  CHECK(store->wait((*store)->prune_runs(ms(9), ms(9))) == 40);
  store.reset();
  CHECK(get_total_bytes(directory) < 200'000);
  for (const auto& [name, bytes] : read_all_files(directory)) CHECK(!bytes.contains("confidential"));
  CHECK(other.list_run_ids({}) == Strings{"waiting"});
}

TEST_CASE("eight processes can open a new store at once") {
  const std::string kind = GENERATE(from_range(StoreFixture::list_backends()));
  const int round = GENERATE(1, 2, 3);
  CAPTURE(kind, round);
  const StoreFixture fixture(kind);
  const CliRunner cli;
  cli.write("flow.yaml", "steps: {one: {result: 1}}");
  std::list<ChildProcess> children;
  for (int i = 0; i < 8; ++i) {
    // Each process waits for the file `gate`, so that all start together.
    ProcessOptions launch = cli.launch({"run", "flow.yaml", "--id", std::to_string(i), "--db", fixture.get_location()});
    launch.arguments.insert(launch.arguments.begin(),
                            {"sh", "-c", R"(until [ -e gate ]; do sleep 0.002; done; exec "$@")", "sh"});
    children.emplace_back(launch);
  }
  cli.write("gate", "");
  for (ChildProcess& child : children) {
    const ProcessResult result = child.wait();
    INFO(result.err);
    CHECK(result.code == 0);
  }
  CHECK(BlockingStore(fixture.get_location()).list_run_ids({.status = Status::succeeded}).size() == 8);
}

}  // namespace
}  // namespace stepwell::test
