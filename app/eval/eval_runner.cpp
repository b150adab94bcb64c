#include "eval/eval_runner.hpp"

#include <format>
#include <fstream>

#include <boost/algorithm/string/replace.hpp>

namespace stepwell::eval {
namespace {

namespace fs = std::filesystem;

/// Awaits `start`, then resumes the run for as long as `stubs` has a decision for one of its waits.
Task<RunState> run_with_decisions(Engine& engine, Task<RunState> start, CaseStubs& stubs) {
  RunState state = co_await std::move(start);
  for (bool has_decided = true; has_decided && state.status == Status::waiting;) {
    has_decided = false;
    for (const Wait& wait : state.waiting) {
      const std::optional<Decision> decision = stubs.find_decision(wait);
      if (!decision) continue;
      try {
        co_await engine.async_decide(state.id, wait.path, *decision);
        has_decided = true;
      } catch (const StoreError&) {
        throw;
      } catch (const Error& error) {
        stubs.missing_stub_error = std::format("the decision at {} was not taken: {}", wait.path, error.what());
      }
    }
    if (has_decided) state = co_await engine.async_resume(state.id);
  }
  co_return state;
}

}  // namespace

EvalRunner::EvalRunner(const Workflow& workflow, const std::vector<Case>& cases, const EvalOptions& options)
    : workflow_(workflow), cases_(cases), options_(options) {
  for (const Case& eval_case : cases) report_.cases.push_back({eval_case.name});
}

void EvalRunner::configure_engine(EngineOptions& engine_options) {
  engine_options.db =
      options_.store_file.empty() ? (temporary_directory_.get_path() / "eval.db").string() : options_.store_file;
  engine_options.evaluation_mode = true;
  engine_options.intercept = [this](const RunInfo& run, const std::string& /*path*/, const workflows::Tool& tool,
                                    const Json& args) -> std::optional<tools::AttemptResult> {
    if (options_.real_tools.contains(tool.id)) return std::nullopt;
    std::unique_lock lock(mutex_);
    CaseStubs& stubs = stubs_by_run_.at(run.id);
    lock.unlock();
    return stubs.find_tool_result(tool, args);
  };
}

RunOptions EvalRunner::make_run_options(std::size_t case_index) const {
  const Json& document = cases_[case_index].document;
  RunOptions options = options_.run_options;
  Limits limits = options.get_values().limits;
  if (!limits.turns) limits.turns = document["limits"]["turns"].to_int();
  if (!limits.tool_calls) limits.tool_calls = document["limits"]["tool_calls"].to_int();
  if (!limits.tokens) limits.tokens = document["limits"]["tokens"].to_int();
  if (const Json* cost = document["limits"].find("cost"); cost != nullptr && !limits.cost)
    limits.cost = cost->as_number();
  if (options.get_values().model.empty()) options.model(resolve_model(cases_[case_index]));
  return options.limits(limits).context(document["context"]);
}

std::string EvalRunner::resolve_model(const Case& eval_case) const {
  const std::string prefix = "script:";
  if (const Json* script = eval_case.document.find("script")) {
    // Errors in the script are reported under this file name.
    const fs::path file = temporary_directory_.get_path() / std::format("the script of case {}", eval_case.number);
    if (!(std::ofstream(file) << script->dump() << std::flush)) throw StoreError("cannot write " + file.string());
    return prefix + file.string();
  }
  std::string model(eval_case.document["model"].string_or(""));
  if (!model.starts_with(prefix)) return model;
  return prefix + (fs::path(options_.case_file).parent_path() / model.substr(prefix.size())).string();
}

Task<RunState> EvalRunner::make_run(Engine& engine, std::size_t case_index, const RunOptions& run_options) {
  const Case& eval_case = cases_[case_index];
  Task<RunState> start = engine.async_run(workflow_, eval_case.document["input"], run_options);
  const std::lock_guard lock(mutex_);
  CaseStubs& stubs = stubs_by_run_.try_emplace(run_options.get_values().id, eval_case).first->second;
  return run_with_decisions(engine, std::move(start), stubs);
}

void EvalRunner::score_run(Engine& engine, std::size_t case_index, const RunState& state) {
  const engine::RunProjection projection = engine::project_events(engine.events(state.id));
  CaseResult result = check_expectations(cases_[case_index], workflow_.plan(), state, projection);
  const std::lock_guard lock(mutex_);
  if (std::string error = stubs_by_run_.extract(state.id).mapped().missing_stub_error; !error.empty())
    result.errors = {std::move(error)};
  report_.add_result(case_index, state, result);
}

Error EvalRunner::relocate_script_error(const Error& error) const {
  return {error.code(),
          boost::algorithm::replace_all_copy(std::string(error.what()), temporary_directory_.get_path().string() + '/',
                                             options_.case_file + ": ")};
}

}  // namespace stepwell::eval
