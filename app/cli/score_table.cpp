#include "cli/score_table.hpp"

#include <format>
#include <set>

#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

std::string format_score_percent(double fraction) { return std::format("{:.4g}%", 100 * fraction); }

std::vector<std::string> format_score_cells(const eval::Score& score) {
  return {std::format("{}/{}", score.passed_count, score.run_count),
          format_score_percent(score.get_invalid_output_share()),
          std::format("{:.1f}", score.get_mean_turns()),
          std::to_string(score.usage.input_tokens + score.usage.output_tokens),
          score.usage.cost == 0 ? "-" : std::format("{:.4f}", score.usage.cost),
          truncate_to_line(score.name, 80)};
}

}  // namespace

void print_score_report(const eval::ScoreReport& report, double threshold) {
  Table table{{"PASSED", "INVALID OUTPUT", "MEAN TURNS", "TOKENS", "COST", "CASE"}};
  std::string failures;
  for (const eval::Score& score : report.cases) {
    table.push_back(format_score_cells(score));
    std::set<std::string_view> distinct_errors;
    for (const auto& [run_id, errors] : score.failed_runs) {
      for (const std::string& error : errors) {
        if (distinct_errors.insert(error).second)
          failures += std::format("FAIL {} (run {}): {}\n", table.back().back(), run_id, truncate_to_line(error, 600));
      }
    }
  }
  if (report.cases.size() > 1) table.push_back(format_score_cells(report.total));
  if (!failures.empty()) print_stdout(failures + '\n');
  print_table(table);
  print_stdout(std::format("\nThe pass rate is {}, which {} the threshold of {}.",
                           format_score_percent(report.total.get_pass_rate()),
                           report.meets_threshold(threshold) ? "meets" : "is below", format_score_percent(threshold)));
}

}  // namespace stepwell::app
