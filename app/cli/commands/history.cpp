#include <algorithm>
#include <format>

#include <boost/algorithm/string/replace.hpp>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/reports.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class HistoryCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Read", "history", "Print a run's messages", "  stepwell history r1 settle"};
  }

  std::vector<Flag> get_flags() override {
    return {{"ID", "The run", &run_id_, "", true}, {"PATH", "Only those within this path", &path_}};
  }

  int execute(CommandContext& context) override {
    const std::vector<Event> events = context.get_engine().events(run_id_);
    const Json messages = history_of(events, path_);
    if (messages.size() == 0 && !path_.empty() && !std::ranges::contains(events, path_, &Event::path)) {
      throw Error("invalid_usage", std::format("the run has nothing at {}; `show` lists its steps", quote(path_)));
    }
    if (context.json) {
      print_stdout(messages.dump());
    } else {
      for (const Json& message : messages.items())
        print_stdout(escape_control_characters(format_message(message)) + "\n\n");
    }
    return exit_code::succeeded;
  }

 private:
  /// The body is indented, so that message text cannot imitate a heading.
  static std::string format_message(const Json& message) {
    std::string heading = message["path"].text() + "  " + message["role"].text();
    if (const Json* tool = message.find("tool")) heading += ' ' + tool->text();
    if (const std::string_view outcome = message["outcome"].string_or("result"); outcome != "result")
      heading += std::format(" ({})", outcome);
    if (const Json* edited = message.find("edited")) heading += ", with its arguments edited to " + edited->dump();
    std::string body = message["text"].text().empty() ? "" : '\n' + message["text"].text();
    for (const Json& call : message["calls"].items())
      body += std::format("\n→ {} {}", call["tool"].text(), call["args"].dump());
    return heading + boost::algorithm::replace_all_copy(body, "\n", "\n    ");
  }

  std::string run_id_, path_;
};

}  // namespace

void register_history_command(Commands& commands) { commands.push_back(std::make_unique<HistoryCommand>()); }

}  // namespace stepwell::app
