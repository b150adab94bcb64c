// The engine on a SQLite store whose disk loses power, fills up or fails.
#include <atomic>
#include <cstring>
#include <format>

#include <stepwell/base/text.hpp>

#include "fault_injection_vfs.hpp"
#include "order_workload.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

const Strings orders{"alone", "left", "right"};

struct CrashSnapshot {
  std::string description;
  FaultInjectionVfs::Image image;
  EffectLog effect_log;
};

/// Runs a store through creation, a checkpoint, a prune and a reopen, with sequential and concurrent orders. Takes
/// snapshots at the end and before each sync, when the most work depends on the previous sync.
std::vector<CrashSnapshot> collect_crash_snapshots() {
  std::vector<CrashSnapshot> snapshots;
  FaultInjectionVfs vfs;
  OrderWorkload workload;
  const auto capture_snapshots = [&] {
    for (const FaultInjectionVfs::UnsyncedWritePolicy policy :
         {FaultInjectionVfs::UnsyncedWritePolicy::dropped, FaultInjectionVfs::UnsyncedWritePolicy::kept,
          FaultInjectionVfs::UnsyncedWritePolicy::torn}) {
      EffectLog effect_log = workload.get_effect_log();
      effect_log.events.erase("pruned");
      snapshots.push_back({std::format("sync {}, policy {}", snapshots.size() / 3, static_cast<int>(policy)),
                           vfs.capture_crash_image(policy), std::move(effect_log)});
    }
  };
  vfs.set_hook([&](FaultInjectionVfs::Op op) {
    if (op == FaultInjectionVfs::Op::sync) capture_snapshots();
    return SQLITE_OK;
  });

  workload.fixture.run("input: {bulk: string}\nsteps: {copy: {result: '${{ input.bulk }}'}}",
                       Json().with("bulk", std::string(20'000, 'x')), RunOptions().id("pruned"));
  REQUIRE(workload.fixture.engine().prune(Duration(0)) == 1);
  workload.finish_order("alone");
  workload.fixture.restart();
  workload.fixture.engine();
  auto left = std::async(std::launch::async, [&workload] { workload.finish_order("left"); });
  workload.finish_order("right");
  left.get();
  vfs.run_while_idle(capture_snapshots);
  workload.fixture.restart();
  return snapshots;
}

/// Recovers from `snapshot`. Returns the error, or an empty string.
std::string verify_recovery(const CrashSnapshot& snapshot) {
  OrderWorkload workload(snapshot.effect_log);
  for (const auto& [name, bytes] : snapshot.image) workload.fixture.directory.write(name, bytes);
  std::string error = workload.verify_orders(orders);
  workload.fixture.restart();
  if (error.empty()) error = run_sqlite_query(workload.fixture.options.db, "PRAGMA integrity_check");
  return error == "ok" ? "" : snapshot.description + ": " + error;
}

/// Stops soon after the first error. Recoveries run concurrently, because they mostly wait for I/O.
Strings collect_recovery_errors(const std::vector<CrashSnapshot>& snapshots) {
  SynchronizedVector<std::string> errors;
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(6);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < snapshots.size() && errors.size() == 0; i = next++) {
        if (std::string error = verify_recovery(snapshots[i]); !error.empty()) errors.add(std::move(error));
      }
    });
  }
  for (auto& worker : workers) worker.get();
  return errors.all();
}

/// While it lives, every connection has this `synchronous` setting, whatever it asks for.
class ForcedSync {
 public:
  explicit ForcedSync(const std::string& level) {
    pragma_ = "PRAGMA synchronous = " + level;
    sqlite3_auto_extension(reinterpret_cast<void (*)()>(force));
  }
  ForcedSync(const ForcedSync&) = delete;
  ForcedSync& operator=(const ForcedSync&) = delete;
  ~ForcedSync() { sqlite3_reset_auto_extension(); }

 private:
  static int force(sqlite3* db, char** /*error*/, const void* /*api*/) {
    sqlite3_exec(db, pragma_.c_str(), nullptr, nullptr, nullptr);
    const auto ignore_pragma = [](void*, int action, const char* name, const char*, const char*, const char*) {
      return action == SQLITE_PRAGMA && std::strcmp(name, "synchronous") == 0 ? SQLITE_IGNORE : SQLITE_OK;
    };
    return sqlite3_set_authorizer(db, ignore_pragma, nullptr);
  }

  static inline std::string pragma_;
};

TEST_CASE("a power loss at any sync loses nothing acknowledged, and repeats no effect") {
  const std::vector<CrashSnapshot> snapshots = collect_crash_snapshots();
  CHECK_THAT(collect_recovery_errors(snapshots), Catch::Matchers::Equals(Strings{}));
  CHECK(snapshots.size() > 90);
}

TEST_CASE("the power loss test detects a store that syncs too little") {
  const std::string level = GENERATE(as<std::string>(), "OFF", "NORMAL");
  CAPTURE(level);
  std::vector<CrashSnapshot> snapshots;
  {
    const ForcedSync forced(level);
    snapshots = collect_crash_snapshots();
  }
  CHECK_FALSE(collect_recovery_errors(snapshots).empty());

  // The logged effects alone are enough to detect it.
  for (CrashSnapshot& snapshot : snapshots) snapshot.effect_log = {snapshot.effect_log.effects};
  CHECK_THAT(join_strings(collect_recovery_errors(snapshots), "\n"), Has("repeated: "));
}

struct IoFault {
  const char* name;
  FaultInjectionVfs::Op op;
  int error;
  int stride;  ///< a commit is many writes, and failing at one of them is much like failing at the next
};

TEST_CASE("a disk that fills up or fails stops the run, which resumes once the disk recovers") {
  const IoFault fault = GENERATE(IoFault{"disk is full", FaultInjectionVfs::Op::write, SQLITE_FULL, 11},
                                 IoFault{"disk I/O error", FaultInjectionVfs::Op::write, SQLITE_IOERR_WRITE, 17},
                                 IoFault{"disk I/O error", FaultInjectionVfs::Op::sync, SQLITE_IOERR_FSYNC, 1},
                                 IoFault{"disk I/O error", FaultInjectionVfs::Op::read, SQLITE_IOERR_READ, 1});
  const bool is_persistent = GENERATE(true, false);
  int failures = 0;
  for (int first_failure_index = 0;; first_failure_index += fault.stride) {
    CAPTURE(fault.op, fault.error, is_persistent, first_failure_index);
    FaultInjectionVfs vfs;
    OrderWorkload workload;
    std::atomic<int> count = 0;
    std::size_t effects_before = 0;
    vfs.set_hook([&](FaultInjectionVfs::Op op) {
      if (op != fault.op) return SQLITE_OK;
      if (count == first_failure_index) effects_before = workload.get_effect_log().effects.size();
      const int number = count++;
      return number == first_failure_index || (is_persistent && number > first_failure_index) ? fault.error : SQLITE_OK;
    });

    const std::string error = get_thrown_error([&] { workload.finish_order("r"); });
    vfs.set_hook({});
    if (count <= first_failure_index) break;
    if (error != "nothing was thrown") {
      ++failures;
      CHECK_THAT(error, (Has("store_error") || Has("bad_store")) && Has("test.db") && Has(fault.name));
      // The first read to fail may be an inbox poll, which does not stop the run.
      if (fault.op != FaultInjectionVfs::Op::read) CHECK(workload.get_effect_log().effects.size() == effects_before);
      // No run is left with the status `running`.
      CHECK(wait_until([&] { return workload.fixture.engine().list({.status = Status::running}).empty(); }, 20s));
    }
    CHECK_THAT(workload.verify_orders({"r"}), Catch::Matchers::Equals(""));
  }
  CHECK(failures > 5);
}

}  // namespace
}  // namespace stepwell::test
