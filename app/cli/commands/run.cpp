#include <format>

#include <stepwell/base/digest.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/backpressure_reporter.hpp"
#include "cli/batch_runner.hpp"
#include "cli/command.hpp"
#include "cli/foreground_run.hpp"
#include "cli/json_lines_reader.hpp"
#include "cli/row_id_generator.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"
#include "common/run_pagination.hpp"

namespace stepwell::app {
namespace {

class RunCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Run", "run", "Run a workflow and print its result",
            "The same id, input and context again resumes that run, or prints its stored result.\n\n"
            "  stepwell run support.yaml --set email=\"I was charged twice\"\n"
            "  stepwell run invoices.yaml --each rows.jsonl --id june --concurrency 32 > results.jsonl"};
  }

  std::vector<Flag> get_flags() override {
    return run_flags_.append_to({
        {"FILE", "The workflow", &file_, "", true},
        {"--input", "The input, as JSON or YAML; - for stdin", &input_file_, "FILE"},
        {"--set", "Set a field of the input, typed by its schema; a.b=V reaches inside", &settings_, "K=V"},
        {"--context", "The context (tenant, user, roles, …), which no model sees", &context_file_, "FILE"},
        {"--id", "The run's id (default: a random one), or with --each the batch's", &id_, "ID"},
        {"--session", "The conversation that agents with `session: true` continue", &session_, "NAME"},
        {"--each", "Do a run for each line of a JSON Lines file; - for stdin", &rows_file_, "ROWS"},
        {"--concurrency", "With --each: rows at a time (default: 16)", &concurrency_, "N"},
        {"--budget", "With --each: a limit for all the rows together", &budget_, "K=V"},
        {"--detach", "Only queue the run, for a worker", &detach_},
        priority_.get_flag(),
    });
  }

  int execute(CommandContext& context) override {
    validate_usage(context);
    const Workflow workflow = context.load_workflow(file_);
    RunOptions options = run_flags_.make_options().session(session_).detach(detach_);
    priority_.apply_to(options);
    if (!context_file_.empty()) options.context(read_data_file(context_file_, workflow.plan().root().context));
    if (!rows_file_.empty()) return run_rows(context, workflow, options);

    const Json input = apply_settings(input_file_.empty() ? Json() : read_data_file(input_file_, workflow.input()),
                                      settings_, workflow.input());
    const std::string id = id_.empty() ? generate_random_hex(6) : id_;
    report_foreground_backpressure(context);
    const auto start_run = [&](Engine& engine) { return engine.run(workflow, input, options.id(id)); };
    const RunState state = run_in_foreground(context, id, !run_flags_.no_prompt && !detach_, start_run);
    return detach_ && state.status == Status::running ? exit_code::succeeded : get_exit_code(state.status);
  }

 private:
  void validate_usage(const CommandContext& context) const {
    const auto reject_if = [](bool is_invalid, const char* message) {
      if (is_invalid) throw Error("invalid_usage", message);
    };
    reject_if(!rows_file_.empty() && id_.empty(),
              "--each needs --id, so that the same command again finishes what is left");
    reject_if(!rows_file_.empty() && !input_file_.empty(), "--each and --input both give the input; use one");
    reject_if(rows_file_.empty() && (concurrency_ > 0 || !budget_.empty()),
              "--concurrency and --budget go with --each");
    reject_if(detach_ && !budget_.empty(), "--budget is kept by this process, so it cannot go with --detach");
    reject_if(detach_ && context.has_temporary_store(),
              "no worker can reach the temporary store :memory:, so it cannot go with --detach");
    reject_if(context_file_ == "-" && (input_file_ == "-" || rows_file_ == "-"), "only one option can read stdin");
  }

  /// The budget includes the usage of the batch's existing runs.
  std::shared_ptr<Budget> make_budget(Engine& engine) const {
    if (budget_.empty()) return nullptr;
    auto budget = std::make_shared<Budget>(Budget{parse_limits("--budget", budget_)});
    for_each_run(engine, {.id_prefix = id_ + '-'}, [&](const RunState& state) {
      if (state.id.size() == id_.size() + 1 + RowIdGenerator::id_length) budget->used += state.usage;
      return true;
    });
    return budget;
  }

  int print_row_result(const CommandContext& context, const BatchRunner::Result& row) const {
    if (row.state) {
      print_stdout_json(row.state->to_json().with("line", row.label));
      const auto& error = row.state->error;
      if (error && !context.logs_json_to_stderr())
        print_stderr(std::format("{}:{}: {}: {}", rows_file_, row.label, error->code, error->message));
      return get_exit_code(row.state->status);
    }
    const Json line =
        make_unstarted_run_json(row, std::format("line {}: {}", row.label, row.error->what())).with("line", row.label);
    if (row.is_pruned()) {
      print_stdout_json(line.with("status", "pruned").with("error", nullptr));
      return exit_code::succeeded;
    }
    print_stdout_json(line);
    if (!context.logs_json_to_stderr())
      print_stderr(std::format("{}:{}: {}", rows_file_, row.label, row.error->what()));
    return row.error->code() == "owned" ? exit_code::owned : exit_code::failed;
  }

  int run_rows(CommandContext& context, const Workflow& workflow, RunOptions& options) const {
    JsonLinesReader reader(rows_file_);
    RowIdGenerator row_ids;
    report_backpressure(context);
    Engine& engine = context.get_engine();
    options.budget(make_budget(engine)).wait_out_outages();
    BatchRunner batch(context, concurrency_ > 0 ? concurrency_ : BatchRunner::default_concurrency,
                      [&](const BatchRunner::Result& row) { return print_row_result(context, row); });
    for (bool is_accepting = true; is_accepting;) {
      const std::optional<JsonLinesReader::Row> row = reader.read_row();
      if (!row) break;
      BatchRunner::Result result{.label = row->line, .completed_fraction = reader.get_fraction_read()};
      try {
        if (!row->error_message.empty()) throw Error("invalid_input", row->error_message);
        const Json input = apply_settings(row->value, settings_, workflow.input());
        result.id = id_ + '-' + row_ids.assign_id(row->value);
        is_accepting = batch.add(result, engine.async_run(workflow, input, options.id(result.id)));
      } catch (const Error& error) {
        if (error.code() != "invalid_input") throw;
        result.error = error;
        is_accepting = batch.add(result);
      }
    }
    const int code = batch.finish();
    if (context.logs_json_to_stderr()) return code;
    print_stderr(std::format("Batch {}: {}.", id_, batch.format_status_counts()));
    if (code != exit_code::succeeded) {
      print_stderr("The same command again finishes what is left. To see what waits: " +
                   context.format_command_line({"list", "--status", "waiting"}));
    }
    return code;
  }

  RunFlags run_flags_;
  PriorityFlag priority_;
  std::string file_, input_file_, context_file_, id_, session_, rows_file_;
  std::vector<std::string> settings_, budget_;
  std::int64_t concurrency_ = 0;
  bool detach_ = false;
};

}  // namespace

void register_run_command(Commands& commands) { commands.push_back(std::make_unique<RunCommand>()); }

}  // namespace stepwell::app
