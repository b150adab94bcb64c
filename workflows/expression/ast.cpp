#include "expression/ast.hpp"

#include <algorithm>

namespace stepwell::workflows {

Node make_constant(Json value, SourceRange range) {
  return {.op = Op::constant, .is_constant = true, .range = range, .focus = range, .value = std::move(value)};
}

Node make_node(Op op, SourceRange range, std::vector<Node> operands) {
  Node node{.op = op, .range = range, .focus = range, .operands = std::move(operands)};
  for (const Node& operand : node.operands) node.height = std::max(node.height, operand.height + 1);
  node.is_constant = (op == Op::list || op == Op::object) && std::ranges::all_of(node.operands, &Node::is_constant);
  if (!node.is_constant) return node;
  Json::Items items;
  Json::Members members;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    if (op == Op::list) items.push_back(node.operands[i].value);
    if (op == Op::object && i % 2 == 1) members.push_back({node.operands[i - 1].value.text(), node.operands[i].value});
  }
  node.value = op == Op::list ? Json::array(std::move(items)) : Json::object(std::move(members));
  return node;
}

Expression make_expression_root(Node node) {
  auto source = node.range.source->shared_from_this();
  const auto owner =
      std::make_shared<std::pair<Node, std::shared_ptr<const Source>>>(std::move(node), std::move(source));
  return Expression({owner, &owner->first});
}

bool any_of_nodes(const Node& node, const std::function<bool(const Node&)>& predicate) {
  return predicate(node) ||
         std::ranges::any_of(node.operands, [&](const Node& operand) { return any_of_nodes(operand, predicate); });
}

bool reads_name(const Node& node, std::string_view name) {
  return any_of_nodes(node, [name](const Node& each) { return each.op == Op::name && each.name == name; });
}

}  // namespace stepwell::workflows
