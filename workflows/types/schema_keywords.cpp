#include "types/schema_keywords.hpp"

#include <algorithm>
#include <map>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {
namespace {

const std::map<std::string, KeywordValueKind, std::less<>>& get_keywords() {
  static const auto all = [] {
    const std::pair<KeywordValueKind, std::string_view> groups[] = {
        {KeywordValueKind::data,
         "enum|const|default|examples|example|minimum|maximum|exclusiveMinimum|exclusiveMaximum|multipleOf|minLength|"
         "maxLength|minItems|maxItems|uniqueItems|minContains|maxContains|minProperties|maxProperties|deprecated|"
         "readOnly|writeOnly|dependentRequired|dependencies|discriminator|enumNames|$vocabulary"},
        {KeywordValueKind::text,
         "title|description|markdownDescription|pattern|format|contentEncoding|contentMediaType|$schema|$id|$ref|"
         "$anchor|$dynamicRef|$dynamicAnchor|$comment"},
        {KeywordValueKind::names, "type|required"},
        {KeywordValueKind::schema,
         "items|additionalItems|contains|additionalProperties|propertyNames|unevaluatedItems|unevaluatedProperties|"
         "not|if|then|else|contentSchema"},
        {KeywordValueKind::schemas, "allOf|anyOf|oneOf|prefixItems"},
        {KeywordValueKind::named_schemas, "properties|patternProperties|dependentSchemas|$defs|definitions"}};
    std::map<std::string, KeywordValueKind, std::less<>> kinds;
    for (const auto& [value_kind, names] : groups) {
      for (const std::string& keyword : split_choices(names)) kinds[keyword] = value_kind;
    }
    return kinds;
  }();
  return all;
}

bool is_schema_marker(const Entry& entry) {
  const std::string& key = entry.get_name();
  return key == "type" || key == "enum" || key == "const" || key == "anyOf" || key == "oneOf" || key == "allOf" ||
         key.starts_with('$');
}

bool is_built_in_type_name(const Element& value) {
  return value.is_scalar() && is_built_in_type(strip_type_suffixes(value.text));
}

/// Whether the value of `entry` is valid as a field's type, and invalid for the keyword of that name.
bool is_field(const Entry& entry, const std::function<bool(std::string_view)>& is_type) {
  const Element& value = *entry.value;
  switch (get_keyword_value_kind(entry.get_name())) {
    case KeywordValueKind::unknown:
      return true;
    case KeywordValueKind::text:
      return value.is_map() || is_built_in_type_name(value);
    default:
      return value.is_scalar() && is_type(strip_type_suffixes(value.text));
  }
}

MapForm report_ambiguous_map(const Entry& entry, std::string_view marker, DiagnosticCollector& diagnostics) {
  diagnostics.report_error(entry.key->range,
                           "this map reads both as a JSON Schema, because of " + quote(marker) +
                               ", and as fields, because of " + quote(entry.get_name()),
                           "to have a field called " + quote(marker) + ", put the fields under `fields:`");
  return MapForm::invalid;
}

MapForm classify_map_with_marker(const Element& map, const Entry& marker, DiagnosticCollector& diagnostics) {
  if (marker.get_name() == "type" && marker.value->is_map()) {
    diagnostics.report_error(marker.key->range, "the 'type' of a JSON Schema cannot be a map",
                             "to have a field called 'type', put the fields under `fields:`");
    return MapForm::invalid;
  }
  const bool could_be_fields =
      is_built_in_type_name(*marker.value) &&
      std::ranges::none_of(map.entries, [](const Entry& entry) { return entry.value->is_list(); });
  for (const Entry& entry : map.entries) {
    const KeywordValueKind value_kind = get_keyword_value_kind(entry.get_name());
    if (value_kind == KeywordValueKind::text && could_be_fields && is_built_in_type_name(*entry.value)) {
      return report_ambiguous_map(entry, marker.get_name(), diagnostics);
    }
    if (value_kind != KeywordValueKind::unknown || entry.is_extension()) continue;
    const bool looks_like_type = entry.value->is_map() || is_built_in_type_name(*entry.value);
    if (looks_like_type && entry.get_name() != "fields" && suggest_keyword(entry.get_name()).empty()) {
      return report_ambiguous_map(entry, marker.get_name(), diagnostics);
    }
  }
  return MapForm::schema;
}

/// Reports a `map` that has no schema marker, but an entry that only a schema can have. Returns whether it did.
bool report_unmarked_schema(const Element& map, DiagnosticCollector& diagnostics) {
  const auto is_constraint = [&map](const Entry& entry) {
    const KeywordValueKind value_kind = get_keyword_value_kind(entry.get_name());
    if (entry.get_name() == "properties") return entry.value->is_map() && map.entries.size() == 1;
    return value_kind != KeywordValueKind::unknown && value_kind != KeywordValueKind::text && !entry.value->is_map() &&
           !entry.value->is_null() &&
           !(entry.value->is_scalar() && entry.value->parse_scalar().value_or(Json()).is_string());
  };
  const auto constraint = std::ranges::find_if(map.entries, is_constraint);
  static const std::vector<std::string> markers = split_choices("type|enum|anyOf|oneOf|allOf");
  for (const Entry& entry : map.entries) {
    if (constraint == map.entries.end() && !entry.value->is_list()) continue;
    if (const auto closest = find_closest_match(entry.get_name(), markers);
        closest && (*closest == "type") != entry.value->is_list()) {
      diagnostics.report_error(entry.key->range, "unknown keyword " + quote(entry.get_name()),
                               "did you mean " + quote(*closest) + "?");
      return true;
    }
  }
  if (constraint == map.entries.end()) return false;
  diagnostics.report_error(
      constraint->key->range,
      quote(constraint->get_name()) + " is a keyword of JSON Schema, but without 'type' this map reads as fields",
      "add `type`; or, for a field of that name, put the fields under `fields:`");
  return true;
}

}  // namespace

KeywordValueKind get_keyword_value_kind(std::string_view keyword) {
  const auto found = get_keywords().find(keyword);
  return found == get_keywords().end() ? KeywordValueKind::unknown : found->second;
}

std::string suggest_keyword(std::string_view keyword) {
  if (keyword == "nullable" || keyword == "optional") return "write `?` after the type, as in `type: string?`";
  if (keyword == "min" || keyword == "max")
    return "write `minimum` and `maximum`, or `minLength`, `minItems` and so on";
  if (keyword == "fields") return "write `fields` without `type`, or `properties` with it";
  static const std::vector<std::string> names = list_keys(get_keywords());
  const auto closest = find_closest_match(keyword, names);
  return closest ? "did you mean " + quote(*closest) + "?" : "";
}

std::string_view strip_type_suffixes(std::string_view type) {
  while (type.ends_with('?') || type.ends_with("[]")) type.remove_suffix(type.ends_with('?') ? 1 : 2);
  return type;
}

bool is_built_in_type(std::string_view name) {
  return name == "string" || name == "integer" || name == "number" || name == "boolean" || name == "any";
}

MapForm classify_map(const Element& map, bool inside_schema, const std::function<bool(std::string_view)>& is_type,
                     DiagnosticCollector& diagnostics) {
  if (const auto marker = std::ranges::find_if(map.entries, is_schema_marker); marker != map.entries.end()) {
    return classify_map_with_marker(map, *marker, diagnostics);
  }
  const auto is_wrapper_entry = [](const Entry& entry) {
    const std::string& key = entry.get_name();
    return entry.is_extension() || (key == "fields" && entry.value->is_map()) ||
           ((key == "description" || key == "title") && entry.value->is_scalar() &&
            !is_built_in_type_name(*entry.value));
  };
  if (map.find("fields") != nullptr && std::ranges::all_of(map.entries, is_wrapper_entry))
    return MapForm::wrapped_fields;
  const auto is_field_entry = [&](const Entry& entry) { return !entry.is_extension() && is_field(entry, is_type); };
  if (inside_schema && std::ranges::none_of(map.entries, is_field_entry)) return MapForm::schema;
  return report_unmarked_schema(map, diagnostics) ? MapForm::invalid : MapForm::fields;
}

bool is_schema_document(const Element& schema) {
  return std::ranges::any_of(schema.items, [](const Element* item) { return is_schema_document(*item); }) ||
         std::ranges::any_of(schema.entries, [](const Entry& entry) {
           if (entry.get_name() == "$ref") return entry.value->text.starts_with('#');
           return (entry.get_name().starts_with('$') && entry.get_name() != "$comment") ||
                  is_schema_document(*entry.value);
         });
}

}  // namespace stepwell::workflows
