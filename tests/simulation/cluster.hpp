// The simulated processes, their store and their clock. Until `recovery_start`, processes crash, are interrupted and
// are partitioned from the store, and writes fail.
#pragma once

#include <list>

#include <boost/asio/io_context.hpp>

#include <stepwell/engine/engine.hpp>

#include "invariant_checker.hpp"
#include "scenarios.hpp"
#include "simulated_connection.hpp"

namespace stepwell::simulation {

struct EngineProcess : SimulatedProcess {
  std::optional<Engine> engine;
  bool is_stopping = false;
};

/// Every time here is monotonic.
class Cluster {
 public:
  static constexpr Duration recovery_timeout = std::chrono::minutes(20);

  explicit Cluster(std::uint64_t seed);

  Time get_time() const { return clock->get_monotonic_time(); }
  bool is_recovering() const { return get_time() >= recovery_start; }
  /// Whether the driver should go on: no invariant is violated, and some run, operation or fault is still to end.
  bool should_continue(std::size_t expected_run_count) const;

  /// Returns the engine of the process in `slot`, which is started if it is absent or stopping. Each runs a worker.
  Engine& get_engine(std::size_t slot);
  Engine& pick_engine();
  void maybe_inject_fault(SimulatedProcess& process);

  /// An exception from `task` is a violation, unless a fault explains it.
  void spawn_task(Task<> task);
  void spawn_operation(Task<RunState> operation);
  void record_error(const Error& error);
  /// Runs `driver`, stops the processes, and waits for every task.
  void run_to_completion(Task<> driver);
  /// The trace starts with `header`.
  SimulationResult make_result(std::string header);

  SeededRandom random;
  std::shared_ptr<VirtualClock> clock = std::make_shared<VirtualClock>();
  SimulatedStore store{*clock};
  ConnectionOptions connection_options{random};
  InvariantChecker checker{store};
  Tally tally;

  std::size_t slot_count = 2;
  std::size_t worker_concurrency = 2;
  int process_faults_per_1000 = 0;
  Time recovery_start;
  bool has_ended = false;
  /// Sets the `model` and `intercept` of a new process's options, and returns its tools.
  std::function<Tools(SimulatedProcess&, EngineOptions&)> configure_process;

 private:
  Task<> run_process(EngineProcess& process);
  Task<> check_operation(Task<RunState> operation);
  Task<> run_driver(Task<> driver);

  boost::asio::io_context context_{1};
  std::list<EngineProcess> processes_;
  std::map<std::size_t, EngineProcess*> processes_by_slot_;
  int task_count_ = 0;
};

/// Writes `source` to `file`, and loads it with `tools`.
Workflow load_workflow(const std::filesystem::path& file, const Json& source, const Tools& tools);

}  // namespace stepwell::simulation
