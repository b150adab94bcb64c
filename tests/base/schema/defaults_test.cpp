// Defaults that are only annotations.
#include <stepwell/base/schema.hpp>

#include "support/matchers.hpp"

using namespace stepwell;

TEST_CASE("a marked default is not filled in, wherever the schema is nested") {
  const Json original = R"({"type": "object", "$defs": {"Flag": {"default": true, "$comment": "Set by the server"}},
    "allOf": [{"properties": {"a": {"default": 1}}}],
    "properties": {"b": {"$ref": "#/$defs/Flag"}, "default": {"const": {"default": 2}},
                   "rows": {"items": {"properties": {"c": {"default": 3}}}}}})"_json;
  const Json value = R"({"default": {"default": 2}, "rows": [{}]})"_json;
  CHECK(Schema(original).conform(value).value ==
        R"({"a": 1, "b": true, "default": {"default": 2}, "rows": [{"c": 3}]})"_json);

  const Json marked = mark_defaults_as_annotations(original);
  CHECK(Schema(marked).accepts(value));
  CHECK(Schema(marked).conform(value).value == value);
  CHECK(mark_defaults_as_annotations(marked) == marked);
  CHECK(remove_annotation_marks(marked).dump() == original.dump());

  Json::Members definitions;
  const Json properties = Json().with("inner", set_applied_default(nest_schema(marked, definitions), value));
  const Schema outer(Json().with("properties", properties).with("$defs", Json::object(definitions)));
  CHECK(outer.conform(Json::object()).value == Json().with("inner", value));
}

TEST_CASE("only the subschemas that apply are visited") {
  const Schema schema(R"({"title": "root", "items": {"title": "item", "$ref": "#/$defs/Used"},
    "$defs": {"Used": {"title": "used", "properties": {"a": {"title": "a", "$ref": "#"}}}, "Unused": {}}})"_json);
  std::string titles;
  schema.visit_subschemas([&](const Json& subschema, bool is_referenced) {
    titles += subschema["title"].text() + (is_referenced ? "* " : " ");
  });
  CHECK(titles == "root* item used* a ");
}
