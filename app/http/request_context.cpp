#include "http/request_context.hpp"

#include <algorithm>
#include <format>

#include "http/tenant_isolation.hpp"

namespace stepwell::app::service {
namespace {

/// A run whose only wait was just decided has the status `waiting`, but is about to resume. One that waits only for a
/// session or a business key counts as queued.
bool is_finished_or_waiting(const RunState& state) {
  const auto is_key_wait = [](const Wait& wait) { return wait.kind == Wait::Kind::key; };
  return is_finished(state.status) ||
         (state.status == Status::waiting && !std::ranges::all_of(state.waiting, is_key_wait));
}

/// Updates `state` without a store read, for the common case that the run succeeds in this process.
RunState apply_success(RunState state, const RunSuccess& success) {
  state.status = Status::succeeded;
  state.result = success.result;
  state.usage = success.usage;
  state.waiting.clear();
  state.updated = success.finished_at;
  return state;
}

}  // namespace

void ApiOptions::attach(EngineOptions& engine_options) {
  event_bus = RunEventBus::attach(engine_options);
  on_error = engine_options.on_error;
}

LongPollPermit::LongPollPermit(const RequestContext& context) : principal_(context.principal) {
  const std::size_t max_count = context.service.options.max_long_polls;
  if (principal_.long_poll_count >= max_count)
    throw Error("rate_limited", std::format("this token already has {} streams and waits open", max_count));
  ++principal_.long_poll_count;
}

std::string get_stored_id(const RequestContext& context) {
  return get_stored_id(context.principal, context.get_string_argument("id"));
}

Task<RunState> find_run(RequestContext& context) {
  RunState state = co_await context.service.engine.async_show(get_stored_id(context));
  co_return to_tenant_view(context.principal, std::move(state));
}

Task<> require_run_access(RequestContext& context) {
  require_same_tenant(context.principal, co_await context.service.engine.async_get_tenant(get_stored_id(context)));
}

Task<RunState> await_run(RequestContext& context) {
  RunSubscription subscription(*context.service.options.event_bus, get_stored_id(context));
  RunState state = co_await find_run(context);
  co_return co_await await_run(context, subscription, std::move(state));
}

Task<RunState> await_run(RequestContext& context, RunSubscription& subscription, RunState state) {
  Clock& clock = *context.service.clock;
  const Time deadline = clock.get_monotonic_time() + std::chrono::seconds(context.arguments["wait"].int_or(0));
  const auto should_wait = [&] { return clock.get_monotonic_time() < deadline && !context.stop.stop_requested(); };
  while (!is_finished_or_waiting(state) && should_wait()) {
    // Reading a running run projects its whole journal, so it is not done for every event.
    const Time poll_time = std::min(deadline, clock.get_monotonic_time() + poll_interval);
    while (!subscription.has_seen(Event::Kind::run_stopped) && clock.get_monotonic_time() < poll_time && should_wait())
      co_await subscription.wait(clock, poll_time - clock.get_monotonic_time(), context.stop);
    if (subscription.get_success()) co_return apply_success(std::move(state), *subscription.get_success());
    subscription.reset_events();
    state = co_await find_run(context);
  }
  co_return state;
}

}  // namespace stepwell::app::service
