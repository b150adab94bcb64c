#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <stepwell/base/async.hpp>
#include <stepwell/engine/agent_spec.hpp>
#include <stepwell/engine/engine_options.hpp>
#include <stepwell/engine/options.hpp>
#include <stepwell/engine/scheduling.hpp>
#include <stepwell/engine/workflow.hpp>

namespace stepwell {

namespace engine {
class AgentDefinitions;
struct Scheduler;
}  // namespace engine

/// How to fork a run.
class Fork {
 public:
  explicit Fork(std::string from_step) : from(std::move(from_step)) {}

  std::string from;
  std::optional<Workflow> workflow;  ///< by default, the definition that the run started with
  bool repeat_effects = false;
};

/// Runs workflows against one store. Every function may be called from any thread. Each has a form to `co_await`, and a
/// blocking one, which must not be called from the engine's executor.
///
/// A run that fails is a `RunState`, not an exception. `Error` is thrown for an invalid request (`invalid_input`,
/// `missing_key`, `unknown_run`, …), for a run that another process owns (`owned`), and for a store that fails.
class Engine {
 public:
  /// Runs on its own thread. Destroying it interrupts its runs and waits for them.
  explicit Engine(Tools tools = {}, EngineOptions options = {});
  /// Runs on a strand of your executor. Destroy it once its operations have ended, and before the executor's context.
  Engine(const Executor& executor, Tools tools, EngineOptions options = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  const Executor& executor() const;
  /// As `Workflow::load`, with this engine's tools and providers.
  Workflow load(const std::filesystem::path& file) const;
  /// As `Workflow::load_source`, with this engine's tools and providers.
  Workflow load_source(const std::string& text,
                       const std::filesystem::path& file = Workflow::default_source_file) const;
  /// Returns the workflow that `run_agent` runs, whose input is `spec.make_input()`. The answer is text if `Output` is
  /// `std::string`. Throws `LoadError` or `invalid_usage`.
  template <class Output = std::string>
  Workflow load_agent(const AgentSpec& spec) const {
    if constexpr (std::is_same_v<Output, std::string>) {
      return compile_agent(spec, std::nullopt);
    } else {
      static const Json schema = schema_of<Output>();
      return compile_agent(spec, schema);
    }
  }

  /// Takes a run as far as it can go: to its end, or until only waits are left. Throws `invalid_input`, or `id_taken`
  /// if a different request has used the id.
  Task<RunState> async_run(Workflow workflow, Json input, RunOptions options = RunOptions());
  /// Runs one agent, durably, and returns its answer. Throws as `load_agent`, `async_run` and `RunState::result_as` do.
  template <class Output = std::string>
  Task<Output> async_run_agent(AgentSpec spec, RunOptions options = RunOptions()) {
    const RunState state =
        co_await async_run(load_agent<Output>(spec), spec.make_input(), options.answer_type<Output>());
    co_return state.result_as<Output>();
  }
  /// Resumes an interrupted, waiting or failed run, under the definition that it started with. Throws `owned`,
  /// `tool_mismatch` or `missing_provider`.
  Task<RunState> async_resume(std::string id, RunOptions options = RunOptions());
  /// Records a decision on the wait at `path`, once. Throws `not_waiting`, `already_decided`, `expired`,
  /// `stale_decision`, `forbidden` or `invalid_input`. The run's owner applies it; if it has none, resume it.
  Task<RunState> async_decide(std::string id, std::string path, Decision decision);
  /// Stops a run permanently. Effects in flight finish, and a call in doubt keeps it waiting. Throws
  /// `already_finished`.
  Task<RunState> async_cancel(std::string id, std::string by = std::string());
  /// As `cancel`, then runs the run's undos in reverse. Throws `forbidden` unless `roles` allow each call that it
  /// would undo, and each undo.
  Task<RunState> async_rollback(std::string id, std::string by = std::string(), CallerRoles roles = std::nullopt);
  /// Starts a new run that keeps the outputs of the steps that do not depend on `fork.from`. Throws
  /// `would_repeat_effects`.
  Task<RunState> async_fork(std::string id, Fork fork, RunOptions options = RunOptions());

  /// Executes due runs from the store, `concurrency` at a time, until `interrupt`: queued and interrupted ones, and
  /// those whose timer or decision has come. It skips a run that needs a C++ tool or provider, an API key or a secret
  /// which this process lacks.
  Task<> async_work(std::size_t concurrency);
  /// Stores the limits of `tenant`, in place of its earlier ones. Throws `invalid_usage` for an empty `tenant`.
  Task<> async_set_tenant_limits(std::string tenant, TenantLimits limits);
  Task<SchedulerState> async_get_scheduler_state();
  /// Throws `StoreError` while the store takes no writes.
  Task<> async_check_health();

  /// Throws `unknown_run` or `pruned`, as every function that takes a run's id does.
  Task<RunState> async_show(std::string id);
  /// The same as `RunState::tenant`, at a cost that does not grow with the run.
  Task<std::string> async_get_tenant(std::string id);
  /// The journal, from the event whose `seq` is `first_seq`.
  Task<std::vector<Event>> async_events(std::string id, std::int64_t first_seq = 0);
  /// Of a run that `list` or `show` returned, without looking it up again. None if it has been pruned since.
  Task<std::vector<Event>> async_events(const RunState& run);
  /// The workflow as it was when the run started.
  Task<Workflow> async_get_workflow(std::string id);
  /// Newest first. The filter is copied before this returns.
  Task<std::vector<RunState>> async_list(const RunFilter& filter);
  /// Deletes the runs that finished at least this long ago, and returns their number.
  Task<std::int64_t> async_prune(Duration older_than);

  RunState run(Workflow workflow, Json input, RunOptions options = RunOptions()) {
    return sync_wait(async_run(std::move(workflow), std::move(input), std::move(options)));
  }
  template <class Output = std::string>
  Output run_agent(const AgentSpec& spec, RunOptions options = RunOptions()) {
    const RunState state = run(load_agent<Output>(spec), spec.make_input(), options.answer_type<Output>());
    return state.result_as<Output>();
  }
  RunState resume(std::string id, RunOptions options = RunOptions()) {
    return sync_wait(async_resume(std::move(id), std::move(options)));
  }
  RunState decide(std::string id, std::string path, Decision decision) {
    return sync_wait(async_decide(std::move(id), std::move(path), std::move(decision)));
  }
  RunState cancel(std::string id, std::string by = {}) { return sync_wait(async_cancel(std::move(id), std::move(by))); }
  RunState rollback(std::string id, std::string by = {}) {
    return sync_wait(async_rollback(std::move(id), std::move(by)));
  }
  RunState fork(std::string id, Fork fork, RunOptions options = RunOptions()) {
    return sync_wait(async_fork(std::move(id), std::move(fork), std::move(options)));
  }
  void work(std::size_t concurrency) { sync_wait(async_work(concurrency)); }
  void set_tenant_limits(std::string tenant, TenantLimits limits) {
    sync_wait(async_set_tenant_limits(std::move(tenant), limits));
  }
  SchedulerState get_scheduler_state() { return sync_wait(async_get_scheduler_state()); }
  RunState show(std::string id) { return sync_wait(async_show(std::move(id))); }
  std::vector<Event> events(std::string id, std::int64_t first_seq = 0) {
    return sync_wait(async_events(std::move(id), first_seq));
  }
  Workflow get_workflow(std::string id) { return sync_wait(async_get_workflow(std::move(id))); }
  std::vector<RunState> list(const RunFilter& filter = {}) { return sync_wait(async_list(filter)); }
  std::int64_t prune(Duration older_than) { return sync_wait(async_prune(older_than)); }

  /// Runs any task on the engine's executor, and blocks until it ends.
  template <class T>
  T sync_wait(Task<T> task) {
    std::optional<T> result;
    sync_wait(store_result(result, std::move(task)));
    return std::move(*result);
  }
  void sync_wait(Task<> task);

  /// Stops every run, now and from now on, once its effects in flight have finished. They return as `interrupted`.
  void interrupt();
  /// Whether a C++ tool or provider is still running after its timeout. Destroying the engine would wait for it.
  bool has_timed_out_tools();

 private:
  struct Thread;

  Workflow compile_agent(const AgentSpec& spec, const std::optional<Json>& output_schema) const;
  template <class T>
  static Task<> store_result(std::optional<T>& result, Task<T> task) {
    result.emplace(co_await std::move(task));
  }
  template <class T>
  static Task<T> run_on_executor(std::shared_ptr<engine::Scheduler> scheduler, Task<T> task);

  std::unique_ptr<Thread> thread_;
  std::shared_ptr<engine::Scheduler> scheduler_;
  std::unique_ptr<engine::AgentDefinitions> agents_;
};

/// Copies a SQLite store into an empty PostgreSQL one, and returns the number of its runs.
std::int64_t copy_store(const std::string& from, const std::string& to);

}  // namespace stepwell
