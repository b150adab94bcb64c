#include "expression/operation.hpp"

#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {

void throw_expression_error(const Node& node, std::string_view message) {
  const Diagnostic at = make_diagnostic(node.focus, {});
  throw Error("expression_error", std::format("{}:{}:{}: {}", at.file, at.line, at.column, message));
}

const Json& expect_kind(const Node& node, const Json& value, unsigned kinds) {
  if ((get_kind(value) & kinds) != 0) return value;
  throw_expression_error(node, std::format("expected {}, but {} is {}", Type(kinds).describe(),
                                           quote(node.range.get_text()), Type(get_kind(value)).describe()));
}

void Budget::charge_traversal(const Node& node, const Json& value) {
  charge(node, value.is_string() ? value.as_string().size() + 2 : 4);
  for (const Json& item : value.items()) charge_traversal(node, item);
  for (const auto& member : value.members()) {
    charge(node, member.key.size());
    charge_traversal(node, member.value);
  }
}

}  // namespace stepwell::workflows
