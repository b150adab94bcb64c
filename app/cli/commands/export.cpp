#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "eval/case_exporter.hpp"

namespace stepwell::app {
namespace {

class ExportCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Read", "export", "Print a run as a case for eval, or as a script",
            "The case has the run's input, replies, tool results and decisions, and expects what happened.\n\n"
            "  stepwell export r1 > incident.json\n"
            "  stepwell eval support.yaml incident.json"};
  }

  std::vector<Flag> get_flags() override {
    return {{"ID", "The run", &id_, "", true}, {"--script", "Only the replies, for --model script:FILE", &script_}};
  }

  int execute(CommandContext& context) override {
    Engine& engine = context.get_engine();
    const RunState state = engine.show(id_);
    const engine::RunProjection projection = engine::project_events(engine.events(id_));
    const Workflow workflow = engine.get_workflow(id_);
    const Json exported =
        script_ ? eval::export_script(projection) : eval::export_case(projection, state, workflow.plan());
    print_stdout(context.json ? exported.dump() : exported.pretty());
    for (const std::string& warning : eval::list_replay_warnings(projection, state, workflow.plan()))
      print_stderr("warning: " + warning);
    return exit_code::succeeded;
  }

 private:
  std::string id_;
  bool script_ = false;
};

}  // namespace

void register_export_command(Commands& commands) { commands.push_back(std::make_unique<ExportCommand>()); }

}  // namespace stepwell::app
