#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/reports.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "common/run_pagination.hpp"

namespace stepwell::app {
namespace {

class AuditCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Read", "audit", "List every effect, with who asked and who approved",
            "Runs come newest first. With --json, each effect is a line.\n\n  stepwell audit --tool refund --since 7d"};
  }

  std::vector<Flag> get_flags() override {
    return {{"--run", "Only this run's", &run_id_, "ID"},
            {"--workflow", "Only those of the workflow with this name", &filter_.workflow, "NAME"},
            {"--tenant", "Only this tenant's", &filter_.tenant, "T"},
            {"--user", "Only this user's", &user_, "U"},
            {"--tool", "Only this tool's", &tool_, "NAME"},
            {"--outcome", "happened, refused, denied, did_not_happen, in_doubt or running", &outcome_, "O"},
            {"--since", "Only those of the last 90m, 12h, 7d, …", &since_, "DURATION"}};
  }

  int execute(CommandContext& context) override {
    static const std::vector<std::string> outcomes{"",         "happened", "refused", "denied", "did_not_happen",
                                                   "in_doubt", "running"};
    if (!std::ranges::contains(outcomes, outcome_)) {
      throw Error("invalid_usage",
                  std::format("--outcome is one of {}", join_strings(std::span(outcomes).subspan(1), ", ")));
    }
    earliest_ = parse_since_option(since_);

    Table table{
        {"TIME (UTC)", "RUN", "PATH", "TOOL", "USER", "TENANT", "OUTCOME", "ATTEMPTS", "APPROVER", "KEY", "ARGUMENTS"}};
    const auto visit = [&](const RunState& state, std::span<const Event> events) {
      const Json effects = effects_of(events, state);
      for (const Json& effect : effects.items()) {
        if (matches_filter(effect, state))
          context.json ? print_stdout(effect.dump()) : table.push_back(make_row(effect));
      }
      return true;
    };
    Engine& engine = context.get_engine();
    if (run_id_.empty()) {
      for_each_journal(engine, filter_, earliest_, visit);
    } else {
      const RunState state = engine.show(run_id_);
      visit(state, engine.events(run_id_));
    }
    if (!context.json) table.size() > 1 ? print_table(table) : print_stderr("No effects.");
    return exit_code::succeeded;
  }

 private:
  bool matches_filter(const Json& effect, const RunState& state) const {
    const auto matches = [&effect](const char* member, const std::string& expected) {
      return expected.empty() || effect[member].text() == expected;
    };
    return matches("user", user_) && matches("tool", tool_) && matches("outcome", outcome_) &&
           effect["time"].text() >= format_time(earliest_) && filter_.tenant.value_or(state.tenant) == state.tenant &&
           filter_.workflow.value_or(state.workflow) == state.workflow;
  }

  static std::vector<std::string> make_row(const Json& effect) {
    return {format_time_cell(effect["time"].text()),
            format_cell(effect["run"]),
            format_cell(effect["path"]),
            format_cell(effect["tool"]),
            format_cell(effect["user"]),
            format_cell(effect["tenant"]),
            format_cell(effect["outcome"]) + (effect["undone"].bool_or(false) ? ", undone" : ""),
            format_cell(effect["attempts"]),
            format_cell(effect["approver"]),
            format_cell(effect["key"]),
            format_cell(effect["args"])};
  }

  RunFilter filter_;
  std::string run_id_, user_, tool_, outcome_, since_;
  Time earliest_;
};

}  // namespace

void register_audit_command(Commands& commands) { commands.push_back(std::make_unique<AuditCommand>()); }

}  // namespace stepwell::app
