// Fuzz targets for text that users and models write.
#include <stepwell/base/text.hpp>
#include <stepwell/workflows/condition.hpp>

#include "fuzz/targets.hpp"
#include "workflows/compiler_fixture.hpp"

namespace stepwell::fuzz {
namespace {

void fuzz_json(std::string_view bytes) {
  const auto value = Json::try_parse(bytes);
  if (!value) return;
  check_invariant(is_utf8(value->dump()), "JSON is written as UTF-8");
  for (const std::string& text : {value->dump(), value->pretty(), value->canonical()}) {
    check_invariant(Json::parse(text) == *value, "JSON round-trips");
  }
}

/// The first line of `bytes` is a schema, and the remainder is a value.
void fuzz_schema(std::string_view bytes) try {
  const std::size_t line_end = std::min(bytes.find('\n'), bytes.size());
  const auto document = Json::try_parse(bytes.substr(0, line_end));
  const auto value = Json::try_parse(bytes.substr(line_end));
  if (!document || !value) return;
  const Schema compiled(*document);
  compiled.accepts(*value);
  for (const Conformed& result : {compiled.conform(*value), compiled.conform_text(*value)}) {
    check_invariant(is_utf8(describe(result.faults)), "validation errors are UTF-8");
  }
  Json::Members definitions;
  nest_schema(*document, definitions);
} catch (const SchemaError&) {
  // Ignored: an invalid schema is an expected error.
}

void fuzz_expression(std::string_view bytes) try {
  static const Json input = Json::parse(R"({"n": 3, "x": 1.5, "s": "héllo", "l": [1, 2, 3], "o": {"a": null}})");
  const workflows::Expression compiled =
      workflows::compile_condition(std::string(bytes), "fuzz", {{"input", Schema()}});
  workflows::Scope scope;
  check_invariant(is_utf8(compiled.evaluate(scope.bind("input", input)).dump()), "a value is UTF-8");
} catch (const Error& error) {
  if (error.code() != "expression_error" && dynamic_cast<const workflows::LoadError*>(&error) == nullptr) throw;
}

void fuzz_workflow(std::string_view bytes) {
  const std::string text(bytes);
  try {
    workflows::render_mermaid(
        *test::load_files({{"flow.yaml", text}, {"other.yaml", "input: {n: integer}\nresult: 1"}}));
  } catch (const workflows::LoadError& error) {
    check_invariant(!error.diagnostics().empty() && is_utf8(error.what()),
                    "a LoadError has diagnostics and a UTF-8 message");
  }
}

}  // namespace

Targets make_parser_targets() {
  return {{"json", fuzz_json}, {"schema", fuzz_schema}, {"expression", fuzz_expression}, {"workflow", fuzz_workflow}};
}

}  // namespace stepwell::fuzz
