#include "compiler_fixture.hpp"

#include <sstream>

#include <stepwell/base/file.hpp>

namespace stepwell::test {
namespace {

Signature make_signature(const char* name, Effect effect, const char* input, const char* output) {
  return {name, std::string("About ") + name, effect, Json::parse(input), Json::parse(output)};
}

workflows::Catalog make_catalog() {
  const char* order_id = R"({"type": "object", "properties": {"order_id": {"type": "string"}},
                             "required": ["order_id"], "additionalProperties": false})";
  const char* order = R"({"type": "object", "properties": {"cents": {"type": "integer"},
                          "status": {"type": "string", "enum": ["paid", "refunded"]},
                          "note": {"type": ["string", "null"]}},
                          "required": ["cents", "status"], "additionalProperties": false})";
  const char* payment = R"({"type": "object", "properties": {"order_id": {"type": "string", "pattern": "^[A-Z0-9]+$"},
                            "cents": {"type": "integer", "minimum": 1},
                            "currency": {"enum": ["eur", "usd"], "default": "eur"}},
                            "required": ["order_id", "cents"], "additionalProperties": false})";
  workflows::Catalog catalog{.providers = {"anthropic", "openai", "openai-chat", "script"}};
  for (const Signature& each :
       {make_signature("lookup_order", Effect::none, order_id, order),
        make_signature("charge", Effect::once, payment, R"({"type": "string"})"),
        make_signature("someone_on_call", Effect::none, R"({"type": "object"})", R"({"type": "boolean"})")}) {
    catalog.tools[each.name] = each;
  }
  catalog.types["Order"] = Json::parse(order);
  catalog.types["Tree"] =
      Json::parse(R"({"type": "object", "additionalProperties": false, "required": ["value", "children"],
    "properties": {"value": {"type": "integer"}, "children": {"type": "array", "items": {"$ref": "#"}}}})");
  return catalog;
}

std::vector<Signature> list_tools(const workflows::McpServer& server) {
  if (server.name == "down") throw Error("mcp_error", "it exited with status 1");
  if (server.name == "notes") {
    const char* note = R"({"type": "object", "required": ["text"], "properties": {"text": {"type": "string"},
                           "archived": {"type": "boolean", "default": true}}})";
    return {make_signature("update", Effect::idempotent, note, note)};
  }
  const char* path = R"({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]})";
  return {make_signature("read_file", Effect::none, path, "null"),
          make_signature("write_file", Effect::idempotent, path, "null"),
          make_signature("stat", Effect::none, path,
                         R"({"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]})")};
}

std::shared_ptr<const workflows::Plan> compile_files(const Files& files, const std::string& entry, bool is_stored) {
  static const workflows::Catalog catalog = make_catalog();
  const auto read = [&files](const std::string& path) {
    if (!files.contains(path)) throw Error("unreadable_file", "cannot read " + path);
    return files.at(path);
  };
  const auto is_file = [&files](const std::string& path) { return files.contains(path); };
  return workflows::compile({"/flows", entry, "", read, list_tools, is_file, is_stored}, catalog);
}

}  // namespace

std::shared_ptr<const workflows::Plan> load_files(const Files& files, const std::string& entry) {
  return compile_files(files, entry, false);
}

std::shared_ptr<const workflows::Plan> load_stored(const Files& files) {
  return compile_files(files, "flow.yaml", true);
}

Json render_template(const std::string& text, const Json& input, const std::string& type) {
  const auto plan = load_workflow("input: " + type + "\nresult: " + Json(text).dump());
  return plan->root().block.result.evaluate(workflows::Scope().bind("input", input));
}

Json evaluate_expression(const std::string& expression, const Json& input, const std::string& type) {
  return render_template("${{ " + expression + " }}", input, type);
}

std::string get_evaluation_error(const std::string& expression, const Json& input) {
  try {
    return "no failure: " + evaluate_expression(expression, input).dump();
  } catch (const Error& error) {
    return error.code() + " " + error.what();
  }
}

std::string get_load_errors_in(const Files& files, const std::string& entry) {
  try {
    load_files(files, entry);
    return "";
  } catch (const workflows::LoadError& error) {
    return error.what();
  }
}

std::string get_golden_path(const std::string& name) { return STEPWELL_SOURCE_DIR "/tests/workflows/testdata/" + name; }

std::vector<GoldenCase> read_golden_cases(const std::string& name) {
  std::vector<GoldenCase> cases;
  std::istringstream lines(read_file(get_golden_path(name)));
  std::string section;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("=== ")) {
      section = cases.emplace_back(GoldenCase{line.substr(4)}).entry;
    } else if (line.starts_with("--- ")) {
      section = line.substr(4);
      if (cases.back().files.empty() && section != "errors") cases.back().entry = section;
    } else if (section != "errors") {
      cases.back().files[section] += line + "\n";
    } else if (!line.empty()) {
      cases.back().errors += (cases.back().errors.empty() ? "" : "\n") + line;
    }
    if (section != "errors") cases.back().input_text += line + "\n";
  }
  return cases;
}

std::string repeat_text(const std::string& text, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += text;
  return all;
}

}  // namespace stepwell::test
