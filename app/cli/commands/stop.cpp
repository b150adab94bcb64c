// The commands cancel and rollback.
#include <algorithm>

#include <stepwell/engine/reports.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/foreground_run.hpp"
#include "cli/run_summary.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class StopCommand final : public Command {
 public:
  explicit StopCommand(bool is_rollback) : is_rollback_(is_rollback) {}

  CommandHelp get_help() const override {
    const char* details =
        "This is final. Effects in flight finish first, and a call in doubt keeps the run waiting for `resolve`.";
    if (is_rollback_) return {"Decide", "rollback", "Stop a run, and undo its effects in reverse", details};
    return {"Decide", "cancel", "Stop a run", details};
  }

  std::vector<Flag> get_flags() override { return {{"ID", "The run", &run_id_, "", true}, make_author_flag(author_)}; }

  int execute(CommandContext& context) override {
    const RunState state = run_in_foreground(context, run_id_, is_rollback_, [this](Engine& engine) {
      return is_rollback_ ? engine.rollback(run_id_, resolve_author(author_))
                          : engine.cancel(run_id_, resolve_author(author_));
    });
    if (state.status == Status::running)
      print_stderr("Its owner has been notified, and will stop it once its effects in flight have finished.");
    if (is_rollback_ && is_finished(state.status) && !context.logs_json_to_stderr()) {
      const Json effects = effects_of(context.get_engine().events(run_id_), state);
      const auto is_undone = [](const Json& effect) { return effect["undone"].bool_or(false); };
      print_stderr("Undid " + format_count(std::ranges::count_if(effects.items(), is_undone), "effect") + '.');
    }
    const bool is_stopped =
        state.status == Status::cancelled || (state.error && state.error->details["rolled_back"].bool_or(false));
    return is_stopped ? exit_code::succeeded : get_exit_code(state.status);
  }

 private:
  bool is_rollback_;
  std::string run_id_, author_;
};

}  // namespace

void register_stop_commands(Commands& commands) {
  commands.push_back(std::make_unique<StopCommand>(/*is_rollback=*/false));
  commands.push_back(std::make_unique<StopCommand>(/*is_rollback=*/true));
}

}  // namespace stepwell::app
