// Evaluates expressions. An error message never contains a run-time value, which could be a secret.
#include <array>
#include <cstdlib>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

#include "expression/functions.hpp"
#include "expression/numbers.hpp"
#include "expression/ordering.hpp"

namespace stepwell::workflows {
namespace {

class Evaluator {
 public:
  explicit Evaluator(const Scope& scope) : scope_(scope) {}

  Json evaluate_root(const Node& node) {
    Json value = evaluate(node);
    // Containers share their elements, so one that is cheap to build can be too large to serialize.
    if (has_built_container_) budget_.charge_traversal(node, value);
    return value;
  }

 private:
  /// `is_null_safe` is set on the left of `??`: a path then yields null if any segment is null.
  Json evaluate(const Node& node, bool is_null_safe = false) {
    budget_.charge(node, operation_cost);
    if (node.is_constant) return node.value;
    const auto& operands = node.operands;
    if (continues_path(node.op)) {
      const Json receiver = evaluate(operands[0], is_null_safe);
      return is_null_safe && receiver.is_null() ? Json() : evaluate_path_segment(node, receiver, is_null_safe);
    }
    switch (node.op) {
      case Op::name:
        return look_up_name(node);
      case Op::step:
      case Op::error:
      case Op::item_errors:
        return look_up_step_result(node);
      case Op::variable:
      case Op::secret:
        return read_environment_variable(node, is_null_safe);
      case Op::list:
        return evaluate_list(node);
      case Op::object:
        return evaluate_object(node);
      case Op::text:
        return evaluate_text(node);
      case Op::negate:
        return calculate_arithmetic(node, Op::subtract, 0, evaluate_as(operands[0], Kind::number), budget_);
      case Op::logical_not:
        return !evaluate_boolean(operands[0]);
      case Op::logical_and:
        return evaluate_boolean(operands[0]) && evaluate_boolean(operands[1]);
      case Op::logical_or:
        return evaluate_boolean(operands[0]) || evaluate_boolean(operands[1]);
      case Op::choose:
        return evaluate(operands[evaluate_boolean(operands[0]) ? 1 : 2], is_null_safe);
      case Op::fallback: {
        Json first = evaluate(operands[0], true);
        return first.is_null() ? evaluate(operands[1], is_null_safe) : first;
      }
      default: {
        const Json left = evaluate(operands[0]);
        return evaluate_binary(node, left, evaluate(operands[1]));
      }
    }
  }

  Json evaluate_as(const Node& node, unsigned kinds) { return expect_kind(node, evaluate(node), kinds); }
  bool evaluate_boolean(const Node& node) { return evaluate_as(node, Kind::boolean).as_bool(); }

  Json check_container(const Node& node, Json container) {
    if (container.depth() > Json::max_depth) {
      throw_expression_error(node, std::format("the value is nested more than {} levels deep", Json::max_depth));
    }
    has_built_container_ = true;
    return container;
  }

  Json look_up_name(const Node& node) const {
    for (const auto& [name, local] : std::views::reverse(locals_)) {
      if (name == node.name) return local;
    }
    const Json* value = scope_.find(node.name);
    if (value == nullptr) throw_expression_error(node, quote(node.name) + " has no value here");
    return *value;
  }

  Json look_up_step_result(const Node& node) const {
    const Scope::StepResult* step = scope_.find_step(node.name);
    if (step == nullptr) throw_expression_error(node, "the step " + quote(node.name) + " has not settled");
    if (node.op != Op::item_errors) return node.op == Op::step ? step->output : step->error;
    return step->error["items"].is_array() ? step->error["items"] : Json::array();
  }

  static Json read_environment_variable(const Node& node, bool is_null_safe) {
    const char* value = std::getenv(node.name.c_str());
    if (value == nullptr && !is_null_safe)
      throw_expression_error(node, "the environment variable " + quote(node.name) + " is not set");
    if (value != nullptr && !is_utf8(value)) {
      throw_expression_error(node, "the environment variable " + quote(node.name) + " is not valid UTF-8");
    }
    return value == nullptr ? Json() : Json(value);
  }

  Json evaluate_list(const Node& node) {
    Json::Items items;
    items.reserve(node.operands.size());
    for (const Node& operand : node.operands) items.push_back(evaluate(operand));
    return check_container(node, Json::array(std::move(items)));
  }

  Json evaluate_object(const Node& node) {
    Json::Members members;
    members.reserve(node.operands.size() / 2);
    for (std::size_t i = 0; i < node.operands.size(); i += 2) {
      std::string key = evaluate_as(node.operands[i], Kind::string).text();
      budget_.charge(node, key.size());
      members.push_back({std::move(key), evaluate(node.operands[i + 1])});
    }
    Json value;
    try {
      value = Json::object(std::move(members));
    } catch (const Error&) {
      throw_expression_error(node, "two keys of the object are the same");
    }
    return check_container(node, std::move(value));
  }

  Json evaluate_text(const Node& node) {
    std::string out;
    for (const Node& part : node.operands) append_as_text(part, out, evaluate(part), budget_);
    return out;
  }

  Json evaluate_binary(const Node& node, const Json& left, const Json& right) {
    if (node.op == Op::in) {
      return contains_element(node, expect_kind(node.operands[1], right, Kind::list | Kind::object), left, budget_);
    }
    if (is_comparison(node.op)) return evaluate_comparison(node, node.op, left, right, budget_);
    if (node.op == Op::add && (left.is_string() || left.is_array())) {
      return concatenate(node, left, expect_kind(node.operands[1], right, get_kind(left)));
    }
    expect_kind(node.operands[0], left, Kind::number);
    return calculate_arithmetic(node, node.op, left, expect_kind(node.operands[1], right, Kind::number), budget_);
  }

  Json concatenate(const Node& node, const Json& left, const Json& right) {
    if (left.is_string()) {
      std::string out;
      append_as_text(node, out, left, budget_);
      append_as_text(node, out, right, budget_);
      return out;
    }
    budget_.charge(node, (left.size() + right.size()) * operation_cost);
    Json::Items items(left.items().begin(), left.items().end());
    items.insert(items.end(), right.items().begin(), right.items().end());
    return check_container(node, Json::array(std::move(items)));
  }

  /// A member, an item or a function of `receiver`.
  Json evaluate_path_segment(const Node& node, const Json& receiver, bool is_null_safe) {
    const auto require_kinds = [&](unsigned kinds) -> const Json& {
      return expect_kind(node.operands[0], receiver, kinds);
    };
    if (node.op >= Op::map) return evaluate_comprehension(node, require_kinds(Kind::list | Kind::object));
    if (node.op == Op::member) return require_kinds(Kind::object)[node.name];
    if (node.op == Op::index) return evaluate_index(node, require_kinds(Kind::list | Kind::object), is_null_safe);
    if (is_null_safe && (node.op == Op::min || node.op == Op::max) && require_kinds(Kind::list).size() == 0) return {};
    std::array<Json, Builtin::max_arguments> arguments;
    const std::size_t argument_count = node.operands.size() - 1;
    for (std::size_t i = 0; i < argument_count; ++i) arguments[i] = evaluate(node.operands[i + 1]);
    return call_builtin(node, receiver, std::span(arguments).first(argument_count), budget_);
  }

  Json evaluate_index(const Node& node, const Json& container, bool is_null_safe) {
    const Json key = evaluate(node.operands[1], is_null_safe);
    if (is_null_safe && key.is_null()) return {};
    budget_.charge_traversal(node, key);
    if (container.is_object()) return container[expect_kind(node.operands[1], key, Kind::string).as_string()];
    const auto index = expect_kind(node.operands[1], key, Kind::integer).to_uint();
    if (index && *index < container.size()) return container.items()[*index];
    if (!is_null_safe)
      throw_expression_error(node, std::format("the list has no such item: its size is {}", container.size()));
    return {};
  }

  /// Iterates over the items of a list or the keys of an object.
  Json evaluate_comprehension(const Node& node, const Json& container) {
    const Node& body = node.operands[1];
    const std::size_t local_index = locals_.size();
    locals_.emplace_back(node.name, Json());
    Json::Items items;
    bool is_decided = false;
    for (std::size_t i = 0; i < container.size() && !is_decided; ++i) {
      if (container.is_object()) budget_.charge(node, container.members()[i].key.size());
      locals_[local_index].second = container.is_object() ? Json(container.members()[i].key) : container.items()[i];
      if (node.op == Op::map) {
        items.push_back(evaluate(body));
      } else if (node.op != Op::filter) {
        is_decided = evaluate_boolean(body) == (node.op == Op::exists);
      } else if (evaluate_boolean(body)) {
        items.push_back(locals_[local_index].second);
      }
    }
    locals_.pop_back();
    if (node.op == Op::map || node.op == Op::filter) return check_container(node, Json::array(std::move(items)));
    return is_decided == (node.op == Op::exists);
  }

  const Scope& scope_;
  std::vector<std::pair<std::string_view, Json>> locals_;
  Budget budget_;
  bool has_built_container_ = false;
};

}  // namespace

Json Expression::evaluate(const Scope& scope) const { return root_ ? Evaluator(scope).evaluate_root(*root_) : Json(); }

bool Expression::evaluate_condition(const Scope& scope) const {
  return expect_kind(*root_, evaluate(scope), Kind::boolean).as_bool();
}

const Json* Expression::get_constant() const noexcept { return root_ && root_->is_constant ? &root_->value : nullptr; }

}  // namespace stepwell::workflows
