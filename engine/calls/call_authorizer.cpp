#include "calls/call_authorizer.hpp"

#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "common/validation.hpp"
#include "runtime/durable_wait.hpp"

namespace stepwell::engine {
namespace {

std::string describe_denial(const WaitClosed& decision) {
  if (decision.is_expired) return "Nobody approved this call in time, so it did not run.";
  const std::string reason = get_string(decision.value.value_or(Json()));
  return "A person denied this call, so it did not run." + (reason.empty() ? "" : " Reason: " + reason);
}

}  // namespace

Task<Outcome> CallAuthorizer::authorize_call() {
  const workflows::Tool& tool = call_.tool;
  const bool is_from_model = call_.request.origin == CallOrigin::agent;
  if (call_.context.is_stopping()) co_return Outcome::stopped();
  if (!has_role_for(tool, call_.run.get_user_context()["roles"])) {
    call_.refuse(std::format("it needs one of the roles {}", join_strings(tool.roles, ", ")));
    co_return Outcome();
  }
  if (!is_from_model) call_.args = validate_value(tool.input, call_.args, "the arguments do not fit " + tool.name);

  if (!tool.checks.empty()) {
    CheckResult checked{call_.args};
    if (Outcome outcome = co_await apply_checks(call_.path, checked); !outcome.has_value()) co_return outcome;
    call_.args = checked.value;
    if (!checked.error_message.empty()) {
      call_.end_without_result({.outcome = is_from_model ? CallOutcome::invalid : CallOutcome::refusal,
                                .rejection = Rejection{ValidationLayer::checks}},
                               "The arguments were refused:\n" + checked.error_message);
      co_return Outcome();
    }
  }
  if (!tool.approve || !tool.approve.evaluate_condition(call_.make_scope())) co_return Outcome();

  // No approval is opened for a call that would not run anyway.
  if (call_.run.get_projection().find_opened_wait(format_wait_name(call_.path, Wait::Kind::approval, 1)) == nullptr) {
    Outcome outcome = call_.check_call_limit();
    if (outcome.has_value() && !call_.has_ended() && tool.key) outcome = co_await key_lock_.check_business_key();
    if (!outcome.has_value() || call_.has_ended()) co_return outcome;
  }
  co_return co_await await_approval();
}

Task<Outcome> CallAuthorizer::apply_checks(const std::string& path, CheckResult& result) const {
  co_return co_await run_checks(call_.context.with(*call_.context.file_scope), call_.tool.checks, call_.tool.input,
                                "args", path, result);
}

/// Checks the arguments in `result`, which the approval numbered `attempt` has supplied.
Task<Outcome> CallAuthorizer::check_edit(std::int64_t attempt, CheckResult& result) const {
  const std::string path = join_path(call_.path, attempt == 1 ? "edited" : std::format("edited{}", attempt));
  try {
    const Outcome outcome = co_await apply_checks(path, result);
    if (outcome.has_value() && result.error_message.empty() && call_.tool.key) key_lock_.evaluate_key(result.value);
    co_return outcome;
  } catch (const Error& error) {
    // No retry would get these arguments past an expression or a schema.
    if (error.code() != "expression_error" && error.code() != "invalid_input") throw;
    result.error_message = error.what();
  }
  co_return Outcome();
}

/// Opens the approval again for as long as its edits are refused.
Task<Outcome> CallAuthorizer::await_approval() {
  std::string reason;
  const std::function make_wait = [&] {
    JsonObjectBuilder details;
    details.set("tool", call_.tool.id).set("args", call_.args).set_if_nonempty("reason", reason);
    Wait approval{Wait::Kind::approval, call_.path, details.build_object()};
    if (call_.tool.approve_expires) approval.until = call_.run.now() + *call_.tool.approve_expires;
    return approval;
  };
  for (std::int64_t attempt = call_.run.get_projection().get_wait_attempt(call_.path);; ++attempt) {
    const WaitClosed* decision = nullptr;
    Outcome outcome =
        co_await await_decision(call_.context, call_.path, Wait::Kind::approval, attempt, make_wait, decision);
    if (!outcome.has_value()) co_return outcome;
    if (decision->is_affirmative != true) call_.refuse(describe_denial(*decision));
    if (call_.has_ended() || !decision->value) co_return Outcome();

    CheckResult checked{*decision->value};
    outcome = co_await check_edit(attempt, checked);
    if (!outcome.has_value()) co_return outcome;
    if (checked.error_message.empty()) {
      call_.args = checked.value;
      co_return Outcome();
    }
    reason = call_.run.get_redactor().apply("The edited arguments were refused:\n" + checked.error_message);
  }
}

}  // namespace stepwell::engine
