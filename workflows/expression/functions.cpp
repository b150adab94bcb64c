#include "expression/functions.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <re2/re2.h>

#include <stepwell/base/text.hpp>

#include "expression/numbers.hpp"
#include "expression/ordering.hpp"
#include "expression/unicode.hpp"

namespace stepwell::workflows {
namespace {

// In the budget's unit.
constexpr std::size_t pattern_cost = 4096;       ///< for each instruction of a pattern compiled during a run
constexpr std::size_t case_conversion_cost = 3;  ///< for each byte: the most that it can grow to

constexpr unsigned container_kinds = Kind::list | Kind::object;
constexpr unsigned convertible_kinds = Kind::number | Kind::string;

/// In the order of `Op`.
constexpr Builtin builtins[] = {
    {"size", Op::size, 1, 1, Kind::string | container_kinds, Kind::none, Kind::integer, "value.size()"},
    {"contains", Op::contains, 2, 2, Kind::string | Kind::list, Kind::string, Kind::boolean, "text.contains(part)"},
    {"startsWith", Op::starts_with, 2, 2, Kind::string, Kind::string, Kind::boolean, "text.startsWith(part)"},
    {"endsWith", Op::ends_with, 2, 2, Kind::string, Kind::string, Kind::boolean, "text.endsWith(part)"},
    {"matches", Op::matches, 2, 2, Kind::string, Kind::string, Kind::boolean, "text.matches(pattern)"},
    {"join", Op::join, 1, 2, Kind::list, Kind::string, Kind::string, "list.join(separator)"},
    {"sum", Op::sum, 1, 1, Kind::list, Kind::none, Kind::any, "list.sum()"},
    {"min", Op::min, 1, 1, Kind::list, Kind::none, Kind::any, "[a, b].min()"},
    {"max", Op::max, 1, 1, Kind::list, Kind::none, Kind::any, "[a, b].max()"},
    {"trim", Op::trim, 1, 1, Kind::string, Kind::none, Kind::string, "text.trim()"},
    {"lower", Op::lower, 1, 1, Kind::string, Kind::none, Kind::string, "text.lower()"},
    {"upper", Op::upper, 1, 1, Kind::string, Kind::none, Kind::string, "text.upper()"},
    {"split", Op::split, 2, 2, Kind::string, Kind::string, Kind::list, "text.split(separator)"},
    {"replace", Op::replace, 3, 3, Kind::string, Kind::string, Kind::string, "text.replace(part, replacement)"},
    {"int", Op::to_integer, 1, 1, convertible_kinds, Kind::none, Kind::integer, "int(value)"},
    {"double", Op::to_double, 1, 1, convertible_kinds, Kind::none, Kind::number, "double(value)"},
    {"string", Op::to_string, 1, 1, Kind::any, Kind::none, Kind::string, "string(value)"},
    {"abs", Op::abs, 1, 1, Kind::number, Kind::none, Kind::any, "abs(number)"},
    {"round", Op::round, 2, 2, Kind::number, Kind::integer, Kind::any, "round(number, digits)"},
    {"toFixed", Op::to_fixed, 2, 2, Kind::number, Kind::integer, Kind::string, "toFixed(number, digits)"},
    {"map", Op::map, 3, 3, container_kinds, Kind::any, Kind::list, "list.map(x, x.field)"},
    {"filter", Op::filter, 3, 3, container_kinds, Kind::boolean, Kind::list, "list.filter(x, x.field > 0)"},
    {"all", Op::all, 3, 3, container_kinds, Kind::boolean, Kind::boolean, "list.all(x, x.field > 0)"},
    {"exists", Op::exists, 3, 3, container_kinds, Kind::boolean, Kind::boolean, "list.exists(x, x.field > 0)"}};

constexpr std::size_t get_builtin_index(Op op) { return std::to_underlying(op) - std::to_underlying(Op::size); }
static_assert(std::ranges::all_of(builtins, [](const Builtin& builtin) {
  return &builtin == &builtins[get_builtin_index(builtin.op)];
}));

/// Unlike `find`, this takes linear time on any input.
std::size_t find_substring(std::string_view text, std::string_view part) {
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : std::string_view::npos;
}

bool match_pattern(const Node& node, std::string_view text, std::string_view pattern, Budget& budget) {
  const re2::StringPiece subject(text.data(), text.size());
  if (node.pattern) return RE2::PartialMatch(subject, *node.pattern);
  budget.charge(node, pattern.size() * operation_cost);
  const RE2 compiled(std::string(pattern), RE2::Quiet);
  if (!compiled.ok()) throw_expression_error(node.operands[1], "this is not a valid pattern");
  budget.charge(node, compiled.ProgramSize() * pattern_cost);
  return RE2::PartialMatch(subject, compiled);
}

Json join_items(const Node& node, std::span<const Json> items, const Json& separator, Budget& budget) {
  std::string text;
  for (const Json& item : items) {
    if (&item != items.data()) append_as_text(node, text, separator, budget);
    append_as_text(node, text, item, budget);
  }
  return text;
}

Json::Items split_text(const Node& node, std::string_view text, std::string_view separator, Budget& budget) {
  if (separator.empty()) throw_expression_error(node.operands[1], "the string to search for is empty");
  Json::Items parts;
  while (true) {
    budget.charge(node, 3 * operation_cost);  // The item, and the header of its string.
    const std::size_t end = find_substring(text, separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + separator.size());
  }
}

Json call_string_function(const Node& node, std::string_view text, std::span<const Json> arguments, Budget& budget) {
  const std::string_view part = arguments.empty() ? "" : arguments[0].as_string();
  switch (node.op) {
    case Op::size:
      return count_characters(text);
    case Op::trim:
      return trim_white_space(text);
    case Op::lower:
    case Op::upper:
      budget.charge(node, text.size() * case_conversion_cost);
      return node.op == Op::lower ? convert_to_lower_case(text) : convert_to_upper_case(text);
    case Op::starts_with:
      return text.starts_with(part);
    case Op::ends_with:
      return text.ends_with(part);
    case Op::matches:
      return match_pattern(node, text, part, budget);
    case Op::split:
      return Json::array(split_text(node, text, part, budget));
    case Op::replace:
      return join_items(node, split_text(node, text, part, budget), arguments[1], budget);
    default:
      return find_substring(text, part) != std::string_view::npos;
  }
}

}  // namespace

std::span<const Builtin> get_builtins() { return builtins; }

const Builtin& get_builtin(Op op) { return builtins[get_builtin_index(op)]; }

bool contains_element(const Node& node, const Json& container, const Json& element, Budget& budget) {
  budget.charge_traversal(node, element);
  if (container.is_object()) return element.is_string() && container.find(element.as_string()) != nullptr;
  return std::ranges::any_of(container.items(), [&](const Json& item) {
    budget.charge_traversal(node, item);
    return item == element;
  });
}

void append_as_text(const Node& node, std::string& text, const Json& value, Budget& budget) {
  budget.charge_traversal(node, value);
  if (value.is_string()) {
    text += value.as_string();
  } else if (value.is_number() && !budget.is_for_key) {
    text += value.text();
  } else {
    value.dump_to(text);
  }
}

Json call_builtin(const Node& node, const Json& receiver, std::span<const Json> arguments, Budget& budget) {
  const Builtin& builtin = get_builtin(node.op);
  expect_kind(node.operands[0], receiver, builtin.receiver_kinds);
  if (node.op == Op::contains && receiver.is_array()) return contains_element(node, receiver, arguments[0], budget);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    expect_kind(node.operands[i + 1], arguments[i], builtin.argument_kinds);
  }
  budget.charge(node, receiver.string_or("").size());
  switch (node.op) {
    case Op::join:
      return join_items(node, receiver.items(), arguments.empty() ? Json("") : arguments[0], budget);
    case Op::sum:
      return sum_numbers(node, receiver.items(), budget);
    case Op::min:
    case Op::max:
      if (receiver.size() == 0) throw_expression_error(node, "the list is empty: give a fallback with `??`");
      return find_extremum(node, receiver.items(), budget);
    case Op::to_integer:
      return convert_to_integer(node, receiver);
    case Op::to_double:
      return convert_to_double(node, receiver);
    case Op::to_string:
      return join_items(node, std::span(&receiver, 1), {}, budget);
    case Op::abs:
      return std::signbit(receiver.as_number()) ? calculate_arithmetic(node, Op::subtract, 0, receiver, budget)
                                                : receiver;
    case Op::round:
      return round_number(node, receiver, arguments[0], budget);
    case Op::to_fixed:
      return format_fixed(node, receiver, arguments[0], budget);
    default:
      if (node.op == Op::size && !receiver.is_string()) return receiver.size();
      return call_string_function(node, receiver.as_string(), arguments, budget);
  }
}

}  // namespace stepwell::workflows
