#include <format>

#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class CopyCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Operate", "copy", "Copy a SQLite store into PostgreSQL",
            "Waiting runs resume there. First stop every process that uses the file: it becomes read-only.\n\n"
            "  stepwell copy stepwell.db postgresql://stepwell@db/stepwell"};
  }

  std::vector<Flag> get_flags() override {
    return {{"FROM", "The SQLite file", &source_, "", true},
            {"TO", "An empty PostgreSQL database", &destination_, "", true}};
  }

  int execute(CommandContext& context) override {
    const std::int64_t count = copy_store(source_, destination_);
    print_stdout(context.json ? Json().with("copied", count).dump()
                              : std::format("Copied {}.", format_count(count, "run")));
    return exit_code::succeeded;
  }

 private:
  std::string source_, destination_;
};

}  // namespace

void register_copy_command(Commands& commands) { commands.push_back(std::make_unique<CopyCommand>()); }

}  // namespace stepwell::app
