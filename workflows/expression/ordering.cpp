#include "expression/ordering.hpp"

#include <algorithm>
#include <format>

#include <re2/re2.h>

#include "expression/numbers.hpp"

namespace stepwell::workflows {
namespace {

/// A longer string does not look like a number. This bounds the work of one comparison.
constexpr std::size_t max_numeric_text_bytes = 64;

/// Builds the pattern of a number with an optional currency or unit on either side.
std::string make_amount_pattern() {
  // A prefix of letters with no space after it must be one of these, so that `INV-1001` and `v2` do not match.
  constexpr std::string_view currency_codes =
      "AED|AFN|ALL|AMD|ANG|AOA|ARS|AUD|AWG|AZN|BAM|BBD|BDT|BGN|BHD|BIF|BMD|BND|BOB|BRL|BSD|BTN|BWP|BYN|BZD|CAD|CDF|CHF|"
      "CLP|CNY|COP|CRC|CUP|CVE|CZK|DJF|DKK|DOP|DZD|EGP|ERN|ETB|EUR|FJD|FKP|GBP|GEL|GHS|GIP|GMD|GNF|GTQ|GYD|HKD|HNL|HTG|"
      "HUF|IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KGS|KHR|KMF|KPW|KRW|KWD|KYD|KZT|LAK|LBP|LKR|LRD|LSL|LYD|MAD|MDL|MGA|"
      "MKD|MMK|MNT|MOP|MRU|MUR|MVR|MWK|MXN|MYR|MZN|NAD|NGN|NIO|NOK|NPR|NZD|OMR|PAB|PEN|PGK|PHP|PKR|PLN|PYG|QAR|RON|RSD|"
      "RUB|RWF|SAR|SBD|SCR|SDG|SEK|SGD|SHP|SLE|SOS|SRD|SSP|STN|SVC|SYP|SZL|THB|TJS|TMT|TND|TOP|TRY|TTD|TWD|TZS|UAH|UGX|"
      "USD|UYU|UZS|VES|VND|VUV|WST|XAF|XCD|XCG|XOF|XPF|YER|ZAR|ZMW|ZWG|RM|Rp|Rs\\.?|kr\\.?";
  constexpr std::string_view spaces = R"([\s\p{Zs}]*)";
  constexpr std::string_view number = R"(((\d{1,3}([,.'_\p{Zs}]\d{3})+|\d+)([.,]\d*)?|\.\d+)([eE][+-]?\d+)?)";
  const std::string prefix =
      std::format(R"(([A-Z]{{1,3}}{})?\p{{Sc}}|\pL{{1,3}}\.?[\s\p{{Zs}}]|{})", spaces, currency_codes);
  constexpr std::string_view unit = R"((\pL\pL[\s\p{Zs}])?[\pL°][\pL\pM°/.²³\p{Sc}]*|[ck]?m[23])";
  return std::format(R"({0}[+-]?(({1}){0}[+-]?)?{2}{0}[%\p{{Sc}}]?{0}(/?({3}))?{0})", spaces, prefix, number, unit);
}

/// Also true of amounts that `double` rejects, such as `$1,200.50`, `EUR 500` and `5 kg`. False of ISO dates, times and
/// versions like `1.2.3`.
bool looks_numeric(const Json& value) {
  static const RE2 pattern(make_amount_pattern());
  const std::string_view text = value.string_or("");
  return text.size() <= max_numeric_text_bytes &&
         std::ranges::any_of(text, [](char c) { return c >= '0' && c <= '9'; }) &&
         RE2::FullMatch(re2::StringPiece(text.data(), text.size()), pattern);
}

bool has_ambiguous_order(const Json& left, const Json& right) {
  if (!looks_numeric(left) || !looks_numeric(right) || left == right) return false;
  const std::string_view first = left.as_string();
  const std::string_view second = right.as_string();
  // Digits of equal width, such as identifiers that a double cannot hold, have the same order either way.
  const auto is_digits = [](std::string_view text) { return text.find_first_not_of("0123456789") == text.npos; };
  if (first.size() == second.size() && is_digits(first) && is_digits(second)) return false;
  const auto first_number = parse_decimal_text(first);
  const auto second_number = parse_decimal_text(second);
  return !first_number || !second_number || (*first_number <=> *second_number) != (first <=> second);
}

}  // namespace

const Node* find_numeric_literal(const Node& node) {
  if (node.op == Op::constant) return looks_numeric(node.value) ? &node : nullptr;
  if (node.op != Op::list && node.op != Op::fallback && node.op != Op::choose) return nullptr;
  for (const Node& operand : std::span(node.operands).subspan(node.op == Op::choose ? 1 : 0)) {
    if (const Node* literal = find_numeric_literal(operand)) return literal;
  }
  return nullptr;
}

std::optional<bool> compare_values(Op op, const Json& left, const Json& right) {
  if (op == Op::equal || op == Op::not_equal) return (left == right) == (op == Op::equal);
  const bool are_numbers = left.is_number() && right.is_number();
  if (!are_numbers && !(left.is_string() && right.is_string())) return std::nullopt;
  const auto order = are_numbers ? Json::compare_numbers(left, right) : left.as_string() <=> right.as_string();
  if (std::is_eq(order)) return op == Op::less_equal || op == Op::greater_equal;
  return std::is_lt(order) == (op == Op::less || op == Op::less_equal);
}

bool evaluate_comparison(const Node& node, Op op, const Json& left, const Json& right, Budget& budget) {
  if (left.kind() == right.kind()) budget.charge_traversal(node, right);
  const auto result = compare_values(op, left, right);
  if (!result) {
    throw_expression_error(
        node, std::format("cannot order {} and {}", Type(get_kind(left)).describe(), Type(get_kind(right)).describe()));
  }
  if (op == Op::equal || op == Op::not_equal || !left.is_string()) return *result;
  budget.charge(node, 2 * operation_cost);
  // Only a stored definition can order against a numeric literal, and it keeps its meaning.
  if (has_ambiguous_order(left, right) && std::ranges::none_of(node.operands, find_numeric_literal)) {
    throw_expression_error(node,
                           "these strings hold numbers, whose order as text may differ from their order as numbers: "
                           "convert them with `double(…)`");
  }
  return *result;
}

Json find_extremum(const Node& node, std::span<const Json> items, Budget& budget) {
  budget.charge(node, items.size() * operation_cost);
  const Op op = node.op == Op::min ? Op::less : Op::greater;
  const Json* extremum = items.data();
  for (const Json& item : items) {
    if (evaluate_comparison(node, op, item, *extremum, budget)) extremum = &item;
  }
  return *extremum;
}

}  // namespace stepwell::workflows
