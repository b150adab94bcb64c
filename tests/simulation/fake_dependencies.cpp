#include "fake_dependencies.hpp"

#include <format>

namespace stepwell::simulation {
namespace {

using models::FinishReason;
using models::ModelError;

class FaultyModel final : public models::Model {
 public:
  FaultyModel(FakeDependencies& dependencies, SimulatedProcess& process)
      : dependencies_(dependencies), random_(dependencies.random), process_(process) {}

  Task<models::AttemptResult> attempt(const models::Request& request, std::stop_token stop) override {
    if (process_.has_crashed) co_return ModelError{ModelError::Kind::rejected};
    // A request has no run id, but the trace id ends with the run id's last character.
    dependencies_.checker.check_request(request.traceparent.substr(33, 2) == "f0" ? "r0" : "r1", request);
    if (!co_await dependencies_.clock.sleep(random_.draw_duration_ms(1, 60), stop)) {
      co_return ModelError{ModelError::Kind::stopped};
    }
    if (random_.draw_bool(dependencies_.failure_percent / 2)) co_return draw_error();
    co_return draw_reply(request);
  }

 private:
  ModelError draw_error() {
    using enum ModelError::Kind;
    ModelError error{
        random_.draw_choice({unavailable, unavailable, malformed_response, rate_limited, rate_limited, rejected}),
        "injected error"};
    if (error.kind != rate_limited || (dependencies_.features.service_faults && random_.draw_bool(30))) return error;
    error.retry_after = Duration(random_.draw_bool(5) ? 61'000 : 100);
    return error;
  }

  std::string draw_arguments() {
    if (random_.draw_bool(dependencies_.failure_percent)) {
      return random_.draw_choice({"", R"({"to": "an)", R"({"to": 5})", "[]"});
    }
    return std::format(R"({{"to": "{}"}})", random_.draw_choice({"ann", "bob", "cy"}));
  }

  models::Reply draw_reply(const models::Request& request) {
    models::Reply reply{.message = {.role = models::Role::assistant}, .tokens = {10, 5}};
    const auto& tools = request.declarations->tools;
    const bool has_calls = !tools.empty() && random_.draw_bool(request.turn < 2 ? 75 : 30);
    if (!has_calls) reply.message.text = draw_arguments();
    for (int count = has_calls ? random_.draw_choice({1, 1, 2, 3}) : 0; count > 0; --count) {
      std::string name = tools[random_.draw_bits() % tools.size()].name;
      if (random_.draw_bool(dependencies_.failure_percent / 2)) name = "absent";
      const std::string id = random_.draw_choice({"", "same", "other"});
      reply.message.calls.push_back({id, name, name == "clerk" ? R"({"task": "Help"})" : draw_arguments()});
    }
    if (random_.draw_bool(dependencies_.failure_percent / 2)) {
      reply.finish_reason = random_.draw_choice(
          {FinishReason::truncated, FinishReason::truncated, FinishReason::malformed, FinishReason::refused});
    }
    return reply;
  }

  FakeDependencies& dependencies_;
  SeededRandom& random_;
  SimulatedProcess& process_;
};

/// The target abandons a request at the attempt's deadline, as `reconcile` assumes.
Task<> simulate_tool_latency(FakeDependencies& dependencies, const Call& call, bool hangs) {
  const Duration latency = hangs ? Duration(std::chrono::hours(1)) : dependencies.random.draw_duration_ms(1, 25);
  if (!co_await dependencies.clock.sleep(latency, call.stop_token())) throw std::runtime_error("timed out");
}

void throw_if_failing(ToolBehavior behavior) {
  if (behavior == ToolBehavior::refuses) throw Refusal("no");
  if (behavior == ToolBehavior::fails_transiently) throw Transient("busy");
  if (behavior == ToolBehavior::throws_before) throw std::runtime_error("injected failure");
}

/// `find` reconciles the call at its parent path.
Task<Json> execute_read(FakeDependencies& dependencies, const ToolKind& tool, const Call& call, ToolBehavior behavior) {
  co_await simulate_tool_latency(dependencies, call, behavior == ToolBehavior::hangs_before);
  throw_if_failing(behavior);
  if (std::string_view(tool.name) != "find") co_return Json("seen");

  EffectState& reconciled =
      dependencies.checker.effects[{call.run_id(), call.path().substr(0, call.path().rfind('/'))}];
  if (dependencies.checker.was_key_applied(call.idempotency_key())) co_return Json("paid");
  if (reconciled.in_flight.empty()) reconciled.may_have_happened = false;
  co_return Json();
}

Task<Json> execute_effect(FakeDependencies& dependencies, SimulatedProcess& process, const ToolKind& tool,
                          const Json& args, const Call& call, ToolBehavior behavior) {
  const InvariantChecker::CallId call_id{call.run_id(), call.path()};
  const bool was_in_doubt = dependencies.checker.effects[call_id].may_have_happened;
  EffectState& effect_state = dependencies.checker.record_attempt_start(process, tool, args, call);
  const std::shared_ptr<void> in_flight_guard(
      nullptr, [&effect_state, iterator = effect_state.in_flight.insert(&process)](void*) {
        effect_state.in_flight.erase(iterator);
      });
  dependencies.on_call(process);
  co_await simulate_tool_latency(dependencies, call, behavior == ToolBehavior::hangs_before);
  if ((behavior == ToolBehavior::refuses || behavior == ToolBehavior::fails_transiently) && !was_in_doubt) {
    effect_state.may_have_happened = false;
  }
  throw_if_failing(behavior);

  dependencies.checker.record_effect(call_id);
  dependencies.on_call(process);
  co_await simulate_tool_latency(dependencies, call, behavior == ToolBehavior::hangs_after);
  if (behavior == ToolBehavior::throws_after) throw std::runtime_error("injected failure");
  co_return Json("paid");
}

}  // namespace

std::shared_ptr<models::Model> FakeDependencies::make_model(SimulatedProcess& process) {
  return std::make_shared<FaultyModel>(*this, process);
}

ToolBehavior FakeDependencies::draw_behavior() {
  return static_cast<ToolBehavior>(random.draw_bool(failure_percent) ? random.draw_int(1, 6) : 0);
}

Task<Json> FakeDependencies::execute_tool(SimulatedProcess& process, const ToolKind& tool, const Json& args,
                                          const Call& call, ToolBehavior behavior) {
  if (process.has_crashed) throw std::runtime_error("the process has crashed");
  if (tool.effect == Effect::none) co_return co_await execute_read(*this, tool, call, behavior);
  co_return co_await execute_effect(*this, process, tool, args, call, behavior);
}

Tools make_fake_tools(const ToolHandler& handler) {
  static const Json input_schema =
      Json::parse(R"({"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]})");
  static const Json string_schema = Json::parse(R"({"type": "string"})");
  static const Json nullable_string_schema = Json::parse(R"({"type": ["string", "null"]})");
  Tools tools;
  for (const ToolKind& tool : tool_kinds) {
    const Json& output_schema = std::string_view(tool.name) == "find" ? nullable_string_schema : string_schema;
    tools.add(ToolFunction{
        .signature = {tool.name, "", tool.effect, input_schema, output_schema},
        .coroutine = [handler, &tool](const Json& args, Call& call) { return handler(tool, args, call); }});
  }
  return tools;
}

tools::AttemptResult make_rate_limit_result(std::optional<Duration> retry_after) {
  return {.kind = tools::AttemptResult::Kind::transient,
          .reason = "HTTP 429",
          .retry_after = retry_after,
          .is_rate_limited = true};
}

tools::AttemptResult make_server_error_result() {
  return {.kind = tools::AttemptResult::Kind::unknown, .reason = "HTTP 500", .is_service_failure = true};
}

}  // namespace stepwell::simulation
