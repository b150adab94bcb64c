#pragma once

#include <string>
#include <utility>

#include <stepwell/base/json.hpp>

namespace stepwell::engine {

/// The maximum nesting of a value, so that an event that holds one can always be parsed again.
inline constexpr int max_value_depth = 256;

/// Returns null for empty `text`.
inline Json parse_stored_json(std::string_view text) {
  return text.empty() ? Json() : Json::parse(text, 2 * max_value_depth);
}

/// Returns an empty string unless `value` is a string.
inline std::string get_string(const Json& value) { return std::string(value.string_or("")); }

class JsonObjectBuilder {
 public:
  JsonObjectBuilder& set(std::string_view key, Json value) {
    if (members_.empty()) members_.reserve(8);
    members_.push_back({std::string(key), std::move(value)});
    return *this;
  }

  /// Omits null, false, zero and the empty string, which a reader assumes for a missing member.
  JsonObjectBuilder& set_if_nonempty(std::string_view key, Json value) {
    const bool is_empty = value.is_null() || !value.bool_or(true) || (value.is_number() && value.as_number() == 0) ||
                          value.string_or("?").empty();
    return is_empty ? *this : set(key, std::move(value));
  }

  JsonObjectBuilder& merge(const Json& object) {
    members_.append_range(object.members());
    return *this;
  }

  /// Returns null if no member was set.
  Json build_object() { return members_.empty() ? Json() : Json::object(std::move(members_)); }

 private:
  Json::Members members_;
};

}  // namespace stepwell::engine
