// The serialized names of enumerators.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include <boost/describe/enumerators.hpp>

namespace stepwell {

template <class Enum>
struct EnumName {
  Enum value;
  std::string_view name;
};

/// Returns each enumerator of `Enum` with its name. For an enum whose identifiers are documented, these are the
/// identifiers that `BOOST_DESCRIBE_ENUM` lists. Any other enum overloads this function in its own namespace, so that
/// renaming an enumerator cannot change what is stored.
template <class Enum>
constexpr auto list_enum_names(Enum /*tag*/) {
  return []<template <class...> class List, class... Enumerators>(List<Enumerators...> /*enumerators*/) {
    return std::array{EnumName<Enum>{Enumerators::value, Enumerators::name}...};
  }(boost::describe::describe_enumerators<Enum>());
}

/// Returns an empty string if `value` is not an enumerator.
template <class Enum>
std::string_view enum_to_string(Enum value) {
  static constexpr auto names = list_enum_names(Enum());
  const auto found = std::ranges::find(names, value, &EnumName<Enum>::value);
  return found == names.end() ? std::string_view() : found->name;
}

/// Returns nothing if no enumerator has this `name`.
template <class Enum>
std::optional<Enum> parse_enum(std::string_view name) {
  static constexpr auto names = list_enum_names(Enum());
  const auto found = std::ranges::find(names, name, &EnumName<Enum>::name);
  return found == names.end() ? std::nullopt : std::optional(found->value);
}

}  // namespace stepwell
