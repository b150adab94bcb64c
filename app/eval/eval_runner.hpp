#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/temporary_directory.hpp"
#include "eval/case_stubs.hpp"
#include "eval/score_report.hpp"

namespace stepwell::eval {

struct EvalOptions {
  std::string case_file;
  RunOptions run_options;  ///< its model and limits override those of a case
  std::set<std::string> real_tools;
  std::string store_file;  ///< a new SQLite file for the runs; if empty, they are discarded
};

/// Runs cases with stubbed tools and decisions, in a separate store, and scores them. The caller schedules the runs.
/// One thread may create runs while another scores them.
class EvalRunner {
 public:
  /// `workflow`, `cases` and `options` must outlive it. Throws `StoreError` if it cannot create a temporary directory.
  EvalRunner(const Workflow& workflow, const std::vector<Case>& cases, const EvalOptions& options);

  /// Sets the store and the tool interceptor. The engine that the other methods take must have these `engine_options`.
  void configure_engine(EngineOptions& engine_options);
  /// Returns the options for all runs of a case. Writes the case's inline script to a temporary file.
  RunOptions make_run_options(std::size_t case_index) const;
  /// Returns a task that executes a run until it ends, or waits for a decision that the case lacks. `run_options` must
  /// have a unique id.
  Task<RunState> make_run(Engine& engine, std::size_t case_index, const RunOptions& run_options);
  /// Adds the `state` that a task of `make_run` returned to the report.
  void score_run(Engine& engine, std::size_t case_index, const RunState& state);

  const ScoreReport& get_report() const { return report_; }
  /// Returns an `invalid_script` `error` with the case file in place of the temporary directory.
  Error relocate_script_error(const Error& error) const;

 private:
  std::string resolve_model(const Case& eval_case) const;

  const Workflow& workflow_;
  const std::vector<Case>& cases_;
  const EvalOptions& options_;
  ScoreReport report_;
  app::TemporaryDirectory temporary_directory_{"stepwell-eval"};

  std::mutex mutex_;                               ///< guards the map; an entry is used by one thread at a time
  std::map<std::string, CaseStubs> stubs_by_run_;  ///< of the runs that are not yet scored
};

}  // namespace stepwell::eval
