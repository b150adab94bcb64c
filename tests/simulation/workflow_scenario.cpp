// Executes two runs of a random workflow in two phases. During fault injection, operators also cancel, roll back and
// resume. During recovery, no process or store fault is injected, and a worker must finish both runs.
#include <format>
#include <fstream>

#include "fake_dependencies.hpp"
#include "reviewer.hpp"

namespace stepwell::simulation {
namespace {

constexpr const char* run_ids[] = {"r0", "r1"};

class WorkflowScenario {
 public:
  WorkflowScenario(std::uint64_t seed, const std::filesystem::path& directory, Features features,
                   std::uint64_t schedule_seed)
      : cluster_(seed), reviewer_(cluster_, features), workflow_source_(generate_workflow(random_, features)) {
    if (!exists(directory / "inner.json")) std::ofstream(directory / "inner.json") << make_inner_workflow();
    workflow_ = load_workflow(directory / "flow.json", workflow_source_, make_fake_tools({}));

    dependencies_.features = features;
    dependencies_.failure_percent = random_.draw_choice({0, 10, 30});
    cluster_.connection_options.write_faults_per_1000 = random_.draw_choice({0, 10, 50});
    cluster_.process_faults_per_1000 = random_.draw_choice({0, 10, 40});
    cluster_.recovery_start = cluster_.get_time() + random_.draw_duration_ms(200, 3000);
    cluster_.configure_process = std::bind_front(&WorkflowScenario::configure_process, this);
    if (schedule_seed != 0) random_ = SeededRandom(schedule_seed);
  }

  SimulationResult run_simulation() {
    cluster_.run_to_completion(run_operator_loop());
    cluster_.checker.check_final_state(workflow_source_);
    return cluster_.make_result(workflow_source_.dump() + '\n');
  }

 private:
  Tools configure_process(SimulatedProcess& process, EngineOptions& options) {
    options.model = [this, &process](const std::string&) { return dependencies_.make_model(process); };
    if (dependencies_.features.service_faults) options.intercept = [this](auto&&...) { return draw_service_fault(); };
    return make_fake_tools([this, &process](const ToolKind& tool, const Json& args, const Call& call) {
      return dependencies_.execute_tool(process, tool, args, call, dependencies_.draw_behavior());
    });
  }

  std::optional<tools::AttemptResult> draw_service_fault() {
    if (!random_.draw_bool(dependencies_.failure_percent / 3)) return std::nullopt;
    const bool is_rate_limited = random_.draw_bool(60);
    ++cluster_.tally[is_rate_limited ? "tool 429" : "tool 5xx"];
    if (!is_rate_limited) return make_server_error_result();
    if (random_.draw_bool(30)) return make_rate_limit_result(std::nullopt);
    return make_rate_limit_result(Duration(random_.draw_bool(5) ? 61'000 : 100));
  }

  void operate_on_run(const std::string& run_id) {
    Engine& engine = cluster_.pick_engine();
    const StoredRun* run = cluster_.store.find_run(run_id);
    const int action_roll = cluster_.is_recovering() ? 100 : random_.draw_int(1, 100);
    if (run == nullptr) {
      const bool has_session = std::ranges::any_of(workflow_->plan().agents, &workflows::Agent::session);
      RunOptions options = RunOptions().id(run_id).session(has_session ? "s" : "").detach(random_.draw_bool(25));
      options.traceparent(std::format("00-{:f>32}-{:f>16}-01", run_id.back(), ""));
      cluster_.spawn_operation(engine.async_run(*workflow_, Json(), options));
    } else if (action_roll <= 2) {
      cluster_.spawn_operation(action_roll == 1 ? engine.async_cancel(run_id) : engine.async_rollback(run_id));
    } else if (action_roll <= 12) {
      cluster_.spawn_operation(engine.async_resume(run_id, RunOptions().detach(action_roll > 9)));
    } else if (!is_finished(run->run_row.status)) {
      cluster_.spawn_task(reviewer_.decide_waits(engine, run_id));
    }
  }

  Task<> run_operator_loop() {
    while (cluster_.should_continue(std::size(run_ids))) {
      for (const char* run_id : run_ids) operate_on_run(run_id);
      cluster_.checker.check_key_queues();
      const Duration recovery_elapsed = std::max(cluster_.get_time() - cluster_.recovery_start, Duration::zero());
      co_await cluster_.clock->sleep(random_.draw_duration_ms(20, 300) + recovery_elapsed / 8);
    }
  }

  Cluster cluster_;
  SeededRandom& random_ = cluster_.random;
  Reviewer reviewer_;
  FakeDependencies dependencies_{random_, *cluster_.clock, cluster_.checker,
                                 std::bind_front(&Cluster::maybe_inject_fault, &cluster_)};
  Json workflow_source_;
  std::optional<Workflow> workflow_;
};

}  // namespace

SimulationResult simulate_workflow(std::uint64_t seed, const std::filesystem::path& directory, Features features,
                                   std::uint64_t schedule_seed) {
  return WorkflowScenario(seed, directory, features, schedule_seed).run_simulation();
}

}  // namespace stepwell::simulation
