#include <format>
#include <ranges>

#include <stepwell/base/names.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "common/run_pagination.hpp"

namespace stepwell::app {
namespace {

std::string format_status_detail(const RunState& state) {
  if (state.error) return state.error->code + (state.error->path.empty() ? "" : " at " + state.error->path);
  if (state.waiting.empty()) return "";
  const Wait& first = state.waiting.front();
  const Json& target = first.details["model"].is_string() ? first.details["model"] : first.details["tool"];
  return std::format("{}{} at {}{}", enum_to_string(first.kind),
                     !first.takes_decision() && target.is_string() ? " of " + format_cell(target) : "", first.path,
                     state.waiting.size() > 1 ? std::format(", and {} more", state.waiting.size() - 1) : "");
}

class ListCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Read", "list", "List runs, newest first", "  stepwell list --status waiting"};
  }

  std::vector<Flag> get_flags() override {
    return {{"--status", "queued, running, interrupted, waiting, succeeded, failed or cancelled", &status_, "S"},
            {"--workflow", "Only runs of the workflow with this name", &filter_.workflow, "NAME"},
            {"--tenant", "Only this tenant's", &filter_.tenant, "T"},
            {"--last", "At most so many (default: 50, or all with --json)", &last_, "N"}};
  }

  int execute(CommandContext& context) override {
    if (!status_.empty()) filter_.status = parse_status(status_);
    context.json ? print_json(context.get_engine()) : print_text(context.get_engine());
    return exit_code::succeeded;
  }

 private:
  /// Streams the array, one run to a line.
  void print_json(Engine& engine) const {
    std::string pending = "[";
    std::int64_t count = 0;
    for_each_run(engine, filter_, [&](const RunState& state) {
      if (count > 0) print_stdout(std::exchange(pending, "") + ',');
      pending += state.to_json().dump();
      return ++count != last_;
    });
    print_stdout(pending + ']');
  }

  void print_text(Engine& engine) {
    const std::size_t max_count = last_ > 0 ? last_ : 50;
    filter_.limit = max_count + 1;
    const std::vector<RunState> states = engine.list(filter_);
    if (states.empty()) return print_stderr("No runs.");
    Table table{{"ID", "WORKFLOW", "STATUS", "STARTED (UTC)", "TURNS", "TOKENS", ""}};
    for (const RunState& state : states | std::views::take(max_count)) {
      table.push_back({state.id, format_cell(state.workflow), std::string(enum_to_string(state.status)),
                       format_time_cell(format_time(state.created)), std::to_string(state.usage.turns),
                       std::to_string(state.usage.input_tokens + state.usage.output_tokens),
                       format_status_detail(state)});
    }
    print_table(table);
    if (states.size() > max_count && last_ == 0) print_stderr("There are older runs; --last N shows more.");
  }

  RunFilter filter_;
  std::string status_;
  std::int64_t last_ = 0;
};

}  // namespace

void register_list_command(Commands& commands) { commands.push_back(std::make_unique<ListCommand>()); }

}  // namespace stepwell::app
