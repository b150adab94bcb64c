// A store with an event loop of its own, as one process has, and blocking forms of its calls.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/storage/store.hpp>

#include "support/child_process.hpp"
#include "support/engine_fixture.hpp"
#include "support/postgres_schema.hpp"
#include "support/skip.hpp"

namespace stepwell::test {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

inline Time ms(std::int64_t count) { return Time(Duration(count)); }

inline storage::EventRow make_row(std::string text, std::int64_t at = 1) {
  return {ms(at), "note", "", "", std::move(text)};
}

/// Appends a row for each text.
inline storage::Commit make_commit(storage::Claim claim, std::int64_t next_seq, const Strings& texts) {
  storage::Commit commit{claim, next_seq};
  for (const std::string& text : texts) commit.writes.push_back({make_row(text)});
  return commit;
}

/// Returns whether a PostgreSQL cluster is available. If not, reports the test as skipped.
inline bool require_postgres() {
  if (!PostgresSchema::is_available()) skip_test("STEPWELL_TEST_POSTGRES is not set; see scripts/with-postgres");
  return PostgresSchema::is_available();
}

/// The code and message of the `Error` that `action` throws.
template <class Action>
std::string get_thrown_error(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code() + ": " + error.what();
  }
  return "nothing was thrown";
}

struct RunSpecification {
  std::string id;
  std::string tenant;
  std::string queue = "d";
  Duration priority{0};
  std::string key_queue;
};

class BlockingStore {
 public:
  explicit BlockingStore(const std::string& location, storage::IfMissing if_missing = storage::IfMissing::create)
      : store_(storage::open_store(context_.get_executor(), location, if_missing)) {}

  storage::Store* operator->() const { return store_.get(); }

  /// Starts `task` without waiting for it.
  template <class T>
  std::future<T> start(Task<T> task) {
    std::future<T> future = spawn_task(std::move(task));
    poll();
    return future;
  }
  template <class T>
  T wait(std::future<T> future) {
    while (future.wait_for(0s) != std::future_status::ready) context_.run_one();
    return future.get();
  }
  template <class T>
  T wait(Task<T> task) {
    return wait(start(std::move(task)));
  }
  /// Starts `tasks` in one iteration of the event loop, so that they share a batch.
  template <class T>
  std::vector<T> wait_for_all(std::vector<Task<T>> tasks) {
    std::vector<std::future<T>> futures;
    futures.reserve(tasks.size());
    for (Task<T>& task : tasks) futures.push_back(spawn_task(std::move(task)));
    std::vector<T> results;
    results.reserve(futures.size());
    for (std::future<T>& future : futures) results.push_back(wait(std::move(future)));
    return results;
  }
  void poll() { context_.poll(); }

  /// A new run, whose one row has the text `first`.
  storage::Claim create_run(const std::string& id, const std::string& definition = "d",
                            const std::string& workflow = "w", const std::string& tenant = "") {
    return wait(store_->create_run({id, workflow, tenant, definition, "f"}, "text of " + definition,
                                   {make_row("first")}, {definition}))
        .value();
  }
  storage::Claim create_scheduled_run(const RunSpecification& run) {
    return wait(store_->create_run({run.id, "w", run.tenant, "d", "f"}, "text of d", {make_row("first")},
                                   {run.queue, run.priority, run.key_queue}))
        .value();
  }
  /// Creates `run`, and releases it as queued at the time `at`.
  storage::RunKey queue_run(const RunSpecification& run, std::int64_t at = 2) {
    const storage::Claim claim = create_scheduled_run(run);
    release(claim, 1, Status::queued, std::nullopt, at);
    return claim.run;
  }
  /// Creates `runs` concurrently, and releases each with `status` and `wake`.
  void create_released_runs(const std::vector<RunSpecification>& runs, Status status,
                            std::optional<Time> wake = std::nullopt) {
    const std::string definition = "text of d";
    const std::vector rows{make_row("first")};
    std::deque<std::pair<storage::RunIdentity, storage::RunScheduling>> arguments;
    std::vector<Task<std::optional<storage::Claim>>> creations;
    for (const RunSpecification& run : runs) {
      arguments.push_back({{run.id, "w", run.tenant, "d", "f"}, {run.queue, run.priority, run.key_queue}});
      creations.push_back(store_->create_run(arguments.back().first, definition, rows, arguments.back().second));
    }
    std::deque<storage::Commit> commits;
    std::vector<Task<storage::CommitResult>> releases;
    for (const auto& claim : wait_for_all(std::move(creations))) {
      commits.push_back({.claim = claim.value(), .next_seq = 1, .release = {{make_row("last", 2), status, wake}}});
      releases.push_back(store_->commit(commits.back()));
    }
    wait_for_all(std::move(releases));
  }
  storage::CommitResult commit(const storage::Commit& commit) { return wait(store_->commit(commit)); }
  storage::CommitResult release(storage::Claim claim, std::int64_t next_seq, Status status,
                                std::optional<Time> wake = std::nullopt, std::int64_t at = 2) {
    return commit({.claim = claim, .next_seq = next_seq, .release = {{make_row("last", at), status, wake}}});
  }

  storage::RunRow find_run(const std::string& id) { return wait(store_->find_run(id)).value(); }
  Strings read_texts(storage::RunKey run, std::int64_t first_seq = 0, std::size_t limit = SIZE_MAX) {
    Strings texts;
    for (const storage::EventRow& row : wait(store_->read_events(run, first_seq, limit))) texts.push_back(row.text);
    return texts;
  }
  std::string read_key(const std::string& name, std::int64_t now = 0) { return wait(store_->read_key(name, ms(now))); }
  Strings list_run_ids(const storage::RunFilter& filter) {
    Strings ids;
    for (const storage::RunRow& run : wait(store_->list_runs(filter))) ids.push_back(run.identity.id);
    return ids;
  }
  /// Returns the ids of the claimed runs.
  Strings claim_due(const storage::ClaimRequest& request) {
    Strings ids;
    for (const auto& each : wait(store_->claim_due_runs(request))) ids.push_back(each.row.identity.id);
    return ids;
  }
  Strings claim_due(const Strings& queues, std::size_t limit, std::int64_t now) {
    return claim_due({.queues = queues, .limit = limit, .now = ms(now)});
  }
  Strings list_due_queues(std::int64_t now) { return wait(store_->list_due_queues(ms(now))); }
  std::string find_first_waiter(const std::string& key) { return wait(store_->find_first_waiter(key)); }

 private:
  template <class T>
  std::future<T> spawn_task(Task<T> task) {
    auto promise = std::make_shared<std::promise<T>>();
    spawn(context_.get_executor(), fulfill_promise(std::move(task), promise),
          [promise](const std::exception_ptr& error) {
            if (error) promise->set_exception(error);
          });
    return promise->get_future();
  }

  template <class T>
  static Task<> fulfill_promise(Task<T> task, std::shared_ptr<std::promise<T>> promise) {
    if constexpr (std::is_void_v<T>) {
      co_await std::move(task);
      promise->set_value();
    } else {
      promise->set_value(co_await std::move(task));
    }
  }

  boost::asio::io_context context_{1};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{context_.get_executor()};
  std::unique_ptr<storage::Store> store_;
};

}  // namespace stepwell::test
