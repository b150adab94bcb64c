// Handlers that start, decide and stop runs. Each responds only after its change is committed.
#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>

#include "common/exception_conversion.hpp"
#include "http/request_context.hpp"
#include "http/tenant_isolation.hpp"

namespace stepwell::app::service {
namespace {

/// How long a cancel or rollback request waits for completion, so that the response usually has the outcome.
constexpr Duration stop_grace_period = std::chrono::seconds(2);

Duration parse_priority(std::string_view text) {
  const std::optional<Duration> priority = parse_duration(text);
  if (!priority) throw Error("bad_request", "`priority` takes a duration such as 30s or 1h30m, not " + quote(text));
  return *priority;
}

Task<Response> post_run(RequestContext& context) {
  const ApiOptions& api_options = context.service.options;
  const auto found = api_options.workflows.find(context.get_string_argument("workflow"));
  if (found == api_options.workflows.end())
    throw Error("unknown_workflow",
                quote(context.get_string_argument("workflow")) + " is not served here; see GET /v1/workflows");
  if (context.arguments.find("id") == nullptr) context.arguments = context.arguments.with("id", generate_random_hex(8));

  RunOptions options;
  options.id(get_stored_id(context))
      .session(context.get_string_argument("session"))
      .traceparent(context.get_string_argument("traceparent"));
  options.context(make_run_context(context.principal, found->second, context.arguments["context"]))
      .model(api_options.model)
      .detach();
  if (const Json* priority = context.arguments.find("priority"))
    options.priority(parse_priority(priority->as_string()));
  RunSubscription subscription(*api_options.event_bus, get_stored_id(context));
  RunState state = co_await context.service.engine.async_run(found->second, context.arguments["input"], options);
  state = co_await await_run(context, subscription, to_tenant_view(context.principal, std::move(state)));
  Response response = make_json_response(state.to_json(), is_finished(state.status) ? 200 : 202);
  // The pattern of `id` allows no character that needs escaping.
  response.headers.emplace_back("Location", "/v1/runs/" + state.id);
  co_return response;
}

CallerRoles get_principal_roles(const Principal& principal) {
  if (principal.tenant.empty()) return std::nullopt;
  return from_json<std::vector<std::string>>(principal.roles);
}

Task<Response> post_decision(RequestContext& context, Decision decision) {
  co_await require_run_access(context);
  decision.by(context.principal.user).roles(get_principal_roles(context.principal));
  if (const Json* attempt = context.arguments.find("attempt")) decision.attempt(attempt->as_int());
  RunState state = co_await context.service.engine.async_decide(get_stored_id(context),
                                                                context.get_string_argument("path"), decision);
  if (context.arguments["wait"].int_or(0) > 0) co_return make_json_response((co_await await_run(context)).to_json());
  co_return make_json_response(to_tenant_view(context.principal, std::move(state)).to_json());
}

Task<Response> post_approve(RequestContext& context) {
  const Json* args = context.arguments.find("args");
  return post_decision(context, args != nullptr ? Decision::approve(*args) : Decision::approve());
}

Task<Response> post_resolve(RequestContext& context) {
  const Json* result = context.arguments.find("result");
  if (context.arguments["happened"].as_bool())
    return post_decision(context, result != nullptr ? Decision::happened(*result) : Decision::happened());
  if (result != nullptr) throw Error("invalid_usage", "`result` goes with `happened: true`");
  return post_decision(context, Decision::did_not_happen());
}

/// An operation on a run that may outlive its request.
struct BackgroundOperation {
  RunSubscription* subscription = nullptr;  ///< null once the request has stopped waiting
  bool is_complete = false;
  std::exception_ptr exception;
};

Task<> run_background_operation(ServiceState& service, std::string id, Task<RunState> task,
                                std::shared_ptr<BackgroundOperation> operation) {
  try {
    co_await std::move(task);
  } catch (const std::exception& error) {
    operation->exception = std::current_exception();
    if (operation->subscription == nullptr && service.options.on_error)
      service.options.on_error(id, make_internal_error(error));
  }
  operation->is_complete = true;
  if (operation->subscription != nullptr) operation->subscription->wake();
  --service.background_operation_count;
  service.background_operation_ended.notify_all();
}

/// Starts `task`, which stops a run, and waits until it completes, or until `stop_grace_period` has elapsed and the
/// stop request is committed.
Task<> start_and_await_commit(RequestContext& context, Task<RunState> task) {
  ServiceState& service = context.service;
  Clock& clock = *service.clock;
  const Time deadline = clock.get_monotonic_time() + stop_grace_period;
  RunSubscription subscription(*service.options.event_bus, get_stored_id(context));
  const auto operation = std::make_shared<BackgroundOperation>();
  operation->subscription = &subscription;
  ++service.background_operation_count;
  spawn(service.engine.executor(),
        run_background_operation(service, get_stored_id(context), std::move(task), operation));
  const std::stop_token no_stop;
  while (!operation->is_complete &&
         !(subscription.has_seen(Event::Kind::stop_requested) && clock.get_monotonic_time() >= deadline))
    co_await subscription.wait(clock, poll_interval, no_stop);
  operation->subscription = nullptr;
  if (operation->exception) std::rethrow_exception(operation->exception);
}

Task<Response> post_stop(RequestContext& context, bool is_rollback) {
  co_await require_run_access(context);
  Engine& engine = context.service.engine;
  Task<RunState> task = is_rollback ? engine.async_rollback(get_stored_id(context), context.principal.user,
                                                            get_principal_roles(context.principal))
                                    : engine.async_cancel(get_stored_id(context), context.principal.user);
  co_await start_and_await_commit(context, std::move(task));
  co_return make_json_response((co_await await_run(context)).to_json());
}

Task<Response> post_resume(RequestContext& context) {
  const RunState state = co_await find_run(context);
  // A run that is running, queued or claimed concurrently needs no resume.
  try {
    if (state.status != Status::running && state.status != Status::queued)
      co_await context.service.engine.async_resume(get_stored_id(context), RunOptions().detach());
  } catch (const Error& error) {
    if (error.code() != "owned") throw;
  }
  co_return make_json_response((co_await await_run(context)).to_json());
}

}  // namespace

void register_command_handlers(RouteHandlers& handlers) {
  handlers["startRun"] = post_run;
  handlers["approve"] = post_approve;
  handlers["deny"] = [](RequestContext& context) {
    return post_decision(context, Decision::deny(context.get_string_argument("reason")));
  };
  handlers["answer"] = [](RequestContext& context) {
    return post_decision(context, Decision::answer(context.arguments["value"]));
  };
  handlers["resolve"] = post_resolve;
  handlers["cancel"] = [](RequestContext& context) { return post_stop(context, false); };
  handlers["rollback"] = [](RequestContext& context) { return post_stop(context, true); };
  handlers["resume"] = post_resume;
}

}  // namespace stepwell::app::service
