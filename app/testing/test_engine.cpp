#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <format>
#include <mutex>
#include <set>
#include <thread>

#include <unistd.h>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/offload.hpp>
#include <stepwell/storage/store.hpp>
#include <stepwell/testing.hpp>

#include "common/event_listener.hpp"
#include "common/temporary_directory.hpp"
#include "testing/crash_injector.hpp"
#include "testing/model_recorder.hpp"
#include "testing/tool_recorder.hpp"
#include "testing/virtual_clock.hpp"

namespace stepwell {
namespace {

/// How long an operation waits for a tool that is still running after its `timeout`.
constexpr Duration late_tool_timeout = std::chrono::seconds(10);

/// Prefers a file system in memory, as a crash check creates two stores for each event and a sync dominates their cost.
std::filesystem::path select_test_store_directory() {
  constexpr const char* shared_memory = "/dev/shm";
  if (std::getenv("TMPDIR") == nullptr && access(shared_memory, W_OK) == 0) return shared_memory;
  return std::filesystem::temp_directory_path();
}

}  // namespace

/// The test's thread and the engine's executor take turns: the test's thread blocks while an operation runs.
class TestEngine::Implementation {
 public:
  using Operation = std::function<Task<RunState>(Engine&)>;

  explicit Implementation(const TestEngine& owner) : owner_(owner) {}

  Engine& get_engine();
  void restart();
  void advance_clock(Duration duration);
  /// Executes `operation` on the run `id`, and continues the run past crashes and timers.
  RunState complete_operation(const std::string& id, const Operation& operation);
  /// Executes `operation`, again after a crash.
  RunState execute_operation(const std::string& id, const Operation& operation);

  app::TemporaryDirectory directory{"stepwell-test", select_test_store_directory()};
  std::string store_file = directory.get_path() / "test.db";
  std::atomic<Time> time{std::chrono::sys_days(std::chrono::year(2030) / 1 / 1)};
  testing::CrashInjector crash_injector{store_file};
  testing::ToolRecorder tool_recorder;
  testing::ModelRecorder model_recorder{[this] { clock_->notify_change(); }};
  std::vector<Event> events;
  std::vector<std::string> resolved_paths;
  std::size_t run_count = 0;
  mutable std::mutex values_mutex;
  std::map<std::string, Json> values;

 private:
  EngineOptions make_options();
  void add_recorders(EngineOptions& options);
  Task<> await_store();
  bool resolve_crashed_calls(const RunState& state);
  bool skip_timer(const RunState& state);

  const TestEngine& owner_;
  std::string current_run_id_;
  std::map<std::string, std::size_t> generated_id_counts_;  // by run id
  std::set<std::string> stored_run_ids_;
  storage::Store* store_ = nullptr;
  testing::VirtualClock* clock_ = nullptr;
  std::unique_ptr<Engine> engine_;  // last, as its callbacks use the other members
};

EngineOptions TestEngine::Implementation::make_options() {
  EngineOptions options = owner_.options;
  options.db = store_file;
  options.store = [this](const Executor& executor) {
    auto store = storage::open_store(executor, store_file, storage::IfMissing::create);
    crash_injector.handle_store_opened();
    store_ = store.get();
    return store;
  };
  options.clock = [this](const Executor& executor) {
    auto clock = std::make_shared<testing::VirtualClock>(
        executor, time,
        testing::VirtualClock::Probes{
            [this] { return tool_recorder.is_tool_running() || model_recorder.is_model_running(); },
            [this] { return await_store(); }});
    clock_ = clock.get();
    return clock;
  };
  // Counted for each run, so that a crash in one run does not change the idempotency keys of the next.
  options.random = [this] {
    return compute_digest({current_run_id_, std::to_string(generated_id_counts_[current_run_id_]++)}).substr(0, 32);
  };
  add_recorders(options);
  return options;
}

void TestEngine::Implementation::add_recorders(EngineOptions& options) {
  options.model = [this, user_model = options.model](const std::string& name) {
    const auto model = user_model ? user_model(name) : nullptr;
    return model ? model : model_recorder.find_scripted_model(name);
  };
  options.wrap_model = [this, user_wrap = options.wrap_model](const std::string& name,
                                                              std::shared_ptr<models::Model> model) {
    return model_recorder.wrap_model(name, user_wrap ? user_wrap(name, std::move(model)) : std::move(model));
  };
  options.intercept = [this, user_intercept = options.intercept](
                          const RunInfo& run, const std::string& path, const workflows::Tool& tool,
                          const Json& args) -> std::optional<tools::AttemptResult> {
    if (crash_injector.is_crashing())
      return tools::AttemptResult{.kind = tools::AttemptResult::Kind::misconfigured, .reason = "the process crashed"};
    return tool_recorder.start_attempt(run.id, path, tool, args,
                                       user_intercept ? user_intercept(run, path, tool, args) : std::nullopt);
  };
  app::add_event_listener(options, [this](const RunInfo& run, const Event& event) {
    events.push_back(event);
    stored_run_ids_.insert(run.id);
    tool_recorder.handle_event(run.id, event);
    crash_injector.handle_committed_event(events.size() - 1);
    clock_->notify_change();
  });
}

Task<> TestEngine::Implementation::await_store() {
  constexpr storage::RunKey unused_run_key = -1;
  const std::string unused_run_id;
  try {
    // A write and a read that change nothing, queued behind the engine's own.
    if (store_ != nullptr) {
      co_await store_->claim_run(unused_run_key, time.load());
      co_await store_->find_run(unused_run_id);
    }
  } catch (const StoreError&) {
    // Ignored: the engine's own writes report it.
  }
  co_await yield_to_executor();
}

Engine& TestEngine::Implementation::get_engine() {
  if (!engine_) engine_ = std::make_unique<Engine>(tool_recorder.wrap_tools(owner_.tools), make_options());
  return *engine_;
}

void TestEngine::Implementation::restart() {
  engine_.reset();
  store_ = nullptr;
  clock_ = nullptr;
  if (!crash_injector.is_crashing()) return;
  crash_injector.recover();
  tool_recorder.handle_crash();
}

void TestEngine::Implementation::advance_clock(Duration duration) {
  if (!engine_) {
    time = time.load() + duration;
    return;
  }
  const auto advance = [](testing::VirtualClock& clock, Duration step) -> Task<> { co_return clock.advance(step); };
  engine_->sync_wait(advance(*clock_, duration));
}

RunState TestEngine::Implementation::execute_operation(const std::string& id, const Operation& operation) {
  const auto store_state = [](RunState& state, Task<RunState> task) -> Task<> { state = co_await std::move(task); };
  current_run_id_ = id;
  RunState state;
  for (bool is_complete = false; !is_complete;) {
    // A run whose creation was lost gets the same idempotency keys again.
    if (!stored_run_ids_.contains(id)) generated_id_counts_.erase(id);
    Engine& engine = get_engine();
    try {
      engine.sync_wait(clock_->run_with_time_skipping(store_state(state, operation(engine))));
      is_complete = true;
    } catch (const StoreError& error) {
      if (!crash_injector.handle_store_error(error)) throw;
    }
    if (crash_injector.is_crashing()) restart();
  }
  // The caller may destroy what a tool uses as soon as this returns.
  const auto deadline = std::chrono::steady_clock::now() + late_tool_timeout;
  while (engine_ && engine_->has_timed_out_tools() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(Duration(1));
  return state;
}

RunState TestEngine::Implementation::complete_operation(const std::string& id, const Operation& operation) {
  RunState state = execute_operation(id, operation);
  while (state.status == Status::waiting && (resolve_crashed_calls(state) || skip_timer(state)))
    state = execute_operation(id, [&id](Engine& engine) { return engine.async_resume(id); });

  Json outcome = Json().with("status", to_json(state.status));
  if (state.status == Status::succeeded) outcome = outcome.with("result", state.result);
  if (state.error) outcome = outcome.with("error", state.error->code);
  const std::lock_guard lock(values_mutex);
  values["run " + id] = outcome;
  return state;
}

/// Returns whether the run can continue.
bool TestEngine::Implementation::resolve_crashed_calls(const RunState& state) {
  bool can_continue = false;
  for (const Wait& wait : state.waiting) {
    if (wait.kind != Wait::Kind::in_doubt || !tool_recorder.is_in_doubt_by_crash(state.id, wait.path)) continue;
    // The tool's `reconcile` is asked again at `until`, and takes precedence over an operator.
    if (wait.until && *wait.until > time.load()) {
      advance_clock(*wait.until - time.load());
      return true;
    }
    Decision decision = tool_recorder.take_resolution(state.id, wait.path);
    get_engine().decide(state.id, wait.path, decision.by("TestEngine").attempt(wait.attempt));
    resolved_paths.push_back(wait.path);
    can_continue = true;
  }
  return can_continue;
}

/// Returns whether the clock has advanced.
bool TestEngine::Implementation::skip_timer(const RunState& state) {
  const auto is_timer = [this](const Wait& wait) {
    return wait.until &&
           (wait.kind == Wait::Kind::timer || (wait.kind == Wait::Kind::in_doubt && wait.until > time.load()));
  };
  if (!owner_.skips_timers || state.waiting.empty() || !std::ranges::all_of(state.waiting, is_timer)) return false;
  const Time until = *std::ranges::min_element(state.waiting, {}, &Wait::until)->until;
  if (until <= time.load()) return false;
  advance_clock(until - time.load());
  return true;
}

TestEngine::TestEngine(Tools test_tools, EngineOptions engine_options)
    : tools(std::move(test_tools)),
      options(std::move(engine_options)),
      implementation_(std::make_unique<Implementation>(*this)) {}

TestEngine::~TestEngine() = default;

void TestEngine::set_script(const std::string& yaml, const std::string& model) {
  implementation_->model_recorder.set_script(yaml, model);
}

void TestEngine::stub_tool(const std::string& name, Stub stub) {
  implementation_->tool_recorder.add_stub(name, std::move(stub));
}

void TestEngine::stub_result(const std::string& name, Json result) {
  stub_tool(name, [result = std::move(result)](const Json& /*args*/) { return result; });
}

void TestEngine::use_real_tool(const std::string& name) { implementation_->tool_recorder.allow_real_tool(name); }

RunState TestEngine::run(const Workflow& workflow, const Json& input, RunOptions run_options) {
  implementation_->tool_recorder.validate_stubs(tools, workflow.plan());
  if (run_options.get_values().id.empty()) run_options.id(std::format("run-{}", ++implementation_->run_count));
  return implementation_->complete_operation(
      run_options.get_values().id, [&](Engine& engine) { return engine.async_run(workflow, input, run_options); });
}

RunState TestEngine::resume(const std::string& id, const RunOptions& run_options) {
  return implementation_->complete_operation(id, [&](Engine& engine) { return engine.async_resume(id, run_options); });
}

RunState TestEngine::decide(const std::string& id, const std::string& path, const Decision& decision) {
  return implementation_->execute_operation(id,
                                            [&](Engine& engine) { return engine.async_decide(id, path, decision); });
}

RunState TestEngine::cancel(const std::string& id) {
  return implementation_->complete_operation(id, [&](Engine& engine) { return engine.async_cancel(id); });
}

RunState TestEngine::rollback(const std::string& id) {
  return implementation_->complete_operation(id, [&](Engine& engine) { return engine.async_rollback(id); });
}

Engine& TestEngine::get_engine() { return implementation_->get_engine(); }

void TestEngine::restart() { implementation_->restart(); }

Time TestEngine::now() const { return implementation_->time; }

void TestEngine::advance_clock(Duration duration) {
  if (duration < Duration::zero())
    throw Error("invalid_usage", std::format("advance_clock needs a `duration` of zero or more, not {}", duration));
  implementation_->advance_clock(duration);
}

void TestEngine::crash_at(CrashPoint point) {
  if (const std::size_t event_count = implementation_->events.size(); point.event_index < event_count) {
    throw Error("invalid_usage", std::format("cannot crash at `event_index` {}: {} events are already committed",
                                             point.event_index, event_count));
  }
  implementation_->crash_injector.schedule_crash(point);
}

bool TestEngine::has_crashed() const { return implementation_->crash_injector.has_crashed(); }

void TestEngine::record_effect(std::string description) {
  implementation_->tool_recorder.record_effect(std::move(description));
}

void TestEngine::record_value(const std::string& name, Json value) {
  const std::lock_guard lock(implementation_->values_mutex);
  implementation_->values[name] = std::move(value);
}

std::vector<RecordedCall> TestEngine::get_calls() const { return implementation_->tool_recorder.get_calls(); }

std::vector<ModelRequest> TestEngine::get_requests() const { return implementation_->model_recorder.get_requests(); }

std::vector<std::string> TestEngine::get_effects() const { return implementation_->tool_recorder.get_effects(); }

std::map<std::string, Json> TestEngine::get_values() const {
  const std::lock_guard lock(implementation_->values_mutex);
  return implementation_->values;
}

std::vector<Event> TestEngine::get_events() const { return implementation_->events; }

std::vector<std::string> TestEngine::get_resolved_paths() const { return implementation_->resolved_paths; }

}  // namespace stepwell
