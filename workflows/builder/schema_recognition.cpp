#include "builder/schema_recognition.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "builder/workflow_format.hpp"
#include "types/schema_keywords.hpp"

namespace stepwell::workflows {
namespace {

bool has_any_key(const Json& object, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return object.find(key) != nullptr; });
}

bool is_unknown_keyword(std::string_view key) {
  const bool is_open_api_keyword = key == "nullable" || key == "xml" || key == "externalDocs";
  return get_keyword_value_kind(key) == KeywordValueKind::unknown && !key.starts_with("x-") && !is_open_api_keyword;
}

/// Whether `schema` constrains a value beyond `type: object`.
bool describes_value(const Json& schema) {
  return (schema.find("type") != nullptr && schema["type"] != "object") ||
         has_any_key(schema, {"properties", "patternProperties", "additionalProperties", "enum", "const", "anyOf",
                              "oneOf", "allOf", "$ref", "$dynamicRef"});
}

bool is_constraint_keyword(std::string_view key) {
  static const std::vector<std::string> annotations = split_choices(
      "default|examples|example|deprecated|readOnly|writeOnly|discriminator|enumNames|$vocabulary|$defs|definitions");
  const KeywordValueKind value_kind = get_keyword_value_kind(key);
  if (value_kind == KeywordValueKind::text)
    return key == "pattern" || key == "format" || key == "$ref" || key == "$dynamicRef";
  return value_kind != KeywordValueKind::unknown && !std::ranges::contains(annotations, key);
}

class SchemaRecognizer {
 public:
  explicit SchemaRecognizer(const Element& root)
      : workflow_types_(is_workflow_with_types(root) ? root.find("types") : nullptr),
        declares_dialect_(root.find("$schema") != nullptr || root.find("openapi") != nullptr ||
                          root.find("swagger") != nullptr) {}

  std::optional<Mismatch> check_subschema(const Json& schema, bool is_referenced) const {
    // Published schemas have misplaced keys in their inner parts, which the workflow's author cannot correct.
    if (declares_dialect_ && !is_referenced &&
        std::ranges::none_of(schema.members(), [&](const Json::Member& member) { return is_type_name(member.value); }))
      return std::nullopt;
    const auto members = schema.members();
    const bool is_constrained = std::ranges::any_of(members, is_constraint_keyword, &Json::Member::key);
    const auto field = std::ranges::find_if(members, [&](const auto& member) { return is_field(member, schema); });
    if (field != members.end()) return describe_key(field->key, "is written as a field, not as a keyword");
    if (!is_constrained && (is_referenced || !declares_dialect_)) {
      const auto other = std::ranges::find_if(members, [](const Json::Member& member) {
        return is_unknown_keyword(member.key) || member.key == "$defs" || member.key == "definitions";
      });
      if (other != members.end()) return describe_key(other->key, "does not constrain a value, nor does any other key");
    }
    if (is_referenced && is_workflow_field_map(schema)) {
      return Mismatch{"in a workflow's `types`, a map without `type` is a map of fields", std::string(hint)};
    }
    return std::nullopt;
  }

 private:
  static constexpr std::string_view hint =
      "point to one JSON Schema, as in `api.yaml#/components/schemas/Order`; or declare the type under `types` in "
      "this file";

  static Mismatch describe_key(std::string_view key, std::string_view problem) {
    return {std::format("{} {}", quote(key), problem), std::string(hint)};
  }

  bool is_type_name(const Json& value) const {
    const std::string_view name = strip_type_suffixes(value.string_or(""));
    return is_built_in_type(name) || (workflow_types_ != nullptr && workflow_types_->find(name) != nullptr);
  }

  /// Vendors add keywords such as `tsType: string`, so a complete schema in a declared dialect has no fields.
  bool is_field(const Json::Member& member, const Json& schema) const {
    const Json& value = member.value;
    if (!is_unknown_keyword(member.key)) {
      const bool is_text = get_keyword_value_kind(member.key) == KeywordValueKind::text;
      return is_text && !declares_dialect_ && is_built_in_type(strip_type_suffixes(value.string_or(""))) &&
             (workflow_types_ != nullptr || (schema.find("type") == nullptr && !describes_value(schema)));
    }
    if (is_type_name(value)) return !declares_dialect_ || !describes_value(schema);
    const bool is_type =
        has_any_key(value, {"type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}) ||
        std::ranges::any_of(value.members(), [&](const auto& each) { return is_type_name(each.value); });
    return is_type && !describes_value(schema);
  }

  bool is_workflow_field_map(const Json& schema) const {
    return workflow_types_ != nullptr && schema.is_object() && schema.find("type") == nullptr &&
           !describes_value(schema);
  }

  const Element* workflow_types_;
  bool declares_dialect_;
};

}  // namespace

bool is_workflow_with_types(const Element& root) {
  const KeyTable keys = get_key_table("workflow");
  return root.find("types") != nullptr && std::ranges::all_of(root.entries, [&](const Entry& entry) {
           return entry.is_extension() || std::ranges::contains(keys, entry.get_name(), &Key::name);
         });
}

std::optional<Mismatch> find_non_schema(const Schema& schema, const Element& root) {
  const SchemaRecognizer recognizer(root);
  std::optional<Mismatch> problem;
  schema.visit_subschemas([&](const Json& subschema, bool is_referenced) {
    if (!problem) problem = recognizer.check_subschema(subschema, is_referenced);
  });
  return problem;
}

}  // namespace stepwell::workflows
