// The operators and functions on numbers. Each throws `expression_error` at `node`.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "expression/operation.hpp"

namespace stepwell::workflows {

/// `op` is one of `+ - * / %`. Integers stay integers, and other numbers use decimal arithmetic.
Json calculate_arithmetic(const Node& node, Op op, const Json& left, const Json& right, Budget& budget);
Json sum_numbers(const Node& node, std::span<const Json> items, Budget& budget);

/// `round` and `toFixed`. `digits` is an integer.
Json round_number(const Node& node, const Json& number, const Json& digits, Budget& budget);
Json format_fixed(const Node& node, const Json& number, const Json& digits, Budget& budget);

/// `int` and `double`. `value` is a number or a string.
Json convert_to_integer(const Node& node, const Json& value);
Json convert_to_double(const Node& node, const Json& value);

/// Parses a finite decimal number with an optional sign and exponent, and nothing else.
std::optional<double> parse_decimal_text(std::string_view text);

}  // namespace stepwell::workflows
