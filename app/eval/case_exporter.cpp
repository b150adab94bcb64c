#include "eval/case_exporter.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <stepwell/base/names.hpp>

#include "eval/recorded_calls.hpp"

namespace stepwell::eval {
namespace {

using ArraysByKey = std::map<std::string, Json::Items>;

Json make_object(ArraysByKey arrays) {
  Json::Members members;
  for (auto& [key, items] : arrays) members.push_back({key, Json::array(std::move(items))});
  return Json::object(std::move(members));
}

Json make_script_entry(const engine::Turn& turn) {
  const models::Message& reply = *turn.message;
  Json entry = reply.text.empty() ? Json::object() : Json().with("text", reply.text);
  Json::Items calls;
  for (const models::ToolCall& call : reply.calls) {
    const Json args = Json::try_parse(call.arguments).value_or(Json());
    // Arguments that are malformed, or too deep to nest in a file, are exported as a string.
    const bool is_embeddable = args.is_object() && args.depth() < Json::max_depth / 2;
    calls.push_back(Json().with("tool", call.name).with("args", is_embeddable ? args : Json(call.arguments)));
  }
  if (!calls.empty()) entry = entry.with("calls", Json::array(std::move(calls)));
  if (turn.finish_reason != models::FinishReason::complete)
    entry = entry.with("finish", enum_to_string(turn.finish_reason));
  return entry.with("tokens", Json().with("input", turn.input_tokens).with("output", turn.output_tokens));
}

/// A stub has only the last outcome of its call, because no model saw the earlier ones.
Json make_tool_stubs(const std::vector<RecordedCall>& calls, const workflows::Plan& plan) {
  ArraysByKey stubs;
  // An empty list prevents even a read-only tool from running.
  for (const auto& [id, tool] : plan.tools) {
    if (!std::holds_alternative<const workflows::Agent*>(tool.body)) stubs[id];
  }
  std::set<std::string> later_keys;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    const auto list = stubs.find(call->tool->id);
    if (list == stubs.end()) continue;

    Json entry = call->has_exact_args ? Json().with("args", call->args) : Json();
    if (!later_keys.insert(list->first + entry.canonical()).second) {
      const bool is_final = call->outcome == "result" || call->outcome == "refusal";
      entry = entry.with("times", is_final ? 1 : std::max<std::int64_t>(call->attempt_count, 1));
    }
    list->second.push_back(entry.with(call->outcome, call->value));
  }
  for (auto& [id, list] : stubs) std::ranges::reverse(list);
  return make_object(std::move(stubs));
}

Json make_decision(Wait::Kind kind, const engine::WaitClosed& closed) {
  if (kind == Wait::Kind::answer) return Json().with("answer", closed.value.value_or(Json()));
  const bool is_approved = closed.is_affirmative.value_or(false);
  const Json decision = Json().with("approve", is_approved);
  return closed.value && *closed.value != "" ? decision.with(is_approved ? "args" : "reason", *closed.value) : decision;
}

Json make_decisions(const engine::RunProjection& projection) {
  // Only the last opening of a wait counts: an earlier one timed out, or had an edit that was rejected.
  std::map<std::string, Json> decisions;
  std::map<std::string, std::int64_t> last_attempts;
  for (const auto& [name, closed] : projection.get_closed_waits()) {
    const Wait* wait = projection.find_opened_wait(name);
    if (wait == nullptr || closed.is_timed_out ||
        (wait->kind != Wait::Kind::answer && wait->kind != Wait::Kind::approval))
      continue;
    if (wait->attempt < last_attempts[wait->path]) continue;
    last_attempts[wait->path] = wait->attempt;
    decisions[wait->path] = make_decision(wait->kind, closed);
  }
  for (const auto& [path, call] : projection.get_calls()) {
    if (call.result && call.result->lacks_result) decisions[path] = decisions[path].with("happened", true);
  }
  Json::Members members;
  for (const auto& [path, decision] : decisions) members.push_back({path, decision});
  return Json::object(std::move(members));
}

Json make_limits(const engine::RunProjection& projection) {
  Json limits = Json::object();
  const auto add_limit = [&](std::string_view name, auto member) {
    if (const auto limit = std::max(projection.limits.*member, projection.limit_floors.*member))
      limits = limits.with(name, *limit);
  };
  add_limit("turns", &workflows::Limits::turns);
  add_limit("tool_calls", &workflows::Limits::tool_calls);
  add_limit("tokens", &workflows::Limits::tokens);
  add_limit("cost", &workflows::Limits::cost);
  return limits;
}

bool is_expectable(Status status) {
  return status == Status::succeeded || status == Status::failed || status == Status::waiting;
}

Json make_expectation(const RunState& state, const std::vector<RecordedCall>& calls) {
  Json expect = Json().with("status", enum_to_string(is_expectable(state.status) ? state.status : Status::succeeded));
  if (state.status == Status::succeeded) expect = expect.with("result", state.result);
  if (state.status == Status::failed && state.error) expect = expect.with("error", state.error->code);
  ArraysByKey effects;
  for (const RecordedCall& call : calls) {
    if (call.tool->effect != Effect::none)
      effects[call.tool->id].push_back(call.has_exact_args ? Json().with("args", call.args) : Json::object());
  }
  return effects.empty() ? expect : expect.with("calls", make_object(std::move(effects)));
}

}  // namespace

Json export_script(const engine::RunProjection& projection) {
  ArraysByKey replies;
  for (const auto& [path, conversation] : projection.get_conversations()) {
    for (const engine::Turn& turn : conversation.turns) replies[path].push_back(make_script_entry(turn));
    if (const auto error = conversation.last_model_error)
      replies[path].push_back(Json().with("error", enum_to_string(*error)));
  }
  return make_object(std::move(replies));
}

Json export_case(const engine::RunProjection& projection, const RunState& state, const workflows::Plan& plan) {
  const std::vector<RecordedCall> calls = list_recorded_calls(projection, plan);
  Json::Members members{{"name", state.id}, {"input", projection.creation.input}};
  const auto add_unless_empty = [&members](const char* key, const Json& value) {
    if (value.size() > 0) members.push_back({key, value});
  };
  add_unless_empty("context", projection.creation.context);
  add_unless_empty("limits", make_limits(projection));
  if (!plan.agents.empty()) members.push_back({"script", export_script(projection)});
  add_unless_empty("tools", make_tool_stubs(calls, plan));
  add_unless_empty("decisions", make_decisions(projection));
  members.push_back({"expect", make_expectation(state, calls)});
  return Json::object(std::move(members));
}

std::vector<std::string> list_replay_warnings(const engine::RunProjection& projection, const RunState& state,
                                              const workflows::Plan& plan) {
  std::vector<std::string> warnings;
  const auto add_if = [&warnings](bool applies, const std::string& warning) {
    if (applies) warnings.push_back(warning);
  };
  add_if(!is_expectable(state.status),
         "the run is " + std::string(enum_to_string(state.status)) + ", so what it would have done next is missing");
  add_if(!projection.creation.forked_from.empty(), "the run is a fork, so the steps that it kept are missing");
  add_if(projection.was_retried, "the run was resumed after a failure, and a replay may stop at that");
  add_if(std::ranges::any_of(plan.agents, [](const auto& agent) { return agent.cache.has_value(); }),
         "an answer that came from an agent's cache is missing");
  return warnings;
}

}  // namespace stepwell::eval
