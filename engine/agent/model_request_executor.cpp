#include "agent/model_request_executor.hpp"

#include <algorithm>
#include <format>
#include <list>

#include <stepwell/base/digest.hpp>
#include <stepwell/engine/path.hpp>

#include "agent/tenant_budget.hpp"
#include "agent/transcript.hpp"
#include "runtime/attempt_gate.hpp"
#include "runtime/durable_wait.hpp"
#include "runtime/redactions.hpp"

namespace stepwell::engine {
namespace {

using models::ModelError;

/// A failure with the cause `other` is not retried.
FailureCause get_failure_cause(ModelError::Kind kind) {
  using enum ModelError::Kind;
  if (kind == rate_limited) return FailureCause::rate_limit;
  return kind == unavailable || kind == malformed_response ? FailureCause::outage : FailureCause::other;
}

std::string_view get_failure_code(ModelError::Kind kind) {
  switch (kind) {
    case ModelError::Kind::rate_limited:
      return "rate_limited";
    case ModelError::Kind::quota:
      return "quota_exhausted";
    case ModelError::Kind::context_overflow:
      return "context_overflow";
    case ModelError::Kind::filtered:
      return "model_refused";
    case ModelError::Kind::too_large:
      return "invalid_model_output";
    default:
      return "model_error";
  }
}

models::TokenUsage estimate_usage(const models::Request& request, const models::Message& reply) {
  std::size_t input = request.instructions.size() / bytes_per_token;
  for (const models::MessagePtr& message : request.messages) input += estimate_tokens(*message);
  return {static_cast<std::int64_t>(input), static_cast<std::int64_t>(estimate_tokens(reply))};
}

/// The secrets that `file` gives to the provider of `route`.
SecretRedactor::SecretNames get_secret_names(const workflows::WorkflowFile& file, const ModelRoute& route) {
  const auto provider = file.providers.find(std::string_view(route.name).substr(0, route.name.find(':')));
  return provider == file.providers.end() ? SecretRedactor::SecretNames() : provider->second.secret_names;
}

class ModelRequestExecutor {
 public:
  ModelRequestExecutor(const ExecutionContext& context, TurnRequest& turn)
      : context_(context), run_(*context.run), services_(run_.get_services()), turn_(turn) {
    if (!turn.streams_text || !services_.options.on_text) return;
    turn.request.on_text = [this](std::string_view delta) {
      publish_text(run_.get_redactor().apply_to_piece(buffered_text_, delta));
    };
  }

  Task<Outcome> execute();

 private:
  /// This request's attempts at one model.
  struct RouteState {
    RouteState(RunContext& run, const std::string& path, const ModelRoute& model_route)
        : route(model_route), gate(run, path, route.traffic, route.policy, initial_model_backoff) {}

    const ModelRoute& route;
    AttemptGate gate;
    std::optional<ModelError> error;  // the latest
    int spent_attempt_count = 0;
    bool is_exhausted = false;
  };
  enum class RouteResult : std::uint8_t { replied, failed, skipped, over_budget };

  const Conversation& get_conversation() const { return run_.get_projection().get_conversation(turn_.path); }
  void prefer_last_route();
  Task<std::optional<Outcome>> try_routes();
  Task<RouteResult> try_route(RouteState& state, bool skips_open_circuit);
  void record_failure(RouteState& state, ModelError error, Duration duration);
  void record_reply(const ModelRoute& route, models::Reply reply, Duration duration);
  std::vector<RequestedCall> assign_call_paths(std::vector<models::ToolCall> calls) const;
  Failure make_failure() const;
  void publish_text(std::string_view text) const {
    if (!text.empty()) services_.options.on_text(run_.get_info(), turn_.path, text);
  }

  const ExecutionContext& context_;
  RunContext& run_;
  EngineServices& services_;
  TurnRequest& turn_;
  std::string buffered_text_;  // it may be the start of a secret
  int descriptor_wait_count_ = 0;
  std::list<RouteState> routes_;
  const RouteState* last_failed_ = nullptr;
};

Task<Outcome> ModelRequestExecutor::execute() {
  prefer_last_route();
  while (true) {
    if (has_open_pause(run_.get_projection(), turn_.path)) {
      if (Outcome outcome = co_await await_pause(context_, turn_.path); !outcome.has_value()) co_return outcome;
    }
    if (JournalWriter& journal = run_.get_journal(); journal.has_pending_barrier() || journal.has_uncommitted_reply())
      co_await journal.flush();
    // Before the turn is reserved, so that a request within the limits starts before a sibling can exceed them.
    if (Backpressure& backpressure = *turn_.routes.front()->traffic.target->backpressure; backpressure.is_stale())
      co_await backpressure.refresh();
    if (context_.is_stopping()) co_return Outcome::stopped();
    if (auto exceeded = context_.limiter->check_request_limits(turn_.path)) co_return std::move(*exceeded);
    const UsageLimiter::Reservation reservation(*context_.limiter, &Usage::turns);
    if (run_.get_journal().get_remaining_cost()) {
      if (Outcome outcome = co_await await_tenant_budget(run_, turn_.path); !outcome.has_value()) co_return outcome;
    }

    routes_.clear();
    for (const ModelRoute* route : turn_.routes) routes_.emplace_back(run_, turn_.path, *route);
    if (std::optional<Outcome> outcome = co_await try_routes()) co_return std::move(*outcome);
  }
}

/// Goes through the routes in order, until one replies or all are exhausted. Returns nothing if the request must wait
/// durably.
Task<std::optional<Outcome>> ModelRequestExecutor::try_routes() {
  for (bool skips_open_circuits = routes_.size() > 1;;) {
    bool has_failed = false;
    for (RouteState& state : routes_) {
      if (state.is_exhausted) continue;
      const RouteResult result = co_await try_route(state, skips_open_circuits);
      if (result == RouteResult::replied) co_return Outcome();
      if (context_.is_stopping()) co_return Outcome::stopped();
      if (result == RouteResult::over_budget) co_return std::nullopt;
      if (state.error && state.error->kind == ModelError::Kind::filtered) co_return make_failure();
      has_failed |= result == RouteResult::failed;
    }

    auto remaining = routes_ | std::views::filter(std::not_fn(&RouteState::is_exhausted));
    const auto get_delay = [](const RouteState& state) {
      return state.gate.get_long_delay().value_or(Duration::zero());
    };
    const auto next = std::ranges::min_element(remaining, {}, get_delay);
    if (next == remaining.end()) co_return make_failure();
    if (const Duration delay = get_delay(*next); delay > Duration::zero()) {
      open_pause(run_, turn_.path, delay, next->gate.get_reason());
      co_return std::nullopt;
    }
    // Every remaining route has an open circuit or a pause. None of them fails a request that it has not tried.
    if (has_failed) continue;
    skips_open_circuits = skips_open_circuits && next->gate.can_wait_for_circuit();
    if (skips_open_circuits) co_await next->gate.wait_for_circuit(context_.cancellation->get_drain_token());
  }
}

/// A conversation stays with the model that answered last, which holds its cached prefix and its reasoning.
void ModelRequestExecutor::prefer_last_route() {
  if (turn_.routes.size() == 1) return;
  const auto last = std::ranges::find(turn_.routes, get_conversation().last_reply.model, &ModelRoute::name);
  if (last != turn_.routes.end()) std::ranges::rotate(turn_.routes, last);
}

/// Makes up to `attempts` attempts, after which the next route has its turn.
Task<ModelRequestExecutor::RouteResult> ModelRequestExecutor::try_route(RouteState& state, bool skips_open_circuit) {
  const ModelRoute& route = state.route;
  if (context_.limiter->has_cost_limit() || run_.get_journal().get_remaining_cost()) route.require_price();
  turn_.request.timeout = route.policy.timeout;
  const std::stop_token stop = context_.cancellation->get_drain_token();

  int failure_count = 0;
  while (failure_count < route.policy.attempts && !state.is_exhausted) {
    if (!state.gate.try_admit()) {
      if (co_await state.gate.admit(stop, skips_open_circuit) != AttemptGate::Admission::admitted) break;
      // The tenant's other runs may have spent its budget during the wait.
      if (run_.get_journal().get_remaining_cost()) co_await run_.get_journal().poll_inbox();
      if (context_.is_stopping() || is_tenant_budget_spent(run_)) {
        state.gate.end_attempt();
        co_return RouteResult::over_budget;
      }
    }
    const Time start = services_.clock->get_monotonic_time();
    buffered_text_.clear();
    models::AttemptResult result =
        co_await route.model->attempt(turn_.request, context_.cancellation->get_abort_token());
    const Duration duration = services_.clock->get_monotonic_time() - start;
    auto* error = std::get_if<ModelError>(&result);
    if (error != nullptr && error->out_of_file_descriptors) {
      state.gate.end_attempt();
      if (descriptor_wait_count_ == 0)
        run_.append_event(turn_.path, AttemptFailed{.model = route.name, .model_error = error->message});
      co_await services_.descriptor_queue.wait(*services_.clock, ++descriptor_wait_count_, run_.get_id() + turn_.path,
                                               stop);
      if (stop.stop_requested()) break;
      continue;
    }
    services_.descriptor_queue.notify_one();
    if (error == nullptr) {
      state.gate.record_success();
      record_reply(route, std::get<models::Reply>(std::move(result)), duration);
      co_return RouteResult::replied;
    }
    if (context_.cancellation->is_aborted()) break;
    record_failure(state, std::move(*error), duration);
    ++failure_count;
  }
  co_return failure_count > 0 ? RouteResult::failed : RouteResult::skipped;
}

void ModelRequestExecutor::record_failure(RouteState& state, ModelError error, Duration duration) {
  error.message = run_.get_redactor().apply(std::move(error.message), get_secret_names(*turn_.file, state.route));
  const FailureCause cause = get_failure_cause(error.kind);
  const AttemptCharge charge = state.gate.record_failure(state.route.waits_for_recovery ? cause : FailureCause::other,
                                                         error.retry_after, error.message);
  run_.append_event(turn_.path, AttemptFailed{.model = state.route.name,
                                              .outcome = to_attempt_outcome(error.kind),
                                              .charge = charge,
                                              .model_error = error.message,
                                              .request_id = error.request_id,
                                              .duration = duration});
  if (charge == AttemptCharge::one) {
    // Each earlier pause followed an attempt, which this process may not have seen.
    const int pause_count =
        state.gate.get_long_delay() ? run_.get_projection().get_retry_state(turn_.path).pause_count : 0;
    state.is_exhausted =
        cause == FailureCause::other || ++state.spent_attempt_count + pause_count >= state.route.policy.attempts;
  } else {
    state.is_exhausted = charge == AttemptCharge::all;
  }
  state.error = std::move(error);
  last_failed_ = &state;
}

/// Gives each call its path, and an id that no other call in the conversation has.
std::vector<RequestedCall> ModelRequestExecutor::assign_call_paths(std::vector<models::ToolCall> calls) const {
  const Conversation& conversation = get_conversation();
  std::vector<RequestedCall> requested;
  std::set<std::string> ids;
  int call_count = conversation.call_count;
  int answer_count = 0;
  for (models::ToolCall& call : calls) {
    const bool is_answer = call.name == models::answer_tool;
    std::string name =
        is_answer ? "answer" + std::to_string(conversation.turns.size() + 1) : "call" + std::to_string(++call_count);
    if (is_answer && ++answer_count > 1) name += '-' + std::to_string(answer_count);
    std::string path = join_path(turn_.path, name);
    if (call.id.empty() || ids.contains(call.id) || conversation.call_paths_by_id.contains(call.id) ||
        (turn_.session_call_ids != nullptr && turn_.session_call_ids->contains(call.id))) {
      call.id = "call_" + compute_digest({run_.get_projection().creation.uid, path}).substr(0, 24);
    }
    if (calls.size() > 1) ids.insert(call.id);
    requested.push_back({std::move(call), std::move(path)});
  }
  return requested;
}

void ModelRequestExecutor::record_reply(const ModelRoute& route, models::Reply reply, Duration duration) {
  publish_text(buffered_text_);
  SecretRedactor::ReplyRedaction redaction = run_.get_redactor().apply_to_reply(reply.message);
  if (redaction.is_redacted) record_redaction(run_, SecretEntropy::high);
  ModelReplied& payload = turn_.reply;
  // Without a count, limits on tokens and cost would never be reached.
  payload.is_usage_estimated = reply.tokens.input == 0 && reply.tokens.output == 0;
  const models::TokenUsage tokens =
      payload.is_usage_estimated ? estimate_usage(turn_.request, reply.message) : reply.tokens;
  payload.usage = {.input_tokens = tokens.input,
                   .output_tokens = tokens.output,
                   .cached_tokens = tokens.cached,
                   .reasoning_tokens = tokens.reasoning,
                   .cost = route.compute_cost(tokens)};
  payload.model = route.name;
  payload.request_id = std::move(reply.request_id);
  payload.calls = assign_call_paths(std::move(reply.message.calls));
  payload.redacted_call_indexes = std::move(redaction.call_indexes);
  payload.finish_reason = reply.finish_reason;
  payload.origin = std::move(reply.message.origin);
  payload.opaque = std::move(reply.message.opaque);
  payload.duration = duration;
  run_.get_journal().append_event(make_event(turn_.path, payload, "assistant", std::move(reply.message.text)));
}

Failure ModelRequestExecutor::make_failure() const {
  std::string message;
  for (const RouteState& state : routes_) {
    if (state.error)
      message += std::format("{}{}: {}", message.empty() ? "" : "\n", state.route.name, state.error->message);
  }
  const ModelError& error = *last_failed_->error;
  JsonObjectBuilder details;
  details.set("model", last_failed_->route.name).set_if_nonempty("request_id", error.request_id);
  if (error.kind == ModelError::Kind::too_large)
    details.set("layer", "parse").set_if_nonempty("version", run_.get_projection().creation.version);
  if (error.kind == ModelError::Kind::context_overflow)
    message += "\nBound the conversation with `history`, or resume with a larger --model.";
  return {std::string(get_failure_code(error.kind)), message, turn_.path, details.build_object()};
}

}  // namespace

Task<Outcome> execute_model_request(const ExecutionContext& context, TurnRequest& turn) {
  co_return co_await ModelRequestExecutor(context, turn).execute();
}

}  // namespace stepwell::engine
