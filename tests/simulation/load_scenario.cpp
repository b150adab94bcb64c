// Executes more runs than the workers have slots, while services fail and the wall clock steps. Nobody resumes a run,
// so one whose wake-up is lost never finishes.
#include "failure_checker.hpp"
#include "load_services.hpp"
#include "reviewer.hpp"
#include "run_queue.hpp"

namespace stepwell::simulation {
namespace {

class LoadScenario {
 public:
  LoadScenario(std::uint64_t seed, const std::filesystem::path& directory) : cluster_(seed) {
    const Tools tools = make_fake_tools({});
    for (const auto& [name, source] : plan_.workflows) {
      workflows_.emplace(name, load_workflow(directory / (name + ".json"), source, tools));
    }
    cluster_.slot_count = random_.draw_int(1, 3);
    cluster_.worker_concurrency = random_.draw_int(1, 3);
    cluster_.recovery_start = cluster_.get_time() + random_.draw_duration_ms(2000, 5000);
    cluster_.configure_process = std::bind_front(&LoadServices::configure_process, &services_);
    ConnectionOptions& options = cluster_.connection_options;
    options.sends_hints = random_.draw_bool(50);
    options.on_claim = std::bind_front(&OrderChecker::check_claim, &order_checker_);
    options.on_write = [this](SimulatedProcess& process) {
      cluster_.maybe_inject_fault(process);
      apply_pending_clock_step();
    };
    if (!has_faults_) return;
    options.write_faults_per_1000 = random_.draw_choice({0, 5, 20});
    cluster_.process_faults_per_1000 = random_.draw_choice({2, 5, 15});
  }

  SimulationResult run_simulation() {
    cluster_.run_to_completion(run_operator_loop());
    // A violation ends the simulation early, which would violate the invariants of the final state too.
    if (cluster_.checker.violations.empty()) {
      cluster_.checker.check_final_state(Json());
      check_failures(cluster_, plan_, log_);
    }
    return cluster_.make_result(format_load_plan(plan_) + log_.format_entries(cluster_.store, cluster_.recovery_start));
  }

 private:
  /// Repeats `operation`, on any engine, until it is acknowledged.
  template <class Operation>
  Task<> retry_operation(Operation operation) {
    while (!cluster_.has_ended) {
      try {
        co_await operation(cluster_.pick_engine());
        co_return;
      } catch (const Error& error) {
        cluster_.record_error(error);
        if (error.code() != "store_error") co_return;
      }
      co_await cluster_.clock->sleep(random_.draw_duration_ms(10, 100));
    }
  }

  Task<> submit_run(const std::string& id, const PlannedRun& run) {
    co_await cluster_.clock->sleep(run.submit_delay);
    RunOptions options = RunOptions().id(id).session(run.session);
    if (!run.tenant.empty()) options.context(Json().with("tenant", run.tenant));
    options.detach(!run.is_foreground).wait_out_outages(run.is_foreground);
    if (run.priority) options.priority(*run.priority);
    co_await retry_operation(
        [&](Engine& engine) { return engine.async_run(workflows_.at(run.workflow), run.input, options); });
    if (!run.cancel_delay) co_return;
    co_await cluster_.clock->sleep(*run.cancel_delay);
    co_await retry_operation([&](Engine& engine) { return engine.async_cancel(id); });
  }

  void step_wall_clock(Duration offset) {
    cluster_.clock->step_wall_clock(offset);
    log_.clock_steps.push_back({cluster_.get_time(), offset});
  }

  /// A step back rightly delays a durable timer, so a plan that may have one gets no step longer than the simulation.
  Task<> schedule_clock_step() {
    const auto has_long_incident = [](const auto& entry) {
      return std::ranges::any_of(entry.second.incidents, [](const Incident& incident) {
        return incident.end - incident.start > std::chrono::minutes(1);
      });
    };
    const int longest_ms = std::ranges::any_of(plan_.services, has_long_incident) ? 10'000 : 3'600'000;
    const Duration offset(random_.draw_choice({-longest_ms, -2000, 2000, 90'000}));
    co_await cluster_.clock->sleep(random_.draw_duration_ms(0, 2000));
    pending_clock_step_ = offset;
  }

  /// Called during a write, so that the step falls between a stored time and its use.
  void apply_pending_clock_step() {
    const Duration offset = std::exchange(pending_clock_step_, Duration::zero());
    if (offset == Duration::zero()) return;
    ++cluster_.tally[offset > Duration::zero() ? "clock step forward" : "clock step back"];
    step_wall_clock(offset);
  }

  /// Steps to the next day if nothing else can happen before it, which saves simulating the hours between.
  void skip_to_next_day() {
    const Time now = cluster_.clock->now();
    const Time midnight = std::chrono::floor<std::chrono::days>(now) + std::chrono::days(1);
    const auto is_active = [&](const StoredRun& run) {
      return run.owner != nullptr || find_due_time(run, midnight - Duration(1));
    };
    const auto is_due_tomorrow = [&](const StoredRun& run) { return run.wake_at == midnight; };
    const auto& runs = cluster_.store.runs;
    if (std::ranges::any_of(runs, is_active) || std::ranges::none_of(runs, is_due_tomorrow)) return;
    ++cluster_.tally["cost_per_day reached"];
    step_wall_clock(midnight - now);
  }

  Task<> run_operator_loop() {
    for (const auto& [tenant, limits] : plan_.tenants) {
      if (!limits.concurrency && !limits.cost_per_day) continue;
      co_await retry_operation([&](Engine& engine) { return engine.async_set_tenant_limits(tenant, limits); });
    }
    for (const auto& [id, run] : plan_.runs) cluster_.spawn_task(submit_run(id, run));
    for (int count = random_.draw_choice({0, 0, 1, 2}); count > 0; --count) cluster_.spawn_task(schedule_clock_step());

    while (cluster_.should_continue(plan_.runs.size())) {
      for (std::size_t slot = 0; slot < cluster_.slot_count; ++slot) cluster_.get_engine(slot);
      for (const StoredRun& run : cluster_.store.runs) {
        if (run.run_row.status != Status::waiting || !run.journal.back().row.data.contains("in_doubt")) continue;
        cluster_.spawn_task(reviewer_.decide_waits(cluster_.pick_engine(), run.run_row.identity.id));
      }
      cluster_.checker.check_key_queues();
      if (!has_faults_) order_checker_.check_worker_progress(log_);
      if (cluster_.is_recovering()) skip_to_next_day();
      co_await cluster_.clock->sleep(Duration(250));
    }
  }

  Cluster cluster_;
  SeededRandom& random_ = cluster_.random;
  LoadPlan plan_ = generate_load_plan(random_, cluster_.get_time());
  bool has_faults_ = random_.draw_bool(50);  // of processes and the store
  Duration pending_clock_step_{0};
  TrafficLog log_;
  Reviewer reviewer_{cluster_, {.faulty_decisions = false}};
  OrderChecker order_checker_{cluster_, plan_};
  LoadServices services_{cluster_, plan_, log_, order_checker_};
  std::map<std::string, Workflow> workflows_;
};

}  // namespace

SimulationResult simulate_load(std::uint64_t seed, const std::filesystem::path& directory) {
  return LoadScenario(seed, directory).run_simulation();
}

}  // namespace stepwell::simulation
