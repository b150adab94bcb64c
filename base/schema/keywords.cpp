// Reads each keyword of a schema into its node, and refuses those that are malformed.
#include <algorithm>
#include <format>
#include <numeric>

#include <stepwell/base/text.hpp>

#include "schema/compiler.hpp"
#include "schema/error_messages.hpp"

namespace stepwell::schema {
namespace {

constexpr std::size_t max_subschemas = 200'000;

template <class Rules>
Rules& get_or_create(std::unique_ptr<Rules>& rules) {
  if (!rules) rules = std::make_unique<Rules>();
  return *rules;
}

void index_properties(ObjectRules& rules) {
  rules.by_name.resize(rules.properties.size());
  std::iota(rules.by_name.begin(), rules.by_name.end(), 0U);
  std::ranges::sort(rules.by_name, [&](std::uint32_t a, std::uint32_t b) {
    return rules.properties[a].name < rules.properties[b].name;
  });
  for (const Json& name : rules.required) {
    if (const Property* property = rules.find(name.as_string())) {
      rules.properties[property - rules.properties.data()].required = true;
    }
  }
}

}  // namespace

Compiler::PointerScope::PointerScope(Compiler& compiler, std::string_view step)
    : pointer_(compiler.pointer_), size_(pointer_.size()) {
  pointer_ += '/';
  for (const char c : step) {
    if (c == '~' || c == '/') {
      pointer_ += c == '~' ? "~0" : "~1";
    } else {
      pointer_ += c;
    }
  }
}

void Compiler::fail(const std::string& message) const {
  throw SchemaError(pointer_.empty() ? message : std::format("{}: {}", escape_control_characters(pointer_), message),
                    pointer_);
}

void Compiler::require_keyword(bool condition, std::string_view expected, const Json& found) const {
  if (!condition) fail(format_mismatch(expected, found));
}

Node* Compiler::read_schema(const Json& schema, Resource* resource) {
  require_keyword(schema.is_object() || schema.is_bool(), "a schema (an object, true or false)", schema);
  if (program_.nodes.size() == max_subschemas) fail(std::format("there are more than {} subschemas", max_subschemas));
  resource = resolve_resource(schema, resource);
  Node& node = program_.nodes.emplace_back(Node{.source = &schema, .resource = resource});
  if (!schema.bool_or(true)) node.type = 0;
  for (const auto& [keyword, value] : schema.members()) {
    if (keyword == "description" || keyword == "title") continue;
    const PointerScope pointer_scope(*this, keyword);
    if (read_core(node, keyword, value, resource) || read_logic(node, keyword, value, resource) ||
        read_children(node, keyword, value, resource) || !resource->asserts) {
      continue;
    }
    if (!read_count(node, keyword, value) && !read_number_rule(node, keyword, value)) {
      read_assertion(node, keyword, value);
    }
  }
  if (node.object) index_properties(*node.object);
  return &node;
}

Nodes Compiler::read_list(const Json& list, Resource* resource) {
  require_keyword(list.is_array(), "a list of schemas", list);
  Nodes nodes;
  for (const Json& schema : list.items()) {
    const PointerScope pointer_scope(*this, std::to_string(nodes.size()));
    nodes.push_back(read_schema(schema, resource));
  }
  return nodes;
}

std::vector<Property> Compiler::read_map(const Json& map, Resource* resource) {
  require_keyword(map.is_object(), "an object of schemas", map);
  std::vector<Property> properties;
  properties.reserve(map.size());
  for (const auto& [name, schema] : map.members()) {
    const PointerScope pointer_scope(*this, name);
    properties.push_back({name, read_schema(schema, resource)});
  }
  return properties;
}

bool Compiler::read_core(Node& node, std::string_view keyword, const Json& value, Resource* resource) {
  if (keyword == "$ref" || keyword == "$dynamicRef") {
    require_keyword(value.is_string(), "a reference such as \"#/$defs/Name\"", value);
    get_or_create(node.logic);
    references_.push_back({&node, value.as_string(), keyword == "$dynamicRef", pointer_});
  } else if (keyword == "$anchor" || keyword == "$dynamicAnchor") {
    require_keyword(value.is_string(), "a name", value);
    if (resource->anchors.emplace(value.as_string(), &node).first->second != &node) {
      fail(std::format("the anchor {} is defined twice", quote(value.as_string())));
    }
    if (keyword == "$dynamicAnchor") resource->dynamic_anchors.emplace(value.as_string(), &node);
  } else if (keyword == "$id") {
    // Draft 7's syntax for an anchor.
    if (value.as_string().starts_with('#')) resource->anchors.emplace(value.as_string().substr(1), &node);
  } else if (keyword == "$defs" || keyword == "definitions") {
    read_map(value, resource);
  } else if (keyword == "default") {
    if (has_applied_default(*node.source)) node.default_value = &value;
  } else if (keyword == "$recursiveRef") {
    fail("$recursiveRef belongs to draft 2019-09; write $ref or $dynamicRef");
  } else {
    return false;
  }
  return true;
}

bool Compiler::read_logic(Node& node, std::string_view keyword, const Json& value, Resource* resource) {
  using List = std::pair<std::string_view, Nodes Logic::*>;
  using Single = std::pair<std::string_view, const Node * Logic::*>;
  static constexpr List lists[] = {{"allOf", &Logic::all_of}, {"anyOf", &Logic::any_of}, {"oneOf", &Logic::one_of}};
  static constexpr Single singles[] = {
      {"not", &Logic::negated}, {"if", &Logic::condition}, {"then", &Logic::then}, {"else", &Logic::otherwise}};
  for (const auto& [name, member] : lists) {
    if (keyword != name) continue;
    require_keyword(!value.items().empty(), "a list of one schema or more", value);
    get_or_create(node.logic).*member = read_list(value, resource);
    return true;
  }
  for (const auto& [name, member] : singles) {
    if (keyword != name) continue;
    get_or_create(node.logic).*member = read_schema(value, resource);
    return true;
  }
  return false;
}

bool Compiler::read_children(Node& node, std::string_view keyword, const Json& value, Resource* resource) {
  if (keyword == "properties") {
    get_or_create(node.object).properties = read_map(value, resource);
  } else if (keyword == "patternProperties") {
    for (const Property& property : read_map(value, resource)) {
      const PointerScope pointer_scope(*this, property.name);
      get_or_create(node.object).patterns.emplace_back(read_pattern(property.name), property.node);
    }
  } else if (keyword == "additionalProperties") {
    get_or_create(node.object).additional = read_schema(value, resource);
  } else if (keyword == "unevaluatedProperties") {
    get_or_create(node.object).unevaluated = read_schema(value, resource);
  } else if (keyword == "propertyNames") {
    get_or_create(node.object).names = read_schema(value, resource);
  } else if (keyword == "dependentSchemas" || keyword == "dependentRequired" || keyword == "dependencies") {
    read_dependencies(node, keyword, value, resource);
  } else if (keyword == "prefixItems" || (keyword == "items" && value.is_array())) {
    require_keyword(keyword != "items" || node.source->find("prefixItems") == nullptr, "one schema, beside prefixItems",
                    value);
    get_or_create(node.array).prefix = read_list(value, resource);
  } else if (keyword == "items" || (keyword == "additionalItems" && (*node.source)["items"].is_array())) {
    get_or_create(node.array).rest = read_schema(value, resource);
  } else if (keyword == "unevaluatedItems") {
    get_or_create(node.array).unevaluated = read_schema(value, resource);
  } else if (keyword == "contains") {
    get_or_create(node.array).contains = read_schema(value, resource);
  } else {
    return false;
  }
  return true;
}

void Compiler::read_dependencies(Node& node, std::string_view keyword, const Json& value, Resource* resource) {
  require_keyword(value.is_object(), "an object", value);
  for (const Json::Member& member : value.members()) {
    const PointerScope pointer_scope(*this, member.key);
    if (keyword == "dependentRequired" || (keyword == "dependencies" && member.value.is_array())) {
      read_names(member.value);
      if (resource->asserts) get_or_create(node.object).dependent_keys.push_back(&member);
    } else {
      get_or_create(node.object).dependent_schemas.push_back({member.key, read_schema(member.value, resource)});
    }
  }
}

bool Compiler::read_count(Node& node, std::string_view keyword, const Json& value) {
  if (!keyword.starts_with("min") && !keyword.starts_with("max")) return false;
  const std::string_view what = keyword.substr(3);
  Range* range = nullptr;
  if (what == "Length") range = &get_or_create(node.string).length;
  if (what == "Items") range = &get_or_create(node.array).size;
  if (what == "Contains") range = &get_or_create(node.array).matches;
  if (what == "Properties") range = &get_or_create(node.object).size;
  if (range == nullptr) return false;
  const auto count = value.to_uint();
  require_keyword(count.has_value(), "a whole number, 0 or more", value);
  (keyword.starts_with("min") ? range->min : range->max) = *count;
  return true;
}

bool Compiler::read_number_rule(Node& node, std::string_view keyword, const Json& value) {
  if (keyword == "minimum" || keyword == "maximum") {
    require_keyword(value.is_number(), "a number", value);
    const bool upper = keyword == "maximum";
    // In draft 4 and OpenAPI 3.0 the exclusive keywords are booleans.
    const bool exclusive = (*node.source)[upper ? "exclusiveMaximum" : "exclusiveMinimum"].bool_or(false);
    node.bounds.push_back({keyword, &value, upper, exclusive});
  } else if (keyword == "exclusiveMinimum" || keyword == "exclusiveMaximum") {
    require_keyword(value.is_number() || value.is_bool(), "a number", value);
    if (value.is_number()) node.bounds.push_back({keyword, &value, keyword == "exclusiveMaximum", true});
  } else if (keyword == "multipleOf") {
    require_keyword(value.is_number() && value.as_number() > 0, "a number above 0", value);
    node.multiple_of = &value;
  } else {
    return false;
  }
  return true;
}

void Compiler::read_assertion(Node& node, std::string_view keyword, const Json& value) {
  if (keyword == "type") {
    node.type = value.items().empty() ? read_type(value) : 0;
    for (const Json& name : value.items()) node.type |= read_type(name);
  } else if (keyword == "enum") {
    require_keyword(value.is_array(), "a list of values", value);
    node.choices = std::make_unique<Choices>(value.items());
  } else if (keyword == "const") {
    node.constant = &value;
  } else if (keyword == "required") {
    get_or_create(node.object).required = read_names(value);
  } else if (keyword == "pattern") {
    require_keyword(value.is_string(), "a regular expression", value);
    get_or_create(node.string).pattern = read_pattern(value.as_string());
  } else if (keyword == "format") {
    require_keyword(value.is_string(), "the name of a format", value);
    if (options_.enforce_formats) get_or_create(node.string).format = find_format(value.as_string());
  } else if (keyword == "uniqueItems" || keyword == "nullable") {
    require_keyword(value.is_bool(), "true or false", value);
    (keyword == "nullable" ? node.nullable : get_or_create(node.array).unique) = value.as_bool();
  }
}

Kinds Compiler::read_type(const Json& name) const {
  // In the order of `Json::Kind`.
  static const std::string names[] = {"null", "boolean", "integer", "number", "string", "array", "object"};
  const auto* found = std::find(std::begin(names), std::end(names), name.string_or(""));
  if (found == std::end(names)) {
    fail(format_mismatch("string, integer, number, boolean, object, array or \"null\"", name) +
         format_suggestion(name.string_or(""), names));
  }
  return *found == "number" ? any_number : 1U << (found - std::begin(names));
}

std::span<const Json> Compiler::read_names(const Json& names) const {
  const auto items = names.items();
  require_keyword(names.is_array() && std::ranges::all_of(items, std::mem_fn(&Json::is_string)),
                  "a list of property names", names);
  return items;
}

Pattern Compiler::read_pattern(std::string_view source) const {
  try {
    return Pattern(source);
  } catch (const std::invalid_argument& message) {
    fail(std::format("cannot use the pattern {}: {}", quote(source),
                     escape_control_characters(truncate_with_ellipsis(message.what(), 200))));
  }
}

}  // namespace stepwell::schema
