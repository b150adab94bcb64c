#include "expression/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>

#include <stepwell/base/text.hpp>

#include "expression/decimal.hpp"

namespace stepwell::workflows {
namespace {

constexpr int max_rounding_digits = 100;

__extension__ using Int128 = __int128;

Int128 to_int128(const Json& integer) {
  return integer.to_int() ? Int128{*integer.to_int()} : Int128{*integer.to_uint()};
}

[[noreturn]] void throw_integer_overflow(const Node& node) {
  throw_expression_error(node, "the result does not fit in 64 bits");
}

Json calculate_integer(const Node& node, Op op, Int128 left, Int128 right) {
  std::int64_t result = 0;
  const bool overflows = op == Op::add        ? __builtin_add_overflow(left, right, &result)
                         : op == Op::subtract ? __builtin_sub_overflow(left, right, &result)
                         : op == Op::multiply
                             ? __builtin_mul_overflow(left, right, &result)
                             : __builtin_add_overflow(op == Op::divide ? left / right : left % right, 0, &result);
  if (overflows) throw_integer_overflow(node);
  return result;
}

Json require_finite(const Node& node, std::optional<double> result) {
  if (!result || !std::isfinite(*result)) throw_expression_error(node, "the result is out of range");
  return *result;
}

/// Parses all of `text`, which may have a sign.
template <class Number>
std::optional<Number> parse_number_text(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

int require_digits(const Node& node, const Json& digits, int minimum) {
  const std::int64_t count = digits.int_or(INT64_MAX);
  if (count >= minimum && count <= max_rounding_digits) return static_cast<int>(count);
  throw_expression_error(node, std::format("`digits` must be from {} to {}", minimum, max_rounding_digits));
}

}  // namespace

std::optional<double> parse_decimal_text(std::string_view text) {
  const auto number = parse_number_text<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

Json calculate_arithmetic(const Node& node, Op op, const Json& left, const Json& right, Budget& budget) {
  if ((op == Op::divide || op == Op::remainder) && right.as_number() == 0) {
    throw_expression_error(node, "division by zero");
  }
  // JSON may spell the number 5.0 as 5 and the integer 5 as 5.0, so the declared type decides how to divide.
  const auto is_integral = [&node](const Json& value) {
    return value.is_integer() || (node.kinds == Kind::integer && value.to_int());
  };
  if (is_integral(left) && is_integral(right) && (op != Op::divide || node.kinds != Kind::number)) {
    return calculate_integer(node, op, to_int128(left), to_int128(right));
  }
  return require_finite(node, calculate_decimal(op, left, right, node, budget));
}

Json sum_numbers(const Node& node, std::span<const Json> items, Budget& budget) {
  budget.charge(node, items.size() * operation_cost);
  if (const auto other = std::ranges::find_if_not(items, &Json::is_number); other != items.end()) {
    throw_expression_error(node, "expected a list of numbers, but it holds " + Type(get_kind(*other)).describe());
  }
  if (!std::ranges::all_of(items, &Json::is_integer)) return require_finite(node, sum_decimals(items, node, budget));
  Json total = 0;
  for (const Json& item : items) total = calculate_integer(node, Op::add, to_int128(total), to_int128(item));
  return total;
}

Json round_number(const Node& node, const Json& number, const Json& digits, Budget& budget) {
  const int count = require_digits(node, digits, -max_rounding_digits);
  if (number.is_integer() && count >= 0) return number;
  const std::string text = format_decimal(number, count, node, budget);
  if (!number.is_integer()) return require_finite(node, parse_decimal_text(text));
  const auto rounded = parse_number_text<std::int64_t>(text);
  if (!rounded) throw_integer_overflow(node);
  return *rounded;
}

Json format_fixed(const Node& node, const Json& number, const Json& digits, Budget& budget) {
  return format_decimal(number, require_digits(node, digits, 0), node, budget);
}

Json convert_to_integer(const Node& node, const Json& value) {
  if (value.is_string()) {
    if (const auto integer = parse_number_text<std::int64_t>(value.as_string())) return *integer;
    throw_expression_error(node, std::format("{} is not the text of a 64-bit integer: `int` reads only digits with an "
                                             "optional sign. For a fraction, write `int(double(…))`",
                                             quote(node.operands[0].range.get_text())));
  }
  const auto truncated = (value.is_integer() ? value : Json(std::trunc(value.as_number()))).to_int();
  if (!truncated) throw_integer_overflow(node);
  return *truncated;
}

Json convert_to_double(const Node& node, const Json& value) {
  if (value.is_number()) return value.as_number();
  if (const auto number = parse_decimal_text(value.as_string())) return *number;
  throw_expression_error(node, std::format("{} is not the text of a number: `double` reads only the form -1234.5 or "
                                           "1e3. Remove separators, units and spaces with `replace` or `trim`",
                                           quote(node.operands[0].range.get_text())));
}

}  // namespace stepwell::workflows
