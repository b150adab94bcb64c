#include <format>
#include <map>

#include "cli/backpressure_reporter.hpp"
#include "cli/batch_runner.hpp"
#include "cli/command.hpp"
#include "cli/foreground_run.hpp"
#include "cli/run_summary.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"
#include "common/run_pagination.hpp"

namespace stepwell::app {
namespace {

class ResumeCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Run", "resume", "Resume interrupted, waiting or failed runs",
            "A run resumes with the definition that it started with, and repeats no completed work.\n\n"
            "  stepwell resume r1\n"
            "  stepwell resume r1 --limit turns=30\n"
            "  stepwell resume --all"};
  }

  std::vector<Flag> get_flags() override {
    return run_flags_.append_to({{"ID", "The runs", &ids_},
                                 {"--all", "Every queued, interrupted, waiting or failed run", &all_},
                                 {"--concurrency", "Runs at a time (default: 16)", &concurrency_, "N"}});
  }

  int execute(CommandContext& context) override {
    if (all_ == !ids_.empty()) throw Error("invalid_usage", "give the ids of the runs to resume, or --all");
    RunOptions options = run_flags_.make_options();
    if (ids_.size() == 1) {
      report_foreground_backpressure(context);
      const auto start_run = [&](Engine& engine) { return engine.resume(ids_.front(), options); };
      return get_exit_code(run_in_foreground(context, ids_.front(), !run_flags_.no_prompt, start_run).status);
    }

    options.wait_out_outages();
    report_backpressure(context);
    Engine& engine = context.get_engine();
    if (all_) find_resumable_runs(engine);
    BatchRunner batch(context, concurrency_,
                      [&context](const BatchRunner::Result& result) { return print_result(context, result); });
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      const BatchRunner::Result result{
          .id = ids_[i], .completed_fraction = static_cast<double>(i + 1) / static_cast<double>(ids_.size())};
      if (!batch.add(result, engine.async_resume(ids_[i], options))) break;
    }
    const int code = batch.finish();
    if (!context.logs_json_to_stderr())
      print_stderr(std::format("Resumed {}: {}.", format_count(std::ssize(ids_), "run"), batch.format_status_counts()));
    return code;
  }

 private:
  static int print_result(const CommandContext& context, const BatchRunner::Result& result) {
    if (result.state) {
      print_run_result(context, *result.state);
      return get_exit_code(result.state->status);
    }
    if (context.json) print_stdout(make_unstarted_run_json(result, result.error->what()).dump());
    print_stderr(std::format("error: {}: {}", result.id, result.error->what()));
    return get_exit_code(*result.error);
  }

  /// Sets `ids_` to the resumable runs, oldest first.
  void find_resumable_runs(Engine& engine) {
    std::map<std::int64_t, std::string> ids_by_number;
    for (const Status status : {Status::queued, Status::interrupted, Status::waiting, Status::failed}) {
      for_each_run(engine, {.status = status}, [&ids_by_number](const RunState& state) {
        if (!state.error || !state.error->details["rolled_back"].bool_or(false)) ids_by_number[state.number] = state.id;
        return true;
      });
    }
    for (auto& [number, id] : ids_by_number) ids_.push_back(std::move(id));
  }

  RunFlags run_flags_;
  std::vector<std::string> ids_;
  bool all_ = false;
  std::int64_t concurrency_ = BatchRunner::default_concurrency;
};

}  // namespace

void register_resume_command(Commands& commands) { commands.push_back(std::make_unique<ResumeCommand>()); }

}  // namespace stepwell::app
