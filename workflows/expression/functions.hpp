// The functions of expressions: their signatures, and the evaluation of all but those that bind a variable.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "expression/operation.hpp"

namespace stepwell::workflows {

/// `a.f(b)` and `f(a, b)` are the same call: `a` is the receiver, and `b` an argument.
struct Builtin {
  static constexpr std::size_t max_arguments = 2;

  std::string_view name;
  Op op;
  std::size_t min_operands, max_operands;  ///< with the receiver
  unsigned receiver_kinds;
  unsigned argument_kinds;  ///< of each argument
  unsigned result_kinds;    ///< `Kind::any` if they depend on the operands
  std::string_view usage;
};

std::span<const Builtin> get_builtins();
/// `op` must be that of a function.
const Builtin& get_builtin(Op op);

/// Evaluates the call `node`. Throws `expression_error`, also if `receiver` or an argument has a wrong kind.
Json call_builtin(const Node& node, const Json& receiver, std::span<const Json> arguments, Budget& budget);

/// Whether `element` is an item of the list `container`, or a key of the object `container`.
bool contains_element(const Node& node, const Json& container, const Json& element, Budget& budget);

/// Appends `value.text()`.
void append_as_text(const Node& node, std::string& text, const Json& value, Budget& budget);

}  // namespace stepwell::workflows
