#include <format>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class PruneCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Operate", "prune", "Delete finished runs, and reclaim their disk space",
            "Their ids stay taken, and business keys and sessions are kept.\n\n  stepwell prune --older-than 30d"};
  }

  std::vector<Flag> get_flags() override {
    return {{"--older-than", "Those that finished at least this long ago", &min_age_, "DURATION", true}};
  }

  int execute(CommandContext& context) override {
    const std::int64_t count = context.get_engine().prune(parse_duration_option("--older-than", min_age_));
    print_stdout(context.json ? Json().with("pruned", count).dump()
                              : std::format("Pruned {}.", format_count(count, "run")));
    return exit_code::succeeded;
  }

 private:
  std::string min_age_;
};

}  // namespace

void register_prune_command(Commands& commands) { commands.push_back(std::make_unique<PruneCommand>()); }

}  // namespace stepwell::app
