#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class GraphCommand final : public Command {
 public:
  CommandHelp get_help() const override { return {"Write", "graph", "Draw a workflow as a Mermaid flowchart", ""}; }
  std::vector<Flag> get_flags() override { return {{"FILE", "The workflow", &file_, "", true}}; }

  int execute(CommandContext& context) override {
    const std::string flowchart = workflows::render_mermaid(context.load_workflow(file_).plan());
    print_stdout(context.json ? Json().with("mermaid", flowchart).dump() : flowchart);
    return exit_code::succeeded;
  }

 private:
  std::string file_;
};

}  // namespace

void register_graph_command(Commands& commands) { commands.push_back(std::make_unique<GraphCommand>()); }

}  // namespace stepwell::app
