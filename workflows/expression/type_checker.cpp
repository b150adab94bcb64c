#include "expression/type_checker.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

#include "expression/functions.hpp"
#include "types/assignability.hpp"

namespace stepwell::workflows {
namespace {

/// A hint that says where the predefined `name` is in scope; empty for any other name.
std::string describe_name_scope(std::string_view name) {
  if (name == "item" || name == "index") {
    return "it exists inside a step with `for_each`, under the name that `as` gives, but not in that step's own `if`";
  }
  if (name == "previous" || name == "round") return "it exists inside a step with `repeat`";
  if (name == "output") return "it exists in an agent's `checks`, in `until` and in `undo`";
  if (name == "input" || name == "context" || name == "run")
    return "runs share servers and providers, which see only `env` and `secrets`";
  if (name == "args") {
    return "it exists in an agent or a tool, but never in a command line, `cwd` or header: a command gets its "
           "arguments as JSON on stdin, or through `env`";
  }
  return "";
}

std::string quote_source(const Node& node) { return quote(trim(node.range.get_text())); }

std::string make_member_hint(const Node& member, Type object) {
  const bool is_step_output = member.operands[0].op == Op::step;
  if (is_step_output && (member.name == "output" || member.name == "outputs"))
    return "`steps.NAME` is the output itself";
  if (member.name == "length" || member.name == "size") return "write `.size()`";
  if (!object->fields.empty()) return suggest_choice(member.name, list_keys(object->fields));
  if (object.may_be(Kind::object)) return "declare its fields under `input`, or pass them in `with`";
  if (object.may_be(Kind::list)) return "take an item with `[0]`, or the field of each with `.map(x, x.field)`";
  return is_step_output && object.may_be(Kind::string) ? "a step with no `output` type yields text" : "";
}

/// The type of `errors.NAME.items`.
Type get_item_errors_type() {
  static const TypeNode item{
      .kinds = Kind::object,
      .fields = {{"index", {Kind::integer}}, {"code", {Kind::string}}, {"message", {Kind::string}}},
      .is_closed = true};
  static const TypeNode items{.kinds = Kind::list, .item = Type(item)};
  return Type(items);
}

/// The type of `abs`, `round` or `sum` of `number`, which keep an integer an integer.
Type get_numeric_result_type(Type number) {
  const bool is_known = number.get_kinds() == Kind::integer || number.get_kinds() == Kind::number;
  return (is_known ? Type(number.get_kinds()) : Type()).with_quotient(number.get_quotient());
}

}  // namespace

void ExpressionTypeChecker::bind(std::string_view name, Type type) { names_.push_back({name, type, ++binding_count_}); }

void ExpressionTypeChecker::bind_round(Type output) {
  bind("round", Kind::integer);
  bind("previous", output.or_null());
  narrowing_.link_rounds(binding_count_ - 1, binding_count_);
}

Type ExpressionTypeChecker::check(const Expression& expression, Type expected) {
  return expression ? check(*expression.get_root(), expected) : Type();
}

bool ExpressionTypeChecker::reads_only_optional_values(const Expression& expression) {
  if (!expression || (expression.get_root()->op != Op::text && expression.get_root()->op != Op::list)) return false;
  auto parts = expression.get_root()->operands | std::views::filter(std::not_fn(&Node::is_constant));
  return !parts.empty() &&
         std::ranges::all_of(parts, [this](const Node& part) { return check(part, {}).is_optional(); });
}

void ExpressionTypeChecker::check_and_assume(const Expression& condition) {
  check(condition, Kind::boolean);
  if (condition) narrowing_.assume(*condition.get_root(), true);
}

void ExpressionTypeChecker::assume_failed(const Expression& condition) {
  if (condition) narrowing_.assume(*condition.get_root(), false);
}

Type ExpressionTypeChecker::report_error(SourceRange range, std::string message, std::string hint) {
  diagnostics_.report_error(range, std::move(message), std::move(hint));
  return {};
}

Type ExpressionTypeChecker::report_null(const Node& path, std::string_view reason, const Node& full_path) {
  return report_error(path.range, std::format("{} {}", quote_source(path), reason),
                      std::format("write `{} ?? FALLBACK`, or guard it with `{} != null`",
                                  truncate_with_ellipsis(full_path.range.get_text(), 80),
                                  truncate_with_ellipsis(path.range.get_text(), 80)));
}

Type ExpressionTypeChecker::check(const Node& node, Type expected, NullMode mode) {
  const std::size_t error_count = diagnostics_.get_error_count();
  const Type type =
      infer(node, expected, mode == NullMode::strict && expected.is_nullable() ? NullMode::nullable : mode);
  // These operators check their operands against `expected`.
  const bool parts_checked = node.op == Op::choose || node.op == Op::fallback ||
                             (node.op == Op::list && expected.may_be(Kind::list)) ||
                             (node.op == Op::object && expected.may_be(Kind::object));
  if (!parts_checked && !check_assignable(node, type, expected)) return {};
  if (node.is_constant && diagnostics_.get_error_count() == error_count) validate_constant(node, expected);
  return type;
}

Type ExpressionTypeChecker::check_with_assumption(const Node& condition, bool truth, const Node& node, Type expected,
                                                  NullMode mode) {
  const ScopeGuard scope(*this);
  narrowing_.assume(condition, truth);
  return check(node, expected, mode);
}

bool ExpressionTypeChecker::check_assignable(const Node& node, Type actual, Type expected) {
  auto found = find_mismatch(actual, expected);
  if (!found) {
    misuse_.reject_quotient(find_quotient_given_as_number(actual, expected));
    return true;
  }
  if (node.op == Op::text && !expected.may_be(Kind::string)) {
    found->hint = "text around ${{ … }} makes a string: put the whole value in one expression";
  }
  report_error(node.range, std::move(found->message), std::move(found->hint));
  return false;
}

void ExpressionTypeChecker::validate_constant(const Node& constant, Type expected) {
  if (constant.value.is_null()) return;
  if (const auto& choices = expected->choices; !choices.empty()) {
    if (!std::ranges::contains(choices, constant.value)) {
      report_error(constant.range, quote(constant.value.text()) + " is not allowed here",
                   suggest_choice(constant.value.text(), expected->list_choice_names()));
      return;
    }
  }
  const Schema* schema = types_.get_validator(expected);
  if (schema == nullptr) return;
  for (const Fault& error : schema->conform(constant.value).faults) {
    report_error(constant.range, format_validation_error(error));
  }
}

Type ExpressionTypeChecker::infer(const Node& node, Type expected, NullMode mode) {
  const auto& operands = node.operands;
  switch (node.op) {
    case Op::invalid:
      return {};
    case Op::constant:
      return Type(get_kind(node.value)).or_null(node.value.is_null());
    case Op::variable:
    case Op::secret:
      if (std::ranges::contains(names_, "env", &Binding::name)) return Kind::string;
      return report_error(
          node.range, quote_source(node) + " cannot be read here",
          "`env` and `secrets` are only for how a tool, server or provider is reached; pass other values as "
          "input or context");
    case Op::list:
      return infer_list(node, expected);
    case Op::object:
      return infer_object(node, expected);
    case Op::text:
      for (const Node& part : operands) check(part, {});
      return Kind::string;
    case Op::logical_not:
      check(operands[0], Kind::boolean);
      return Kind::boolean;
    case Op::logical_and:
    case Op::logical_or:
      check(operands[0], Kind::boolean);
      check_with_assumption(operands[0], node.op == Op::logical_and, operands[1], Kind::boolean);
      return Kind::boolean;
    case Op::choose: {
      check(operands[0], Kind::boolean);
      const Type if_true = check_with_assumption(operands[0], true, operands[1], expected, mode);
      return types_.join(if_true, check_with_assumption(operands[0], false, operands[2], expected, mode));
    }
    case Op::fallback:
      return infer_fallback(node, expected, mode);
    case Op::negate:
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide:
    case Op::remainder:
      return infer_arithmetic(node);
    default:
      if (is_comparison(node.op) || node.op == Op::in) return infer_comparison(node);
      return narrowing_.refine_type(node, infer_path(node, mode, node), types_);
  }
}

Type ExpressionTypeChecker::infer_name(const Node& node) {
  const auto found =
      std::find_if(names_.rbegin(), names_.rend(), [&](const Binding& n) { return n.name == node.name; });
  if (found != names_.rend()) {
    node.binding = found->binding;
    return found->type;
  }
  if (const std::string hint = describe_name_scope(node.name); !hint.empty()) {
    return report_error(node.range, quote(node.name) + " has no value here", hint);
  }
  std::vector<std::string> known{"steps", "errors"};
  for (const Binding& each : names_) known.emplace_back(each.name);
  const auto closest = find_closest_match(node.name, known);
  return report_error(node.range, "unknown name " + quote(node.name),
                      closest
                          ? "did you mean " + quote(*closest) + "?"
                          : std::format("write '{0}' in quotes for text, or a path such as `input.{0}` or `steps.{0}`",
                                        truncate_with_ellipsis(node.name, 80)));
}

Type ExpressionTypeChecker::infer_step(const Node& node, NullMode mode, const Node& full_path) {
  const auto output = outputs_.find(node.step);
  // Only a step in a cycle is not yet checked.
  if (output == outputs_.end()) return {};
  if (narrowing_.has_run(*node.step)) return output->second;
  if (mode != NullMode::strict) return output->second.or_null();
  const bool may_fail = node.step->on_error == OnError::continue_run;
  const char* cause = !may_fail ? "is skipped" : node.step->condition ? "is skipped or fails" : "fails";
  report_null(node, std::format("is null when the step {}", cause), full_path);
  return output->second;
}

Type ExpressionTypeChecker::infer_step_error(const Node& node) {
  static const TypeNode type_node{
      .kinds = Kind::object, .fields = {{"code", {Kind::string}}, {"message", {Kind::string}}}, .is_closed = true};
  if (continues_on_item_error(*node.step)) {
    // A step that fails as a whole, as by its timeout, has no `items`.
    const bool may_fail = node.step->on_error == OnError::continue_run;
    TypeNode with_items = type_node;
    with_items.fields["items"] = {get_item_errors_type(),
                                  may_fail ? Field::Presence::optional : Field::Presence::required};
    return types_.add_node(std::move(with_items)).or_null();
  }
  if (node.step->on_error == OnError::continue_run || !outputs_.contains(node.step)) return Type(type_node).or_null();
  return report_error(node.range, quote_source(node) + " is never set", "give the step `on_error: continue`");
}

Type ExpressionTypeChecker::infer_item_errors(const Node& node) {
  if (continues_on_item_error(*node.step)) return get_item_errors_type();
  return report_error(node.range, quote_source(node) + " is never set",
                      "give the step `for_each` and `on_item_error: continue`");
}

Type ExpressionTypeChecker::infer_list(const Node& node, Type expected) {
  Type item = Kind::none;
  for (const Node& operand : node.operands) item = types_.join(item, check(operand, expected.get_item_type()));
  return types_.make_list_type(item);
}

Type ExpressionTypeChecker::infer_object(const Node& node, Type expected) {
  TypeNode type_node{.kinds = Kind::object, .is_closed = true};
  std::vector<std::string> misspelled_fields;
  for (std::size_t i = 0; i < node.operands.size(); i += 2) {
    const Node& key = node.operands[i];
    if (!key.is_constant) {
      check(key, Kind::string);
      check(node.operands[i + 1], {});
      type_node.is_closed = false;
      continue;
    }
    const std::string name = key.value.text();
    if (expected->is_closed && expected->find_field(name) == nullptr) {
      const auto names = list_keys(expected->fields);
      report_error(key.range, "unknown field " + quote(name),
                   names.empty() ? "it takes no fields" : suggest_choice(name, names));
      misspelled_fields.push_back(find_closest_match(name, names).value_or(""));
    }
    type_node.fields[name] = {check(node.operands[i + 1], expected.get_member_type(name))};
  }
  for (const auto& [name, field] : expected->fields) {
    if (type_node.is_closed && field.presence == Field::Presence::required && type_node.find_field(name) == nullptr &&
        !std::ranges::contains(misspelled_fields, name)) {
      report_error(node.focus, "the field " + quote(name) + " is missing",
                   std::format("add `{}`: {}", truncate_with_ellipsis(name, 80), field.type.describe()));
    }
  }
  return types_.add_node(std::move(type_node));
}

Type ExpressionTypeChecker::infer_fallback(const Node& node, Type expected, NullMode mode) {
  const Node& second = node.operands[1];
  const Type first = check(node.operands[0], expected.or_null(), NullMode::null_safe).without_null();
  const ScopeGuard scope(*this);
  narrowing_.assume_null(node.operands[0]);
  const Type other = check(second, expected, std::max(mode, NullMode::nullable));
  if (first->choices.empty() || !second.is_constant || second.value.is_null()) return types_.join(first, other);
  return types_.join(first, types_.add_node({.kinds = other.get_kinds(), .choices = {second.value}}));
}

/// `input.first-name` parses as a subtraction.
bool ExpressionTypeChecker::is_hyphenated_field(const Node& node) {
  const Node& left = node.operands[0];
  const Node& right = node.operands.back();
  if (node.op != Op::subtract || left.op != Op::member || right.op != Op::name ||
      left.range.end + 1 != right.range.begin || std::ranges::contains(names_, right.name, &Binding::name)) {
    return false;
  }
  report_error(node.focus, "a hyphen after a field's name is a subtraction",
               std::format("write `{}['{}-{}']`", truncate_with_ellipsis(left.operands[0].range.get_text(), 80),
                           left.name, right.name));
  return true;
}

Type ExpressionTypeChecker::infer_arithmetic(const Node& node) {
  if (is_hyphenated_field(node)) return {};
  const unsigned allowed = node.op == Op::add ? Kind::number | Kind::string | Kind::list : Kind::number;
  const Type left = check(node.operands[0], allowed);
  const Type right = node.op == Op::negate ? left : check(node.operands[1], allowed);
  if (!left.may_be(right.get_kinds())) {
    return report_error(node.focus, std::format("cannot add {} to {}", right.describe(), left.describe()),
                        "to build text, write it around the values: `${{ a }} and ${{ b }}`");
  }
  const unsigned common = left.get_kinds() & right.get_kinds() & allowed;
  if (common == Kind::string) return Kind::string;
  if (common == Kind::list) return types_.make_list_type(types_.join(left.get_item_type(), right.get_item_type()));
  const bool is_real = left.get_kinds() == Kind::number || right.get_kinds() == Kind::number;
  const Node* quotient = left.get_quotient() != nullptr ? left.get_quotient() : right.get_quotient();
  if (is_real || node.op == Op::multiply) misuse_.reject_quotient(std::exchange(quotient, nullptr));
  if (!is_real && node.op == Op::divide && may_truncate(node)) quotient = &node;
  if (!is_real && (left.get_kinds() != Kind::integer || right.get_kinds() != Kind::integer))
    return Type().with_quotient(quotient);
  if (!diagnostics_.is_muted && node.kinds != Kind::number) node.kinds = is_real ? Kind::number : Kind::integer;
  return Type(is_real ? Kind::number : Kind::integer).with_quotient(quotient);
}

Type ExpressionTypeChecker::infer_comparison(const Node& node) {
  const Node& left = node.operands[0];
  const Node& right = node.operands[1];
  if (node.op == Op::in) {
    check_membership(check(right, Kind::list | Kind::object), right, left);
  } else if (node.op == Op::equal || node.op == Op::not_equal) {
    const Type a = check(left, {}, NullMode::nullable);
    check_equality(left, a, right, check(right, {}, NullMode::nullable));
  } else {
    const Type a = check(left, Kind::number | Kind::string);
    const Type b = check(right, Kind::number | Kind::string);
    if (a.may_be(b.get_kinds())) {
      misuse_.check_operands(a, b);
      misuse_.check_ordering(node);
    } else {
      report_error(node.focus, std::format("cannot order {} and {}", a.describe(), b.describe()),
                   "convert the string with `double(…)`");
    }
  }
  return Kind::boolean;
}

void ExpressionTypeChecker::check_equality(const Node& node, Type type, const Node& other, Type other_type) {
  if (node.is_constant && !other.is_constant) return check_equality(other, other_type, node, type);
  misuse_.check_operands(type, other_type);
  node.choices = type.is_never_null() ? &type->choices : nullptr;
  if (node.op == Op::step && std::holds_alternative<Sleep>(node.step->body)) {
    report_error(node.range, quote_source(node) + " is always null, as a timer yields nothing",
                 "repeat the timer's own `if` instead");
  }
  if (type.get_kinds() == Kind::none || other_type.get_kinds() == Kind::none) return;
  const auto& choices = type->choices;
  if (other.is_constant && !choices.empty() && !std::ranges::contains(choices, other.value)) {
    report_error(other.range, std::format("{} is never {}", quote_source(node), quote(other.value.text())),
                 suggest_choice(other.value.text(), type->list_choice_names()));
  } else if (!types_overlap(type, other_type)) {
    report_error(other.range, std::format("{} never equals {}", type.describe(), other_type.describe()));
  }
}

void ExpressionTypeChecker::check_membership(Type container, const Node& container_node, const Node& item) {
  const Type type = check(item, {}, NullMode::nullable);
  if (container_node.op == Op::list && container_node.is_constant) {
    for (const Node& each : container_node.operands) check_equality(item, type, each, get_kind(each.value));
  } else if (container.get_kinds() == Kind::list || container.get_kinds() == Kind::object) {
    const Node item_node{.range = container_node.range};
    check_equality(item_node, container.get_kinds() == Kind::list ? container.get_item_type() : Kind::string, item,
                   type);
  }
}

Type ExpressionTypeChecker::infer_path(const Node& node, NullMode mode, const Node& full_path) {
  Type type;
  if (node.op == Op::name) {
    type = infer_name(node);
  } else if (node.op == Op::step) {
    type = infer_step(node, mode, full_path);
  } else if (node.op == Op::error) {
    type = infer_step_error(node);
  } else if (node.op == Op::item_errors) {
    type = infer_item_errors(node);
  } else if (!continues_path(node.op)) {
    return check(node, {}, mode);
  } else {
    const Node& from = node.operands[0];
    const std::size_t error_count = diagnostics_.get_error_count();
    const Type receiver = infer_path(from, mode == NullMode::null_safe ? mode : NullMode::strict, full_path);
    if (receiver.is_optional() && mode != NullMode::null_safe && diagnostics_.get_error_count() == error_count) {
      report_null(from, "may be null", full_path);
    }
    if (receiver.get_kinds() == Kind::none) return Type(Kind::none).or_null(mode == NullMode::null_safe);
    type =
        node.op == Op::member ? infer_member(node, receiver) : infer_index_or_call(node, receiver.without_null(), mode);
    if (mode == NullMode::null_safe) type = type.with_nullability_of(receiver);
  }
  return type.is_nullable() && narrowing_.is_non_null(node) ? type.without_null() : type;
}

Type ExpressionTypeChecker::infer_member(const Node& node, Type object) {
  const Node& from = node.operands[0];
  if (object.may_be(Kind::object)) {
    if (const Field* field = object->find_field(node.name)) return field->get_read_type();
    if (!object->is_closed) return object.get_member_type(node.name).as_unproven();
  }
  const std::string type_clause =
      object.may_be(Kind::object) ? "" : std::format(" is {}, which", object.without_null().describe());
  return report_error(node.focus,
                      std::format("{}{} has no field {}", quote_source(from), type_clause, quote(node.name)),
                      make_member_hint(node, object));
}

Type ExpressionTypeChecker::infer_index_or_call(const Node& node, Type receiver, NullMode mode) {
  const auto& operands = node.operands;
  const unsigned receiver_kinds =
      node.op == Op::index ? Kind::list | Kind::object : get_builtin(node.op).receiver_kinds;
  if (!check_assignable(operands[0], receiver, receiver_kinds)) receiver = {};
  if (node.op >= Op::map) return infer_comprehension(node, receiver);
  if (node.op == Op::index) {
    const unsigned key = (receiver.may_be(Kind::list) ? Kind::integer : Kind::none) |
                         (receiver.may_be(Kind::object) ? Kind::string : Kind::none);
    check(operands[1], Type(key).or_null(mode == NullMode::null_safe),
          mode == NullMode::null_safe ? mode : NullMode::strict);
    if (receiver.get_kinds() == Kind::list) return receiver.get_item_type();
    return receiver.get_kinds() == Kind::object && receiver->fields.empty() ? receiver.get_member_type("").as_unproven()
                                                                            : Type();
  }
  const Type result = infer_call(node, receiver);
  // On the left of `??`, the extremum of an empty list is null.
  return mode == NullMode::null_safe && (node.op == Op::min || node.op == Op::max) ? result.as_unproven() : result;
}

Type ExpressionTypeChecker::infer_call(const Node& node, Type receiver) {
  static const TypeNode numbers{.kinds = Kind::list, .item = Type(Kind::number)};
  static const TypeNode strings{.kinds = Kind::list, .item = Type(Kind::string)};
  static const TypeNode ordered{.kinds = Kind::list, .item = Type(Kind::number | Kind::string)};
  const auto& operands = node.operands;
  const Builtin& builtin = get_builtin(node.op);
  if (node.op == Op::contains && receiver.may_be(Kind::list)) {
    check_membership(receiver, operands[0], operands[1]);
  } else {
    for (const Node& argument : std::span(operands).subspan(1)) check(argument, builtin.argument_kinds);
  }
  switch (node.op) {
    case Op::sum:
      return check_assignable(operands[0], receiver, Type(numbers)) ? get_numeric_result_type(receiver.get_item_type())
                                                                    : Type();
    case Op::min:
    case Op::max:
      misuse_.check_ordering(node);
      if (!check_assignable(operands[0], receiver, Type(ordered)) || receiver.get_item_type().get_kinds() == Kind::none)
        return {};
      misuse_.check_operands(receiver.get_item_type(), receiver.get_item_type());
      return receiver.get_item_type();
    case Op::split:
      return Type(strings);
    case Op::abs:
      return get_numeric_result_type(receiver);
    case Op::round:
      misuse_.reject_quotient(receiver.get_quotient());
      return get_numeric_result_type(receiver.get_kinds());
    case Op::to_double:
    case Op::to_fixed:
      misuse_.reject_quotient(receiver.get_quotient());
      return builtin.result_kinds;
    default:
      return builtin.result_kinds;
  }
}

Type ExpressionTypeChecker::infer_comprehension(const Node& node, Type receiver) {
  const Node& body = node.operands[1];
  Type item = receiver.get_kinds() == Kind::list     ? receiver.get_item_type()
              : receiver.get_kinds() == Kind::object ? Kind::string
                                                     : Type();
  if (item.get_kinds() == Kind::none) item = {};
  const ScopeGuard scope(*this);
  // Numbered by depth, so that structurally equal comprehensions are the same term.
  const Node variable{.op = Op::name, .binding = -++comprehension_depth_};
  names_.push_back({node.name, item, variable.binding});
  const Type result = check(body, node.op == Op::map ? Type() : Kind::boolean);
  --comprehension_depth_;
  if (node.op == Op::map) return types_.make_list_type(result);
  if (node.op != Op::filter) return Kind::boolean;
  narrowing_.assume(body, true);
  return types_.make_list_type(
      narrowing_.refine_type(variable, narrowing_.is_non_null(variable) ? item.without_null() : item, types_));
}

}  // namespace stepwell::workflows
