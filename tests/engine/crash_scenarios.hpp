// The workflows of the crash tests: one for each effect class, and one for each workflow feature.
#pragma once

#include <string>
#include <vector>

#include "payment_fixture.hpp"

namespace stepwell::test {

struct CrashScenario {
  std::string name;
  std::string workflow;
  std::string script = "[]";
  std::string expected_effects;  ///< sorted alphabetically
  std::string expected_status = "succeeded";
  std::size_t concurrent_agent_count = 1;
  std::string session;
};

/// An agent and a step that call `tool` under `policy`. Tests fail the first attempt for the payee `flaky`.
inline CrashScenario make_effect_scenario(const std::string& name, const std::string& tool,
                                          const std::string& policy = "{}") {
  const std::string call_prefix = "{tool: " + tool + ", args: {to: ";
  return {name,
          "tools: {" + tool + ": " + policy + "}\nsteps:\n  a: {prompt: Go, tools: [" + tool +
              "], output: {n: integer}}\n  b: {needs: [a], tool: " + tool + ", with: {to: cy}}",
          "[{calls: [" + call_prefix + "ann}}, " + call_prefix + "flaky}}]}, {answer: {n: wrong}}, {answer: {n: 2}}]",
          tool == "look" ? "" : tool + " ann, " + tool + " cy, " + tool + " flaky"};
}

inline const std::vector<CrashScenario> crash_scenarios{
    make_effect_scenario("none", "look"),
    make_effect_scenario("idempotent", "put", "{attempts: 5}"),
    make_effect_scenario("once", "pay"),
    make_effect_scenario("reconcile", "pay", "{reconcile: {tool: find}, timeout: 1h}"),

    {.name = "graph",
     .workflow = R"(
steps:
  each: {for_each: "['a', 'b']", tool: pay, with: {to: "${{ item }}"}}
  loop:
    repeat: {until: round == 1, max: 5}
    steps:
      put: {tool: put, with: {to: "r${{ round }}"}}
  skipped: {if: size(steps.each) > 5, tool: pay, with: {to: never}}
  refused: {tool: pay, with: {to: nobody}, on_error: continue}
result: ${{ [steps.each, steps.loop, steps.skipped ?? 'none', errors.refused.code ?? ''] }})",
     .expected_effects = "pay a, pay b, put r0, put r1"},

    {.name = "timers",
     .workflow = R"(
steps:
  nap: {sleep: 1h}
  late: {needs: [nap], ask: Ever?, timeout: 1h, on_error: continue}
  then: {needs: ["late?"], tool: pay, with: {to: "${{ errors.late.code ?? 'answered' }}"}})",
     .expected_effects = "pay timeout"},

    {.name = "decisions",
     .workflow = R"(
tools: {pay: {approve: {expires: 1h}}}
steps:
  a: {prompt: Go, tools: [pay]}
  b: {needs: [a], ask: Happy?})",
     .script = R"(
- calls: [{tool: pay, args: {to: ann}}, {tool: pay, args: {to: eve}}, {tool: pay, args: {to: typo}}]
- calls: [{tool: pay, args: {to: expired}}]
- done)",
     .expected_effects = "pay ann, pay cy"},

    {.name = "an edit that a check refuses",
     .workflow = R"(
tools: {pay: {approve: true, checks: [{tool: look}]}}
steps:
  a: {tool: pay, with: {to: twice}})",
     .expected_effects = "pay di"},

    {.name = "items that fail and wait",
     .workflow = R"(
steps:
  each:
    for_each: "['ann', 'nobody', 'bob']"
    concurrency: 1
    on_item_error: continue
    steps:
      nap: {sleep: 1h}
      pay: {needs: [nap], tool: pay, with: {to: "${{ item }}"}}
result: ${{ [steps.each, errors.each.items] }})",
     .expected_effects = "pay ann, pay bob"},

    {.name = "sub-agents and checks",
     .workflow = R"(
agents:
  clerk: {description: Pays, tools: [pay], require: [pay]}
steps:
  a:
    for_each: "[1, 2]"
    prompt: Go
    tools: [clerk]
    output: {to: string}
    checks: [{tool: look}])",
     .script = R"(
a/*: [{calls: [{tool: clerk, args: {task: x}}]}, {answer: {to: nobody}}, {answer: {to: ann}}]
a/*/call1: [{calls: [{tool: pay, args: {to: ann}}]}, done])",
     .expected_effects = "pay ann, pay ann",
     .concurrent_agent_count = 2},

    {.name = "business keys",
     .workflow = R"(
tools: {pay: {key: "${{ args.to }}"}}
steps:
  a: {for_each: "['ann', 'ann', 'bob']", tool: pay, with: {to: "${{ item }}"}}
  b: {needs: [a], tool: pay, with: {to: bob, cents: 1}, on_error: continue})",
     .expected_effects = "pay ann, pay bob"},

    {.name = "session, history and cache",
     .workflow = R"(
tools: {look: {cache: 1h}}
steps:
  a: {prompt: One, tools: [look], session: true, history: {turns: 2, summarize: true}}
  b: {needs: [a], prompt: Two, session: true}
  c: {needs: [b], for_each: "[1, 2]", concurrency: 1, tool: look, with: {to: x}})",
     .script = R"(
a: [{calls: [{tool: look, args: {to: x}}]}, {calls: [{tool: look, args: {to: y}}]}, {calls: [{tool: look, args: {to: z}}]}, done]
a/summary: [In short., In shorter.]
b: [again])",
     .session = "s"},

    {.name = "rate limits and outages",
     .workflow = R"(
tools: {pay: {key: "${{ args.to }}", concurrency: 8, rate: 1000/s}}
steps:
  a: {tool: pay, with: {to: limited}}
  b: {needs: [a], tool: put, with: {to: down}})",
     .expected_effects = "pay limited, put down"},

    {.name = "limit",
     .workflow = "steps:\n  a: {prompt: Go, tools: [pay], limits: {turns: 2}}",
     .script = "[{calls: [{tool: pay, args: {to: ann}}]}, {calls: [{tool: pay, args: {to: bob}}]}]",
     .expected_effects = "pay ann",
     .expected_status = "failed"},

    {.name = "rollback on error",
     .workflow = R"(
tools: {pay: {undo: {tool: refund}, key: "${{ args.to }}"}}
steps:
  a: {for_each: "['ann', 'bob']", tool: pay, with: {to: "${{ item }}"}}
  b: {needs: [a], tool: pay, with: {to: nobody}, on_error: rollback})",
     .expected_effects = "pay ann, pay bob, refund ann, refund bob",
     .expected_status = "failed"},

    {.name = "rollback on request",
     .workflow = R"(
tools: {put: {undo: {tool: refund}}}
steps:
  a: {tool: put, with: {to: ann}}
  b: {needs: [a], ask: Roll back?})",
     .expected_effects = "put ann, refund ann",
     .expected_status = "cancelled"},

    {.name = "cancel",
     .workflow = R"(
steps:
  a: {tool: pay, with: {to: ann}}
  b: {needs: [a], ask: Cancel?}
  c: {needs: [b], tool: pay, with: {to: bob}})",
     .expected_effects = "pay ann",
     .expected_status = "cancelled"},
};

/// The first attempt for the payee `limited` gets a 429, and the first for `down` a 503 with a long Retry-After.
inline void inject_scenario_failures(EngineOptions& options) {
  using Kind = tools::AttemptResult::Kind;
  options.intercept = [seen_payees = std::make_shared<std::set<std::string>>()](
                          const RunInfo&, const std::string&, const workflows::Tool&,
                          const Json& args) -> std::optional<tools::AttemptResult> {
    const std::string payee = args["to"].text();
    if ((payee != "limited" && payee != "down") || !seen_payees->insert(payee).second) return std::nullopt;
    if (payee == "limited") return {{.kind = Kind::transient, .retry_after = Duration(120), .is_rate_limited = true}};
    return {{.kind = Kind::unknown, .retry_after = std::chrono::hours(1), .is_service_failure = true}};
  };
}

/// Ends `wait` of the scenario run `id`: decides from the recorded effects, stops the run, or advances the clock.
inline void handle_wait(PaymentFixture& fixture, const std::string& id, const Wait& wait) {
  constexpr std::chrono::hours past_every_deadline(2);
  Engine& engine = fixture.engine();
  if (wait.kind == Wait::Kind::key) return;
  if (wait.details["question"] == "Roll back?") return void(engine.rollback(id));
  if (wait.details["question"] == "Cancel?") return void(engine.cancel(id));
  if (wait.kind == Wait::Kind::timer || (wait.kind == Wait::Kind::in_doubt && wait.until) ||
      wait.details["question"] == "Ever?" || wait.details["args"]["to"] == "expired") {
    return fixture.advance_clock(past_every_deadline);
  }

  Decision decision = Decision::answer("yes");
  if (wait.kind == Wait::Kind::approval) {
    const Json& payee = wait.details["args"]["to"];
    decision = payee == "eve" ? Decision::deny() : Decision::approve();
    if (payee == "typo") decision = Decision::approve(Json().with("to", "cy"));
    if (payee == "twice") decision = Decision::approve(Json().with("to", wait.attempt == 1 ? "nobody" : "di"));
  } else if (wait.kind == Wait::Kind::in_doubt) {
    const auto receipt = fixture.find_receipt(wait.details["key"].text());
    decision = receipt ? Decision::happened(*receipt) : Decision::did_not_happen();
  }
  engine.decide(id, wait.path, decision.by("di").attempt(wait.attempt));
}

}  // namespace stepwell::test
