#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/reports.hpp>

#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class ShowCommand final : public Command {
 public:
  CommandHelp get_help() const override { return {"Read", "show", "Show a run's status, steps and result", ""}; }

  std::vector<Flag> get_flags() override {
    return {{"ID", "The run", &run_id_, "", true},
            {"--steps", "With --json: add each step, with its time and usage", &steps_},
            {"--events", "Print the journal instead, as JSON lines", &events_}};
  }

  int execute(CommandContext& context) override {
    Engine& engine = context.get_engine();
    const RunState state = engine.show(run_id_);
    if (events_) {
      for (const Event& event : engine.events(run_id_)) print_stdout(event.to_json().dump());
    } else if (context.json) {
      print_stdout_json(steps_ ? state.to_json().with("steps", steps_of(engine.events(run_id_), state))
                               : state.to_json());
    } else {
      print_stdout(escape_control_characters(summarize_run(context, state)) + "\n\n");
      print_steps(steps_of(engine.events(run_id_), state));
      if (state.status != Status::succeeded) return exit_code::succeeded;
      print_stdout("");
      print_stdout_json(state.result, true);
    }
    return exit_code::succeeded;
  }

 private:
  static void print_steps(const Json& steps) {
    constexpr std::size_t max_displayed_steps = 100;
    Table table{{"STEP", "STATUS", "TIME", "USED"}};
    for (const Json& step : steps.items().first(std::min(steps.size(), max_displayed_steps))) {
      table.push_back({format_cell(step["path"]), format_cell(step["status"]),
                       step["ms"].is_null() ? "-" : format_duration(Duration(step["ms"].as_int())),
                       format_usage(Usage::from_json(step["usage"]))});
    }
    print_table(table);
    if (steps.size() > max_displayed_steps)
      print_stdout(std::format("… and {} more; --json --steps gives them all", steps.size() - max_displayed_steps));
  }

  std::string run_id_;
  bool steps_ = false;
  bool events_ = false;
};

}  // namespace

void register_show_command(Commands& commands) { commands.push_back(std::make_unique<ShowCommand>()); }

}  // namespace stepwell::app
