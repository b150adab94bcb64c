#include <map>
#include <set>

#include <stepwell/engine/path.hpp>
#include <stepwell/engine/reports.hpp>
#include <stepwell/engine/run_projection.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell {

using namespace engine;

namespace {

Json format_calls(const std::vector<RequestedCall>& calls) {
  Json::Items items;
  for (const RequestedCall& call : calls) {
    const Json args =
        call.arguments.empty() ? Json::object() : Json::try_parse(call.arguments).value_or(call.arguments);
    items.push_back(JsonObjectBuilder().set("path", call.path).set("tool", call.name).set("args", args).build_object());
  }
  return Json::array(std::move(items));
}

std::string_view get_step_status(const std::string& path, const StepState& step, const RunState& state,
                                 const std::set<std::string>& wait_paths) {
  if (step.is_skipped) return "skipped";
  if (step.is_ended) return step.error ? "failed" : "succeeded";
  if (state.error && is_within(state.error->path, path)) return "failed";
  if (contains_path_under(wait_paths, path)) return "waiting";
  return state.status == Status::running ? "running" : "stopped";
}

std::string_view get_effect_outcome(const CallState& call, bool is_running) {
  if (call.result && call.result->outcome == CallOutcome::result) return "happened";
  if (call.result && call.result->outcome == CallOutcome::refusal) return "refused";
  if (!call.has_unknown_outcome()) return "did_not_happen";
  return is_running && !call.is_in_doubt ? "running" : "in_doubt";
}

/// The approval that `event` denies, or a null pointer.
const Wait* find_denied_approval(const RunProjection& projection, const Event& event) {
  if (event.kind != WaitClosed::kind) return nullptr;
  const auto closed = decode_payload<WaitClosed>(event.data);
  const Wait* wait = projection.find_opened_wait(closed.name);
  const bool is_approval = wait != nullptr && wait->kind == Wait::Kind::approval;
  return is_approval && closed.is_affirmative != true && !closed.is_timed_out ? wait : nullptr;
}

Json format_author(const WaitClosed* decision) {
  return decision == nullptr || decision->author.empty() ? Json() : Json(decision->author);
}

}  // namespace

Json history_of(std::span<const Event> events, std::string_view path) {
  Json::Items messages;
  for (const Event& event : events) {
    if (event.role.empty() || !is_within(event.path, path)) continue;
    JsonObjectBuilder message;
    message.set("path", event.path).set("role", event.role).set("text", event.text);
    message.set("calls", event.kind == ModelReplied::kind ? format_calls(decode_payload<ModelReplied>(event.data).calls)
                                                          : Json::array());
    if (event.kind == CallEnded::kind) {
      const auto ended = decode_payload<CallEnded>(event.data);
      message.set_if_nonempty("edited", ended.edited_args.value_or(Json())).set_if_nonempty("tool", ended.tool);
      message.set("outcome", enum_to_string(ended.outcome));
    }
    messages.push_back(message.build_object());
  }
  return Json::array(std::move(messages));
}

Json steps_of(std::span<const Event> events, const RunState& state) {
  const RunProjection projection = project_events(events);
  std::vector<const Event*> first_events;
  std::map<std::string, Time> last_event_times;
  for (const Event& event : events) {
    if (event.kind != StepStarted::kind && event.kind != StepEnded::kind) continue;
    if (last_event_times.insert_or_assign(event.path, event.at).second) first_events.push_back(&event);
  }
  std::set<std::string> wait_paths;
  for (const Wait& wait : state.waiting) wait_paths.insert(wait.path);

  Json::Items steps;
  for (const Event* first : first_events) {
    const StepState& step = projection.get_step(first->path);
    JsonObjectBuilder entry;
    entry.set("path", first->path).set("status", get_step_status(first->path, step, state, wait_paths));
    entry.set("started", format_time(first->at));
    if (step.is_ended) entry.set("ms", (last_event_times[first->path] - first->at).count());
    if (step.error) entry.set("error", step.error->to_json());
    steps.push_back(entry.set("usage", projection.get_usage(first->path).to_json()).build_object());
  }
  return Json::array(std::move(steps));
}

Json effects_of(std::span<const Event> events, const RunState& state) {
  const RunProjection projection = project_events(events);
  const Json& context = projection.creation.context;
  std::set<std::string> listed_paths;
  Json::Items effects;
  for (const Event& event : events) {
    const CallState& call = projection.get_call(event.path);
    const Wait* denied = find_denied_approval(projection, event);
    const bool is_intent = event.kind == CallStarted::kind && call.intent_count > 0;
    if ((!is_intent && denied == nullptr) || !listed_paths.insert(event.path).second) continue;

    JsonObjectBuilder effect;
    effect.set("time", format_time(event.at)).set("run", state.id).set("user", context["user"]);
    effect.set("tenant", context["tenant"]).set("path", event.path);
    const Json details = is_intent ? make_in_doubt_wait(event.path, call).details : denied->details;
    effect.set("tool", details["tool"]).set("args", details["args"]).set("key", details["key"]);
    const bool is_running = state.status == Status::running && !projection.open_wait_names.contains(event.path);
    effect.set("attempts", call.intent_count)
        .set("outcome", is_intent ? get_effect_outcome(call, is_running) : "denied");
    effect.set("approver", format_author(projection.find_approval(event.path)));
    if (is_intent && call.get_intent().business_key)
      effect.set_if_nonempty("business_key", call.get_intent().business_key->value);
    effect.set_if_nonempty("resolved_by",
                           format_author(projection.find_closed_wait(make_in_doubt_wait_name(event.path, call))));
    effects.push_back(effect.set_if_nonempty("undone", projection.undone_paths.contains(event.path)).build_object());
  }
  return Json::array(std::move(effects));
}

}  // namespace stepwell
