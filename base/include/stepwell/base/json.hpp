#pragma once

#include <atomic>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <stepwell/base/error.hpp>

namespace stepwell {

/// Text that is not JSON. The code is `invalid_json`; the message quotes none of the text but a duplicate key.
class JsonError : public Error {
 public:
  JsonError(const std::string& message, std::size_t offset) : Error("invalid_json", message), offset_(offset) {}

  /// The byte offset of the error in the text.
  std::size_t offset() const noexcept { return offset_; }

 private:
  std::size_t offset_;
};

/// An immutable JSON value. Copies share their data, and are thread-safe. Objects keep their member order, and 64-bit
/// integers stay exact. Strings are always valid UTF-8 and numbers always finite.
///
/// An `as_` function throws `wrong_type` for a value of another kind. Lookups never throw: a missing member is null,
/// and a scalar has no items or members.
class Json {
 public:
  enum class Kind : std::uint8_t { null, boolean, integer, real, string, array, object };
  struct Member;
  using Items = std::vector<Json>;
  using Members = std::vector<Member>;

  /// The deepest nesting that `parse` accepts unless told otherwise.
  static constexpr int max_depth = 128;

  Json() noexcept = default;
  Json(std::nullptr_t) noexcept {}
  template <std::same_as<bool> T>
  Json(T value) noexcept : kind_(Kind::boolean), data_{.integer = value} {}
  template <std::integral T>
    requires(!std::same_as<T, bool> && !std::same_as<T, char>)
  Json(T value) noexcept
      : kind_(Kind::integer),
        above_int64_(std::cmp_greater(value, INT64_MAX)),
        data_{.integer = static_cast<std::int64_t>(value)} {}
  /// Throws `wrong_type` if `value` is NaN or infinite.
  Json(double value);
  /// Bytes that are not UTF-8 become U+FFFD, which suits a message. As an input, a decision or a tool's result, such a
  /// value is refused: see `has_replaced_bytes`.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  static Json array(Items items = {});
  /// Throws `invalid_json` on a duplicate key.
  static Json object(Members members);
  static Json object();

  /// Parses exactly one value. Throws `JsonError` on a syntax error, invalid UTF-8, a lone surrogate, a duplicate key,
  /// an integer beyond 64 bits, or nesting beyond `depth_limit`.
  static Json parse(std::string_view text, int depth_limit = max_depth);
  /// As `parse`, but returns nothing instead of throwing.
  static std::optional<Json> try_parse(std::string_view text);

  /// The byte range of a key or value in the text.
  struct Span {
    std::size_t begin, end;
  };
  /// As `parse`. Also gives the span of every key and value, in the order in which they start.
  static Json parse(std::string_view text, std::vector<Span>& spans);

  Json(const Json& other) noexcept : kind_(other.kind_), above_int64_(other.above_int64_), data_(other.data_) {
    if (has_node()) data_.node->references.fetch_add(1, std::memory_order_relaxed);
  }
  Json(Json&& other) noexcept
      : kind_(std::exchange(other.kind_, Kind::null)), above_int64_(other.above_int64_), data_(other.data_) {}
  Json& operator=(Json other) noexcept {
    std::swap(kind_, other.kind_);
    std::swap(above_int64_, other.above_int64_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Json() {
    if (has_node()) release();
  }

  Kind kind() const noexcept { return kind_; }
  /// "null", "boolean", "integer", "number", "string", "array" or "object".
  std::string_view kind_name() const noexcept;
  bool is_null() const noexcept { return kind_ == Kind::null; }
  bool is_bool() const noexcept { return kind_ == Kind::boolean; }
  /// Written without a fraction or an exponent.
  bool is_integer() const noexcept { return kind_ == Kind::integer; }
  bool is_number() const noexcept { return kind_ == Kind::integer || kind_ == Kind::real; }
  bool is_string() const noexcept { return kind_ == Kind::string; }
  bool is_array() const noexcept { return kind_ == Kind::array; }
  bool is_object() const noexcept { return kind_ == Kind::object; }

  /// Returns the value of an integral number that is in range, whether written `3` or `3.0`.
  std::optional<std::int64_t> to_int() const noexcept;
  std::optional<std::uint64_t> to_uint() const noexcept;

  bool as_bool() const;
  std::int64_t as_int() const;
  double as_number() const;
  /// Valid as long as any copy of this value lives.
  std::string_view as_string() const {
    if (!is_string()) throw_wrong_kind("string");
    return {static_cast<const char*>(get_payload()), data_.node->size};
  }

  /// For members that may be absent: the value if it is of that kind, else the fallback.
  bool bool_or(bool fallback) const noexcept { return is_bool() ? data_.integer != 0 : fallback; }
  std::int64_t int_or(std::int64_t fallback) const noexcept {
    if (is_integer() && !above_int64_) return data_.integer;
    return is_null() ? fallback : to_int().value_or(fallback);
  }
  std::string_view string_or(std::string_view fallback) const { return is_string() ? as_string() : fallback; }

  std::span<const Json> items() const noexcept {
    if (!is_array()) return {};
    return {static_cast<const Json*>(get_payload()), data_.node->size};
  }
  std::span<const Member> members() const noexcept;
  /// The number of items or members.
  std::size_t size() const noexcept { return is_array() || is_object() ? data_.node->size : 0; }
  /// 0 for a scalar, 1 for a container of scalars, and so on. Takes constant time.
  int depth() const noexcept { return is_array() || is_object() ? static_cast<int>(data_.node->depth) : 0; }

  /// Whether a string or key in it was made from bytes that were not UTF-8. Takes constant time.
  bool has_replaced_bytes() const noexcept { return has_node() && data_.node->has_replaced_bytes != 0; }

  /// The member, or a null pointer. Logarithmic in a large object.
  const Json* find(std::string_view key) const noexcept;
  const Json& operator[](std::string_view key) const noexcept {
    const Json* found = find(key);
    return found != nullptr ? *found : null_value;
  }
  const Json& operator[](std::size_t index) const noexcept;

  /// Returns a copy with the member `key` set or removed. Null counts as `{}`; any other kind throws `wrong_type`.
  Json with(std::string_view key, Json value) const;
  Json without(std::string_view key) const;

  /// Serializes compactly. `dump_to` appends to `out`, and `pretty` indents.
  std::string dump() const;
  void dump_to(std::string& out) const;
  std::string pretty() const;
  /// The same text for equal values: members sorted, and `1.0` written as `1`.
  std::string canonical() const;
  /// Returns a string unquoted, and any other value as JSON. A number with a magnitude from 1e-6 to below 1e21 has no
  /// exponent, as in JavaScript. Numbers inside a container are written as by `dump`.
  std::string text() const;

  /// Appends `text` as a JSON string, with its quotes.
  static void quote_to(std::string& out, std::string_view text);

  /// Orders two numbers exactly, whatever mix of integer and real they are.
  static std::strong_ordering compare_numbers(const Json& left, const Json& right);
  /// Numbers are equal by value, and objects whatever their order.
  friend bool operator==(const Json& left, const Json& right);
  /// Compares with a string literal, without allocating.
  template <std::size_t Size>
  friend bool operator==(const Json& left, const char (&right)[Size]) {
    return left.is_string() && left.as_string() == right;
  }
  friend std::ostream& operator<<(std::ostream& out, const Json& value);

 private:
  friend class JsonReader;

  /// Followed in memory by the characters, items or members.
  struct Node {
    std::atomic<std::uint32_t> references;
    std::uint32_t depth : 31;
    std::uint32_t has_replaced_bytes : 1;
    std::size_t size;
  };
  union Data {
    std::int64_t integer;
    double real;
    Node* node;
  };

  /// A larger object is followed by the positions of its members, sorted by key.
  static constexpr std::size_t max_unindexed_members = 16;
  static const Json null_value;

  Json(Kind kind, std::size_t size, std::size_t payload_bytes);
  static Json from_valid_text(std::string_view text);
  static Json move_into_array(std::span<Json> items);
  static Json move_into_object(std::span<Member> members);

  void inherit_from_child(const Json& child) noexcept;
  Json mark_replaced_bytes(bool is_replaced) && noexcept;
  bool has_node() const noexcept { return kind_ >= Kind::string; }
  void* get_payload() const noexcept { return data_.node + 1; }
  const Json* find_indexed(std::string_view key) const noexcept;
  void release() noexcept;
  [[noreturn]] void throw_wrong_kind(std::string_view expected) const;

  Kind kind_ = Kind::null;
  bool above_int64_ = false;
  Data data_{};
};

/// Returns `value`, or throws an `Error` with `code` if it `has_replaced_bytes`. The message starts with `subject`.
const Json& require_exact_text(const Json& value, std::string_view code, std::string_view subject);

struct Json::Member {
  std::string key;
  Json value;
};

inline std::span<const Json::Member> Json::members() const noexcept {
  if (!is_object()) return {};
  return {static_cast<const Member*>(get_payload()), data_.node->size};
}

inline const Json* Json::find(std::string_view key) const noexcept {
  if (members().size() > max_unindexed_members) return find_indexed(key);
  for (const Member& member : members()) {
    if (member.key.size() == key.size() && member.key == key) return &member.value;
  }
  return nullptr;
}

}  // namespace stepwell
