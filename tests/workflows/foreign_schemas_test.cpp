// Schemas that come from other files and from MCP servers.
#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

namespace {

Files with_schema_files(const std::string& workflow) {
  return {{"flow.yaml", workflow},
          {"api.yaml", R"(
openapi: 3.0.3
paths: {/notes: {patch: {responses: {default: {description: An error}}}}}
components:
  parameters: {Id: {name: id, in: path, schema: {type: string}}}
  schemas:
    Note:
      type: object
      required: [text]
      properties:
        text: {type: string, example: string, tsType: string}
        archived: {type: boolean, default: true}
        flag: {$ref: flag.json}
        misplaced: {name: {type: string}}
        extra: {description: Any value, nullable: true}
)"},
          {"flag.json", R"({"type": "boolean", "default": true})"},
          {"definitions.json", R"({"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"A": {}}})"},
          {"fields.yaml", "{id: string, cents: integer}"},
          {"data.json", R"({"id": 7})"},
          {"lib.yaml", R"(
types:
  Order: {id: string, cents: integer}
  Verbose: {id: {type: string}, items: {type: array}}
  Keywords: {title: string, description: string?}
  Items: {items: {type: array}}
  Wrapped: {fields: {type: string}}
  Mixed: {type: object, required: [id], id: string}
  Nested: {type: array, items: {order: Order}}
  Shorthand: string[]
  Page: {type: object, properties: {size: {type: integer, default: 20}, flag: {$ref: flag.json}}}
result: 1
)"}};
}

Json conform_input(const std::string& type, const Json& value) {
  const auto plan = load_files(with_schema_files("input: " + type + "\nresult: 1"));
  const Conformed conformed = plan->root().input.conform(value);
  CHECK_THAT(describe(conformed.faults), IsBlank());
  return conformed.value;
}

const std::string note_type = "{$ref: 'api.yaml#/components/schemas/Note'}";

}  // namespace

TEST_CASE("a default in a schema file is never written into a value") {
  const auto plan = load_files(with_schema_files("types: {Note: " + note_type + R"(}
input: Note
tools: {edit: {http: {method: PATCH, url: "http://localhost/notes"}, input: Note, output: Note}}
steps:
  agent: {prompt: x, tools: [edit], output: Note}
  question: {ask: x, output: Note})"));
  const auto& steps = plan->root().block.steps;
  const workflows::Agent& agent = *std::get<workflows::AgentStep>(steps[0].body).agent;
  const Json note = R"({"text": "a"})"_json;
  for (const Schema& schema : {plan->root().input, agent.tools[0]->input, agent.tools[0]->output, *agent.output,
                               std::get<workflows::Ask>(steps[1].body).output}) {
    CHECK(schema.conform_text(note).value == note);
    CHECK(Schema(Json::parse(schema.document().dump())).conform(note).value == note);
    CHECK(remove_annotation_marks(schema.document())["properties"]["archived"] ==
          R"({"type": "boolean", "default": true})"_json);
  }
  CHECK(conform_input("{flag: {$ref: flag.json}}", Json::object()) == Json::object());
}

TEST_CASE("the author's defaults are filled in next to and outside a foreign schema") {
  CHECK(conform_input(R"({a: {$ref: flag.json, default: true}, b?: {$ref: flag.json}, c: {type: integer, default: 1},
                          note: {$ref: 'api.yaml#/components/schemas/Note', default: {text: a}}})",
                      Json::object()) == R"({"a": true, "b": null, "c": 1, "note": {"text": "a"}})"_json);
  CHECK(conform_input("{$ref: 'lib.yaml#/types/Page'}", Json::object()) == R"({"size": 20})"_json);
  const auto plan = load_workflow("tools: {charge: {}}\nresult: 1");
  const Schema& charge = plan->tools.begin()->second.input;
  CHECK(charge.conform(R"({"order_id": "A", "cents": 1})"_json).value["currency"] == Json("eur"));
}

TEST_CASE("a default of an MCP server is never written into a value") {
  const std::string workflow = "mcp: {notes: {command: [notes]}}\nsteps: {a: {tool: notes.update, with: {text: a}}}\n";
  const auto plan = load_workflow(workflow);
  const workflows::Tool& tool = *std::get<workflows::ToolInvocation>(plan->root().block.steps[0].body).tool;
  const Json note = R"({"text": "a"})"_json;
  CHECK(tool.input.conform(note).value == note);
  CHECK(tool.output.conform(note).value == note);
  CHECK_THAT(get_load_errors(workflow + "result: ${{ !steps.a.archived }}"), Has("may be null"));
}

TEST_CASE("a foreign default makes a field present only in a stored definition that needs it") {
  const Json note = R"({"text": "a"})"_json;
  const Files unguarded = with_schema_files("input: " + note_type + "\nresult: ${{ !input.archived && !input.flag }}");
  CHECK_THAT(get_load_errors_in(unguarded),
             Has("2:14: error: expected a boolean, but it may be null") && Has("2:33: error"));
  CHECK(load_stored(unguarded)->root().input.conform(note).value["archived"] == Json(true));
  const Files guarded = with_schema_files("input: " + note_type + "\nresult: ${{ input.archived ?? false }}");
  CHECK(load_stored(guarded)->root().input.conform(note).value == note);
}

TEST_CASE("a reference to anything but a JSON Schema is a load error") {
  for (const std::string reference :
       {"lib.yaml#/types/Order", "lib.yaml#/types/Verbose", "lib.yaml#/types/Keywords", "lib.yaml#/types/Items",
        "lib.yaml#/types/Wrapped", "lib.yaml#/types/Mixed", "lib.yaml#/types/Nested", "lib.yaml#/types", "lib.yaml",
        "api.yaml", "api.yaml#/components/schemas", "api.yaml#/components/schemas/Note/properties",
        "api.yaml#/components/parameters/Id", "definitions.json", "fields.yaml", "data.json"}) {
    INFO(reference);
    const Files files = with_schema_files("input: {$ref: '" + reference + "'}\nresult: 1");
    CHECK_THAT(get_load_errors_in(files), Has("'" + reference + "' is not a JSON Schema"));
    CHECK_NOTHROW(load_stored(files));
  }
  CHECK_THAT(get_load_errors_in(with_schema_files("input: {$ref: 'lib.yaml#/types/Shorthand'}\nresult: 1")),
             Has("a reference to a schema"));
  CHECK(conform_input("{$ref: 'definitions.json#/definitions/A'}", 7) == Json(7));
}
