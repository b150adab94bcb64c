#include "invariant_checker.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace stepwell::simulation {
namespace {

/// Whether `messages` starts with a user message, and each call has a unique id and is followed by exactly one result.
bool is_well_formed(const std::vector<models::MessagePtr>& messages) {
  std::deque<std::string_view> pending_call_ids;
  std::set<std::string_view> seen_call_ids;
  for (const auto& message : messages) {
    const bool is_result = message->role == models::Role::tool;
    if (is_result == pending_call_ids.empty() || (is_result && message->call_id != pending_call_ids.front())) {
      return false;
    }
    if (is_result) pending_call_ids.pop_front();
    for (const auto& call : message->calls) {
      if (call.id.empty() || !seen_call_ids.insert(pending_call_ids.emplace_back(call.id)).second) return false;
    }
  }
  return pending_call_ids.empty() && !messages.empty() && messages.front()->role == models::Role::user;
}

/// Whether the first `row_count` rows could show the opening `name` of a wait at `path`.
bool is_opening_visible(const StoredRun& run, std::size_t row_count, const std::string& path, const std::string& name) {
  int intent_count = 0;
  for (const StoredEvent& event : run.journal | std::views::take(row_count)) {
    if (event.row.path != path) continue;
    if (event.row.kind == "call_started" && name == std::format("{}#doubt{}", path, ++intent_count)) return true;
    if (event.row.kind == "wait_opened" && parse_event_data(event)["name"] == name) return true;
  }
  return false;
}

/// Whether a step that encloses the wait had timed out when `sent` was sent, and no retry has restarted it since.
bool is_decision_late(const StoredRun& run, const SentDecision& sent) {
  bool has_timed_out = false;
  for (std::size_t index = 0; index < run.journal.size(); ++index) {
    const storage::EventRow& row = run.journal[index].row;
    if (row.kind == "run_resumed" && parse_event_data(run.journal[index])["retry"] == true) has_timed_out = false;
    if (row.kind != "step_started" || index >= sent.row_count_when_sent) continue;
    const auto deadline = parse_event_data(run.journal[index])["deadline"].to_int();
    has_timed_out |=
        (sent.path + '/').starts_with(row.path + '/') && deadline && Time(Duration(*deadline)) <= sent.sent_at;
  }
  return has_timed_out;
}

std::string format_call_id(const InvariantChecker::CallId& call_id) { return call_id.first + ' ' + call_id.second; }

}  // namespace

Json parse_event_data(const StoredEvent& event) {
  return event.row.data.empty() ? Json() : Json::parse(event.row.data);
}

std::vector<const StoredEvent*> find_events(const StoredRun& run, std::string_view kind, std::string_view path) {
  std::vector<const StoredEvent*> events;
  for (const StoredEvent& event : run.journal) {
    if (event.row.kind == kind && event.row.path == path) events.push_back(&event);
  }
  return events;
}

void InvariantChecker::check_invariant(bool condition, std::string_view invariant, std::string_view location) {
  if (!condition) violations.push_back(std::format("{} ({})", invariant, location));
}

void InvariantChecker::check_request(const std::string& run_id, const models::Request& request) {
  const StoredRun& run = *store_.find_run(run_id);
  check_invariant(is_well_formed(request.messages), "the message history is always well-formed", request.path);
  check_invariant(std::ssize(find_events(run, "model_replied", request.path)) >= request.turn,
                  "a reply is durable before the next request", request.path);
}

void InvariantChecker::check_reported_state(const RunState& state) {
  if (state.status == Status::running || state.status == Status::interrupted) return;
  const auto has_same_status = [&](const StoredEvent* event) {
    return parse_event_data(*event)["status"] == to_json(state.status);
  };
  check_invariant(std::ranges::any_of(find_events(*store_.find_run(state.id), "run_stopped", ""), has_same_status),
                  "a status is reported only once it is durable", state.id);
}

EffectState& InvariantChecker::record_attempt_start(const SimulatedProcess& process, const ToolKind& tool,
                                                    const Json& args, const Call& call) {
  const CallId call_id{call.run_id(), call.path()};
  const std::string location = format_call_id(call_id);
  const StoredRun& run = *store_.find_run(call.run_id());
  EffectState& effect = effects[call_id];

  const auto intents = find_events(run, "call_started", call.path());
  const auto own_intent = std::ranges::find(intents.rbegin(), intents.rend(), &process, &StoredEvent::acknowledged_to);
  const bool has_intent = own_intent != intents.rend() && std::ssize(intents) > effect.attempt_count;
  check_invariant(has_intent && parse_event_data(**own_intent)["key"] == call.idempotency_key(),
                  "an effect's intent is durable before it starts", location);
  check_invariant(run.owner == &process, "only the owner starts an effect", location);
  check_invariant(!effect.in_flight.contains(&process), "two attempts of a call never overlap in a process", location);
  check_invariant(tool.effect != Effect::once || !effect.may_have_happened,
                  "a once effect is not repeated without a resolution", location);
  check_invariant(effect.attempt_count == 0 || effect.idempotency_key == call.idempotency_key() ||
                      (tool.has_business_key && !effect.may_have_happened),
                  "a call keeps its idempotency key", location);
  check_invariant(tool.has_business_key ||
                      idempotency_key_owners_.emplace(call.idempotency_key(), call_id).first->second == call_id,
                  "no two calls share a key", location);

  bool is_approved = false;
  for (const storage::InboxMessage& message : std::span(run.inbox).first(has_intent ? (*own_intent)->inbox_size : 0)) {
    const bool is_stop_request = message.name == "cancel" || message.name == "rollback";
    check_invariant(!is_stop_request || call.path().ends_with("/undo"), "no effect starts after a cancel", location);
    is_approved |= message.name.starts_with(call.path() + "#approval") && Json::parse(message.body)["yes"] == true;
  }
  check_invariant(!tool.needs_approval || is_approved, "a call that needs approval waits for it", location);

  effect.tool = &tool;
  effect.idempotency_key = call.idempotency_key();
  effect.payee = args["to"].text();
  effect.may_have_happened = true;
  ++effect.attempt_count;
  return effect;
}

bool InvariantChecker::check_decision(const StoredRun& run, const storage::InboxMessage& message,
                                      const SentDecision& sent) {
  const bool was_seen = is_opening_visible(run, sent.row_count_when_seen, sent.path, message.name);
  check_invariant(was_seen, "a decision applies only to the opening that its author saw", message.name);
  check_invariant(message.name.contains("#doubt") || !is_decision_late(run, sent),
                  "a decision after its step's timeout is rejected", message.name);
  return was_seen;
}

void InvariantChecker::record_effect(const CallId& call_id) {
  EffectState& effect = effects.at(call_id);
  const bool is_new_key = applied_keys_.insert(effect.idempotency_key).second;
  if (!is_new_key && effect.tool->effect == Effect::idempotent) {
    check_invariant(effect.has_happened, "a new effect does not reuse an earlier effect's idempotency key",
                    format_call_id(call_id));
    return;
  }
  check_invariant(!std::exchange(effect.has_happened, true), "an effect happens once", format_call_id(call_id));
  if (!effect.tool->has_business_key) return;

  const auto [holder, is_first] = business_key_owners_.try_emplace(effect.tool->name + effect.payee, call_id);
  const auto undo = effects.find({holder->second.first, holder->second.second + "/undo"});
  check_invariant(is_first || (undo != effects.end() && undo->second.has_happened), "a business key has one effect",
                  format_call_id(call_id));
  holder->second = call_id;
}

void InvariantChecker::check_key_queues() {
  for (const auto& [name, queue] : store_.keys.queues) {
    const StoredWaiter& first = queue.front();
    const StoredRun& run = store_.get_run(first.run);
    // The first run in a session's queue may wait for anything.
    if (first.path.empty() || run.owner != nullptr || run.ready_at || run.wake_at) continue;
    const std::string value = store_.keys.read_key(name, Time::min());
    const Json entry = value.empty() ? Json() : Json::parse(value);
    check_invariant(entry.find("holder") != nullptr && entry.find("result") == nullptr, "no wake-up is lost",
                    format_call_id({run.run_row.identity.id, first.path}));
  }
}

void InvariantChecker::check_journal(const StoredRun& run, const Json& workflow) {
  const std::string& id = run.run_row.identity.id;
  std::set<std::string> ended_paths;
  std::int64_t turn_count = 0;
  for (const StoredEvent& event : run.journal) {
    const storage::EventRow& row = event.row;
    turn_count += static_cast<int>(row.kind == "model_replied");
    if (row.kind == "step_ended") check_invariant(ended_paths.insert(row.path).second, "a step ends once", row.path);
    if (row.kind != "call_ended") continue;
    const Json data = parse_event_data(event);
    const auto* tool = std::ranges::find(tool_kinds, data["tool"].string_or(""), &ToolKind::name);
    if (data["outcome"] != "result" || tool == std::end(tool_kinds) || tool->effect == Effect::none) continue;
    check_invariant(data.find("repeat_of") != nullptr || effects[{id, row.path}].has_happened,
                    "a recorded effect has happened", row.path);
  }
  check_invariant(turn_count <= workflow["limits"]["turns"].int_or(turn_count),
                  "the limit on turns holds through every resume", id);
}

void InvariantChecker::check_final_state(const Json& workflow) {
  for (const StoredRun& run : store_.runs) {
    check_invariant(is_finished(run.run_row.status), "every run finishes", run.run_row.identity.id);
    check_journal(run, workflow);
  }
  for (const auto& [call_id, effect] : effects) {
    const StoredRun& run = *store_.find_run(call_id.first);
    if (!effect.has_happened || !is_finished(run.run_row.status)) continue;
    const auto end_events = find_events(run, "call_ended", call_id.second);
    check_invariant(!end_events.empty() && parse_event_data(*end_events.back())["outcome"] == "result",
                    "an effect that happened is recorded as such", format_call_id(call_id));

    const auto stop_requests = find_events(run, "stop_requested", "");
    const bool is_rolled_back = !stop_requests.empty() &&
                                parse_event_data(*stop_requests.back())["how"] == "rollback" &&
                                parse_event_data(run.journal.back())["error"]["code"] != "rollback_failed";
    const auto undo = effects.find({call_id.first, call_id.second + "/undo"});
    const bool is_undone = undo != effects.end() && undo->second.has_happened;
    check_invariant(!effect.tool->has_undo || !is_rolled_back || is_undone, "a rollback undoes every effect",
                    format_call_id(call_id));
  }
  for (const auto& [name, key] : store_.keys.entries) {
    const Json value = key.value.starts_with('{') ? Json::parse(key.value) : Json();
    check_invariant(value.find("holder") == nullptr || value.find("result") != nullptr,
                    "a finished run holds no key and no session", name + ' ' + key.value);
  }
  for (const auto& [name, queue] : store_.keys.queues) {
    const StoredRun& run = store_.get_run(queue.front().run);
    const std::string location = format_call_id({run.run_row.identity.id, queue.front().path}) + ' ' + name;
    check_invariant(false, "no waiter is left", location);
  }
}

}  // namespace stepwell::simulation
