#pragma once

#include <stepwell/engine/event_payloads.hpp>
#include <stepwell/storage/store.hpp>

#include "common/struct_codec.hpp"

namespace stepwell::engine {

template <class Payload>
Event make_event(std::string path, const Payload& payload, std::string role = {}, std::string text = {}) {
  return {Payload::kind, std::move(path), encode_payload(payload), std::move(role), std::move(text)};
}

storage::EventRow encode_event(const Event& event);
/// Throws `StoreError` if `row` is not an event.
Event decode_event(storage::EventRow row, std::int64_t seq);

// These are also encoded outside events.
template <>
struct Fields<ItemError> {
  static void map(auto& fields, auto& error) {
    fields.required("index", error.index);
    fields.required("code", error.code);
    fields.required("message", error.message);
  }
};

template <>
struct Fields<KeyHolder> {
  static void map(auto& fields, auto& holder) {
    fields.required("run", holder.run_id);
    fields.required("path", holder.path);
    fields("parked", holder.is_suspended);
  }
};

template <>
struct Fields<models::ToolCall> {
  static void map(auto& fields, auto& call) {
    fields.required("tool", call.name);
    fields.required("args", call.arguments);
    fields.required("id", call.id);
  }
};

}  // namespace stepwell::engine
