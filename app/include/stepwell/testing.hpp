// Tests of workflows and tools, in any test framework. docs/testing.md is the guide.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stepwell/stepwell.hpp>

namespace stepwell {

/// When a `TestEngine` crashes.
struct CrashPoint {
  enum class Timing : std::uint8_t {
    before_commit,  ///< the engine has done the work that the event records, and the event is lost
    after_commit,   ///< the event is on disk, and the engine has not acted on it
  };

  std::size_t event_index = 0;  ///< counts the events of all runs, from 0
  Timing timing = Timing::before_commit;
};

/// One attempt at a tool, real or stubbed.
struct RecordedCall {
  std::string run_id;
  std::string path;
  std::string tool;
  Json args;
};

/// An engine with a temporary store and a virtual clock. Use it from one thread; only `record_effect` and
/// `record_value` are thread-safe.
///
/// C++ tools run unless they are stubbed. A command, HTTP or MCP tool that has an effect fails its call unless it has a
/// stub or was passed to `use_real_tool`.
class TestEngine {
 public:
  /// Runs on the engine's executor. It may throw as a C++ tool does.
  using Stub = std::function<Json(const Json& args)>;

  explicit TestEngine(Tools test_tools = {}, EngineOptions engine_options = {});
  TestEngine(const TestEngine&) = delete;
  TestEngine& operator=(const TestEngine&) = delete;
  ~TestEngine();

  /// Both are read when a workflow is first loaded or run, and after each restart. `db`, `store`, `clock` and `random`
  /// are ignored.
  Tools tools;
  EngineOptions options;
  /// Whether the clock advances to the end of a durable timer that is all that a run waits for.
  bool skips_timers = true;

  /// Sets the replies of `model`, or by default of every model without a script of its own. `yaml` is a script as in
  /// docs/models.md. Throws `invalid_script` or `LoadError`.
  void set_script(const std::string& yaml, const std::string& model = {});
  /// Replaces the tool `name`. A later run throws `invalid_usage` if neither its workflow nor `tools` has that tool.
  void stub_tool(const std::string& name, Stub stub);
  void stub_result(const std::string& name, Json result);
  void use_real_tool(const std::string& name);

  /// These are as in `Engine`, with three differences. The default ids are `run-1`, `run-2` and so on. Timers are
  /// skipped. After a crash they restart the engine, resolve the calls that the crash left in doubt, and continue.
  Workflow load(const std::filesystem::path& file) { return get_engine().load(file); }
  Workflow load_source(const std::string& text) { return get_engine().load_source(text); }
  RunState run(const Workflow& workflow, const Json& input = {}, RunOptions run_options = RunOptions());
  template <class Output = std::string>
  Output run_agent(const AgentSpec& spec, RunOptions run_options = RunOptions()) {
    const RunState state = run(get_engine().load_agent<Output>(spec), spec.make_input(), std::move(run_options));
    return state.result_as<Output>();
  }
  RunState resume(const std::string& id, const RunOptions& run_options = RunOptions());
  RunState decide(const std::string& id, const std::string& path, const Decision& decision);
  RunState cancel(const std::string& id);
  RunState rollback(const std::string& id);

  /// For `show`, `events` and other queries. The reference is valid until a restart or a crash. The clock stands still
  /// during its calls.
  Engine& get_engine();
  /// Destroys the engine and keeps the store, as the end of a process does.
  void restart();

  /// The clock starts at 2030-01-01T00:00:00Z.
  Time now() const;
  /// Throws `invalid_usage` for a negative `duration`.
  void advance_clock(Duration duration);

  /// Schedules one crash. Throws `invalid_usage` if that event has already been committed.
  void crash_at(CrashPoint point);
  bool has_crashed() const;

  /// Records that an effect took place. Call it from the fake of a service, at the point where the effect happens.
  void record_effect(std::string description);
  /// Records a value, such as a row count, that a crash must not change.
  void record_value(const std::string& name, Json value);

  std::vector<RecordedCall> get_calls() const;
  /// `ModelRequest::model` is the part after the colon.
  std::vector<ModelRequest> get_requests() const;
  /// The recorded effects, and `TOOL ARGS` for each attempt at a tool with an effect that did not throw `Refusal` or
  /// `Transient`. The attempts at one call of an `idempotent` tool count as one.
  std::vector<std::string> get_effects() const;
  /// The recorded values, and under `run ID` the last status, result and error code of each run.
  std::map<std::string, Json> get_values() const;
  /// The committed events of all runs, in the order of `CrashPoint::event_index`.
  std::vector<Event> get_events() const;
  /// The paths of the calls that a crash left in doubt. In production, an operator would have to resolve them.
  std::vector<std::string> get_resolved_paths() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

/// How a scenario with a crash differed from the same scenario without one.
struct CrashFinding {
  enum class Kind : std::uint8_t {
    repeated_effect,
    missing_effect,
    unexpected_effect,
    changed_result,  ///< of a run, or of `record_value`
    exception,       ///< the scenario threw a `std::exception`
  };

  Kind kind = Kind::repeated_effect;
  std::optional<CrashPoint> crash_point;  ///< empty if two executions without a crash differed
  std::string message;                    ///< names the event, and the effect or both values
};

struct CrashReport {
  std::size_t event_count = 0;  ///< without a crash
  std::size_t crash_count = 0;
  std::vector<CrashFinding> findings;
  std::vector<std::string> in_doubt_paths;  ///< from `TestEngine::get_resolved_paths`, sorted and unique

  /// True if there are no findings.
  explicit operator bool() const { return findings.empty(); }
  std::string to_string() const;
};
std::ostream& operator<<(std::ostream& stream, const CrashReport& report);

/// Executes `scenario` twice without a crash, and then with a crash before and after the commit of each event. Each
/// execution gets a new `TestEngine`, and must create its own fakes and databases. It compares `get_effects` and
/// `get_values`. An exception of the first execution propagates. Throws `invalid_usage` if `scenario` starts no run.
CrashReport check_crash_recovery(const std::function<void(TestEngine& test)>& scenario);

}  // namespace stepwell
