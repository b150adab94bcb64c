#include <format>

#include "cli/command.hpp"
#include "cli/error_output.hpp"
#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class CheckCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Write", "check", "Load and type-check workflows",
            "It needs no key and calls no model. It starts MCP servers, to list their tools."};
  }

  std::vector<Flag> get_flags() override { return {{"FILE", "The workflows", &files_, "", true}}; }

  int execute(CommandContext& context) override {
    int code = exit_code::succeeded;
    for (const std::string& file : files_) {
      Json record = Json().with("file", file).with("ok", true);
      try {
        const Workflow workflow = context.load_workflow(file);
        if (!context.json)
          print_stdout(
              std::format("{}: ok, {}", file, format_count(std::ssize(workflow.plan().root().block.steps), "step")));
      } catch (const Error& error) {
        print_stderr(format_error(error));
        record = record.with("ok", false).with("error", error_to_json(error));
        code = exit_code::bad_request;
      }
      if (context.json) print_stdout(record.dump());
    }
    return code;
  }

 private:
  std::vector<std::string> files_;
};

}  // namespace

void register_check_command(Commands& commands) { commands.push_back(std::make_unique<CheckCommand>()); }

}  // namespace stepwell::app
