#include "expression/numeric_misuse.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "expression/numbers.hpp"
#include "expression/ordering.hpp"

namespace stepwell::workflows {
namespace {

std::string get_excerpt(SourceRange range) { return truncate_with_ellipsis(trim(range.get_text()), 80); }

}  // namespace

bool may_truncate(const Node& node) {
  const auto dividend = node.operands[0].value.to_int();
  const auto divisor = node.operands[1].value.to_int();
  return !(dividend && divisor > 0 && *dividend % *divisor == 0);
}

void NumericMisuse::reject_quotient(const Node* quotient) {
  if (is_stored_ || quotient == nullptr) return;
  const SourceRange from_operator{quotient->range.source, quotient->focus.begin, quotient->range.end};
  diagnostics_.report_error(
      quotient->focus,
      std::format("{} truncates{}, but its result is scaled or used as a `number`", quote(get_excerpt(quotient->range)),
                  quotient->kinds == Kind::integer ? " to an integer" : " if both sides are integers"),
      std::format("write `double({}) {}` to keep the fraction, or `int({})` to discard it",
                  get_excerpt(quotient->operands[0].range), get_excerpt(from_operator), get_excerpt(quotient->range)));
}

void NumericMisuse::check_operands(Type left, Type right) {
  if (right.get_kinds() == Kind::number) reject_quotient(left.get_quotient());
  if (left.get_kinds() == Kind::number) reject_quotient(right.get_quotient());
}

void NumericMisuse::check_ordering(const Node& node) {
  if (is_stored_) return;
  for (const Node& operand : node.operands) {
    const Node* literal = find_numeric_literal(operand);
    if (literal == nullptr) continue;
    std::string hint = "convert each string with `double(…)`, and write the number without quotes";
    const std::string_view text = literal->value.as_string();
    if (literal == &operand && is_comparison(node.op) && parse_decimal_text(text)) {
      const bool is_left = literal == node.operands.data();
      const std::string converted = std::format("double({})", get_excerpt(node.operands[is_left ? 1 : 0].range));
      hint = std::format("write `{} {} {}`", is_left ? text : converted, node.focus.get_text(),
                         is_left ? converted : text);
    }
    if (text.size() == 4 && text.find_first_not_of("0123456789") == std::string_view::npos) {
      hint += std::format("; for a date, write `'{}-01-01'`", text);
    }
    diagnostics_.report_error(
        literal->range,
        std::format("{} is a string, and strings are ordered as text: '1000' is less than '9'", quote(text)),
        std::move(hint));
    return;
  }
}

}  // namespace stepwell::workflows
