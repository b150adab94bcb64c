// Posts each request to the engine's executor, and returns its result.
#include <condition_variable>
#include <mutex>
#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>

#include <stepwell/engine/engine.hpp>

#include "definition/agent_definitions.hpp"
#include "runtime/model_router.hpp"
#include "scheduler/scheduler.hpp"

namespace stepwell {

namespace asio = boost::asio;

struct Engine::Thread {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work = asio::make_work_guard(context);
  std::jthread thread{[this] { context.run(); }};

  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  // A coroutine tool that ignores its timeout is not waited for.
  ~Thread() { context.stop(); }
};

Engine::Engine(Tools tools, EngineOptions options)
    : thread_(std::make_unique<Thread>()),
      scheduler_(
          std::make_shared<engine::Scheduler>(thread_->context.get_executor(), std::move(tools), std::move(options))),
      agents_(std::make_unique<engine::AgentDefinitions>()) {
  scheduler_->services.owner = scheduler_;
}

Engine::Engine(const Executor& executor, Tools tools, EngineOptions options)
    : scheduler_(
          std::make_shared<engine::Scheduler>(asio::make_strand(executor), std::move(tools), std::move(options))),
      agents_(std::make_unique<engine::AgentDefinitions>()) {
  scheduler_->services.owner = scheduler_;
}

Engine::~Engine() {
  if (!thread_) return;
  sync_wait(scheduler_->shut_down());
  thread_->context.stop();
  thread_->thread.join();
}

const Executor& Engine::executor() const { return scheduler_->services.executor; }

Workflow Engine::load(const std::filesystem::path& file) const {
  return Workflow::load(file, scheduler_->services.tools, scheduler_->services.options.providers);
}

Workflow Engine::load_source(const std::string& text, const std::filesystem::path& file) const {
  return Workflow::load_source(text, scheduler_->services.tools, scheduler_->services.options.providers, file);
}

Workflow Engine::compile_agent(const AgentSpec& spec, const std::optional<Json>& output_schema) const {
  const AgentSpec definition_spec{.model = engine::make_model_path_absolute(spec.model),
                                  .tools = spec.tools,
                                  .name = spec.name,
                                  .output_mode = spec.output_mode,
                                  .settings = spec.settings,
                                  .limits = spec.limits};
  const engine::EngineServices& services = scheduler_->services;
  return Workflow(agents_->get_definition(definition_spec, output_schema, services.tools, services.options.providers));
}

void Engine::sync_wait(Task<> task) {
  // Not a future: while a thread waits for one, ThreadSanitizer holds back that thread's signals.
  std::mutex mutex;
  std::condition_variable ended;
  std::optional<std::exception_ptr> outcome;
  spawn(executor(), std::move(task), [&](std::exception_ptr error) {
    const std::lock_guard lock(mutex);
    outcome = std::move(error);
    ended.notify_one();
  });
  std::unique_lock lock(mutex);
  ended.wait(lock, [&outcome] { return outcome.has_value(); });
  if (*outcome) std::rethrow_exception(*outcome);
}

template <class T>
Task<T> Engine::run_on_executor(std::shared_ptr<engine::Scheduler> scheduler, Task<T> task) {
  std::optional<T> result;
  co_await run_on(scheduler->services.executor, store_result(result, std::move(task)));
  co_return std::move(*result);
}

Task<RunState> Engine::async_run(Workflow workflow, Json input, RunOptions options) {
  return run_on_executor(
      scheduler_, scheduler_->starter.start_run(std::move(workflow.definition_), std::move(input), std::move(options)));
}

Task<RunState> Engine::async_resume(std::string id, RunOptions options) {
  return run_on_executor(scheduler_, scheduler_->starter.resume_run(std::move(id), std::move(options)));
}

Task<RunState> Engine::async_decide(std::string id, std::string path, Decision decision) {
  return run_on_executor(scheduler_,
                         scheduler_->commands.submit_decision(std::move(id), std::move(path), std::move(decision)));
}

Task<RunState> Engine::async_cancel(std::string id, std::string by) {
  return run_on_executor(
      scheduler_, scheduler_->commands.stop_run(std::move(id), engine::StopMode::cancel, std::move(by), std::nullopt));
}

Task<RunState> Engine::async_rollback(std::string id, std::string by, CallerRoles roles) {
  return run_on_executor(scheduler_, scheduler_->commands.stop_run(std::move(id), engine::StopMode::rollback,
                                                                   std::move(by), std::move(roles)));
}

Task<RunState> Engine::async_fork(std::string id, Fork fork, RunOptions options) {
  auto definition = fork.workflow ? fork.workflow->definition_ : nullptr;
  return run_on_executor(scheduler_, scheduler_->starter.fork_run(std::move(id), std::move(fork), std::move(definition),
                                                                  std::move(options)));
}

Task<> Engine::async_work(std::size_t concurrency) {
  return run_on(executor(), scheduler_->worker.run_until_shutdown(concurrency));
}

Task<> Engine::async_set_tenant_limits(std::string tenant, TenantLimits limits) {
  return run_on(executor(), scheduler_->commands.set_tenant_limits(std::move(tenant), limits));
}

Task<SchedulerState> Engine::async_get_scheduler_state() {
  return run_on_executor(scheduler_, scheduler_->queries.get_scheduler_state());
}

Task<> Engine::async_check_health() { return run_on(executor(), scheduler_->queries.check_health()); }

Task<RunState> Engine::async_show(std::string id) {
  return run_on_executor(scheduler_, scheduler_->queries.get_state(std::move(id)));
}

Task<std::string> Engine::async_get_tenant(std::string id) {
  co_return (co_await run_on_executor(scheduler_, scheduler_->queries.get_row(std::move(id)))).identity.tenant;
}

Task<std::vector<Event>> Engine::async_events(std::string id, std::int64_t first_seq) {
  return run_on_executor(scheduler_, scheduler_->queries.read_events(std::move(id), first_seq));
}

Task<std::vector<Event>> Engine::async_events(const RunState& run) {
  return run_on_executor(scheduler_, scheduler_->queries.read_events(run.number, 0));
}

Task<Workflow> Engine::async_get_workflow(std::string id) {
  auto definition = co_await run_on_executor(scheduler_, scheduler_->queries.get_definition(std::move(id)));
  co_return Workflow(std::move(definition));
}

Task<std::vector<RunState>> Engine::async_list(const RunFilter& filter) {
  return run_on_executor(scheduler_, scheduler_->queries.list_runs(filter));
}

Task<std::int64_t> Engine::async_prune(Duration older_than) {
  return run_on_executor(scheduler_, scheduler_->commands.prune_runs(older_than));
}

void Engine::interrupt() {
  post(executor(), [scheduler = scheduler_] { scheduler->services.shutdown.abort(); });
}

bool Engine::has_timed_out_tools() {
  const auto query = [](engine::Scheduler& scheduler) -> Task<bool> {
    co_return scheduler.services.functions.has_timed_out_executions();
  };
  return sync_wait(query(*scheduler_));
}

std::int64_t copy_store(const std::string& from, const std::string& to) { return storage::copy_store(from, to); }

}  // namespace stepwell
