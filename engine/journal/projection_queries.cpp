// Reads a `RunProjection`.
#include <algorithm>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>
#include <stepwell/engine/run_projection.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {
namespace {

template <class Map>
const Map::mapped_type* find_mapped(const Map& map, const std::string& key) {
  const auto found = map.empty() ? map.end() : map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

template <class Map>
const Map::mapped_type& get_or_empty(const Map& map, const std::string& key) {
  static const typename Map::mapped_type empty{};
  const auto* found = find_mapped(map, key);
  return found == nullptr ? empty : *found;
}

}  // namespace

Json CallResult::get_value() const { return is_json ? parse_stored_json(message->text) : Json(message->text); }

const MessageAdded* Turn::find_feedback(FeedbackReason reason) const {
  const auto found = std::ranges::find(feedback, reason, [](const EngineMessage& each) { return each.details.reason; });
  return found == feedback.end() ? nullptr : &found->details;
}

const StepState& RunProjection::get_step(const std::string& path) const { return get_or_empty(steps_, path); }

const CallState& RunProjection::get_call(const std::string& path) const { return get_or_empty(calls_, path); }

const Conversation& RunProjection::get_conversation(const std::string& path) const {
  return get_or_empty(conversations_, path);
}

const RetryState& RunProjection::get_retry_state(const std::string& path) const {
  return get_or_empty(retry_states_, path);
}

const Usage& RunProjection::get_usage(const std::string& path) const { return get_or_empty(usage_, path); }

const Wait* RunProjection::find_opened_wait(const std::string& name) const { return find_mapped(opened_waits_, name); }

const WaitClosed* RunProjection::find_closed_wait(const std::string& name) const {
  return find_mapped(closed_waits_, name);
}

std::int64_t RunProjection::get_wait_attempt(const std::string& path) const {
  return std::max<std::int64_t>(get_or_empty(wait_attempts_, path), 1);
}

const WaitClosed* RunProjection::find_approval(const std::string& path) const {
  return find_closed_wait(format_wait_name(path, Wait::Kind::approval, get_wait_attempt(path)));
}

bool RunProjection::is_undo_path(std::string_view path) const {
  for (; !path.empty() && is_rolling_back(); path = get_parent_path(path)) {
    if (path.ends_with("/undo") && effect_paths.contains(std::string(get_parent_path(path)))) return true;
  }
  return false;
}

std::optional<Time> RunProjection::find_step_deadline(std::string_view path) const {
  // An undo, and the `reconcile` of a call in doubt, continue after their step has stopped.
  if (is_undo_path(path)) return std::nullopt;
  std::optional<Time> earliest;
  for (; !path.empty(); path = get_parent_path(path)) {
    const std::string ancestor(path);
    if (in_doubt_paths.contains(ancestor)) return std::nullopt;
    if (const auto deadline = get_step(ancestor).deadline)
      earliest = std::min(earliest.value_or(Time::max()), *deadline);
  }
  return earliest;
}

std::vector<Wait> RunProjection::list_waits(Status status, std::size_t limit) const {
  std::vector<Wait> waits;
  const bool have_steps_stopped = is_finished(status) || stop_request;
  for (const auto& [path, name] : open_wait_names | std::views::take(std::min(limit, open_wait_names.size()))) {
    Wait wait = *find_opened_wait(name);
    if (wait.takes_decision() && find_closed_wait(name) != nullptr) continue;
    if (is_in_process_wait(wait.kind) && status != Status::running) continue;
    if (have_steps_stopped && wait.kind != Wait::Kind::in_doubt && !is_undo_path(path)) continue;
    if (const auto deadline = wait.takes_decision() ? find_step_deadline(path) : std::nullopt) {
      wait.until = std::min(wait.until.value_or(Time::max()), *deadline);
    }
    waits.push_back(std::move(wait));
  }
  if (status == Status::running) return waits;
  // After a crash, these are in doubt before any owner has opened a wait. An idempotent call will simply be retried.
  for (const std::string& path : in_doubt_paths) {
    const CallState& call = get_call(path);
    if (open_wait_names.contains(path) || find_closed_wait(make_in_doubt_wait_name(path, call)) != nullptr) continue;
    if (call.get_intent().effect == Effect::once || status != Status::interrupted) {
      waits.push_back(make_in_doubt_wait(path, call));
    }
  }
  return waits;
}

std::string format_wait_name(const std::string& path, Wait::Kind kind, std::int64_t attempt) {
  return std::format("{}#{}{}", path, enum_to_string(kind), attempt == 1 ? "" : std::to_string(attempt));
}

std::string format_pause_name(const std::string& path, std::size_t index) {
  return std::format("{}#pause{}", path, index);
}

bool is_pause_name(std::string_view name) { return name.contains("#pause"); }

std::string make_in_doubt_wait_name(const std::string& path, const CallState& call) {
  return path + "#doubt" + std::to_string(call.intent_count);
}

Wait make_in_doubt_wait(const std::string& path, const CallState& call) {
  JsonObjectBuilder details;
  details.set("tool", call.start->tool).set("args", call.start->args).set("key", call.get_intent().idempotency_key);
  details.set("reason", truncate_with_ellipsis(call.failure_reason, 2000));
  return {.kind = Wait::Kind::in_doubt, .path = path, .details = details.build_object(), .attempt = call.intent_count};
}

}  // namespace stepwell::engine
