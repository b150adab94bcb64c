#include "cluster.hpp"

#include <format>
#include <fstream>

namespace stepwell::simulation {
namespace {

using namespace std::chrono_literals;

void stop_process(EngineProcess& process) {
  if (!std::exchange(process.is_stopping, true)) process.engine->interrupt();
}

}  // namespace

Cluster::Cluster(std::uint64_t seed) : random(seed) {
  connection_options.on_write = [this](SimulatedProcess& process) { maybe_inject_fault(process); };
}

bool Cluster::should_continue(std::size_t expected_run_count) const {
  const auto is_done = [](const StoredRun& run) { return is_finished(run.run_row.status) && !run.ready_at; };
  const bool is_complete = is_recovering() && store.runs.size() == expected_run_count &&
                           std::ranges::all_of(store.runs, is_done) &&
                           task_count_ <= 1 + std::ranges::count(processes_, false, &EngineProcess::is_stopping);
  return !is_complete && get_time() < recovery_start + recovery_timeout && checker.violations.empty();
}

Engine& Cluster::get_engine(std::size_t slot) {
  EngineProcess*& current = processes_by_slot_[slot];
  if (current != nullptr && !current->is_stopping) return *current->engine;
  EngineProcess& process = *(current = &processes_.emplace_back());
  EngineOptions options{.linger = random.draw_choice({0ms, 500ms, 10'000ms})};
  options.on_error = [this](const std::string&, const Error& error) { record_error(error); };
  options.store = [this, &process](const Executor&) { return connect_to_store(store, connection_options, process); };
  options.clock = [this](const Executor&) { return clock; };
  options.random = [this] { return std::format("{0:016x}{0:016x}", random.draw_bits()); };
  Tools tools = configure_process(process, options);
  process.engine.emplace(context_.get_executor(), std::move(tools), std::move(options));
  spawn_task(run_process(process));
  return *process.engine;
}

/// A process exits soon after its worker has stopped and its runs are released, which ends its lease.
Task<> Cluster::run_process(EngineProcess& process) {
  co_await process.engine->async_work(worker_concurrency);
  while (!process.has_crashed && !has_ended) {
    co_await clock->sleep(1s);
    if (!std::ranges::contains(store.runs, &process, &StoredRun::owner)) process.has_crashed = true;
  }
}

Engine& Cluster::pick_engine() { return get_engine(is_recovering() ? 0 : random.draw_bits() % slot_count); }

/// Called before and after each write and each effect, where a fault is hardest to recover from.
void Cluster::maybe_inject_fault(SimulatedProcess& process) {
  if (is_recovering()) connection_options.write_faults_per_1000 = 0;
  if (is_recovering() || process.has_crashed || random.draw_int(1, 1000) > process_faults_per_1000) return;
  const std::string fault = random.draw_choice({"crash", "crash", "partition", "interrupt"});
  ++tally[fault];
  if (fault == "partition") {
    process.partitioned_until = get_time() + random.draw_duration_ms(50, 700);
    return;
  }
  // A crashed process's coroutines still unwind, but their store operations and tool calls fail.
  process.has_crashed = fault == "crash";
  stop_process(static_cast<EngineProcess&>(process));
}

void Cluster::spawn_task(Task<> task) {
  ++task_count_;
  spawn(context_.get_executor(), std::move(task), [this](const std::exception_ptr& exception) {
    --task_count_;
    try {
      if (exception) std::rethrow_exception(exception);
    } catch (const Error& error) {
      record_error(error);
    } catch (const std::exception& unexpected) {
      checker.check_invariant(false, "nothing unexpected is thrown", unexpected.what());
    }
  });
}

void Cluster::spawn_operation(Task<RunState> operation) { spawn_task(check_operation(std::move(operation))); }

Task<> Cluster::check_operation(Task<RunState> operation) {
  checker.check_reported_state(co_await std::move(operation));
}

void Cluster::record_error(const Error& error) {
  static const std::set<std::string> expected_codes{"store_error",    "owned",       "already_decided",
                                                    "not_waiting",    "unknown_run", "already_finished",
                                                    "stale_decision", "expired"};
  checker.check_invariant(expected_codes.contains(error.code()), "nothing unexpected is thrown", error.what());
  ++tally[std::string_view(error.what()).starts_with("another process has taken") ? "fenced" : error.code()];
}

Task<> Cluster::run_driver(Task<> driver) {
  co_await std::move(driver);
  has_ended = true;
  for (EngineProcess& process : processes_) stop_process(process);
}

void Cluster::run_to_completion(Task<> driver) {
  spawn_task(run_driver(std::move(driver)));
  const Time deadline = get_time() + recovery_timeout + 1h;
  do {
    context_.restart();
    context_.poll();
  } while (get_time() < deadline && clock->advance_to_next_timer());
  checker.check_invariant(task_count_ == 0, "every operation ends");
}

SimulationResult Cluster::make_result(std::string header) {
  std::string trace = std::move(header);
  for (const StoredRun& run : store.runs) {
    ++tally[to_json(run.run_row.status).text()];
    for (const auto& [row, written_at, inbox_size, acknowledged_to] : run.journal) {
      std::format_to(std::back_inserter(trace), "{} {} {} {} {} {}\n", run.run_row.identity.id,
                     (written_at - recovery_start).count(), row.kind, row.path, row.data, row.text);
    }
    for (const auto& message : run.inbox) trace += message.name + ' ' + message.body + '\n';
  }
  for (const auto& [call_id, effect] : checker.effects) {
    if (effect.has_happened) ++tally[call_id.second.ends_with("/undo") ? "undo" : "effect"];
  }
  return {checker.violations, std::move(trace), tally};
}

Workflow load_workflow(const std::filesystem::path& file, const Json& source, const Tools& tools) {
  // On a journaling file system, truncating a file would take longer than the simulation.
  std::filesystem::remove(file);
  std::ofstream(file) << source;
  return Workflow::load(file, tools);
}

}  // namespace stepwell::simulation
