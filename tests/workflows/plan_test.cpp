// The contents of a compiled plan.
#include <algorithm>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;
using namespace stepwell::workflows;
using namespace std::chrono_literals;

namespace {

std::shared_ptr<const Plan> load_valid_case(const std::string& name) {
  const auto cases = read_golden_cases("valid_workflows.txt");
  const auto found = std::ranges::find(cases, name, &GoldenCase::name);
  REQUIRE(found != cases.end());
  return load_files(found->files, found->entry);
}

const Agent& get_agent(const Step& step) { return *std::get<AgentStep>(step.body).agent; }

Schema load_input_schema(const std::string& text) { return load_workflow(text + "\nresult: 1")->root().input; }

using Indexes = std::vector<std::size_t>;

}  // namespace

TEST_CASE("a type is a plain, closed JSON Schema with its names expanded") {
  const auto plan = load_valid_case("support triage with a refund");
  const Schema& ticket = *get_agent(plan->root().block.steps[0]).output;
  CHECK(ticket.document() == R"({"type": "object", "properties": {
      "summary": {"type": "string", "minLength": 5, "description": "The problem in one line"},
      "category": {"type": "string", "enum": ["billing", "access", "bug", "other"]},
      "severity": {"type": "integer", "minimum": 1, "maximum": 5},
      "order_id": {"type": ["string", "null"], "default": null}},
    "required": ["summary", "category", "severity"], "additionalProperties": false})"_json);
}

TEST_CASE("an optional field reads as null, and one with a default as that") {
  const Schema schema = load_input_schema(R"(
types: {Size: {enum: [s, m]}, Code: {type: string, minLength: 2}}
input: {a: Size?, b: any?, c?: {const: 1}, d: {type: string, default: 010}, e: {type: Code, minLength: 1, default: ab},
        f: {type: integer?, default: 3}, g: "Size?[]?"})");
  CHECK(schema.conform(Json::object()).value ==
        R"({"a": null, "b": null, "c": null, "d": "010", "e": "ab", "f": 3, "g": null})"_json);
  CHECK(schema.accepts(R"({"a": null, "c": null, "f": null, "g": ["s", null]})"_json));
  CHECK(!schema.accepts(R"({"a": "l"})"_json));
  CHECK(!schema.accepts(R"({"e": "a"})"_json));
}

TEST_CASE("only a recursive type is a reference, and the root stays an object") {
  const Schema schema =
      load_input_schema("types: {Leaf: {n: integer}, Node: {leaf: Leaf, next: Node?, tree: Tree?}}\ninput: Node");
  CHECK(schema.document()["type"] == Json("object"));
  CHECK(schema.document()["properties"]["leaf"]["type"] == Json("object"));
  CHECK(schema.document()["$defs"].size() == 2);
  CHECK(schema.accepts(R"({"leaf": {"n": 1}, "next": {"leaf": {"n": 2}, "tree": {"value": 1, "children": []}}})"_json));
  CHECK(!schema.accepts(R"({"leaf": {"n": 1}, "tree": {"value": 1, "children": [{"leaf": {"n": 1}}]}})"_json));
  CHECK(load_input_schema("input: Tree").document()["type"] == Json("object"));
}

TEST_CASE("a schema from files is self-contained") {
  const Schema schema(load_valid_case("schemas in files")->root().input.document());
  CHECK(schema.accepts(R"({"order": {"lines": []}, "line": {"price": {"cents": 1}}})"_json));
  CHECK(!schema.accepts(R"({"order": {"lines": [{"price": {"cents": "1"}}]}, "line": {"price": {"cents": 1}}})"_json));
}

TEST_CASE("references and needs create each dependency once, also from inside a block") {
  const auto plan = load_valid_case("a nested block inherits guards, and sees its siblings first");
  const Step& group = plan->root().block.steps[2];
  CHECK(group.dependencies == Indexes{0});
  CHECK(std::get<Block>(group.body).steps[0].dependencies.empty());
  CHECK(std::get<Block>(group.body).steps[1].dependencies == Indexes{0});
  CHECK(load_valid_case("every kind of step")->root().block.steps[4].dependencies == Indexes{1, 3});
}

TEST_CASE("plain scalars keep their source text where a string is expected") {
  const auto plan = load_valid_case("every kind of step");
  CHECK(plan->root().version == "1.10");
  CHECK(plan->root().name == "flow");
  CHECK(*std::get<ToolInvocation>(plan->root().block.steps[2].body).with.get_constant() ==
        R"({"order_id": "007"})"_json);
  CHECK(*load_workflow("steps: {a: {prompt: 42}}")->agents[0].prompt.get_constant() == Json("42"));
  CHECK(load_valid_case("a JSON file")->root().version == "1.10");
  try {
    load_workflow("version: 2.0\nresult: ${{ x }}");
    FAIL("it loaded");
  } catch (const LoadError& error) {
    CHECK(error.version() == "2.0");
    CHECK(error.code() == "invalid_workflow");
  }
}

TEST_CASE("a step can override its agent's keys, and another file inherits the model") {
  const auto plan = load_valid_case("every kind of step");
  const auto& steps = plan->root().block.steps;
  CHECK(!get_agent(steps[0]).limits.turns);
  CHECK(get_agent(steps[1]).limits.turns == 2);
  CHECK(*get_agent(steps[1]).instructions.get_constant() == Json("Write well."));
  const WorkflowFile& other = *std::get<WorkflowStep>(steps[6].body).file;
  CHECK(other.directory == "/flows/parts");
  CHECK(*get_agent(other.block.steps[0]).model.get_constant() == R"(["openai:gpt-4o", "anthropic:claude"])"_json);
  CHECK(get_agent(other.block.steps[0]).model_file == &plan->root());
}

TEST_CASE("a file that is used twice is compiled once, and its tools have their own ids") {
  const auto plan = load_files({{"flow.yaml", "steps: {a: {workflow: b.yaml}, b: {workflow: ./b.yaml}}"},
                                {"b.yaml", "steps: {a: {tool: someone_on_call}}"}});
  CHECK(plan->files.size() == 2);
  CHECK(plan->tools.at("b.yaml#someone_on_call").name == "someone_on_call");
}

TEST_CASE("tools have their policy") {
  const auto plan = load_valid_case("tools of every kind with every policy key");
  const Tool& book = plan->tools.at("book");
  CHECK(book.effect == Effect::idempotent);
  CHECK(book.policy.timeout == 30s);
  CHECK(book.policy.rate->count == 5);
  CHECK(book.policy.rate->per == 10s);
  CHECK(book.approve_expires == 48h);
  CHECK(book.undo.tool == &plan->tools.at("cancel"));
  CHECK(*book.checks[0].error_message.get_constant() == Json("This must hold: args.cents > 0"));
  const Http& http = std::get<Http>(book.body);
  CHECK(http.method == "PUT");
  CHECK(http.headers.contains("x-api-key"));
  std::string escaped;
  for (const UrlPart& part : http.url) escaped += part.escaped ? 'E' : '-';
  CHECK(escaped == "--E-E");
  const auto& cancel = std::get<Command>(plan->tools.at("cancel").body);
  CHECK(*cancel.arguments[1].get_constant() == Json("010"));
  CHECK(*cancel.env.at("N").get_constant() == Json("1.10"));
  CHECK(plan->tools.at("charge").description == "About charge");
  CHECK(plan->secrets == std::vector<std::string>{"API", "CRM", "FILES"});
}

TEST_CASE("an MCP tool's effect is once unless the file overrides it") {
  const auto plan = load_valid_case("tools of every kind with every policy key");
  CHECK(plan->tools.at("files.stat").effect == Effect::once);
  CHECK(plan->tools.at("files.read_file").effect == Effect::none);
  CHECK(plan->tools.at("files.read_file").policy.timeout == 5s);
  CHECK(plan->tools.at("crm.read_file").effect == Effect::none);
  CHECK(!plan->tools.contains("crm.write_file"));
  CHECK(get_agent(plan->root().block.steps[0]).tools.size() == 7);
}

TEST_CASE("a tool with no input takes an object once an agent lists it") {
  const auto plan = load_workflow("tools: {a: {command: [a]}, b: {command: [b]}}\nsteps: {s: {prompt: x, tools: [a]}}");
  CHECK(plan->tools.at("a").input.document() == R"({"type": "object", "properties": {}})"_json);
  CHECK(plan->tools.at("b").input.accepts("text"));
}

TEST_CASE("the plan holds the agents that a run can reach, and no others") {
  const auto plan = load_valid_case("agents that call each other, and an agent with no model");
  std::vector<std::string> names;
  for (const Agent& agent : plan->agents) names.push_back(agent.name);
  CHECK(std::ranges::count(names, "loose") == 0);
  for (const char* name : {"boss", "helper", "judge"}) {
    const Agent* agent = std::get<const Agent*>(plan->tools.at(name).body);
    CHECK(std::ranges::any_of(plan->agents, [agent](const Agent& each) { return &each == agent; }));
  }
  CHECK(plan->tools.at("helper").input.document()["required"] == R"(["task"])"_json);
}

TEST_CASE("the result's schema has the inferred types, and accepts every result") {
  const auto plan = load_workflow(R"(
input: {flag: boolean, counts: {type: object, additionalProperties: integer}}
steps:
  a: {if: input.flag, prompt: x}
result: {a: "${{ steps.a ?? null }}", n: "${{ input.counts.n }}", list: "${{ [1, 2.5] }}", any: "${{ context.x }}"})");
  CHECK(plan->root().result_schema == R"({"type": "object", "required": ["a", "any", "list", "n"], "properties": {
    "a": {"type": ["string", "null"]}, "n": {"type": ["integer", "null"]},
    "list": {"type": "array", "items": {"type": "number"}}, "any": {}}})"_json);
}

TEST_CASE("a reused output must match the output schema of its step") {
  const auto plan = load_workflow(R"(
steps:
  text: {prompt: x}
  many: {if: "true", for_each: [1], prompt: x, output: {n: integer}}
  block: {steps: {a: {tool: someone_on_call}}})");
  const auto& steps = plan->root().block.steps;
  CHECK(!find_output_mismatch(steps[0], "words"));
  CHECK(find_output_mismatch(steps[0], nullptr));
  CHECK(!find_output_mismatch(steps[1], nullptr));
  CHECK(!find_output_mismatch(steps[1], R"([{"n": 1}])"_json));
  CHECK(find_output_mismatch(steps[1], R"({"n": 1})"_json));
  CHECK_THAT(find_output_mismatch(steps[1], R"([{"n": "1"}])"_json).value_or(""), Has("n: "));
  CHECK(!find_output_mismatch(steps[2], R"({"a": true})"_json));
  CHECK(find_output_mismatch(steps[2], R"({"b": true})"_json));
}

TEST_CASE("the graph shows blocks and edges, and keeps labels as text") {
  CHECK(render_mermaid(*load_workflow(R"(
steps:
  end: {prompt: x, tools: [charge]}
  group:
    if: steps.end == "<b>\"];"
    steps:
      a: {tool: someone_on_call}
      b: {needs: [a], sleep: 1h})")) == R"(flowchart TD
  s0(["end<br/>tools charge"])
  subgraph s1["group<br/>if steps.end == #34;#60;b#62;#92;#34;#93;#59;#34;"]
    s1_0["a<br/>tool someone_on_call"]
    s1_1["b<br/>sleep 1h"]
    s1_0 --> s1_1
  end
  s0 --> s1
)");
}
