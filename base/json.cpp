#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <ostream>

#include <stepwell/base/json.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell {
namespace {

[[noreturn]] void throw_duplicate_key(std::string_view key) {
  throw Error("invalid_json", "the key " + quote(key) + " appears twice");
}

/// Holds every 64-bit integer and every double exactly.
long double to_long_double(const Json& number) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (!number.is_integer()) return number.as_number();
  if (const auto value = number.to_int()) return static_cast<long double>(*value);
  return static_cast<long double>(*number.to_uint());
}

}  // namespace

constinit const Json Json::null_value;

Json::Json(double value) : kind_(Kind::real), data_{.real = value} {
  if (!std::isfinite(value)) throw Error("wrong_type", "JSON has no NaN or infinity");
}

Json::Json(std::string_view text)
    : Json(is_utf8(text) ? from_valid_text(text) : from_valid_text(to_valid_utf8(text)).mark_replaced_bytes(true)) {}

Json::Json(Kind kind, std::size_t size, std::size_t payload_bytes)
    : kind_(kind), data_{.node = new (::operator new(sizeof(Node) + payload_bytes)) Node{{1}, 1, 0, size}} {}

void Json::inherit_from_child(const Json& child) noexcept {
  if (!child.has_node()) return;
  data_.node->depth = std::max(depth(), child.depth() + 1);
  data_.node->has_replaced_bytes |= child.data_.node->has_replaced_bytes;
}

/// For a string or an object that has just been made.
Json Json::mark_replaced_bytes(bool is_replaced) && noexcept {
  if (is_replaced) data_.node->has_replaced_bytes = 1;
  return std::move(*this);
}

Json Json::from_valid_text(std::string_view text) {
  Json result(Kind::string, text.size(), text.size());
  text.copy(static_cast<char*>(result.get_payload()), text.size());
  return result;
}

Json Json::move_into_array(std::span<Json> items) {
  Json result(Kind::array, items.size(), items.size_bytes());
  for (const Json& item : items) result.inherit_from_child(item);
  std::uninitialized_move(items.begin(), items.end(), static_cast<Json*>(result.get_payload()));
  return result;
}

Json Json::move_into_object(std::span<Member> members) {
  const std::size_t size = members.size();
  const bool indexed = size > max_unindexed_members;
  Json result(Kind::object, size, members.size_bytes() + (indexed ? size * sizeof(std::uint32_t) : 0));
  for (const Member& member : members) result.inherit_from_child(member.value);
  auto* stored_members = static_cast<Member*>(result.get_payload());
  std::uninitialized_move(members.begin(), members.end(), stored_members);

  if (indexed) {
    const std::span index(reinterpret_cast<std::uint32_t*>(stored_members + size), size);
    const auto key_at = [stored_members](std::uint32_t position) -> const std::string& {
      return stored_members[position].key;
    };
    std::iota(index.begin(), index.end(), 0U);
    std::ranges::sort(index, {}, key_at);
    if (const auto duplicate = std::ranges::adjacent_find(index, {}, key_at); duplicate != index.end()) {
      throw_duplicate_key(key_at(*duplicate));
    }
    return result;
  }
  for (std::size_t i = 1; i < size; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (stored_members[i].key == stored_members[j].key) throw_duplicate_key(stored_members[i].key);
    }
  }
  return result;
}

const Json& require_exact_text(const Json& value, std::string_view code, std::string_view subject) {
  if (!value.has_replaced_bytes()) return value;
  throw Error(std::string(code),
              std::string(subject) + " was made from invalid UTF-8; C++ code must pass and return UTF-8");
}

Json Json::array(Items items) { return move_into_array(items); }

Json Json::object() { return move_into_object({}); }

Json Json::object(Members members) {
  bool is_replaced = false;
  for (Member& member : members) {
    if (is_utf8(member.key)) continue;
    member.key = to_valid_utf8(member.key);
    is_replaced = true;
  }
  return move_into_object(members).mark_replaced_bytes(is_replaced);
}

void Json::release() noexcept {
  // A sole owner needs no atomic write: no other thread can be making a copy.
  auto& references = data_.node->references;
  if (references.load(std::memory_order_acquire) != 1 && references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (is_array()) std::destroy_n(static_cast<Json*>(get_payload()), size());
  if (is_object()) std::destroy_n(static_cast<Member*>(get_payload()), size());
  ::operator delete(data_.node);
}

std::string_view Json::kind_name() const noexcept {
  static constexpr std::string_view names[] = {"null", "boolean", "integer", "number", "string", "array", "object"};
  return names[static_cast<std::size_t>(kind_)];
}

void Json::throw_wrong_kind(std::string_view expected) const {
  throw Error("wrong_type", "expected " + std::string(expected) + ", found " + std::string(kind_name()));
}

std::optional<std::int64_t> Json::to_int() const noexcept {
  if (is_integer() && !above_int64_) return data_.integer;
  if (kind_ == Kind::real && data_.real == std::trunc(data_.real) && data_.real >= -0x1p63 && data_.real < 0x1p63) {
    return static_cast<std::int64_t>(data_.real);
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Json::to_uint() const noexcept {
  if (is_integer() && (above_int64_ || data_.integer >= 0)) return static_cast<std::uint64_t>(data_.integer);
  if (kind_ == Kind::real && data_.real == std::trunc(data_.real) && data_.real >= 0 && data_.real < 0x1p64) {
    return static_cast<std::uint64_t>(data_.real);
  }
  return std::nullopt;
}

bool Json::as_bool() const {
  if (!is_bool()) throw_wrong_kind("boolean");
  return data_.integer != 0;
}

std::int64_t Json::as_int() const {
  const auto value = to_int();
  if (!value) throw_wrong_kind("a signed 64-bit integer");
  return *value;
}

double Json::as_number() const {
  if (kind_ == Kind::real) return data_.real;
  if (!is_integer()) throw_wrong_kind("number");
  return above_int64_ ? static_cast<double>(*to_uint()) : static_cast<double>(data_.integer);
}

const Json* Json::find_indexed(std::string_view key) const noexcept {
  const auto all = members();
  const std::span index(reinterpret_cast<const std::uint32_t*>(all.data() + all.size()), all.size());
  const auto found = std::ranges::lower_bound(
      index, key, {}, [all](std::uint32_t index_entry) { return std::string_view(all[index_entry].key); });
  return found != index.end() && all[*found].key == key ? &all[*found].value : nullptr;
}

const Json& Json::operator[](std::size_t index) const noexcept {
  return index < items().size() ? items()[index] : null_value;
}

Json Json::with(std::string_view key, Json value) const {
  if (!is_object() && !is_null()) throw_wrong_kind("object");
  Members copy;
  copy.reserve(size() + 1);
  copy.assign(members().begin(), members().end());
  if (const auto found = std::ranges::find(copy, key, &Member::key); found != copy.end()) {
    found->value = std::move(value);
  } else {
    copy.push_back({to_valid_utf8(key), std::move(value)});
  }
  const auto has_replacement = [](const Member& member) { return member.key.contains("\uFFFD"); };
  const bool has_replaced_key = has_replaced_bytes() && std::ranges::any_of(members(), has_replacement);
  return move_into_object(copy).mark_replaced_bytes(has_replaced_key || !is_utf8(key));
}

Json Json::without(std::string_view key) const {
  if (!is_object() && !is_null()) throw_wrong_kind("object");
  Members copy(members().begin(), members().end());
  std::erase_if(copy, [key](const Member& member) { return member.key == key; });
  return move_into_object(copy);
}

std::strong_ordering Json::compare_numbers(const Json& left, const Json& right) {
  const long double a = to_long_double(left);
  const long double b = to_long_double(right);
  if (a == b) return std::strong_ordering::equal;
  return a < b ? std::strong_ordering::less : std::strong_ordering::greater;
}

bool operator==(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return std::is_eq(Json::compare_numbers(left, right));
  if (left.kind() != right.kind()) return false;
  if (left.has_node() && left.data_.node == right.data_.node) return true;
  switch (left.kind()) {
    case Json::Kind::boolean:
      return left.as_bool() == right.as_bool();
    case Json::Kind::string:
      return left.as_string() == right.as_string();
    case Json::Kind::array:
      return std::ranges::equal(left.items(), right.items());
    case Json::Kind::object:
      return left.size() == right.size() && std::ranges::all_of(left.members(), [&right](const Json::Member& member) {
               const Json* other = right.find(member.key);
               return other != nullptr && *other == member.value;
             });
    default:
      return true;
  }
}

std::ostream& operator<<(std::ostream& out, const Json& value) { return out << value.dump(); }

}  // namespace stepwell
