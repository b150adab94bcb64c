#include <stepwell/base/digest.hpp>

#include "cli/backpressure_reporter.hpp"
#include "cli/command.hpp"
#include "cli/foreground_run.hpp"
#include "cli/shared_flags.hpp"

namespace stepwell::app {
namespace {

class ForkCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Run", "fork", "Run again from a step, keeping the earlier steps' outputs",
            "The step and all that depend on it run again, in a new run.\n\n"
            "  stepwell fork r1 --from settle --workflow support.yaml"};
  }

  std::vector<Flag> get_flags() override {
    return run_flags_.append_to({{"ID", "The run to fork", &source_id_, "", true},
                                 {"--from", "The top-level step to start from", &from_step_, "STEP", true},
                                 {"--workflow", "An edited workflow to use", &file_, "FILE"},
                                 {"--id", "The new run's id", &id_, "NEW"},
                                 {"--session", "The conversation that the new run continues", &session_, "NAME"},
                                 {"--repeat-effects", "Fork even if an effect may be repeated", &repeat_effects_},
                                 priority_.get_flag()});
  }

  int execute(CommandContext& context) override {
    Fork fork(from_step_);
    fork.repeat_effects = repeat_effects_;
    if (!file_.empty()) fork.workflow = context.load_workflow(file_);
    const std::string id = id_.empty() ? generate_random_hex(6) : id_;
    RunOptions options = run_flags_.make_options().id(id).session(session_);
    priority_.apply_to(options);
    report_foreground_backpressure(context);
    const auto start_run = [&](Engine& engine) { return engine.fork(source_id_, fork, options); };
    return get_exit_code(run_in_foreground(context, id, !run_flags_.no_prompt, start_run).status);
  }

 private:
  RunFlags run_flags_;
  PriorityFlag priority_;
  std::string source_id_, from_step_, file_, id_, session_;
  bool repeat_effects_ = false;
};

}  // namespace

void register_fork_command(Commands& commands) { commands.push_back(std::make_unique<ForkCommand>()); }

}  // namespace stepwell::app
