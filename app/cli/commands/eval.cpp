#include <algorithm>
#include <charconv>
#include <filesystem>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>

#include <stepwell/base/file.hpp>
#include <stepwell/base/text.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/backpressure_reporter.hpp"
#include "cli/batch_runner.hpp"
#include "cli/command.hpp"
#include "cli/json_lines_reader.hpp"
#include "cli/score_table.hpp"
#include "cli/terminal.hpp"
#include "eval/eval_runner.hpp"

namespace stepwell::app {
namespace {

/// Converts a JSON Lines file to an array with each item on its original line, so that errors have correct locations.
std::string read_lines_as_array(const std::string& file) {
  JsonLinesReader reader(file);
  std::string array = "[";
  std::size_t line = 1;
  while (const auto row = reader.read_row()) {
    if (!row->error_message.empty())
      throw Error("invalid_input", std::format("{}:{}: {}", file, row->line, row->error_message));
    if (array.size() > max_data_bytes)
      throw Error("invalid_input", std::format("{} is over {} MiB", file, max_data_bytes >> 20));
    if (array.size() > 1) array += ',';
    array.append(row->line - std::exchange(line, row->line), '\n');
    row->value.dump_to(array);
  }
  return array + ']';
}

std::string read_case_file(const std::string& file) {
  using boost::algorithm::iends_with;
  return iends_with(file, ".jsonl") || iends_with(file, ".ndjson") ? read_lines_as_array(file) : read_file(file);
}

class EvalCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Run", "eval", "Run a file of cases, and score them",
            "A tool with an effect runs only if --real names it. The runs stay out of your store, whatever --db says.\n"
            "It exits with 1 if the pass rate is below the threshold.\n\n"
            "  stepwell eval support.yaml cases.yaml --repeat 5 --threshold 0.9"};
  }

  std::vector<Flag> get_flags() override {
    return {{"FILE", "The workflow", &file_, "", true},
            {"CASES", "The cases, as YAML, JSON or JSON Lines", &options_.case_file, "", true},
            {"--repeat", "Runs of each case (default: 1)", &repeat_count_, "N"},
            {"--threshold", "The fraction of runs that must pass, as 0.9 or 90% (default: all)", &threshold_, "SHARE"},
            {"--case", "Only the case with this name", &case_names_, "NAME"},
            {"--model", "Use this model for every agent and case", &model_, "M"},
            {"--limit", "Set a limit for each run: turns, tool_calls, tokens or cost", &limits_, "K=V"},
            {"--real", "Really run this tool, with its effect", &real_tools_, "TOOL"},
            {"--concurrency", "Runs at a time (default: 8)", &concurrency_, "N"},
            {"--keep", "Keep the runs in this new SQLite file, for show and history", &options_.store_file, "FILE"}};
  }

  int execute(CommandContext& context) override {
    const double threshold = parse_threshold();
    if (options_.store_file.find("://") != std::string::npos || std::filesystem::exists(options_.store_file))
      throw Error("invalid_usage", "--keep takes a file that does not exist yet, so that no real run shares its store");
    options_.run_options = make_run_options(model_, limits_);
    const Workflow workflow = context.load_workflow(file_);
    const auto tools = workflow.plan().tools | std::views::keys | std::ranges::to<std::vector>();
    options_.real_tools = require_known_names("--real", real_tools_, tools, "tool of the workflow");

    const std::vector<eval::Case> cases =
        select_cases(eval::load_cases(read_case_file(options_.case_file), options_.case_file, workflow.plan()));
    eval::EvalRunner runner(workflow, cases, options_);
    if (run_cases(context, runner, cases) == exit_code::interrupted) return exit_code::interrupted;
    const eval::ScoreReport& report = runner.get_report();
    context.json ? print_stdout(report.to_json(threshold).dump()) : print_score_report(report, threshold);
    return report.meets_threshold(threshold) ? exit_code::succeeded : exit_code::failed;
  }

 private:
  int run_cases(CommandContext& context, eval::EvalRunner& runner, const std::vector<eval::Case>& cases) const try {
    runner.configure_engine(context.options);
    report_backpressure(context);
    Engine& engine = context.get_engine();
    BatchRunner batch(context, concurrency_, [&](const BatchRunner::Result& result) {
      if (!result.state)
        throw Error(result.error->code(), std::format("{}: {}", quote(cases[result.label].name), result.error->what()));
      runner.score_run(engine, result.label, *result.state);
      return exit_code::succeeded;
    });
    const double run_count = static_cast<double>(cases.size()) * static_cast<double>(repeat_count_);
    double added_count = 0;
    for (std::size_t index = 0; index < cases.size(); ++index) {
      RunOptions run_options = runner.make_run_options(index);
      for (std::int64_t repetition = 1; repetition <= repeat_count_; ++repetition) {
        const std::string id = std::format("case{}-{}", cases[index].number, repetition);
        if (!batch.add({.label = index, .id = id, .completed_fraction = ++added_count / run_count},
                       runner.make_run(engine, index, run_options.id(id))))
          return batch.finish();
      }
    }
    return batch.finish();
  } catch (const Error& error) {
    if (error.code() != "invalid_script") throw;
    throw runner.relocate_script_error(error);
  }

  double parse_threshold() const {
    const bool is_percent = threshold_.ends_with('%');
    // Uses an exponent, because division by 100 could round the threshold above a pass rate that equals it.
    const std::string text = is_percent ? threshold_.substr(0, threshold_.size() - 1) + "e-2" : threshold_;
    double fraction = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), fraction).ptr;
    if (end == text.data() + text.size() && fraction >= 0 && fraction <= 1) return fraction;
    throw Error("invalid_usage", "--threshold takes a share such as 0.9 or 90%, not " + quote(threshold_));
  }

  static std::set<std::string> require_known_names(std::string_view option, const std::vector<std::string>& names,
                                                   const std::vector<std::string>& known_names,
                                                   std::string_view description) {
    for (const std::string& name : names) {
      if (std::ranges::contains(known_names, name)) continue;
      const auto suggestion = find_closest_match(name, known_names);
      throw Error("invalid_usage", std::format("{}: {} is no {}{}", option, quote(name), description,
                                               suggestion ? "; did you mean " + quote(*suggestion) + "?" : ""));
    }
    return {names.begin(), names.end()};
  }

  std::vector<eval::Case> select_cases(std::vector<eval::Case> cases) const {
    const auto all_names = cases | std::views::transform(&eval::Case::name) | std::ranges::to<std::vector>();
    const std::set<std::string> selected_names =
        require_known_names("--case", case_names_, all_names, "case of the file");
    std::erase_if(cases, [&selected_names](const eval::Case& test_case) {
      return !selected_names.empty() && !selected_names.contains(test_case.name);
    });
    return cases;
  }

  eval::EvalOptions options_;
  std::int64_t repeat_count_ = 1, concurrency_ = 8;
  std::string file_, model_, threshold_ = "1";
  std::vector<std::string> case_names_, limits_, real_tools_;
};

}  // namespace

void register_eval_command(Commands& commands) { commands.push_back(std::make_unique<EvalCommand>()); }

}  // namespace stepwell::app
