#pragma once

#include <string>
#include <vector>

#include <stepwell/engine/run_projection.hpp>

#include "eval/case_loader.hpp"

namespace stepwell::eval {

struct CaseResult {
  std::vector<std::string> errors;      ///< empty if the run passed
  std::int64_t invalid_turn_count = 0;  ///< turns whose answer or calls were rejected
};

/// Checks a stopped run against the `expect` of `eval_case`.
CaseResult check_expectations(const Case& eval_case, const workflows::Plan& plan, const RunState& state,
                              const engine::RunProjection& projection);

}  // namespace stepwell::eval
