#include "load_plan.hpp"

#include <format>

namespace stepwell::simulation {
namespace {

using namespace std::chrono_literals;

constexpr const char* tenant_names[] = {"a", "b", "", "c"};

Incident generate_incident(SeededRandom& random, Time start, bool allows_server_error) {
  using enum Incident::Kind;
  Incident incident{random.draw_choice(
      {unavailable, allows_server_error ? server_error : unavailable, rate_limit, rate_limit_with_retry_after})};
  const bool is_long = incident.kind == rate_limit_with_retry_after && random.draw_bool(10);
  incident.start = start + random.draw_duration_ms(0, 1500);
  incident.end = incident.start + (is_long ? 65s : random.draw_duration_ms(300, random.draw_choice({3000, 12'000})));
  if ((incident.kind == unavailable || incident.kind == server_error) && random.draw_bool(30)) incident.tenant = "a";
  return incident;
}

ServicePlan generate_service(SeededRandom& random, Time start, bool allows_server_error) {
  ServicePlan service;
  if (random.draw_bool(35)) service.concurrency = random.draw_int(1, 3);
  if (random.draw_bool(30)) service.rate = random.draw_int(2, 8);
  if (random.draw_bool(25)) service.attempts = random.draw_int(1, 2);
  if (random.draw_bool(15)) service.retry_for = random.draw_duration_ms(2000, 6000);
  if (random.draw_bool(15)) service.capacity = random.draw_int(2, 6);
  for (int count = random.draw_choice({0, 0, 1, 1, 2}); count > 0; --count) {
    service.incidents.push_back(generate_incident(random, start, allows_server_error));
  }
  return service;
}

Json make_policy(const ServicePlan& service) {
  Json policy = Json::object();
  if (service.concurrency) policy = policy.with("concurrency", *service.concurrency);
  if (service.rate) policy = policy.with("rate", std::format("{}/s", *service.rate));
  if (service.attempts) policy = policy.with("attempts", *service.attempts);
  if (service.retry_for) policy = policy.with("retry_for", std::format("{}", *service.retry_for));
  return policy;
}

/// No request is sent to `base_url`, because `EngineOptions::model` replaces the provider's model.
Json make_provider(const std::string& name, const ServicePlan& service) {
  const Json price = Json().with("input", 1'000'000 / LoadPlan::tokens_per_reply).with("output", 0);
  return make_policy(service)
      .with("api", "openai-chat")
      .with("base_url", std::format("http://{}.invalid", name))
      .with("prices", Json().with("m", price));
}

/// The step `look` delays some runs, so that they reach their session or key out of order.
std::map<std::string, Json> make_workflows(const std::map<std::string, ServicePlan>& services, bool has_fallback) {
  static const Json chat = Json::parse(R"({"name": "chat", "input": {"look": "boolean"}, "steps": {
    "look": {"if": "input.look", "tool": "look", "with": {"to": "ann"}, "on_error": "continue"},
    "reply": {"needs": "look?", "prompt": "${{ run.id }}", "session": true, "on_error": "continue"}}})");
  static const Json order = Json::parse(R"({"name": "order",
    "input": {"look": "boolean", "pay": "boolean", "to": "string"}, "steps": {
    "look": {"if": "input.look", "for_each": "[1, 2, 3]", "concurrency": 3, "on_item_error": "continue",
             "tool": "look", "with": {"to": "ann"}},
    "put": {"needs": "look?", "if": "input.pay == false", "tool": "put", "with": {"to": "ann"}, "on_error": "continue"},
    "pay": {"needs": "look?", "if": "input.pay", "tool": "pay_keyed", "with": {"to": "${{ input.to }}"},
            "on_error": "continue"}}})");
  Json providers;
  for (const char* name : {"primary", "fallback"}) {
    providers = providers.with(name, make_provider(name, services.at(name)));
  }
  const Json chat_tools = Json().with("look", make_policy(services.at("look")));
  const Json order_tools = chat_tools.with("put", make_policy(services.at("put")))
                               .with("pay_keyed", make_policy(services.at("pay_keyed")).with("key", "${{ args.to }}"));
  return {{"chat", chat.with("model", has_fallback ? Json::array({"primary:m", "fallback:m"}) : Json("primary:m"))
                       .with("priority", std::format("{}", LoadPlan::chat_priority))
                       .with("providers", providers)
                       .with("tools", chat_tools)},
          {"order", order.with("tools", order_tools)}};
}

/// The tenant `a` submits about half of the runs.
PlannedRun generate_run(SeededRandom& random, int tenant_count, int submit_period_ms) {
  PlannedRun run{.tenant = tenant_names[random.draw_bool(35) ? 0 : random.draw_int(0, tenant_count - 1)]};
  run.input = Json().with("look", random.draw_bool(35));
  if (random.draw_bool(50)) {
    run.workflow = "chat";
    run.session = random.draw_choice({"", "s", "s", "t"});
  } else {
    run.workflow = "order";
    run.input = run.input.with("pay", random.draw_bool(65)).with("to", "account of " + run.tenant);
  }
  if (random.draw_bool(20)) run.priority = random.draw_duration_ms(1, 5000);
  run.is_foreground = random.draw_bool(8);
  run.submit_delay = random.draw_duration_ms(0, submit_period_ms);
  if (random.draw_bool(6)) run.cancel_delay = random.draw_duration_ms(0, 2000);
  return run;
}

}  // namespace

LoadPlan generate_load_plan(SeededRandom& random, Time start) {
  LoadPlan plan;
  for (const char* name : {"primary", "look", "put"}) plan.services[name] = generate_service(random, start, true);
  // A 5xx would put a `once` effect in doubt, which the workflow scenario covers.
  plan.services["pay_keyed"] = generate_service(random, start, false);
  plan.services["fallback"] = {};
  plan.workflows = make_workflows(plan.services, random.draw_bool(20));

  const int tenant_count = random.draw_int(2, 4);
  for (int i = 0; i < tenant_count; ++i) {
    TenantLimits& limits = plan.tenants[tenant_names[i]];
    if (*tenant_names[i] == '\0') continue;
    if (random.draw_bool(25)) limits.concurrency = random.draw_int(1, 2);
    if (random.draw_bool(15)) limits.cost_per_day = random.draw_int(1, 3) - 0.5;
  }
  const int submit_period_ms = random.draw_choice({20, 500, 2000});
  for (int i = 0, count = random.draw_int(8, 24); i < count; ++i) {
    plan.runs[std::format("r{:02}", i)] = generate_run(random, tenant_count, submit_period_ms);
  }
  return plan;
}

std::string format_load_plan(const LoadPlan& plan) {
  std::string text;
  for (const auto& [name, source] : plan.workflows) text += source.dump() + '\n';
  for (const auto& [name, limits] : plan.tenants) {
    text += std::format("tenant {} concurrency {} cost_per_day {}\n", name, limits.concurrency.value_or(0),
                        limits.cost_per_day.value_or(0));
  }
  for (const auto& [id, run] : plan.runs) {
    text += std::format("{} tenant {} {}{}\n", id, run.tenant, run.workflow, run.is_foreground ? " foreground" : "");
  }
  return text;
}

}  // namespace stepwell::simulation
