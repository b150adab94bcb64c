// The order of values at run time, and the detection of numbers that would be ordered as text.
#pragma once

#include <span>

#include "expression/operation.hpp"

namespace stepwell::workflows {

/// A string literal that looks like a number and that `node` can yield, or hold as an item; else null.
const Node* find_numeric_literal(const Node& node);

/// Applies the comparison `op`. Returns `nullopt` if the values have no order.
std::optional<bool> compare_values(Op op, const Json& left, const Json& right);

/// Evaluates the comparison `op` for `node`. Throws `expression_error` if the values have no order, or are numeric
/// strings whose order as text may differ from their order as numbers.
bool evaluate_comparison(const Node& node, Op op, const Json& left, const Json& right, Budget& budget);

/// `min` or `max` of `items`, which must not be empty.
Json find_extremum(const Node& node, std::span<const Json> items, Budget& budget);

}  // namespace stepwell::workflows
