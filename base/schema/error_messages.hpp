// Formats validation errors.
#pragma once

#include <variant>

#include "schema/node.hpp"

namespace stepwell::schema {

/// A key or an index.
using PathSegment = std::variant<std::string_view, std::size_t>;

/// `items[2].sku`, or `labels["a b"]` where a key is not a plain word.
std::string format_path(std::span<const PathSegment> steps);

/// A value as JSON, shortened and printable.
std::string format_value(const Json& value);
/// "expected EXPECTED, found …".
std::string format_mismatch(std::string_view expected, const Json& found);
/// "; did you mean 'x'?", or nothing.
std::string format_suggestion(std::string_view word, std::span<const std::string> choices);

/// "a string or null".
std::string format_kinds(Kinds kinds);
/// "at least 2 items".
std::string format_range(const Range& range, std::string_view unit);
/// "at least 1 and less than 5", for a node with bounds.
std::string format_bounds(const Node& node);

/// Every value that passes `node`, if it lists them. Some of them may fail its other keywords.
std::optional<Json::Items> list_allowed_values(const Node& node);
/// A short description of the values that `node` accepts.
std::string format_allowed(const Node& node);
std::string format_choices(std::span<const Json> choices);
std::string format_choice_error(std::span<const Json> choices, const Json& found);
std::string format_unknown_key(const Node& node, const Json& object, std::string_view key);

}  // namespace stepwell::schema
