#pragma once

#include <string>
#include <vector>

#include "eval/expectation_checker.hpp"

namespace stepwell::eval {

struct FailedRun {
  std::string run_id;
  std::vector<std::string> errors;
};

/// The aggregated results of one case, or of all cases.
struct Score {
  double get_pass_rate() const;
  double get_invalid_output_share() const;
  double get_mean_turns() const;
  Json to_json() const;

  std::string name;
  std::int64_t run_count = 0;
  std::int64_t passed_count = 0;
  std::int64_t invalid_turn_count = 0;
  Usage usage;
  std::vector<FailedRun> failed_runs;  ///< the first few of a case
};

struct ScoreReport {
  void add_result(std::size_t case_index, const RunState& state, const CaseResult& result);
  bool meets_threshold(double threshold) const { return total.get_pass_rate() >= threshold; }
  Json to_json(double threshold) const;

  std::vector<Score> cases;
  Score total{"(all)"};
};

}  // namespace stepwell::eval
