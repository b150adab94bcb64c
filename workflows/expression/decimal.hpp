// Decimal arithmetic on JSON numbers. An operand is its shortest decimal text, and a result is the double nearest to
// the exact one, or infinity on overflow. Each function charges `budget` for `node`.
#pragma once

#include <span>
#include <string>

#include "expression/operation.hpp"

namespace stepwell::workflows {

/// `op` is one of `+ - * / %`. A divisor must not be zero.
double calculate_decimal(Op op, const Json& left, const Json& right, const Node& node, Budget& budget);

/// Rounds once, so the order of `numbers` does not matter.
double sum_decimals(std::span<const Json> numbers, const Node& node, Budget& budget);

/// Rounds `number` half away from zero, and writes it without an exponent and with `digits` digits after the point. A
/// negative `digits` rounds to a power of ten.
std::string format_decimal(const Json& number, int digits, const Node& node, Budget& budget);

}  // namespace stepwell::workflows
