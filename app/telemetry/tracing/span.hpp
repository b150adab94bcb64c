#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <stepwell/base/time.hpp>

namespace stepwell::telemetry {

struct Attribute {
  /// An array of one string.
  struct SingletonArray {
    std::string_view item;
  };

  std::string_view key;
  std::variant<std::string_view, std::int64_t, double, SingletonArray> value;
};

struct SpanEvent {
  Time time;
  std::string_view name;
  std::string reason;
  std::string path;
};

/// A finished span. It does not own its strings, because it is encoded immediately.
struct Span {
  enum class Kind : std::uint8_t { internal = 1, client = 3 };

  std::string_view trace_id;  ///< 32 hex digits
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;  ///< 0 for none
  std::string_view operation;
  std::string_view subject;  ///< the span's name is `operation`, a space and `subject`
  Kind kind = Kind::internal;
  Time start;
  Time end;
  std::vector<Attribute> attributes;
  std::span<const SpanEvent> events;
  bool is_error = false;
  std::string_view error_message;
};

/// Parses up to 16 lowercase hex `digits`. Returns 0 for an empty string.
inline std::uint64_t parse_hex(std::string_view digits) {
  std::uint64_t value = 0;
  for (const char c : digits) value = value << 4U | static_cast<unsigned>(c <= '9' ? c - '0' : c - 'a' + 10);
  return value;
}

}  // namespace stepwell::telemetry
