#include "eval/case_schema.hpp"

namespace stepwell::eval {
namespace {

Json make_type_schema(std::string_view type) { return Json().with("type", type); }

Json make_closed_object(Json::Members properties, Json::Items required = {}) {
  return make_type_schema("object")
      .with("properties", Json::object(std::move(properties)))
      .with("required", Json::array(std::move(required)))
      .with("additionalProperties", false);
}

Json make_array_schema(const Json& item) { return make_type_schema("array").with("items", item); }

/// Each keyword applies only to its own type, which gives clearer validation errors than `anyOf` does.
Json allow_array(const Json& schema, const Json& item) {
  return schema.with("type", Json::array({schema["type"], "array"})).with("items", item);
}

Json make_status_schema() { return Json().with("enum", Json::array({"succeeded", "failed", "waiting"})); }

/// A result's schema allows additional properties, so a misspelt field in a condition would evaluate to null.
Json close_objects(Json schema) {
  if (schema.find("items") != nullptr) schema = schema.with("items", close_objects(schema["items"]));
  if (schema.find("properties") == nullptr) return schema;
  Json::Members fields;
  for (const auto& [name, field] : schema["properties"].members()) fields.push_back({name, close_objects(field)});
  schema = schema.with("properties", Json::object(std::move(fields)));
  return schema.find("additionalProperties") != nullptr ? schema : schema.with("additionalProperties", false);
}

class CaseSchemaBuilder {
 public:
  CaseSchemaBuilder(const workflows::Plan& plan, bool is_for_parsing) : plan_(plan), is_for_parsing_(is_for_parsing) {}

  Schema build_schema(bool is_single) {
    const Json tools = make_tools_schema();
    const Json decisions = make_type_schema("object").with("additionalProperties", make_decision_schema());
    const Json count = make_type_schema("integer").with("minimum", 0);
    const Json limits = make_closed_object({{"turns", count},
                                            {"tool_calls", count},
                                            {"tokens", count},
                                            {"cost", make_type_schema("number").with("minimum", 0)}});
    const Json case_schema = make_closed_object({{"name", string_schema_.with("minLength", 1)},
                                                 {"input", embed_schema(plan_.root().input.document())},
                                                 {"context", embed_schema(plan_.root().context.document())},
                                                 {"model", string_schema_},
                                                 {"script", Json().with("type", Json::array({"object", "array"}))},
                                                 {"limits", limits},
                                                 {"tools", tools},
                                                 {"decisions", decisions},
                                                 {"expect", make_expect_schema()}});
    const Json suite = make_closed_object(
        {{"tools", tools}, {"decisions", decisions}, {"cases", make_array_schema(case_schema)}}, {"cases"});
    Json root = is_single ? case_schema : allow_array(suite, case_schema);
    if (is_for_parsing_)
      root = root.with("properties", case_schema["properties"].with("cases", make_array_schema(case_schema)));
    return Schema(root.with("patternProperties", Json().with("^x-", true)).with("$defs", Json::object(definitions_)));
  }

 private:
  Json embed_schema(const Json& schema) { return nest_schema(schema, definitions_); }
  Json make_pattern_schema(const Json& schema) { return is_for_parsing_ ? embed_schema(schema) : Json(true); }

  Json make_tools_schema() {
    Json::Members tools;
    for (const auto& [id, tool] : plan_.tools) {
      if (std::holds_alternative<const workflows::Agent*>(tool.body)) continue;
      const Json stub = make_closed_object({{"args", make_pattern_schema(tool.input.document())},
                                            {"times", make_type_schema("integer").with("minimum", 1)},
                                            {"result", embed_schema(tool.output.document())},
                                            {"refusal", string_schema_},
                                            {"transient", string_schema_},
                                            {"unknown", string_schema_},
                                            {"broken", string_schema_}});
      tools.push_back({id, allow_array(stub, stub)});
    }
    return make_closed_object(std::move(tools));
  }

  Json make_decision_schema() const {
    return make_closed_object({{"approve", make_type_schema("boolean")},
                               {"args", true},
                               {"reason", string_schema_},
                               {"answer", true},
                               {"happened", make_type_schema("boolean")},
                               {"result", true}})
        .with("minProperties", 1);
  }

  Json make_expect_schema() {
    Json::Members calls;
    for (const auto& [id, tool] : plan_.tools) {
      const Json call = make_closed_object({{"args", make_pattern_schema(tool.input.document())},
                                            {"times", make_type_schema("integer").with("minimum", 0)}});
      calls.push_back({id, allow_array(call, call)});
    }
    return make_closed_object({{"status", make_status_schema()},
                               {"error", string_schema_},
                               {"result", make_pattern_schema(plan_.root().result_schema)},
                               {"calls", make_closed_object(std::move(calls))},
                               {"that", allow_array(string_schema_, string_schema_)}});
  }

  const workflows::Plan& plan_;
  bool is_for_parsing_;
  Json::Members definitions_;
  Json string_schema_ = make_type_schema("string");
};

}  // namespace

bool is_single_case(const Json& document) {
  return document.find("cases") == nullptr && (document.find("input") != nullptr || document.find("expect") != nullptr);
}

Schema make_file_schema(const workflows::Plan& plan, bool is_single) {
  return CaseSchemaBuilder(plan, false).build_schema(is_single);
}

Schema make_parsing_schema(const workflows::Plan& plan) { return CaseSchemaBuilder(plan, true).build_schema(false); }

std::map<std::string, Schema> make_condition_roots(const workflows::Plan& plan) {
  const auto make_record = [](Json::Members fields) {
    Json::Items names;
    for (const auto& field : fields) names.emplace_back(field.key);
    return make_closed_object(std::move(fields), std::move(names));
  };
  const Json text = make_type_schema("string");
  Json::Members usage{{"cost", make_type_schema("number")}};
  for (const char* name : {"turns", "tool_calls", "input_tokens", "output_tokens", "invalid_turns"})
    usage.push_back({name, make_type_schema("integer")});
  const Json call = make_record({{"path", text}, {"tool", text}, {"args", true}, {"outcome", text}});
  return {{"input", plan.root().input},
          {"context", plan.root().context},
          {"result", Schema(close_objects(plan.root().result_schema))},
          {"error", Schema(make_record({{"code", text}, {"message", text}, {"path", text}}))},
          {"usage", Schema(make_record(std::move(usage)))},
          {"calls", Schema(make_array_schema(call))}};
}

}  // namespace stepwell::eval
