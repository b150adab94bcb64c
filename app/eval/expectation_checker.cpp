#include "eval/expectation_checker.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

#include "eval/json_matcher.hpp"
#include "eval/recorded_calls.hpp"

namespace stepwell::eval {
namespace {

std::int64_t count_invalid_turns(const engine::RunProjection& projection) {
  const auto is_rejection = [](const engine::EngineMessage& feedback) {
    return feedback.details.rejection.has_value();
  };
  const auto is_invalid_call = [&projection](const std::string& path) {
    const auto& result = projection.get_call(path).result;
    return result && result->outcome == engine::CallOutcome::invalid;
  };
  std::int64_t count = 0;
  for (const auto& [path, conversation] : projection.get_conversations()) {
    count += std::ranges::count_if(conversation.turns, [&](const engine::Turn& turn) {
      return std::ranges::any_of(turn.feedback, is_rejection) || std::ranges::any_of(turn.call_paths, is_invalid_call);
    });
  }
  return count;
}

std::string describe_final_state(const RunState& state) {
  if (const auto& error = state.error) {
    return std::format("it failed with {}{}: {}", error->code, error->path.empty() ? "" : " at " + error->path,
                       truncate_with_ellipsis(error->message, 400));
  }
  if (state.waiting.empty()) return std::format("its status is {}", enum_to_string(state.status));
  const Wait& wait = state.waiting.front();
  return std::format("it waits at {} ({}), which `decisions` does not settle", wait.path, enum_to_string(wait.kind));
}

std::optional<std::string> check_call(const std::string& tool, const Json& expected,
                                      const std::vector<RecordedCall>& calls) {
  const Json* args = expected.find("args");
  std::int64_t count = 0;
  const RecordedCall* mismatched_call = nullptr;
  for (const RecordedCall& call : calls) {
    if (call.tool->id != tool) continue;
    if (args == nullptr || matches_pattern(*args, call.args)) {
      ++count;
    } else if (mismatched_call == nullptr) {
      mismatched_call = &call;
    }
  }
  const auto times = expected["times"].to_int();
  if (times ? count == *times : count > 0) return std::nullopt;
  if (count == 0 && mismatched_call != nullptr)
    return std::format("{} at {}: {}", tool, mismatched_call->path,
                       *find_mismatch(*args, mismatched_call->args, "args"));
  return std::format("{} was called {} time{}{}{}", tool, count, count == 1 ? "" : "s",
                     args != nullptr ? " with " + truncate_with_ellipsis(args->dump(), 200) : "",
                     times ? std::format(", not {}", *times) : "");
}

/// Binds the variables that `make_condition_roots` declares.
workflows::Scope make_condition_scope(const RunState& state, const engine::RunCreated& creation,
                                      const std::vector<RecordedCall>& calls, std::int64_t invalid_turn_count) {
  Json::Items items;
  for (const RecordedCall& call : calls) {
    items.push_back(
        Json::object({{"path", call.path}, {"tool", call.tool->id}, {"args", call.args}, {"outcome", call.outcome}}));
  }
  workflows::Scope scope;
  scope.bind("input", creation.input).bind("context", creation.context).bind("result", state.result);
  scope.bind("error", state.error ? state.error->to_json() : Json()).bind("calls", Json::array(std::move(items)));
  scope.bind("usage", state.usage.to_json().with("cost", state.usage.cost).with("invalid_turns", invalid_turn_count));
  return scope;
}

std::optional<std::string> check_condition(const Condition& condition, const workflows::Scope& scope) try {
  if (condition.expression.evaluate_condition(scope)) return std::nullopt;
  return std::format("`{}` is false", trim(condition.text));
} catch (const Error& error) {
  const std::string_view message = error.what();  // starts with a location in the condition
  return std::format("`{}` has no value{}", trim(condition.text),
                     message.substr(std::min(message.find(": "), message.size())));
}

}  // namespace

CaseResult check_expectations(const Case& eval_case, const workflows::Plan& plan, const RunState& state,
                              const engine::RunProjection& projection) {
  CaseResult case_result{.invalid_turn_count = count_invalid_turns(projection)};
  const auto add_error = [&case_result](std::optional<std::string> error) {
    if (error) case_result.errors.push_back(std::move(*error));
  };
  const Json& expect = eval_case.document["expect"];
  const std::string_view status = get_expected_status(expect);
  const std::string_view code = expect["error"].string_or("");
  if (status != enum_to_string(state.status) || (!code.empty() && code != state.error->code)) {
    // Any other error would be a consequence of this one.
    add_error(describe_final_state(state) +
              (status == "succeeded" ? "" : std::format("; expected {}", code.empty() ? status : code)));
    return case_result;
  }

  if (const Json* result = expect.find("result")) add_error(find_mismatch(*result, state.result, "result"));
  const std::vector<RecordedCall> calls = list_recorded_calls(projection, plan);
  for (const auto& [tool, expected] : expect["calls"].members()) {
    for (const Json& expected_call : as_list(expected)) add_error(check_call(tool, expected_call, calls));
  }
  const workflows::Scope scope =
      make_condition_scope(state, projection.creation, calls, case_result.invalid_turn_count);
  for (const Condition& condition : eval_case.conditions) add_error(check_condition(condition, scope));
  return case_result;
}

}  // namespace stepwell::eval
