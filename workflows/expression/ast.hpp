// The abstract syntax tree of an expression.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/workflows/expression.hpp>

#include "source/document.hpp"
#include "types/type.hpp"

namespace re2 {
class RE2;
}

namespace stepwell::workflows {

struct Step;

/// The maximum depth of an expression. Each operator in a chain adds one level.
inline constexpr int max_expression_depth = 200;

/// The maximum length of the name of a step, tool or agent.
inline constexpr std::size_t max_name_bytes = 128;

enum class Op : std::uint8_t {
  invalid,  ///< replaces a subexpression that has an error
  constant,
  name,
  step,         ///< `steps.NAME`
  error,        ///< `errors.NAME`
  item_errors,  ///< `errors.NAME.items`
  variable,     ///< `env.NAME`
  secret,       ///< `secrets.NAME`
  list,
  object,  ///< operands alternate between keys and values
  text,    ///< the concatenation of the operands
  negate,
  logical_not,
  logical_and,
  logical_or,
  choose,    ///< `?:`
  fallback,  ///< `??`
  add,
  subtract,
  multiply,
  divide,
  remainder,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  in,
  // The rest continue a path from their first operand.
  member,
  index,
  size,
  contains,
  starts_with,
  ends_with,
  matches,
  join,
  sum,
  min,
  max,
  trim,
  lower,
  upper,
  split,
  replace,
  to_integer,
  to_double,
  to_string,
  abs,
  round,
  to_fixed,
  // These bind `name` in their second operand.
  map,
  filter,
  all,
  exists,
};

inline bool continues_path(Op op) { return op >= Op::member; }
inline bool is_comparison(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

struct Expression::Node {
  Op op = Op::invalid;
  bool is_constant = false;  ///< also true of a list or object of constants
  int height = 1;
  SourceRange range;
  SourceRange focus;  ///< the operator or name in it, for a caret
  Json value;         ///< if it is constant
  std::string name;
  std::vector<Node> operands;
  std::shared_ptr<const re2::RE2> pattern;  ///< of `matches`, if it is constant
  const Step* step = nullptr;               ///< that `steps.NAME` or `errors.NAME` names

  // Set by the type checker. Only `kinds` is used after compilation.
  mutable unsigned kinds = Kind::any;  ///< of the result of arithmetic, so that a `number` of 5 halves to 2.5
  mutable int binding = 0;             ///< identifies the binding that a name resolves to
  mutable const std::vector<Json>* choices = nullptr;  ///< every value that it can have
};
using Node = Expression::Node;

Node make_constant(Json value, SourceRange range);
/// A list or object of constants is itself constant.
Node make_node(Op op, SourceRange range, std::vector<Node> operands);
/// Returns an `Expression` that owns `node` and its source.
Expression make_expression_root(Node node);

/// Whether `predicate` is true of `node` or of a descendant.
bool any_of_nodes(const Node& node, const std::function<bool(const Node&)>& predicate);
bool reads_name(const Node& node, std::string_view name);

}  // namespace stepwell::workflows
