#include "types/type.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {

std::vector<std::string_view> list_kind_names(unsigned kinds, std::string_view KindName::* form) {
  std::vector<std::string_view> found;
  for (const KindName& name : kind_names) {
    if ((kinds & name.kind) != name.kind) continue;
    found.push_back(name.*form);
    kinds &= ~name.kind;
  }
  return found;
}

unsigned get_kind(const Json& value) {
  constexpr unsigned kinds[] = {Kind::none,   Kind::boolean, Kind::integer, Kind::number,
                                Kind::string, Kind::list,    Kind::object};
  return kinds[static_cast<std::size_t>(value.kind())];
}

Type::Type(unsigned kinds) {
  static const auto unconstrained_nodes = [] {
    std::array<TypeNode, Kind::any + 1> nodes;
    for (unsigned each = 0; each < nodes.size(); ++each) nodes[each].kinds = each;
    return nodes;
  }();
  node_ = &unconstrained_nodes[kinds];
}

unsigned Type::get_kinds() const { return node_->kinds; }

Type Type::or_null(bool nullable) const {
  Type copy = *this;
  copy.is_nullable_ |= nullable;
  return copy;
}

Type Type::without_null() const { return Type(*node_).with_quotient(quotient_); }

Type Type::with_quotient(const Expression::Node* quotient) const {
  Type copy = *this;
  if (copy.quotient_ == nullptr) copy.quotient_ = quotient;
  return copy;
}

Type Type::as_unproven() const {
  Type copy = *this;
  copy.is_unproven_ = true;
  return copy;
}

Type Type::with_nullability_of(Type other) const {
  return (other.is_unproven_ ? as_unproven() : *this).or_null(other.is_nullable_);
}

Type Type::get_item_type() const { return node_->item.value_or(Type()); }

Type Type::get_member_type(std::string_view name) const {
  const Field* field = node_->find_field(name);
  return field != nullptr ? field->type : node_->additional_type.value_or(Type());
}

std::string Type::describe() const {
  if (is_any()) return "any value";
  if (get_kinds() == Kind::none) return "null";
  std::string text = join_strings(list_kind_names(get_kinds(), &KindName::singular), " or ");
  if (!node_->choices.empty()) text = "one of " + truncate_with_ellipsis(Json::array(node_->choices).dump(), 100);
  if (get_kinds() == Kind::list && !get_item_type().is_any() && get_item_type().get_kinds() != Kind::none) {
    text +=
        std::format(" of {}", join_strings(list_kind_names(get_item_type().get_kinds(), &KindName::plural), " or "));
  }
  return is_nullable_ ? text + " or null" : text;
}

Type Field::get_read_type() const {
  if (presence == Presence::varies) return type.without_null().as_unproven();
  return type.or_null(presence == Presence::optional);
}

const Field* TypeNode::find_field(std::string_view name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? nullptr : &found->second;
}

bool TypeNode::has_choice(const Json& value) const { return std::ranges::contains(choices, value); }

std::vector<std::string> TypeNode::list_choice_names() const {
  return {std::from_range, choices | std::views::transform(&Json::text)};
}

bool types_overlap(Type a, Type b) {
  if (!a.may_be(b.get_kinds())) return false;
  if (a->choices.empty() || b->choices.empty()) return true;
  return std::ranges::any_of(a->choices, [b](const Json& choice) { return b->has_choice(choice); });
}

bool has_reference(const Json& schema) {
  return std::ranges::any_of(schema.items(), has_reference) ||
         std::ranges::any_of(schema.members(), [](const Json::Member& member) {
           return member.key == "$ref" || member.key == "$dynamicRef" || has_reference(member.value);
         });
}

}  // namespace stepwell::workflows
