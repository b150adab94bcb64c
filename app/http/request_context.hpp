// The state and helper functions that the route handlers share.
#pragma once

#include "common/workflow_registry.hpp"
#include "http/authentication.hpp"
#include "http/run_event_bus.hpp"
#include "http/server/http_message.hpp"

namespace stepwell::app::service {

struct ApiOptions {
  WorkflowRegistry workflows;
  TokenRegistry tokens;
  std::string model;  ///< if not empty, overrides the model of every agent
  std::int64_t requests_per_second = 1000;
  std::size_t max_long_polls = 64;  ///< event streams and long polls, per token

  /// Returns the response of `GET /metrics`: the series of `tenant`, or all series. It must be thread-safe.
  std::function<Response(const std::optional<std::string>& tenant)> render_metrics;
  /// If set, returns the series to append to that response. It must be thread-safe.
  std::function<std::string(const SchedulerState& state, const std::optional<std::string>& tenant)>
      format_scheduler_metrics;

  std::shared_ptr<RunEventBus> event_bus;
  std::function<void(const std::string& run_id, const Error& error)> on_error;

  /// Sets `event_bus` and `on_error`. Call it before constructing the engine from `engine_options`.
  void attach(EngineOptions& engine_options);
};

/// State that all requests share. Access it only on the engine's executor.
struct ServiceState {
  Engine& engine;
  ApiOptions options;
  std::shared_ptr<Clock> clock;
  std::size_t background_operation_count = 0;  ///< operations that may outlive their request
  AsyncConditionVariable background_operation_ended;
};

/// An authenticated request with its validated arguments.
struct RequestContext {
  ServiceState& service;
  const Request& request;
  Principal& principal;
  Json arguments;
  std::stop_token stop;

  std::string get_string_argument(std::string_view name) const { return std::string(arguments[name].string_or("")); }
};

/// Counts a long poll or event stream against its principal's limit. Throws `rate_limited` above that limit.
class LongPollPermit {
 public:
  explicit LongPollPermit(const RequestContext& context);
  LongPollPermit(const LongPollPermit&) = delete;
  LongPollPermit& operator=(const LongPollPermit&) = delete;
  ~LongPollPermit() { --principal_.long_poll_count; }

 private:
  Principal& principal_;
};

using RouteHandler = Task<Response> (*)(RequestContext& context);
using RouteHandlers = std::map<std::string, RouteHandler, std::less<>>;

// Defined in handlers/.
void register_query_handlers(RouteHandlers& handlers);
void register_command_handlers(RouteHandlers& handlers);
void register_event_stream_handler(RouteHandlers& handlers);

inline Response make_json_response(Json body, int status = 200) { return {.status = status, .json = std::move(body)}; }

/// Returns the stored id of the run that the `id` argument names.
std::string get_stored_id(const RequestContext& context);
/// Returns that run's state as the principal sees it. This is the tenant check, so every handler that reads or modifies
/// a run calls it, or `require_run_access`, first.
Task<RunState> find_run(RequestContext& context);
/// Makes the tenant check of `find_run` in constant time, without reading the run's state.
Task<> require_run_access(RequestContext& context);
/// A journal with more events is converted off the engine's executor.
inline constexpr std::size_t max_inline_event_count = 500;
/// Like `find_run`, but waits up to `?wait=` seconds for the run to finish, or to stop for a decision or a timer.
Task<RunState> await_run(RequestContext& context);
/// The same, starting from a `state` that was read after `subscription` was created.
Task<RunState> await_run(RequestContext& context, RunSubscription& subscription, RunState state);

}  // namespace stepwell::app::service
