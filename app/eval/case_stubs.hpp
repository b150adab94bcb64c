#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "eval/case_loader.hpp"

namespace stepwell::eval {

/// The stubbed tool results and decisions for one run of a case.
class CaseStubs {
 public:
  explicit CaseStubs(const Case& eval_case) : case_(eval_case) {}

  /// Returns nothing if the real tool may run.
  std::optional<tools::AttemptResult> find_tool_result(const workflows::Tool& tool, const Json& args);
  /// Returns nothing if the case has no decision for `wait`, or it was already used.
  std::optional<Decision> find_decision(const Wait& wait);

  /// Describes the first missing stub. If set, the run fails the case even if the workflow recovered.
  std::string missing_stub_error;

 private:
  const Json* select_stub(const Json& entries, const Json& args) const;

  const Case& case_;
  std::map<const Json*, std::int64_t> use_counts_;
  std::set<std::pair<std::string, Wait::Kind>> decided_waits_;
};

}  // namespace stepwell::eval
