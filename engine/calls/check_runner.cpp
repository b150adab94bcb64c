#include "calls/check_runner.hpp"

#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "calls/tool_call_executor.hpp"
#include "common/validation.hpp"

namespace stepwell::engine {
namespace {

constexpr std::size_t max_check_error_bytes = 4000;

void add_error(CheckResult& result, std::string_view text) {
  result.error_message += std::format("{}- {}", result.error_message.empty() ? "" : "\n",
                                      truncate_with_ellipsis(text, max_check_error_bytes));
}

/// Applies the rule of `check`, and returns whether it has a tool to call. If an expression cannot be evaluated, such
/// as
/// `[0]` on an empty list, the value is refused.
bool apply_rule(const workflows::Check& check, const workflows::Scope& scope, CheckResult& result) try {
  if (check.condition && !check.condition.evaluate_condition(scope)) return false;
  if (check.that && !check.that.evaluate_condition(scope))
    add_error(result, check.error_message.evaluate(scope).text());
  return check.invocation.tool != nullptr;
} catch (const Error& error) {
  const Json* hint = check.error_message ? check.error_message.get_constant() : nullptr;
  add_error(result, std::format("{} ({})", hint != nullptr ? hint->text() : "A check failed", error.what()));
  return false;
}

}  // namespace

std::string apply_leading_rules(const std::vector<workflows::Check>& checks, const workflows::Scope& scope) {
  CheckResult result;
  for (const workflows::Check& check : checks) {
    if (apply_rule(check, scope, result) && check.replace) break;
  }
  return result.error_message;
}

Task<Outcome> run_checks(const ExecutionContext& context, const std::vector<workflows::Check>& checks,
                         const Schema& schema, const std::string& root, const std::string& path, CheckResult& result) {
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const workflows::Check& check = checks[i];
    workflows::Scope scope(context.scope);
    scope.bind(root, result.value);
    if (!apply_rule(check, scope, result)) continue;

    const ToolCallRequest request{check.invocation.tool, join_path(path, std::format("check{}", i + 1)),
                                  check.invocation.with ? check.invocation.with.evaluate(scope) : result.value,
                                  CallOrigin::check};
    const Outcome outcome = co_await execute_for_result(context, request);
    const auto& ended = context.run->get_projection().get_call(request.path).result;
    if (ended && ended->outcome == CallOutcome::refusal) {
      add_error(result, check.error_message
                            ? check.error_message.evaluate(scope).text() + " (" + ended->message->text + ")"
                            : ended->message->text);
    } else if (!outcome.has_value()) {
      co_return outcome;
    } else if (!check.replace && outcome.get_value() == false) {
      add_error(result,
                check.error_message ? check.error_message.evaluate(scope).text() : request.tool->name + " said no.");
    } else if (check.replace) {
      result.value = validate_value(schema, outcome.get_value(),
                                    "the result of " + request.tool->name + " cannot replace the value");
    }
  }
  co_return Outcome();
}

}  // namespace stepwell::engine
