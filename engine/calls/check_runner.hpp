#pragma once

#include <string>
#include <vector>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

struct CheckResult {
  Json value;                 ///< after any `replace`
  std::string error_message;  ///< a line for each check that refused the value
};

/// Applies, without calling a tool, the rules that come before any check that may replace the value. Returns a line for
/// each that refuses the value in `scope`.
std::string apply_leading_rules(const std::vector<workflows::Check>& checks, const workflows::Scope& scope);

/// Runs every check on `result.value`, which the expressions read as `root`. A check's tool is called at `path/checkN`.
Task<Outcome> run_checks(const ExecutionContext& context, const std::vector<workflows::Check>& checks,
                         const Schema& schema, const std::string& root, const std::string& path, CheckResult& result);

}  // namespace stepwell::engine
