#include "calls/tool_call_executor.hpp"

#include <format>

#include <stepwell/base/offload.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "calls/attempt_runner.hpp"
#include "calls/call_authorizer.hpp"
#include "runtime/redactions.hpp"
#include "runtime/result_cache.hpp"

namespace stepwell::engine {
namespace {

constexpr int max_sub_agent_depth = 8;
constexpr std::size_t max_error_text_bytes = 4000;

/// Takes one tool call from authorization to its result.
class ToolCallExecutor {
 public:
  ToolCallExecutor(const ExecutionContext& context, const ToolCallRequest& request)
      : call_(context, request), key_lock_(call_) {}

  Task<Outcome> execute();
  Task<Outcome> request_approval();

 private:
  Task<Outcome> run_sub_agent(const workflows::Agent& agent);
  PreparedCall prepare() const;

  ToolCall call_;
  BusinessKeyLock key_lock_;
};

/// The life of a tool call. Any stage may end it.
Task<Outcome> ToolCallExecutor::execute() {
  if (call_.has_ended()) co_return Outcome();

  // Roles, argument checks and approval. A call that has started has passed them, and keeps its arguments.
  if (const auto& start = call_.get_state().start) {
    call_.args = start->args;
  } else if (Outcome outcome = co_await CallAuthorizer(call_, key_lock_).authorize_call();
             !outcome.has_value() || call_.has_ended()) {
    co_return outcome;
  }

  if (Outcome outcome = call_.check_call_limit(); !outcome.has_value() || call_.has_ended()) co_return outcome;
  call_.reserve_call();
  if (const auto* agent = std::get_if<const workflows::Agent*>(&call_.tool.body))
    co_return co_await run_sub_agent(**agent);

  // Every expression is evaluated here, so that none can fail between an intent and its attempt.
  const PreparedCall prepared = prepare();
  std::string cache_key;
  if (call_.tool.cache) {
    cache_key = make_cache_key(call_.run, {call_.tool.id, call_.args.canonical(), prepared.target});
    if (const auto cached = co_await read_cache(call_.run, cache_key))
      call_.end_with_result(*cached, {.source = CallSource::cache});
  }
  if (call_.tool.effect != Effect::none && call_.get_state().intent_count == 0 &&
      contains_redaction_marker(call_.args) && co_await uses_redacted_value(call_.run, call_.args)) {
    call_.refuse(
        "The arguments contain *** after a secret was redacted in this run, so the call did not run. If the value is "
        "not confidential, read it with `env.NAME` instead of `secrets.NAME`.");
  }

  // Intents, attempts and retries, and the resolution of an unknown outcome.
  co_return co_await AttemptRunner(call_, key_lock_, prepared, std::move(cache_key)).run_attempts();
}

Task<Outcome> ToolCallExecutor::request_approval() {
  const workflows::Expression& condition = call_.tool.approve;
  if (call_.has_ended() || call_.get_state().start || !condition || !condition.evaluate_condition(call_.make_scope()))
    co_return Outcome();
  co_return co_await CallAuthorizer(call_, key_lock_).authorize_call();
}

PreparedCall ToolCallExecutor::prepare() const try { return prepare_call(call_); } catch (const Error& error) {
  // A tool that `intercept` replaces needs none of its secrets, so the error is deferred to a real attempt.
  if (!call_.run.get_services().options.intercept) throw;
  return make_misconfigured_call(error.what());
}

Task<Outcome> ToolCallExecutor::run_sub_agent(const workflows::Agent& agent) {
  if (call_.context.sub_agent_depth == max_sub_agent_depth) {
    call_.refuse(std::format("Sub-agents cannot nest more than {} deep.", max_sub_agent_depth));
    co_return Outcome();
  }
  if (!call_.get_state().start) call_.run.get_journal().append_event(call_.make_start_event(std::nullopt));
  call_.release_reservation();

  ExecutionContext inner = call_.context.with(*call_.context.file_scope);
  ++inner.sub_agent_depth;
  const Outcome outcome =
      co_await catch_errors(call_.run, call_.path, inner.execute_agent(inner, agent, call_.args, call_.path));
  if (outcome.has_value()) key_lock_.complete_call(outcome.get_value(), {}, "");
  if (!outcome.is_failed()) co_return outcome;

  const RunProjection& projection = call_.run.get_projection();
  if (contains_path_under(projection.in_doubt_paths, call_.path)) co_return Outcome::suspended();
  // If it were told of the failure, the parent would ask again for the same effect, or for what a provider has refused.
  const Failure& failure = outcome.get_failure();
  if (contains_path_under(projection.effect_paths, call_.path) || failure.code == "model_refused") co_return outcome;
  if (call_.request.origin != CallOrigin::agent) co_return outcome;
  if (!can_handle_failure(failure, call_.path) && !call_.context.limiter->answers_on_limit) co_return outcome;
  call_.end_without_result({CallOutcome::failure},
                           std::format("The agent failed ({}): {}", failure.code, failure.message));
  co_return Outcome();
}

}  // namespace

Task<Outcome> execute_tool_call(const ExecutionContext& context, const ToolCallRequest& request) {
  co_return co_await ToolCallExecutor(context, request).execute();
}

Task<Outcome> request_approval(const ExecutionContext& context, const ToolCallRequest& request) {
  co_return co_await ToolCallExecutor(context, request).request_approval();
}

Task<Outcome> execute_for_result(const ExecutionContext& context, const ToolCallRequest& request) {
  if (Outcome outcome = co_await execute_tool_call(context, request); !outcome.has_value()) co_return outcome;
  const RunProjection& projection = context.run->get_projection();
  const CallState& call = projection.get_call(request.path);
  if (call.result->outcome == CallOutcome::result) {
    Json value;
    co_await offload_call_if(call.result->message->text.size() > max_inline_bytes,
                             [&] { value = call.result->get_value(); });
    co_return Outcome(std::move(value));
  }

  const bool is_refused = call.result->outcome == CallOutcome::refusal;
  const WaitClosed* approval = projection.find_approval(request.path);
  JsonObjectBuilder details;
  details.set("tool", request.tool->id);
  details.set_if_nonempty("cause", is_refused ? "" : truncate_with_ellipsis(call.failure_reason, max_error_text_bytes));
  details.set_if_nonempty("denied", approval != nullptr && approval->is_affirmative != true);
  const std::string text = truncate_with_ellipsis(call.result->message->text, max_error_text_bytes);
  co_return Failure{"tool_error", std::format("{}{} {}", request.tool->name, is_refused ? " refused:" : ":", text),
                    request.path, details.build_object()};
}

}  // namespace stepwell::engine
