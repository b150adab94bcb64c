
#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/signal_handler.hpp"
#include "common/event_listener.hpp"
#include "mcp/stdio_transport.hpp"

namespace stepwell::app {
namespace {

class McpCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Operate", "mcp", "Expose workflows as MCP tools, on stdin and stdout",
            "Each call is a run in the store. Have an MCP client start it as:\n\n"
            "  stepwell mcp /path/to/support.yaml --db /path/to/stepwell.db"};
  }

  std::vector<Flag> get_flags() override {
    return {{"FILE", "The workflows", &files_, "", true},
            {"--context", "The context of every run, as JSON or YAML", &context_file_, "FILE"},
            {"--model", "The model of every agent", &model_, "M"}};
  }

  int execute(CommandContext& context) override {
    if (context_file_ == "-")
      throw Error("invalid_usage", "--context needs a file, because stdin is the MCP transport");
    RunOptions options;
    if (!context_file_.empty()) options.context(read_data_file(context_file_));
    context.enable_service_logging();
    const WorkflowRegistry workflows = context.load_workflows(files_);

    const mcp::StdioTransport transport;
    std::optional<mcp::ServerSession> session;
    add_event_listener(context.options,
                       [&session](const RunInfo& run, const Event& event) { session->handle_event(run, event); });
    add_listener(context.options.on_progress,
                 [&session](const RunInfo& run, const Progress& progress) { session->handle_progress(run, progress); });
    Engine& engine = context.get_engine();
    session.emplace(
        engine, workflows,
        mcp::ServerSession::Options{
            .run_options = options.model(model_),
            .summarize_run = [&context](const RunState& state) { return summarize_run(context, state); },
            .send_message = [&transport](std::string message) { transport.send_message(std::move(message)); }});
    const SignalHandler signal_handler([&engine] { engine.interrupt(); });
    mcp::StdioTransport::serve_session(engine, *session, SignalHandler::was_signal_received);
    return exit_code::succeeded;
  }

 private:
  std::vector<std::string> files_;
  std::string context_file_, model_;
};

}  // namespace

void register_mcp_command(Commands& commands) { commands.push_back(std::make_unique<McpCommand>()); }

}  // namespace stepwell::app
