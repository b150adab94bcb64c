#pragma once

#include <optional>
#include <string>

#include <stepwell/base/json.hpp>

namespace stepwell::eval {

/// Whether `actual` contains `expected`. An object may have additional members; an array must have the same size.
bool matches_pattern(const Json& expected, const Json& actual);
/// Describes the first difference, or returns nothing if they match. `name` is the name of `actual` in the message.
std::optional<std::string> find_mismatch(const Json& expected, const Json& actual, const std::string& name);

}  // namespace stepwell::eval
