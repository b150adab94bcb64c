#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/statistics_table.hpp"
#include "cli/terminal.hpp"
#include "common/run_pagination.hpp"
#include "telemetry/metrics/metrics_registry.hpp"

namespace stepwell::app {
namespace {

class StatsCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Read", "stats", "Summarize runs, time, tokens, cost and retries",
            "By workflow, tenant, model and tool, from the journals in the store.\n\n  stepwell stats --since 7d"};
  }

  std::vector<Flag> get_flags() override {
    return {{"--since", "Only runs that started in the last 90m, 12h, 7d, …", &since_, "DURATION"},
            {"--workflow", "Only runs of the workflow with this name", &filter_.workflow, "NAME"},
            {"--tenant", "Only this tenant's", &filter_.tenant, "T"},
            {"--prometheus", "Print the series that /metrics has, in Prometheus' text format", &prometheus_}};
  }

  int execute(CommandContext& context) override {
    if (prometheus_ && context.json) throw Error("invalid_usage", "give --prometheus or --json, not both");
    const Time earliest = parse_since_option(since_);
    telemetry::MetricsRegistry metrics;
    for_each_journal(context.get_engine(), filter_, Time(), [&](const RunState& state, std::span<const Event> events) {
      if (state.created < earliest) return false;
      const RunInfo run{.workflow = state.workflow, .tenant = state.tenant};
      for (const Event& event : events) {
        // A run that failed and was resumed counts once, with its latest status.
        if (event.kind != Event::Kind::run_stopped || &event == &events.back()) metrics.handle_event(run, event);
      }
      return true;
    });

    const Json statistics = metrics.compute_statistics();
    if (prometheus_ || context.json) {
      print_stdout(prometheus_ ? metrics.format_prometheus(std::nullopt) : statistics.dump());
    } else {
      statistics["workflows"].size() > 0 ? print_statistics(statistics) : print_stderr("No runs.");
    }
    return exit_code::succeeded;
  }

 private:
  RunFilter filter_;
  std::string since_;
  bool prometheus_ = false;
};

}  // namespace

void register_stats_command(Commands& commands) { commands.push_back(std::make_unique<StatsCommand>()); }

}  // namespace stepwell::app
