#include "types/type_arena.hpp"

#include <algorithm>
#include <array>

namespace stepwell::workflows {
namespace {

using Presence = Field::Presence;

/// The node budget of one join or one generated schema. The rest is treated as `any`.
constexpr int max_type_nodes = 500;
/// After this many nodes have been converted, each further schema has only its root.
constexpr std::size_t max_schema_nodes = 200'000;

}  // namespace

/// Derives the type of one schema document.
class TypeArena::SchemaTypeReader {
 public:
  SchemaTypeReader(TypeArena& types, const Json& root) : types_(types), root_(root) {}

  Type read_type(const Json& schema, int depth) {
    if (!schema.is_object() || depth > max_type_depth) return {};
    // Another `$id` changes what the references below it mean.
    if (&schema != &root_ && schema.find("$id") != nullptr) return {};
    const auto [known, is_new] = visited_.try_emplace(&schema);
    Type& type = known->second;
    if (!is_new) return type;
    if (schema.find("type") == nullptr && schema.find("enum") == nullptr && schema.find("const") == nullptr) {
      type = read_combined(schema, depth + 1);
      const Json* fallback = schema.find("default");
      return type = type.or_null(type.is_any() && fallback != nullptr && fallback->is_null());
    }
    TypeNode& type_node = types_.nodes_.emplace_back();
    type_node.schema = schema;
    type = Type(type_node).or_null(read_kinds(schema, type_node));
    type_node.is_complete = false;
    if (type.may_be(Kind::list) && schema.find("prefixItems") == nullptr)
      type_node.item = read_type(schema["items"], depth + 1);
    if (type.may_be(Kind::object)) read_fields(schema, type_node, depth + 1);
    type_node.is_complete = true;
    return type;
  }

 private:
  /// Returns whether null is allowed too.
  static bool read_kinds(const Json& schema, TypeNode& type_node) {
    const Json& type = schema["type"];
    bool nullable = type.is_null();
    type_node.kinds = type.is_null() ? Kind::any : Kind::none;
    for (const Json& keyword : type.is_array() ? type.items() : std::span(&type, 1)) {
      const KindName* name = std::ranges::find(kind_names, keyword.string_or(""), &KindName::keyword);
      if (name != std::end(kind_names)) type_node.kinds |= name->kind;
      nullable |= keyword.string_or("") == "null";
    }
    const Json* constant = schema.find("const");
    const auto choices = constant != nullptr ? std::span(constant, 1) : schema["enum"].items();
    if (choices.empty()) return nullable;
    unsigned choice_kinds = Kind::none;
    for (const Json& choice : choices) {
      choice_kinds |= get_kind(choice);
      if (!choice.is_null()) type_node.choices.push_back(choice);
    }
    type_node.kinds &= choice_kinds;
    return nullable && type_node.choices.size() < choices.size();
  }

  void read_fields(const Json& schema, TypeNode& type_node, int depth) {
    const bool has_combinator =
        std::ranges::any_of(std::array{"allOf", "anyOf", "oneOf", "if", "$ref", "dependentRequired"},
                            [&](const char* keyword) { return schema.find(keyword) != nullptr; });
    for (const auto& [name, property] : schema["properties"].members()) {
      const Type type = read_type(property, depth);
      const bool has_default = has_applied_default(property) || has_applied_default(resolve_reference(property));
      type_node.fields[name] = {type, has_default      ? Presence::defaulted
                                      : has_combinator ? Presence::varies
                                                       : Presence::optional};
    }
    for (const Json& name : schema["required"].items()) {
      Field& field = type_node.fields[name.text()];
      if (field.presence != Presence::defaulted) field.presence = Presence::required;
    }
    if (schema.find("patternProperties") != nullptr) return;
    type_node.is_closed = schema["additionalProperties"] == Json(false);
    type_node.additional_type = read_type(schema["additionalProperties"], depth);
  }

  Type read_combined(const Json& schema, int depth) {
    if (schema.find("$ref") != nullptr) return read_type(resolve_reference(schema), depth);
    if (schema["allOf"].size() == 1) return read_type(schema["allOf"].items()[0], depth);
    const auto branches = schema[schema.find("anyOf") != nullptr ? "anyOf" : "oneOf"].items();
    if (branches.empty() || schema.find("properties") != nullptr) return {};
    Type joined = Kind::none;
    for (const Json& branch : branches) joined = types_.join(joined, read_type(branch, depth));
    return joined;
  }

  /// The target of the `$ref` of `schema`, if it is a JSON Pointer into this document; else null.
  const Json& resolve_reference(const Json& schema) const {
    static const Json unknown;
    std::string_view pointer = schema["$ref"].string_or("");
    if (pointer != "#" && !pointer.starts_with("#/")) return unknown;
    const Json* target = &root_;
    for (pointer.remove_prefix(1); !pointer.empty();) {
      const std::string_view key = pointer.substr(1, pointer.find('/', 1) - 1);
      target = &(*target)[key];
      pointer.remove_prefix(key.size() + 1);
    }
    return *target;
  }

  TypeArena& types_;
  const Json& root_;
  std::unordered_map<const Json*, Type> visited_;
};

const Schema& TypeArena::compile(const Json& document) {
  return compiled_schemas_.try_emplace(document.dump(), document).first->second;
}

Type TypeArena::from_schema(const Schema& schema) {
  const Json& document = schema.document();
  const auto [known, is_new] = types_by_document_.try_emplace(&document, schema, Type());
  auto& [stored_schema, type] = known->second;
  if (is_new) {
    type = SchemaTypeReader(*this, document).read_type(document, 0);
    if (type->schema == document) validators_[&type.get_node()] = &stored_schema;
  }
  return type;
}

Type TypeArena::join(Type a, Type b) {
  int budget = max_type_nodes;
  return join(a, b, budget);
}

Type TypeArena::join(Type a, Type b, int& budget) {
  const Type joined = join_nodes(a, b, budget).with_nullability_of(a).with_nullability_of(b);
  return joined.with_quotient(a.get_quotient()).with_quotient(b.get_quotient());
}

Type TypeArena::join_nodes(Type a, Type b, int& budget) {
  if (&a.get_node() == &b.get_node() || b.get_kinds() == Kind::none) return a;
  if (a.get_kinds() == Kind::none) return b;
  const unsigned kinds = a.get_kinds() | b.get_kinds();
  const bool is_enum = !a->choices.empty() && !b->choices.empty();
  const bool is_plain_scalar = (kinds & ~Kind::scalar) == 0 && !is_enum;
  if (is_plain_scalar || kinds == Kind::any || !a->is_complete || !b->is_complete || --budget < 0) return kinds;

  TypeNode joined{.kinds = kinds};
  if (is_enum && a->choices.size() + b->choices.size() <= max_type_nodes) {
    joined.choices = a->choices;
    for (const Json& choice : b->choices) {
      if (!a->has_choice(choice)) joined.choices.push_back(choice);
    }
  }
  const auto get_item_or_none = [](Type type) {
    return type.may_be(Kind::list) ? type.get_item_type() : Type(Kind::none);
  };
  joined.item = join(get_item_or_none(a), get_item_or_none(b), budget);
  join_fields(joined, a.may_be(Kind::object) ? a : b, b.may_be(Kind::object) ? b : a, budget);
  return add_node(std::move(joined));
}

void TypeArena::join_fields(TypeNode& joined, Type a, Type b, int& budget) {
  if (a->fields.size() + b->fields.size() > max_type_nodes) return;
  const auto get_additional_type = [](Type type) {
    return type->is_closed ? Type(Kind::none) : type->additional_type.value_or(Type());
  };
  joined.is_closed = a->is_closed && b->is_closed;
  joined.additional_type = join(get_additional_type(a), get_additional_type(b), budget);
  for (const auto& [name, field] : a->fields) {
    const Field* other = b->find_field(name);
    const bool has_same_presence =
        other != nullptr && other->presence == field.presence && other->type.is_nullable() == field.type.is_nullable();
    joined.fields[name] = {join(field.type, other != nullptr ? other->type : get_additional_type(b), budget),
                           has_same_presence ? field.presence : Presence::varies};
  }
  for (const auto& [name, field] : b->fields) {
    if (a->find_field(name) == nullptr)
      joined.fields[name] = {join(field.type, get_additional_type(a), budget), Presence::varies};
  }
}

const Schema* TypeArena::get_validator(Type type) {
  if (type->schema.is_null()) return nullptr;
  const auto [known, is_new] = validators_.try_emplace(&type.get_node(), nullptr);
  try {
    if (is_new && !has_reference(type->schema)) known->second = &compile(type->schema);
  } catch (const SchemaError&) {
    // The subschema is valid only in its document's dialect, so it is validated at run time.
    return nullptr;
  }
  return known->second;
}

Json TypeArena::to_schema(Type type) {
  int budget = schema_node_count_ < max_schema_nodes ? max_type_nodes : 1;
  return to_schema(type, 0, budget);
}

Json TypeArena::to_schema(Type type, int depth, int& budget) {
  ++schema_node_count_;
  type = type.or_null(!type.is_never_null());
  if (type.is_any() || depth > max_type_depth || --budget < 0) return Json::object();
  if (type.get_kinds() == Kind::none) return type.is_nullable() ? Json::object({{"type", "null"}}) : Json::object();
  if (!type->schema.is_null() && !type.is_nullable() && !has_reference(type->schema)) return type->schema;

  const auto keywords = list_kind_names(type.get_kinds(), &KindName::keyword);
  Json::Items kinds(keywords.begin(), keywords.end());
  Json::Items choices = type->choices;
  if (type.is_nullable()) kinds.emplace_back("null");
  if (type.is_nullable() && !choices.empty()) choices.emplace_back();
  Json::Members schema{{"type", kinds.size() == 1 ? kinds.front() : Json::array(kinds)}};
  if (!choices.empty()) schema.push_back({"enum", Json::array(std::move(choices))});
  if (type.may_be(Kind::list)) schema.push_back({"items", to_schema(type.get_item_type(), depth + 1, budget)});
  Json::Members properties;
  Json::Items required;
  for (const auto& [name, field] : type->fields) {
    if (budget < 0) break;
    properties.push_back({name, to_schema(field.type, depth + 1, budget)});
    if (field.presence == Presence::required) required.emplace_back(name);
  }
  if (!properties.empty()) schema.push_back({"properties", Json::object(std::move(properties))});
  if (!required.empty()) schema.push_back({"required", Json::array(std::move(required))});
  return Json::object(std::move(schema));
}

}  // namespace stepwell::workflows
