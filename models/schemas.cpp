#include "schemas.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "request_encoding.hpp"

namespace stepwell::models {
namespace {

/// Whether `word` is in a list of words that has a space before and after each.
bool is_listed(std::string_view word, std::string_view words) {
  return !word.contains(' ') && words.contains(" " + std::string(word) + " ");
}

constexpr std::string_view common_keywords =
    " type properties required additionalProperties items enum anyOf $ref $defs title description ";
constexpr std::string_view annotations = " $schema $comment examples deprecated readOnly writeOnly ";
constexpr std::string_view openai_formats = " date-time time date duration email hostname ipv4 ipv6 uuid ";
constexpr std::string_view definition_prefix = "#/$defs/";

using SchemaTransform = std::function<Json(const Json&)>;

Json map_members(const Json& object, const SchemaTransform& transform) {
  Json::Members members;
  for (const auto& [key, value] : object.members()) members.push_back({key, transform(value)});
  return Json::object(std::move(members));
}

/// Applies `transform` to every subschema, innermost first, and then to `schema`.
Json rewrite_schema(const Json& schema, const SchemaTransform& transform) {
  if (!schema.is_object()) return transform(schema);
  const SchemaTransform descend = [&transform](const Json& inner) { return rewrite_schema(inner, transform); };
  Json::Members members(schema.members().begin(), schema.members().end());
  for (auto& [key, value] : members) {
    if (is_listed(key, " properties $defs definitions ")) {
      value = map_members(value, descend);
    } else if (is_listed(key, " anyOf oneOf allOf prefixItems ")) {
      Json::Items items;
      for (const Json& item : value.items()) items.push_back(descend(item));
      value = Json::array(std::move(items));
    } else if (key == "items" || (key == "additionalProperties" && value.is_object())) {
      value = descend(value);
    }
  }
  return transform(Json::object(std::move(members)));
}

bool array_contains(const Json& list, const Json& value) { return std::ranges::contains(list.items(), value); }
bool has_type(const Json& schema, const char* type) {
  return schema["type"].string_or("") == type || array_contains(schema["type"], type);
}

/// Returns the name in `$defs` that `schema` refers to, or an empty string if it has no such reference.
std::string_view get_referenced_name(const Json& schema) {
  const std::string_view reference = schema["$ref"].string_or("");
  return reference.starts_with(definition_prefix) ? reference.substr(definition_prefix.size()) : "";
}

Json append_to_description(const Json& schema, const Json::Members& keywords) {
  if (keywords.empty()) return schema;
  std::string text(schema["description"].string_or(""));
  return schema.with("description", text.append(text.empty() ? "" : "\n\n").append(Json::object(keywords).dump()));
}

/// Keeps the common keywords and those that `is_supported` accepts, and moves the others to the description.
Json filter_keywords(const Json& schema, const std::function<bool(const Json::Member&)>& is_supported) {
  Json::Members kept;
  Json::Members moved;
  for (const auto& member : schema.members()) {
    if (is_listed(member.key, annotations)) continue;
    (is_listed(member.key, common_keywords) || is_supported(member) ? kept : moved).push_back(member);
  }
  return append_to_description(Json::object(std::move(kept)), moved);
}

Json convert_one_of(const Json& schema) {
  if (schema.find("oneOf") == nullptr || schema.find("anyOf") != nullptr) return schema;
  return schema.without("oneOf").with("anyOf", schema["oneOf"]);
}

/// Strict modes require `type` beside `enum` and `const`, and no sibling of `$ref`.
Json make_explicit(const Json& schema) {
  if (const Json* reference = schema.find("$ref"); reference != nullptr && schema.size() > 1) {
    if (schema.find("anyOf") != nullptr) return schema;
    return schema.without("$ref").with("anyOf", Json::array({Json::object({{"$ref", *reference}})}));
  }
  if (schema.find("type") != nullptr) return schema;
  Json::Items types;
  const Json* constant = schema.find("const");
  for (const Json& value : constant != nullptr ? std::span(constant, 1) : schema["enum"].items()) {
    if (value.depth() > 0) return schema;
    if (!std::ranges::contains(types, Json(value.kind_name()))) types.emplace_back(value.kind_name());
  }
  if (types.empty()) return schema;
  return schema.with("type", types.size() == 1 ? types.front() : Json::array(types));
}

/// Whether the top level of `schema` can be compiled to a grammar.
bool is_fully_specified(const Json& schema) {
  if (schema.find("$ref") != nullptr) return !get_referenced_name(schema).empty();
  if (has_type(schema, "object") && schema["additionalProperties"] != Json(false)) return false;
  if (has_type(schema, "array") && schema.find("items") == nullptr) return false;
  return (schema.find("type") != nullptr) != (schema.find("anyOf") != nullptr);
}

bool allows_null(const Json& schema) {
  if (schema.find("enum") != nullptr) return array_contains(schema["enum"], nullptr);
  if (schema.find("const") != nullptr) return schema["const"].is_null();
  return has_type(schema, "null") || std::ranges::any_of(schema["anyOf"].items(), allows_null);
}

bool is_openai_keyword(const Json::Member& keyword) {
  const std::string_view text = keyword.value.string_or("");
  if (keyword.key == "format") return is_listed(text, openai_formats);
  // OpenAI's patterns support no flags or Unicode classes.
  if (keyword.key == "pattern") return !text.contains("(?") && !text.contains("\\p");
  return is_listed(keyword.key, common_keywords) ||
         is_listed(keyword.key,
                   " const default minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems ");
}

bool is_anthropic_keyword(const Json::Member& keyword) {
  const std::string_view text = keyword.value.string_or("");
  if (keyword.key == "format") return is_listed(text, openai_formats) || text == "uri";
  return keyword.key == "const" || (keyword.key == "minItems" && keyword.value.int_or(0) <= 1);
}

/// Computes the nesting depth of objects and arrays, following references.
class DepthCalculator {
 public:
  static constexpr int recursive_depth = 1000;
  explicit DepthCalculator(const Json& root) : definitions_(root["$defs"]) {}

  int get_depth(const Json& schema, int reference_count = 0) {
    if (reference_count > Json::max_depth) return recursive_depth;
    int inner = schema.find("items") != nullptr ? 1 + get_depth(schema["items"], reference_count) : 0;
    for (const auto& property : schema["properties"].members())
      inner = std::max(inner, 1 + get_depth(property.value, reference_count));
    for (const Json& choice : schema["anyOf"].items()) inner = std::max(inner, get_depth(choice, reference_count));
    if (const std::string_view name = get_referenced_name(schema); !name.empty()) {
      const auto [existing, is_new] = depths_.emplace(name, recursive_depth);
      if (is_new) existing->second = get_depth(definitions_[name], reference_count + 1);
      inner = std::max(inner, existing->second);
    }
    return inner;
  }

 private:
  Json definitions_;
  std::map<std::string_view, int> depths_;
};

/// Merges the properties of the alternatives at `root` into one object, and moves the combinators to the description.
Json flatten_root(Json root) {
  const Json definitions = root["$defs"];
  Json::Members moved;
  std::map<std::string, Json::Items> variants;
  for (const char* keyword : {"anyOf", "oneOf", "allOf", "enum", "const", "not"}) {
    if (root.find(keyword) == nullptr) continue;
    moved.push_back({keyword, root[keyword]});
    root = root.without(keyword);
    for (const Json& choice : moved.back().value.items()) {
      const Json& branch = choice.find("$ref") != nullptr ? definitions[get_referenced_name(choice)] : choice;
      for (const auto& [name, schema] : branch["properties"].members()) {
        Json::Items& existing = variants[name];
        if (!std::ranges::contains(existing, schema)) existing.push_back(schema);
      }
    }
  }
  Json::Members properties(root["properties"].members().begin(), root["properties"].members().end());
  for (const auto& [name, existing] : variants) {
    if (root["properties"].find(name) != nullptr) continue;
    properties.push_back(
        {name, existing.size() == 1 ? existing.front() : Json::object({{"anyOf", Json::array(existing)}})});
  }
  return append_to_description(root.with("type", "object").with("properties", Json::object(std::move(properties))),
                               moved);
}

}  // namespace

Json normalize_schema(const Json& schema) {
  Json root = schema.is_object() ? schema.without("$schema") : Json::object();
  if (const Json& target = schema["$defs"][get_referenced_name(schema)]; target.is_object()) {
    root = merge_json(target, root.without("$ref"));
  }
  return rewrite_schema(flatten_root(root), [](const Json& inner) {
    return has_type(inner, "array") && inner.find("items") == nullptr ? inner.with("items", Json::object()) : inner;
  });
}

Json make_grammar_schema(const Json& schema) {
  return rewrite_schema(normalize_schema(schema), [](Json inner) {
    Json::Members moved;
    for (const char* bound : {"minLength", "maxLength", "minItems", "maxItems"}) {
      if (inner[bound].int_or(0) < 1000) continue;
      moved.push_back({bound, inner[bound]});
      inner = inner.without(bound);
    }
    return append_to_description(inner, moved);
  });
}

std::optional<Json> make_openai_strict_schema(const Json& schema) {
  bool is_representable = std::ranges::none_of(
      schema.members(), [](const auto& keyword) { return is_listed(keyword.key, " anyOf oneOf allOf not "); });
  std::size_t property_count = 0;
  std::size_t enum_value_count = 0;
  // Defaults are removed in a second pass, as the enclosing object must inspect them first.
  const SchemaTransform remove_default = [](const Json& inner) {
    return inner.is_object() ? inner.without("default") : inner;
  };
  const Json strict = rewrite_schema(normalize_schema(schema), [&](const Json& original) {
    Json inner = original.is_object() ? make_explicit(original) : Json::object();
    for (const auto& keyword : inner.members())
      is_representable = is_representable && (is_openai_keyword(keyword) || is_listed(keyword.key, annotations));
    is_representable = is_representable && is_fully_specified(inner);
    inner = filter_keywords(inner, is_openai_keyword);
    enum_value_count += inner["enum"].size();
    if (!has_type(inner, "object")) return inner;

    Json::Items names;
    for (const auto& [name, property] : inner["properties"].members()) {
      is_representable = is_representable && (array_contains(inner["required"], name) ||
                                              (allows_null(property) && property["default"].is_null()));
      names.emplace_back(name);
    }
    property_count += names.size();
    return inner.with("properties", map_members(inner["properties"], std::identity()))
        .with("required", Json::array(names));
  });
  if (!is_representable || property_count > 5000 || enum_value_count > 250 ||
      DepthCalculator(strict).get_depth(strict) > 10)
    return std::nullopt;
  return rewrite_schema(strict, remove_default);
}

std::optional<Json> make_anthropic_strict_schema(const Json& schema) {
  bool is_representable = true;
  std::size_t optional_count = 0;
  std::size_t union_count = 0;
  Json strict = rewrite_schema(normalize_schema(schema), [&](const Json& original) {
    Json inner = make_explicit(filter_keywords(convert_one_of(original), is_anthropic_keyword));
    is_representable = is_representable && is_fully_specified(inner) && original.find("patternProperties") == nullptr &&
                       original.find("prefixItems") == nullptr;
    optional_count += inner["properties"].size() - std::min(inner["required"].size(), inner["properties"].size());
    if (inner.find("anyOf") != nullptr || inner["type"].is_array()) ++union_count;
    // As in Anthropic's SDK, `enum` and `const` are sent without `type`.
    return inner.find("enum") != nullptr || inner.find("const") != nullptr ? inner.without("type") : inner;
  });
  if (!is_representable || optional_count > 24 || union_count > 16 ||
      DepthCalculator(strict).get_depth(strict) >= DepthCalculator::recursive_depth)
    return std::nullopt;
  return strict;
}

Json make_gemini_schema(const Json& schema) {
  return rewrite_schema(normalize_schema(schema), [](const Json& original) {
    if (!original.is_object()) return original == Json(true) ? Json::object() : original;
    Json inner = convert_one_of(original);
    if (const Json& constant = original["const"]; constant.is_string() || constant.is_number()) {
      inner = inner.without("const").with("enum", Json::array({constant}));
    }
    return make_explicit(filter_keywords(inner, [](const Json::Member& keyword) {
      return is_listed(keyword.key, " $id $anchor definitions format prefixItems minItems maxItems minimum maximum ");
    }));
  });
}

}  // namespace stepwell::models
