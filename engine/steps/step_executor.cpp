#include "steps/step_executor.hpp"

#include <format>

#include <stepwell/engine/path.hpp>

#include "runtime/task_group.hpp"
#include "steps/for_each_executor.hpp"
#include "steps/step_bodies.hpp"

namespace stepwell::engine {
namespace {

using workflows::OnError;
using workflows::Scope;
using workflows::Step;

/// A step is journaled as a whole, and again for each of its items and rounds.
enum class StepLevel : std::uint8_t { whole, item, round };

/// Runs what surrounds the body of one step, item or round: `if`, `timeout`, `for_each`, `repeat` and `on_error`.
class StepExecutor {
 public:
  StepExecutor(const ExecutionContext& context, const Step& step, const std::string& path, StepLevel level)
      : context_(context), run_(*context.run), step_(step), path_(path), level_(level) {}

  Task<Outcome> execute();

 private:
  const StepState& get_state() const { return run_.get_projection().get_step(path_); }
  const StepState& get_item_state(std::size_t index) const {
    return run_.get_projection().get_step(join_path(path_, std::to_string(index)));
  }
  bool is_for_each() const { return level_ == StepLevel::whole && step_.for_each; }
  bool is_repeat() const { return level_ != StepLevel::round && step_.repeat; }
  OnError get_error_policy() const;
  Task<Outcome> start_and_run();
  Task<Outcome> run_until(Time deadline);
  Task<Outcome> run_contents(const ExecutionContext& context);
  Task<Outcome> run_item(const ExecutionContext& context, const std::string& path, Json value, std::size_t index);
  Task<Outcome> run_rounds(const ExecutionContext& context);
  void end_with_output(const Json& output) const;
  void end_step(StepEnded ended) const;

  const ExecutionContext& context_;
  RunContext& run_;
  const Step& step_;
  const std::string& path_;
  StepLevel level_;
};

Task<Outcome> StepExecutor::execute() {
  if (get_state().is_ended) co_return Outcome(get_state().output);
  if (!get_state().is_started && context_.is_stopping()) co_return Outcome::stopped();

  const Outcome outcome = co_await catch_errors(run_, path_, start_and_run());
  if (outcome.has_value() && !get_state().is_ended) end_with_output(outcome.get_value());
  // A call within it may be in a business key's queue. It keeps its position only through an interrupt.
  if (outcome.is_failed() || (outcome.is_stopped() && !run_.get_release_scope().is_draining()))
    run_.get_journal().leave_queues(path_);
  if (!outcome.is_failed()) co_return outcome;

  if (contains_path_under(run_.get_projection().in_doubt_paths, path_)) co_return Outcome::suspended();
  const Failure& failure = outcome.get_failure();
  if (get_error_policy() == OnError::fail || !can_handle_failure(failure, path_)) co_return outcome;
  if (get_error_policy() == OnError::continue_run) {
    end_step({.error = failure});
    co_return Outcome();
  }
  if (!run_.get_projection().stop_request) run_.request_stop({.mode = StopMode::rollback, .error = failure});
  co_return Outcome::stopped();
}

OnError StepExecutor::get_error_policy() const {
  if (level_ == StepLevel::whole) return step_.on_error;
  return level_ == StepLevel::item && step_.for_each->continue_on_item_error ? OnError::continue_run : OnError::fail;
}

Task<Outcome> StepExecutor::start_and_run() {
  const bool is_whole = level_ == StepLevel::whole;
  const bool is_started = get_state().is_started;
  if (!is_started && is_whole && step_.condition && !step_.condition.evaluate_condition(*context_.scope)) {
    run_.append_event(path_, StepEnded{.is_skipped = true});
    co_return Outcome();
  }
  if (is_whole && step_.timeout && !get_state().deadline) {
    run_.append_event(path_, StepStarted{run_.now() + *step_.timeout});
  } else if (!is_started) {
    run_.append_event(path_, StepStarted());
  }
  if (const auto deadline = get_state().deadline) co_return co_await run_until(*deadline);
  co_return co_await run_contents(context_);
}

/// The deadline is in the journal, so the time that a run spends waiting or interrupted counts too.
Task<Outcome> StepExecutor::run_until(Time deadline) {
  CancellationScope cancellation(*context_.cancellation);
  bool is_expired = false;
  const auto expire = [&] {
    is_expired = true;
    cancellation.abort();
  };
  if (deadline <= run_.now()) expire();
  const Clock::Timer timer = run_.get_services().clock->schedule_timer(deadline, expire);

  const Outcome outcome = co_await run_contents(context_.with(cancellation));
  if (outcome.is_suspended() && !is_expired) run_.get_wakeups().schedule_wakeup(path_, deadline, false);
  if (!is_expired || outcome.has_value() || outcome.is_failed() || context_.is_stopping()) co_return outcome;
  co_return Failure{"timeout", "the step did not finish within " + format_duration(*step_.timeout), path_};
}

Task<Outcome> StepExecutor::run_contents(const ExecutionContext& context) {
  if (is_for_each())
    return execute_items(context, *step_.for_each, path_, std::bind_front(&StepExecutor::run_item, this));
  return is_repeat() ? run_rounds(context) : execute_step_body(context, step_, path_);
}

Task<Outcome> StepExecutor::run_item(const ExecutionContext& context, const std::string& path, Json value,
                                     std::size_t index) {
  Scope scope(context.scope);
  scope.bind(step_.for_each->as, std::move(value)).bind("index", index);
  co_return co_await StepExecutor(context.with(scope), step_, path, StepLevel::item).execute();
}

Task<Outcome> StepExecutor::run_rounds(const ExecutionContext& context) {
  const workflows::Repeat& repeat = *step_.repeat;
  const auto get_round_path = [this](std::int64_t round) { return join_path(path_, std::format("round{}", round)); };
  auto& suspended_rounds = run_.get_wakeups().suspended_rounds;
  const auto suspended = suspended_rounds.extract(path_);
  std::int64_t round = suspended ? suspended.mapped() : 0;
  Json previous = round == 0 ? Json() : run_.get_projection().get_step(get_round_path(round - 1)).output;
  for (; round < repeat.max; ++round) {
    Scope scope(context.scope);
    scope.bind("previous", previous).bind("round", round);
    const std::string path = get_round_path(round);
    const Outcome outcome = co_await StepExecutor(context.with(scope), step_, path, StepLevel::round).execute();
    if (outcome.is_suspended()) suspended_rounds[path_] = round;
    if (!outcome.has_value()) co_return outcome;
    previous = outcome.get_value();
    if (repeat.until && repeat.until.evaluate_condition(scope.bind("output", previous))) co_return outcome;
  }
  if (!repeat.until || repeat.keep_on_max) co_return Outcome(previous);
  co_return Failure{"repeat_exhausted", std::format("`until` was still false after {} rounds", repeat.max), path_};
}

/// An output that the journal already holds is not stored again.
void StepExecutor::end_with_output(const Json& output) const {
  if (is_for_each()) return end_step({.item_count = output.size()});
  if (std::holds_alternative<workflows::ToolInvocation>(step_.body) && !is_repeat())
    return end_step({.has_call_output = true});
  end_step({.output = output});
}

void StepExecutor::end_step(StepEnded ended) const {
  if (is_for_each() && step_.for_each->continue_on_item_error) {
    for (std::size_t index = 0; get_item_state(index).is_started; ++index) {
      if (const auto& error = get_item_state(index).error)
        ended.item_errors.push_back({index, error->code, error->message});
    }
  }
  run_.append_event(path_, ended);
}

Task<Outcome> execute_step(const ExecutionContext& context, const Step& step, const std::string& path) {
  co_return co_await StepExecutor(context, step, path, StepLevel::whole).execute();
}

/// The value of `errors.NAME`. It omits the details, which may hold what a model must not see.
Json summarize_errors(const Step& step, const StepState& state) {
  if (!state.error && state.item_errors.empty()) return {};
  JsonObjectBuilder summary;
  summary.set("code", state.error ? state.error->code : "items_failed");
  summary.set("message", state.error
                             ? state.error->message
                             : std::format("{} of {} items failed", state.item_errors.size(), state.output.size()));
  if (step.for_each && step.for_each->continue_on_item_error) summary.set("items", encode_value(state.item_errors));
  return summary.build_object();
}

}  // namespace

Task<Outcome> execute_block(const ExecutionContext& context, const workflows::Block& block, const std::string& path) {
  const std::vector<Step>& steps = block.steps;
  std::vector<std::size_t> pending_counts(steps.size());
  std::vector<std::vector<std::size_t>> dependents(steps.size());
  Scope scope(context.scope);

  TaskGroup group(
      context.with(scope),
      [&](const ExecutionContext& inner, std::size_t index, const std::string& step_path) {
        return execute_step(inner, steps[index], step_path);
      },
      [&](std::size_t index, const Json& output) {
        const Step& step = steps[index];
        scope.bind_step_result(
            step.name, output,
            summarize_errors(step, context.run->get_projection().get_step(join_path(path, step.name))));
        for (const std::size_t next : dependents[index]) {
          if (--pending_counts[next] == 0) group.add_task(next, join_path(path, steps[next].name));
        }
      });
  for (std::size_t i = 0; i < steps.size(); ++i) {
    pending_counts[i] = steps[i].dependencies.size();
    for (const std::size_t dependency : steps[i].dependencies) dependents[dependency].push_back(i);
    if (pending_counts[i] == 0) group.add_task(i, join_path(path, steps[i].name));
  }
  const Outcome outcome = co_await group.join();
  co_return outcome.has_value() ? Outcome(block.result.evaluate(scope)) : outcome;
}

}  // namespace stepwell::engine
