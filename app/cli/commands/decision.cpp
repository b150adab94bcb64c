// The commands approve, deny, answer and resolve.
#include <algorithm>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

/// Records a decision on one wait.
class DecisionCommand : public Command {
 public:
  std::vector<Flag> get_flags() final {
    std::vector<Flag> all_flags{{"ID", "The run", &run_id_, "", true},
                                {"PATH", "Where it waits, such as settle/call2", &path_, "", true}};
    std::ranges::move(get_decision_flags(), std::back_inserter(all_flags));
    all_flags.push_back(
        {"--attempt", "The wait's attempt, as `show` gives it; required if it was opened before", &attempt_, "N"});
    all_flags.push_back(make_author_flag(author_));
    return all_flags;
  }

  int execute(CommandContext& context) final {
    Decision decision = make_decision(context).by(resolve_author(author_));
    if (attempt_ > 0) decision.attempt(attempt_);
    const RunState state = context.get_engine().decide(run_id_, path_, std::move(decision));
    if (context.json) print_stdout(state.to_json().dump());
    print_stderr("Recorded. " + summarize_run(context, state));
    return exit_code::succeeded;
  }

 protected:
  virtual std::vector<Flag> get_decision_flags() = 0;
  virtual Decision make_decision(CommandContext& context) = 0;

  std::string run_id_, path_, author_;
  std::int64_t attempt_ = 0;
};

class ApproveCommand final : public DecisionCommand {
  CommandHelp get_help() const override {
    return {"Decide", "approve", "Let a call run",
            "  stepwell approve r1 settle/call2 --args '{\"order_id\": \"A8\"}'"};
  }
  std::vector<Flag> get_decision_flags() override {
    return {{"--args", "Run it with these arguments instead", &args_, "JSON"}};
  }
  Decision make_decision(CommandContext& /*context*/) override {
    return args_.empty() ? Decision::approve() : Decision::approve(parse_json_option("--args", args_));
  }

  std::string args_;
};

class DenyCommand final : public DecisionCommand {
  CommandHelp get_help() const override {
    return {"Decide", "deny", "Refuse a call", "  stepwell deny r1 settle/call2 --reason \"Already refunded\""};
  }
  std::vector<Flag> get_decision_flags() override { return {{"--reason", "What the agent is told", &reason_, "TEXT"}}; }
  Decision make_decision(CommandContext& /*context*/) override {
    return Decision::deny(require_utf8("--reason", reason_.value_or("")));
  }

  std::optional<std::string> reason_;
};

class AnswerCommand final : public DecisionCommand {
  CommandHelp get_help() const override {
    return {"Decide", "answer", "Answer an `ask` step",
            "  echo '{\"ok\": true}' | stepwell answer r1 review --input -"};
  }
  std::vector<Flag> get_decision_flags() override {
    return {{"--input", "The answer, as JSON or YAML; - for stdin", &file_, "FILE", true}};
  }
  Decision make_decision(CommandContext& context) override {
    const std::vector<Wait> waits = context.get_engine().show(run_id_).waiting;
    const auto wait = std::ranges::find(waits, path_, &Wait::path);
    const bool is_question = wait != waits.end() && wait->kind == Wait::Kind::answer;
    return Decision::answer(read_data_file(file_, is_question ? Schema(wait->details["schema"]) : Schema()));
  }

  std::string file_;
};

class ResolveCommand final : public DecisionCommand {
  CommandHelp get_help() const override {
    return {"Decide", "resolve", "Say whether a call in doubt happened",
            "Look in the system that the tool acts on, by the call's key or arguments. If it did not happen, it runs "
            "again.\n\n"
            "  stepwell resolve r1 settle/call2 --happened --result '{\"refund_id\": \"re_1\"}'"};
  }
  std::vector<Flag> get_decision_flags() override {
    return {{"--happened", "The effect took place", &has_happened_},
            {"--result", "What the tool would have returned", &result_, "JSON"},
            {"--did-not-happen", "Nothing took place, and nothing still can", &has_not_happened_}};
  }
  Decision make_decision(CommandContext& /*context*/) override {
    if (has_happened_ == has_not_happened_) throw Error("invalid_usage", "give either --happened or --did-not-happen");
    if (has_not_happened_ && !result_.empty()) throw Error("invalid_usage", "--result goes with --happened");
    if (has_not_happened_) return Decision::did_not_happen();
    return result_.empty() ? Decision::happened() : Decision::happened(parse_json_option("--result", result_));
  }

  bool has_happened_ = false;
  bool has_not_happened_ = false;
  std::string result_;
};

}  // namespace

void register_decision_commands(Commands& commands) {
  commands.push_back(std::make_unique<ApproveCommand>());
  commands.push_back(std::make_unique<DenyCommand>());
  commands.push_back(std::make_unique<AnswerCommand>());
  commands.push_back(std::make_unique<ResolveCommand>());
}

}  // namespace stepwell::app
