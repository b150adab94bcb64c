#include <format>

#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/signal_handler.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class WorkerCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {
        "Operate", "worker", "Take runs from the store until stopped",
        "It takes queued and interrupted runs, and those whose timer or decision has come, if it has their C++ tools.\n"
        "On SIGTERM or Ctrl-C it lets effects in flight finish, and releases its runs."};
  }

  std::vector<Flag> get_flags() override {
    return {{"--concurrency", "Runs at a time (default: 64)", &concurrency_, "N"}};
  }

  int execute(CommandContext& context) override {
    context.enable_service_logging();
    Engine& engine = context.get_engine();
    const SignalHandler signal_handler([&engine] { engine.interrupt(); });
    if (!context.logs_json_to_stderr())
      print_stderr(std::format("Working on up to {} at a time.", format_count(concurrency_, "run")));
    engine.work(concurrency_);
    return exit_code::succeeded;
  }

 private:
  std::int64_t concurrency_ = 64;
};

}  // namespace

void register_worker_command(Commands& commands) { commands.push_back(std::make_unique<WorkerCommand>()); }

}  // namespace stepwell::app
