// Load errors for expressions that are well typed, but silently compute a wrong number or order.
#pragma once

#include "expression/ast.hpp"

namespace stepwell::workflows {

/// Whether the division `node` can discard a fraction, given that both operands may be integers.
bool may_truncate(const Node& node);

/// Reports nothing for a stored definition, which an earlier release may have accepted.
class NumericMisuse {
 public:
  NumericMisuse(DiagnosticCollector& diagnostics, bool is_stored) : diagnostics_(diagnostics), is_stored_(is_stored) {}

  /// Reports `quotient`, an integer division whose result is scaled or used as a `number`, unless it is null.
  void reject_quotient(const Node* quotient);
  /// For the two operands of an operator: neither may be an integer quotient if the other is a `number`.
  void check_operands(Type left, Type right);
  /// Reports a numeric string literal among the operands of `node`, which orders them.
  void check_ordering(const Node& node);

 private:
  DiagnosticCollector& diagnostics_;
  bool is_stored_;
};

}  // namespace stepwell::workflows
