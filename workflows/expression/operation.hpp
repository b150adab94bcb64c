// What the evaluation of every operator and function shares: its errors and its budget.
#pragma once

#include <cstddef>
#include <string_view>

#include "expression/ast.hpp"

namespace stepwell::workflows {

/// The cost of evaluating one node, in the budget's unit.
inline constexpr std::size_t operation_cost = 16;

/// Throws `expression_error` at `node`. `message` must hold no run-time value, which could be a secret.
[[noreturn]] void throw_expression_error(const Node& node, std::string_view message);

/// Returns `value`, the result of `node`, if it has one of `kinds`. Throws `expression_error` otherwise.
const Json& expect_kind(const Node& node, const Json& value, unsigned kinds);

/// The work that one evaluation may still do, in bytes read or written. Exceeding it throws `expression_error`.
class Budget {
 public:
  void charge(const Node& node, std::size_t bytes) {
    if (bytes > remaining_bytes_) {
      throw_expression_error(node, "the expression does too much work, or makes too large a value");
    }
    remaining_bytes_ -= bytes;
  }
  /// Charges for a traversal of `value`.
  void charge_traversal(const Node& node, const Json& value);

  bool is_for_key = false;  ///< see `Expression::evaluate_key`

 private:
  std::size_t remaining_bytes_ = std::size_t{256} << 20;
};

}  // namespace stepwell::workflows
