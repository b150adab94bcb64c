#include "eval/json_matcher.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::eval {

bool matches_pattern(const Json& expected, const Json& actual) {
  if (expected.is_array() && actual.is_array())
    return std::ranges::equal(expected.items(), actual.items(), matches_pattern);
  if (!expected.is_object() || !actual.is_object()) return expected == actual;
  return std::ranges::all_of(expected.members(), [&actual](const Json::Member& member) {
    const Json* value = actual.find(member.key);
    return value != nullptr && matches_pattern(member.value, *value);
  });
}

std::optional<std::string> find_mismatch(const Json& expected, const Json& actual, const std::string& name) {
  if (matches_pattern(expected, actual)) return std::nullopt;
  if (actual.is_object()) {
    for (const auto& [key, value] : expected.members()) {
      if (actual.find(key) == nullptr) return std::format("{} has no {}", name, quote(key));
      if (auto reason = find_mismatch(value, actual[key], std::format("{}.{}", name, key))) return reason;
    }
  }
  if (expected.is_array() && actual.is_array()) {
    if (expected.size() != actual.size())
      return std::format("the size of {} is {}, not {}", name, actual.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (auto reason = find_mismatch(expected[i], actual[i], std::format("{}[{}]", name, i))) return reason;
    }
  }
  return std::format("{} is {}, not {}", name, truncate_with_ellipsis(actual.dump(), 200),
                     truncate_with_ellipsis(expected.dump(), 200));
}

}  // namespace stepwell::eval
