#include "schema/node.hpp"

#include <algorithm>

namespace stepwell::schema {

Choices::Choices(std::span<const Json> values) : values_(values) {
  constexpr std::size_t max_unindexed_count = 32;
  if (values.size() <= max_unindexed_count) return;
  for (const Json& value : values) index_.insert(value.canonical());
}

bool Choices::contains(const Json& value) const {
  if (!index_.empty()) return index_.contains(value.canonical());
  return std::ranges::contains(values_, value);
}

const Property* ObjectRules::find(std::string_view name) const {
  const auto before = [this](std::uint32_t at, std::string_view key) { return properties[at].name < key; };
  const auto found = std::lower_bound(by_name.begin(), by_name.end(), name, before);
  return found != by_name.end() && properties[*found].name == name ? &properties[*found] : nullptr;
}

const Node* find_part(const Node& node, const std::function<bool(const Node&)>& predicate) {
  Nodes parts{&node};
  std::unordered_set<const Node*> referenced;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (predicate(*parts[i])) return parts[i];
    const Logic* logic = parts[i]->logic.get();
    if (logic == nullptr) continue;
    if (logic->ref != nullptr && referenced.insert(logic->ref).second) parts.push_back(logic->ref);
    parts.append_range(logic->all_of);
  }
  return nullptr;
}

Nodes list_in_place_applicators(const Node& node) {
  Nodes nodes;
  if (const Logic* logic = node.logic.get()) {
    nodes = {logic->ref, logic->negated, logic->condition, logic->then, logic->otherwise};
    if (logic->dynamic_anchor.empty()) nodes.push_back(logic->dynamic_ref);
    for (const Nodes* list : {&logic->all_of, &logic->any_of, &logic->one_of}) {
      nodes.append_range(*list);
    }
    std::erase(nodes, nullptr);
  }
  if (node.object) {
    for (const Property& dependent : node.object->dependent_schemas) nodes.push_back(dependent.node);
  }
  return nodes;
}

Nodes list_children(const Node& node) {
  Nodes children = list_in_place_applicators(node);
  if (node.logic) children.push_back(node.logic->dynamic_ref);
  if (const ArrayRules* rules = node.array.get()) {
    children.append_range(rules->prefix);
    children.insert(children.end(), {rules->rest, rules->contains, rules->unevaluated});
  }
  if (const ObjectRules* rules = node.object.get()) {
    for (const Property& property : rules->properties) children.push_back(property.node);
    for (const auto& [pattern, child] : rules->patterns) children.push_back(child);
    children.insert(children.end(), {rules->additional, rules->names, rules->unevaluated});
  }
  std::erase(children, nullptr);
  return children;
}

}  // namespace stepwell::schema
