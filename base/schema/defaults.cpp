// Marks the defaults that are only annotations. The mark is a `$comment`, so a marked document is standard JSON Schema
// and keeps its meaning when it is stored, nested or compiled again.
#include <format>

#include "schema/node.hpp"

namespace stepwell {
namespace {

constexpr std::string_view annotation_mark = "The default is an annotation.";

bool has_annotation_mark(const Json& schema) { return schema["$comment"].string_or("").starts_with(annotation_mark); }

Json add_annotation_mark(const Json& schema) {
  const std::string_view comment = schema["$comment"].string_or("");
  return schema.with("$comment", std::format("{}{}{}", annotation_mark, comment.empty() ? "" : " ", comment));
}

Json remove_annotation_mark(const Json& schema) {
  if (!has_annotation_mark(schema)) return schema;
  const std::string_view comment = schema["$comment"].as_string().substr(annotation_mark.size());
  return comment.empty() ? schema.without("$comment") : schema.with("$comment", comment.substr(1));
}

/// Copies `value`, replacing each object with `transform(original, copy)`, innermost first.
Json transform_objects(const Json& value, const std::function<Json(const Json&, const Json&)>& transform) {
  if (value.size() == 0) return value;
  Json::Items items;
  Json::Members members;
  for (const Json& item : value.items()) items.push_back(transform_objects(item, transform));
  for (const auto& [key, member] : value.members()) members.push_back({key, transform_objects(member, transform)});
  return value.is_array() ? Json::array(std::move(items)) : transform(value, Json::object(std::move(members)));
}

}  // namespace

bool has_applied_default(const Json& schema) {
  return schema.find("default") != nullptr && !has_annotation_mark(schema);
}

Json set_applied_default(const Json& schema, Json value) {
  return remove_annotation_mark(schema).with("default", std::move(value));
}

Json remove_annotation_marks(const Json& document) {
  return transform_objects(document, [](const Json&, const Json& copy) { return remove_annotation_mark(copy); });
}

Json mark_defaults_as_annotations(const Json& document) {
  // Only compiling tells a `default` keyword from a property or a datum of that name.
  const schema::Program program(document, {});
  std::unordered_set<const Json*> subschemas;
  for (const schema::Node& node : program.nodes) {
    if (has_applied_default(*node.source)) subschemas.insert(node.source);
  }
  if (subschemas.empty()) return document;
  return transform_objects(program.documents.front(), [&](const Json& original, const Json& copy) {
    return subschemas.contains(&original) ? add_annotation_mark(copy) : copy;
  });
}

}  // namespace stepwell
