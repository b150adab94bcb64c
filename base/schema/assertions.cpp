// The keywords that apply to one kind of value.
#include <algorithm>
#include <charconv>
#include <format>
#include <unordered_map>

#include <stepwell/base/text.hpp>

#include "schema/checker.hpp"

namespace stepwell::schema {
namespace {

/// The magnitude of a number as `digits` × 10^`exponent`, with the fewest digits that round-trip.
struct Decimal {
  std::uint64_t digits = 0;
  int exponent = 0;

  explicit Decimal(const Json& number) {
    if (number.is_integer()) {
      digits = number.to_uint() ? *number.to_uint() : 0 - static_cast<std::uint64_t>(number.as_int());
      return;
    }
    char text[32];
    char* const end =
        std::to_chars(text, std::end(text), std::abs(number.as_number()), std::chars_format::scientific).ptr;
    const char* const e = std::find(text, end, 'e');
    std::from_chars(e + (e[1] == '+' ? 2 : 1), end, exponent);
    digits = text[0] - '0';
    for (const char* digit = text + 2; digit < e; ++digit, --exponent) digits = digits * 10 + (*digit - '0');
  }
};

/// In decimal, as the numbers were written: in binary, 19.99 is no multiple of 0.01.
bool is_multiple(Decimal value, Decimal step) {
  if (value.digits == 0) return true;
  for (; value.exponent < step.exponent; ++value.exponent, value.digits /= 10) {
    if (value.digits % 10 != 0) return false;
  }
  __uint128_t rest = value.digits % step.digits;
  for (; value.exponent > step.exponent && rest != 0; --value.exponent) rest = rest * 10 % step.digits;
  return rest == 0;
}

bool satisfies_bound(const Bound& bound, const Json& number) {
  const auto order = Json::compare_numbers(number, *bound.limit);
  return std::is_eq(order) ? !bound.exclusive : std::is_lt(order) == bound.upper;
}

/// Returns the indexes of the first duplicate item, and of its earlier occurrence.
std::optional<std::pair<std::size_t, std::size_t>> find_duplicate(std::span<const Json> items) {
  constexpr std::size_t max_unindexed_count = 16;
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::size_t first = items.size() <= max_unindexed_count
                                  ? std::find(items.begin(), items.end(), items[i]) - items.begin()
                                  : positions.emplace(items[i].canonical(), i).first->second;
    if (first != i) return std::pair(i, first);
  }
  return std::nullopt;
}

std::string format_count_error(const Range& range, std::string_view unit, std::size_t count) {
  return std::format("expected {}, found {}", format_range(range, unit), count);
}

}  // namespace

bool Checker::check_keywords(const Node& node, const Json& value, EvaluatedSet* evaluated) {
  if (node.nullable && value.is_null()) return true;
  if ((node.possible_kinds & get_kind(value)) == 0) {
    const char* keyword = node.choices ? "enum" : node.constant != nullptr ? "const" : "type";
    return report_error(keyword, [&] { return format_mismatch(format_allowed(node), value); });
  }
  if (value.kind() == Json::Kind::real && (node.possible_kinds & to_kind_mask(Json::Kind::real)) == 0)
    needs_normalization_ = true;
  if (node.constant != nullptr && value != *node.constant) {
    return report_error("const", [&] { return format_choice_error({node.constant, 1}, value); });
  }
  if (node.choices && !node.choices->contains(value)) {
    return report_error("enum", [&] { return format_choice_error(node.choices->values(), value); });
  }

  const bool is_object = node.object && value.is_object();
  const bool is_array = node.array && value.is_array();
  const bool has_unevaluated_rule =
      is_object ? node.object->unevaluated != nullptr : is_array && node.array->unevaluated != nullptr;
  EvaluatedSet local_evaluated;
  if (has_unevaluated_rule) local_evaluated.resize(value.size());
  EvaluatedSet* const target_evaluated = has_unevaluated_rule ? &local_evaluated : evaluated;

  bool ok = true;
  if (is_object) ok = check_object(node, value, target_evaluated);
  if (is_array) ok = check_array(*node.array, value, target_evaluated);
  if (node.string && value.is_string()) ok = check_string(*node.string, value);
  if (value.is_number()) ok = check_number(node, value);
  if (should_stop(ok, ok) || (node.logic && should_stop(ok, check_logic(node, value, target_evaluated)))) return false;
  if (!has_unevaluated_rule) return ok;
  if (evaluated != nullptr) evaluated->assign(evaluated->size(), true);
  return check_unevaluated(node, value, local_evaluated) && ok;
}

bool Checker::check_number(const Node& node, const Json& value) {
  bool ok = true;
  for (const Bound& bound : node.bounds) {
    if (!satisfies_bound(bound, value))
      ok = report_error(bound.keyword, [&] { return format_mismatch(format_bounds(node), value); });
  }
  if (node.multiple_of != nullptr && !is_multiple(Decimal(value), Decimal(*node.multiple_of))) {
    ok =
        report_error("multipleOf", [&] { return format_mismatch("a multiple of " + node.multiple_of->dump(), value); });
  }
  return ok;
}

bool Checker::check_string(const StringRules& rules, const Json& value) {
  const std::string_view text = value.as_string();
  bool ok = true;
  // A character takes one to four bytes, so most strings need no counting.
  if (text.size() > rules.length.max || text.size() / 4 < rules.length.min) {
    if (const std::size_t length = count_characters(text); !rules.length.contains(length)) {
      ok = report_error(length < rules.length.min ? "minLength" : "maxLength", [&] {
        return std::format("{}: {}", format_count_error(rules.length, "character", length), format_value(value));
      });
    }
  }
  if (rules.format != nullptr && !rules.format->accepts(text)) {
    ok = report_error("format", [&] { return format_mismatch(rules.format->description, value); });
  }
  if (rules.pattern && !rules.pattern->matches_text(text)) {
    ok = report_error("pattern", [&] {
      return format_mismatch(
          "a match for the pattern " + escape_control_characters(truncate_with_ellipsis(rules.pattern->source(), 300)),
          value);
    });
  }
  return ok;
}

bool Checker::check_array(const ArrayRules& rules, const Json& value, EvaluatedSet* evaluated) {
  const auto items = value.items();
  Range size = rules.size;
  const bool closed = rules.rest != nullptr && rules.rest->possible_kinds == 0;
  if (closed) size.max = std::min(size.max, rules.prefix.size());
  bool ok = size.contains(items.size()) || report_error(items.size() < size.min ? "minItems" : "maxItems",
                                                        [&] { return format_count_error(size, "item", items.size()); });
  const std::size_t covered =
      rules.rest != nullptr && !closed ? items.size() : std::min(items.size(), rules.prefix.size());
  for (std::size_t i = 0; i < covered; ++i) {
    if (should_stop(ok, check_child(i < rules.prefix.size() ? *rules.prefix[i] : *rules.rest, items[i], i)))
      return false;
    if (evaluated != nullptr) (*evaluated)[i] = true;
  }
  if (const auto repeat = rules.unique ? find_duplicate(items) : std::nullopt) {
    const auto make_message = [&] {
      return std::format("{} repeats item {}; the items must all differ", format_value(items[repeat->first]),
                         repeat->second);
    };
    ok = report_error("uniqueItems", make_message, repeat->first);
  }
  return (rules.contains == nullptr || check_contains(rules, value, evaluated)) && ok;
}

bool Checker::check_contains(const ArrayRules& rules, const Json& value, EvaluatedSet* evaluated) {
  std::size_t matches = 0;
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (!accepts(*rules.contains, value[i])) continue;
    ++matches;
    if (evaluated != nullptr) (*evaluated)[i] = true;
  }
  return rules.matches.contains(matches) || report_error("contains", [&] {
           return std::format("expected {} matching {}, found {}", format_range(rules.matches, "item"),
                              format_value(*rules.contains->source), matches);
         });
}

bool Checker::check_object(const Node& node, const Json& value, EvaluatedSet* evaluated) {
  const ObjectRules& rules = *node.object;
  const auto members = value.members();
  bool ok = rules.size.contains(members.size()) ||
            report_error(members.size() < rules.size.min ? "minProperties" : "maxProperties",
                         [&] { return format_count_error(rules.size, "key", members.size()); });
  std::size_t required = 0;
  std::size_t defaults = 0;
  std::size_t next = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Json::Member& member = members[i];
    // Members mostly come in the schema's order.
    const bool in_order = next < rules.properties.size() && rules.properties[next].name == member.key;
    const Property* property = in_order ? &rules.properties[next] : rules.find(member.key);
    if (property != nullptr) {
      next = property - rules.properties.data() + 1;
      required += property->required ? 1 : 0;
      defaults += !property->required && property->node->default_value != nullptr ? 1 : 0;
    }
    const bool covered = rules.for_each_rule(
        member.key, property, [&](const Node& rule) { ok = check_member(node, rule, value, member) && ok; });
    if (should_stop(ok, rules.names == nullptr || check_name(*rules.names, member.key))) return false;
    if (covered && evaluated != nullptr) (*evaluated)[i] = true;
  }
  if (defaults != rules.defaults) needs_normalization_ = true;
  if (required != rules.required.size() && should_stop(ok, check_required(rules, value))) return false;
  return check_dependents(rules, value, evaluated) && ok;
}

bool Checker::check_member(const Node& node, const Node& rule, const Json& object, const Json::Member& member) {
  if (rule.possible_kinds != 0) return check_child(rule, member.value, member.key);
  const char* keyword = &rule == node.object->unevaluated ? "unevaluatedProperties" : "additionalProperties";
  return report_error(keyword, [&] { return format_unknown_key(node, object, member.key); }, member.key);
}

bool Checker::check_name(const Node& names, std::string_view key) {
  const Json& name = retain_value(key);
  if (accepts(names, name)) return true;
  const auto make_message = [&] {
    std::vector<Fault> errors;
    collect_errors(names, name, errors);
    return "this key is not allowed: " + errors.at(0).message;
  };
  return report_error("propertyNames", make_message, key);
}

bool Checker::check_required(const ObjectRules& rules, const Json& value) {
  bool ok = true;
  for (const Json& name : rules.required) {
    if (value.find(name.as_string()) != nullptr) continue;
    const auto make_message = [&] {
      const Property* property = rules.find(name.as_string());
      return "is missing; expected " + (property != nullptr ? format_allowed(*property->node) : format_kinds(any_kind));
    };
    if (should_stop(ok, report_error("required", make_message, name.as_string()))) return false;
  }
  return ok;
}

bool Checker::check_dependents(const ObjectRules& rules, const Json& value, EvaluatedSet* evaluated) {
  bool ok = true;
  for (const Json::Member* dependent : rules.dependent_keys) {
    if (value.find(dependent->key) == nullptr) continue;
    for (const Json& name : dependent->value.items()) {
      if (value.find(name.as_string()) != nullptr) continue;
      const auto make_message = [&] { return "is missing; it is needed with " + format_value(dependent->key); };
      ok = report_error("dependentRequired", make_message, name.as_string());
    }
  }
  for (const Property& dependent : rules.dependent_schemas) {
    if (value.find(dependent.name) != nullptr && should_stop(ok, check(*dependent.node, value, evaluated)))
      return false;
  }
  return ok;
}

bool Checker::check_unevaluated(const Node& node, const Json& value, const EvaluatedSet& evaluated) {
  bool ok = true;
  for (std::size_t i = 0; i < evaluated.size(); ++i) {
    if (evaluated[i]) continue;
    const bool is_valid = value.is_array() ? check_child(*node.array->unevaluated, value[i], i)
                                           : check_member(node, *node.object->unevaluated, value, value.members()[i]);
    if (should_stop(ok, is_valid)) return false;
  }
  return ok;
}

}  // namespace stepwell::schema
