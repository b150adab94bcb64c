#include "expression/decimal.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include <boost/multiprecision/cpp_int.hpp>

namespace stepwell::workflows {
namespace {

using Coefficient =
    boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

/// Every integer below this magnitude is a double.
constexpr std::int64_t exact_integer_limit = std::int64_t{1} << 53;
/// The powers of ten that are doubles.
constexpr std::array exact_powers_of_ten = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                            1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
/// Enough for every terminating quotient of two 64-bit coefficients to be exact, so that a tie is rounded as one.
constexpr int quotient_digits = 66;

// In the budget's unit.
constexpr std::size_t decimal_operand_cost = 4 * operation_cost;
constexpr std::size_t decimal_digit_cost = 8;

/// `coefficient` × 10^`exponent`.
struct Decimal {
  Coefficient coefficient;
  int exponent = 0;
};

bool is_exact_integer(const Coefficient& value) { return value < exact_integer_limit && value > -exact_integer_limit; }

/// Whether binary arithmetic on `number` reads it as its decimal text.
bool is_exact_integer(double number) { return std::abs(number) < exact_integer_limit && std::trunc(number) == number; }

/// `divide` and `remainder` truncate if `Number` is an integer type.
template <class Number>
Number apply_operator(Op op, const Number& left, const Number& right) {
  if (op == Op::add) return left + right;
  if (op == Op::subtract) return left - right;
  if (op == Op::multiply) return left * right;
  if (op == Op::divide) return left / right;
  if constexpr (std::floating_point<Number>) {
    return std::fmod(left, right);
  } else {
    return left % right;
  }
}

class DecimalCalculator {
 public:
  DecimalCalculator(const Node& node, Budget& budget) : node_(node), budget_(budget) {}

  Decimal read_number(const Json& number) {
    budget_.charge(node_, decimal_operand_cost);
    if (number.is_integer()) return {number.to_int() ? Coefficient(*number.to_int()) : Coefficient(*number.to_uint())};
    std::array<char, 32> text{};
    const double value = number.as_number();
    const char* end = std::to_chars(text.begin(), text.end(), std::abs(value), std::chars_format::scientific).ptr;
    std::int64_t coefficient = 0;
    int digit_count = 0;
    const char* cursor = text.data();
    for (; *cursor != 'e'; ++cursor) {
      if (*cursor == '.') continue;
      coefficient = coefficient * 10 + (*cursor - '0');
      ++digit_count;
    }
    int exponent = 0;
    std::from_chars(cursor + (cursor[1] == '+' ? 2 : 1), end, exponent);
    return {value < 0 ? -coefficient : coefficient, exponent - (digit_count - 1)};
  }

  /// Exact, but for a quotient that does not terminate.
  Decimal calculate(Op op, Decimal left, Decimal right) {
    if (op == Op::multiply) return {left.coefficient * right.coefficient, left.exponent + right.exponent};
    if (op == Op::divide) {
      rescale(left, left.exponent - quotient_digits);
      return {left.coefficient / right.coefficient, left.exponent - right.exponent};
    }
    align_exponents(left, right);
    return {apply_operator(op, left.coefficient, right.coefficient), left.exponent};
  }

  void align_exponents(Decimal& left, Decimal& right) {
    rescale(left, right.exponent);
    rescale(right, left.exponent);
  }

  /// Rounds half away from zero to exactly `exponent`.
  Decimal round_to_exponent(Decimal value, int exponent) {
    rescale(value, exponent);
    if (value.exponent == exponent) return value;
    const Coefficient unit = compute_power_of_ten(exponent - value.exponent);
    return {(value.coefficient + value.coefficient.sign() * unit / 2) / unit, exponent};
  }

  double to_double(const Decimal& value) {
    // One binary operation on exact operands is correctly rounded.
    if (const std::size_t scale = std::abs(value.exponent);
        is_exact_integer(value.coefficient) && scale < exact_powers_of_ten.size()) {
      return apply_operator(value.exponent < 0 ? Op::divide : Op::multiply, value.coefficient.convert_to<double>(),
                            exact_powers_of_ten[scale]);
    }
    const std::string digits = format_digits(value.coefficient);
    const std::string text = std::format("{}e{}", digits, value.exponent);
    double result = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), result).ec == std::errc()) return result;
    return std::ssize(digits) + value.exponent > 0 ? std::numeric_limits<double>::infinity() : 0;
  }

  std::string format_digits(const Coefficient& coefficient) {
    std::string digits = coefficient.str();
    budget_.charge(node_, digits.size() * decimal_digit_cost);
    return digits;
  }

 private:
  Coefficient compute_power_of_ten(int exponent) {
    budget_.charge(node_, exponent * decimal_digit_cost);
    return boost::multiprecision::pow(Coefficient(10), exponent);
  }

  /// Lowers the exponent of `value` to `exponent`, if it is higher.
  void rescale(Decimal& value, int exponent) {
    if (value.exponent <= exponent) return;
    value.coefficient *= compute_power_of_ten(value.exponent - exponent);
    value.exponent = exponent;
  }

  const Node& node_;
  Budget& budget_;
};

}  // namespace

double calculate_decimal(Op op, const Json& left, const Json& right, const Node& node, Budget& budget) {
  if (is_exact_integer(left.as_number()) && is_exact_integer(right.as_number())) {
    return apply_operator(op, left.as_number(), right.as_number()) + 0.0;  // Adding zero turns -0.0 into 0.0.
  }
  DecimalCalculator calculator(node, budget);
  Decimal first = calculator.read_number(left);
  Decimal second = calculator.read_number(right);
  if (op == Op::divide && std::abs(first.exponent - second.exponent) < std::numeric_limits<double>::digits10) {
    calculator.align_exponents(first, second);
    if (is_exact_integer(first.coefficient) && is_exact_integer(second.coefficient)) {
      return first.coefficient.convert_to<double>() / second.coefficient.convert_to<double>() + 0.0;
    }
  }
  return calculator.to_double(calculator.calculate(op, std::move(first), std::move(second)));
}

double sum_decimals(std::span<const Json> numbers, const Node& node, Budget& budget) {
  DecimalCalculator calculator(node, budget);
  Decimal total;
  for (const Json& number : numbers) {
    total = calculator.calculate(Op::add, std::move(total), calculator.read_number(number));
  }
  return calculator.to_double(total);
}

std::string format_decimal(const Json& number, int digits, const Node& node, Budget& budget) {
  DecimalCalculator calculator(node, budget);
  const Coefficient rounded = calculator.round_to_exponent(calculator.read_number(number), -digits).coefficient;
  std::string text = calculator.format_digits(boost::multiprecision::abs(rounded));
  if (digits > 0) {
    text = std::format("{:0>{}}", text, digits + 1);
    text.insert(text.size() - digits, ".");
  } else if (!rounded.is_zero()) {
    text.append(-digits, '0');
  }
  return rounded.sign() < 0 ? "-" + text : text;
}

}  // namespace stepwell::workflows
