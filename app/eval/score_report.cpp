#include "eval/score_report.hpp"

namespace stepwell::eval {
namespace {

constexpr std::size_t max_failed_run_count = 10;

double compute_ratio(std::int64_t numerator, std::int64_t denominator) {
  return denominator == 0 ? 0 : static_cast<double>(numerator) / static_cast<double>(denominator);
}

}  // namespace

double Score::get_pass_rate() const { return compute_ratio(passed_count, run_count); }

double Score::get_invalid_output_share() const { return compute_ratio(invalid_turn_count, usage.turns); }

double Score::get_mean_turns() const { return compute_ratio(usage.turns, run_count); }

Json Score::to_json() const {
  return Json::object({{"runs", run_count},
                       {"passed", passed_count},
                       {"pass_rate", get_pass_rate()},
                       {"invalid_output_share", get_invalid_output_share()},
                       {"mean_turns", get_mean_turns()},
                       {"usage", usage.to_json().with("cost", usage.cost)}});
}

void ScoreReport::add_result(std::size_t case_index, const RunState& state, const CaseResult& result) {
  Score& case_score = cases[case_index];
  for (Score* score : {&case_score, &total}) {
    ++score->run_count;
    if (result.errors.empty()) ++score->passed_count;
    score->invalid_turn_count += result.invalid_turn_count;
    score->usage += state.usage;
  }
  if (!result.errors.empty() && case_score.failed_runs.size() < max_failed_run_count)
    case_score.failed_runs.push_back({state.id, result.errors});
}

Json ScoreReport::to_json(double threshold) const {
  Json::Items items;
  for (const Score& score : cases) {
    Json::Items failures;
    for (const auto& [run_id, errors] : score.failed_runs)
      failures.push_back(
          Json().with("run", run_id).with("faults", Json::array(Json::Items(errors.begin(), errors.end()))));
    items.push_back(score.to_json().with("name", score.name).with("failures", Json::array(std::move(failures))));
  }
  return total.to_json()
      .with("threshold", threshold)
      .with("ok", meets_threshold(threshold))
      .with("cases", Json::array(std::move(items)));
}

}  // namespace stepwell::eval
