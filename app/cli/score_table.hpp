#pragma once

#include "eval/score_report.hpp"

namespace stepwell::app {

/// Prints the failures of `report`, its table, and whether it meets `threshold`, on stdout.
void print_score_report(const eval::ScoreReport& report, double threshold);

}  // namespace stepwell::app
