#include "steps/step_bodies.hpp"

#include <stepwell/base/text.hpp>

#include "agent/agent_executor.hpp"
#include "calls/tool_call_executor.hpp"
#include "common/validation.hpp"
#include "runtime/durable_wait.hpp"
#include "steps/step_executor.hpp"

namespace stepwell::engine {
namespace {

Json evaluate_arguments(const ExecutionContext& context, const workflows::Expression& with) {
  return with ? with.evaluate(*context.scope) : Json::object();
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::AgentStep& body, const std::string& path) {
  const Json args = validate_value(body.agent->input, evaluate_arguments(context, body.with),
                                   "`with` does not fit the agent's input");
  co_return co_await execute_agent(context, *body.agent, args, path);
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::ToolInvocation& body,
                           const std::string& path) {
  co_return co_await execute_for_result(context,
                                        {body.tool, path, evaluate_arguments(context, body.with), CallOrigin::step});
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::Block& body, const std::string& path) {
  return execute_block(context, body, path);
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::WorkflowStep& body,
                           const std::string& path) {
  RunContext& run = *context.run;
  const workflows::WorkflowFile& file = *body.file;
  const workflows::Scope scope = make_file_scope(
      validate_value(file.input, evaluate_arguments(context, body.with), "`with` does not fit the workflow's input"),
      validate_value(file.context, run.get_user_context(), "the context does not fit the workflow"), run.get_id());
  UsageLimiter limiter = run.make_limiter(context.limiter, path, file.limits);
  co_return co_await execute_block(context.with_file_scope(scope).with(limiter), file.block, path);
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::Ask& body, const std::string& path) {
  const auto make_wait = [&] {
    return Wait{Wait::Kind::answer, path,
                Json().with("question", body.question.evaluate(*context.scope)).with("schema", body.output.document())};
  };
  std::int64_t attempt = context.run->get_projection().get_wait_attempt(path);
  const WaitClosed* decision = nullptr;
  const Outcome outcome = co_await await_decision(context, path, Wait::Kind::answer, attempt, make_wait, decision);
  co_return outcome.has_value() ? Outcome(decision->value.value_or(Json())) : outcome;
}

Task<Outcome> execute_body(const ExecutionContext& context, const workflows::Sleep& body, const std::string& path) {
  co_return co_await await_decision_or_timer(context, path + "#timer", [&] {
    const std::string text = body.duration.evaluate(*context.scope).text();
    const auto duration = parse_duration(text);
    if (!duration) throw Error("expression_error", quote(text) + " is not a duration such as 30s or 2h");
    const bool is_skipped = context.run->get_services().options.evaluation_mode;
    return Wait{
        .kind = Wait::Kind::timer, .path = path, .until = context.run->now() + (is_skipped ? Duration() : *duration)};
  });
}

}  // namespace

Task<Outcome> execute_step_body(const ExecutionContext& context, const workflows::Step& step, const std::string& path) {
  return std::visit([&](const auto& body) { return execute_body(context, body, path); }, step.body);
}

}  // namespace stepwell::engine
