#include "journal/inbox_messages.hpp"

#include "common/json_object_builder.hpp"

namespace stepwell::engine {

storage::InboxMessage make_decision_message(const std::string& path, WaitClosed decision) {
  std::string name = std::exchange(decision.name, {});
  return {std::move(name), encode_payload(decision).with("path", path).dump()};
}

storage::InboxMessage make_stop_message(const StopRequested& request) {
  return {std::string(enum_to_string(request.mode)), encode_payload(request).dump()};
}

std::optional<Event> make_inbox_event(const storage::InboxMessage& message, const RunProjection& projection) {
  const Json body = parse_stored_json(message.body);
  if (const auto mode = parse_enum<StopMode>(message.name)) {
    // A rollback may follow a cancel, but nothing replaces a rollback.
    const bool is_cancellable = !projection.stop_request && !projection.has_succeeded;
    if (projection.is_rolling_back() || (mode == StopMode::cancel && !is_cancellable)) return std::nullopt;
    return Event{Event::Kind::stop_requested, "", body};
  }
  if (projection.find_closed_wait(message.name) != nullptr) return std::nullopt;
  return Event{Event::Kind::wait_closed, get_string(body["path"]), body.without("path").with("name", message.name)};
}

}  // namespace stepwell::engine
