#include <fstream>

#include "dialect_fixture.hpp"
#include "schemas.hpp"

using namespace stepwell;
using namespace stepwell::models;
using namespace stepwell::test;

namespace {

const Json query =
    R"({"type":"object","properties":{"q":{"type":"string"}},"required":["q"],"additionalProperties":false})"_json;
const ToolDeclarations tools{.tools = {{"find", "Finds things", query}}, .answer_schema = query};
const ToolDeclarations no_tools{.answer_schema = query};

/// A closed object with these properties.
Json make_object_schema(const std::string& properties, const std::string& required = "[]") {
  return Json::parse(R"({"type":"object","additionalProperties":false,"properties":)" + properties + R"(,"required":)" +
                     required + "}");
}

Request make_request(const ToolDeclarations* declarations = &tools) {
  return {.instructions = "Be brief", .messages = {make_user_message("Hello")}, .declarations = declarations};
}

/// Returns a history with the invalid ids, names, arguments and blank texts that a lenient server allows.
Request make_irregular_history() {
  const std::string id = "functions.find:0/" + std::string(70, 'x');
  const auto add = [](Message message) { return std::make_shared<const Message>(std::move(message)); };
  Request request = make_request();
  request.messages = {make_user_message("One"),
                      make_user_message(" "),
                      add({.role = Role::assistant}),
                      make_user_message("Two"),
                      add({.role = Role::assistant,
                           .text = "\n",
                           .calls = {{id, "9 tools.find", "{\"q\": \"cut"}, {"b", "find", ""}},
                           .origin = "elsewhere:m",
                           .opaque = R"([{"rest":{"type":"thinking","signature":"FOREIGN"}}])"_json}),
                      add({.role = Role::tool, .call_id = id, .tool = "9 tools.find", .is_error = true}),
                      add({.role = Role::tool, .text = "Found", .call_id = "b", .tool = "find"}),
                      make_user_message("Three")};
  return request;
}

}  // namespace

TEST_CASE("irregular history is sanitized for Chat") {
  const Json messages = encode_request(make_route("openai-chat:gpt-4o"), make_irregular_history())["messages"];
  CHECK(messages[1] == R"*({"role":"user","content":"One\n\n(empty)"})*"_json);
  CHECK(messages[2] == R"*({"role":"assistant","content":"(empty)"})*"_json);
  const Json& calls = messages[4]["tool_calls"];
  CHECK(calls[0]["id"].as_string().size() <= 40);
  CHECK(calls[0]["id"] == messages[5]["tool_call_id"]);
  CHECK(calls[0]["function"] ==
        R"({"name":"__tools_find","arguments":"{\"invalid_arguments\":\"{\\\"q\\\": \\\"cut\"}"})"_json);
  CHECK(calls[1]["function"]["arguments"] == Json("{}"));
}

TEST_CASE("irregular history is sanitized for Mistral and DeepSeek") {
  const Json mistral = encode_request(make_route("mistral:m"), make_irregular_history())["messages"];
  for (const std::size_t i : {0, 1}) {
    CHECK(mistral[4]["tool_calls"][i]["id"].as_string().size() == 9);
    CHECK(mistral[4]["tool_calls"][i]["id"] == mistral[5 + i]["tool_call_id"]);
  }
  CHECK(mistral[7]["role"] == Json("assistant"));
  CHECK(encode_request(make_route("deepseek:m"), make_irregular_history())["messages"][4]["reasoning_content"] ==
        Json(""));
}

TEST_CASE("irregular history is sanitized for Anthropic") {
  const Json messages = encode_request(make_route("anthropic:claude-sonnet-4-5"), make_irregular_history())["messages"];
  REQUIRE(messages.size() == 5);
  CHECK(messages[0]["content"].size() == 2);
  const Json& call = messages[3]["content"][0];
  CHECK(call["input"] == R"({"invalid_arguments":"{\"q\": \"cut"})"_json);
  CHECK_THAT(call["id"].text(), !Has(":"));
  CHECK(messages[4]["content"][0] ==
        R"*({"type":"tool_result","content":"(empty)","is_error":true})*"_json.with("tool_use_id", call["id"]));
  CHECK(messages[4]["content"][2] == R"({"type":"text","text":"Three"})"_json);
}

TEST_CASE("irregular history is sanitized for Gemini") {
  const Json contents = encode_request(make_route("gemini:gemini-3-pro"), make_irregular_history())["contents"];
  REQUIRE(contents.size() == 6);
  CHECK(contents[3]["role"] == Json("model"));
  CHECK(contents[3]["parts"][1]["thoughtSignature"].is_string());
  CHECK(contents[3]["parts"][2] == R"({"functionCall":{"id":"b","name":"find","args":{}}})"_json);
  CHECK(contents[4]["parts"][0]["functionResponse"]["name"] == contents[3]["parts"][1]["functionCall"]["name"]);
  CHECK(contents[4]["parts"][1] ==
        R"({"functionResponse":{"id":"b","name":"find","response":{"output":"Found"}}})"_json);
}

TEST_CASE("thinking, text and calls are sent back in order, even after the text is edited") {
  const Json blocks = R"([{"type":"thinking","thinking":"a","signature":"1"},{"type":"text","text":"é one"},
      {"type":"tool_use","id":"id0","name":"find","input":{"q":"x"}},{"type":"redacted_thinking","data":"2"},
      {"type":"text","text":"two"},{"type":"tool_use","id":"id1","name":"find","input":{}}])"_json;
  const Route route = make_route("local:m", "anthropic");
  Message message = require_reply(decode_response("anthropic", Json::object({{"content", blocks}}).dump())).message;
  CHECK(encode_request(route, make_next_request(message))["messages"][1]["content"] == blocks);

  message.text = "*";
  message.calls.pop_back();
  CHECK(encode_request(route, make_next_request(message))["messages"][1]["content"] ==
        Json::array({blocks[0], blocks[1].with("text", "*"), blocks[2], blocks[3]}));
}

TEST_CASE("truncated reasoning is not sent back") {
  const auto [api, body] = GENERATE(table<std::string, std::string>(
      {{"openai-responses", R"({"status":"incomplete","output":[{"type":"reasoning","id":"CUT","summary":[]}]})"},
       {"anthropic",
        R"({"stop_reason":"max_tokens","content":[{"type":"thinking","thinking":"CUT","signature":""}]})"}}));
  CHECK_THAT(
      encode_request(make_route("local:m", api), make_next_request(require_reply(decode_response(api, body)).message))
          .dump(),
      !Has("CUT") && Has("(empty)"));
}

TEST_CASE("a request starts with the bytes of the previous one, even if another provider was used in between") {
  for (const std::string& api : apis) {
    const Route route = make_route("local:m", api);
    Request request = make_irregular_history();
    std::string before = route.dialect->encode(route.target, request, false);
    before.erase(before.find_last_not_of("]}"));
    encode_request(make_route("mistral:m"), request);
    request.messages.push_back(std::make_shared<Message>(Message{.role = Role::assistant, .text = "More"}));
    CHECK(route.dialect->encode(route.target, request, false).starts_with(before));
    CHECK_THAT(before, !Has("FOREIGN"));
  }
}

TEST_CASE("an edited copy of a message is not sent as the original") {
  const Route route = make_route("openai-chat:m");
  Request request = make_request();
  encode_request(route, request);
  const auto copy = std::make_shared<Message>(*request.messages[0]);
  copy->text = "Edited";
  request.messages = {copy};
  CHECK(encode_request(route, request)["messages"][1]["content"] == Json("Edited"));
}

TEST_CASE("prompt caching is requested where it is not automatic") {
  const Json cache_control = R"({"type":"ephemeral"})"_json;
  const Json body = encode_request(make_route("anthropic:claude-opus-5"), make_request());
  CHECK(body["cache_control"] == cache_control);
  CHECK(body["system"][0]["cache_control"] == cache_control);
  CHECK(encode_request(make_route("openrouter:anthropic/claude-opus-5"), make_request())["cache_control"] ==
        cache_control);
  CHECK(encode_request(make_route("groq:anthropic/claude-opus-5"), make_request())["cache_control"].is_null());
}

TEST_CASE("extra settings are merged into the body") {
  Request request = make_request();
  request.temperature = 0.5;
  request.extra = R"({"generationConfig":{"topK":3},"tools":[],"a\"b":null})"_json;
  const Json body = encode_request(make_route("gemini:m"), request);
  CHECK(body["generationConfig"] == R"({"temperature":0.5,"topK":3})"_json);
  CHECK(body["tools"] == Json::array());
  CHECK(body.find("a\"b") != nullptr);
}

TEST_CASE("settings are adapted to what each model supports") {
  // Each row: a model, the reasoning, and members of the body. A call is required, at temperature 0.5, in 5000 tokens.
  const Json rows = R"([
    ["openai-chat:gpt-4o", null, {"max_completion_tokens":5000,"max_tokens":null,"temperature":0.5,"tool_choice":"required"}],
    ["openai-chat:o3", 3000, {"temperature":null,"reasoning_effort":"medium"}],
    ["openai-chat:gpt-5.4", "high", {"temperature":0.5,"reasoning_effort":null}],
    ["openai-chat:gpt-5.6-sol", "high", {"temperature":0.5,"reasoning_effort":"none"}],
    ["openai:gpt-5", null, {"temperature":null,"store":false,"max_output_tokens":5000,"include":["reasoning.encrypted_content"]}],
    ["openai:gpt-5.2", null, {"temperature":0.5}],
    ["openai:gpt-5.6-sol", "high", {"temperature":null,"reasoning":{"effort":"high"}}],
    ["openai:gpt-4o", null, {"include":null}],
    ["deepseek:m", null, {"tool_choice":null,"max_tokens":5000,"stream_options":{"include_usage":true}}],
    ["mistral:m", null, {"tool_choice":"any","max_tokens":5000,"stream_options":null}],
    ["openrouter:m", 3000, {"reasoning":{"max_tokens":3000},"reasoning_effort":null}],
    ["anthropic:claude-haiku-4-5", null, {"tool_choice":{"type":"any"},"temperature":0.5,"thinking":null}],
    ["anthropic:claude-haiku-4-5", "low", {"tool_choice":null,"temperature":null,"thinking":{"type":"enabled","budget_tokens":2048}}],
    ["anthropic:claude-haiku-4-5", 9000, {"max_tokens":5000,"thinking":{"type":"enabled","budget_tokens":2500}}],
    ["anthropic:claude-opus-4-7", 9000, {"tool_choice":{"type":"any"},"thinking":{"type":"adaptive"},"output_config":{"effort":"high"}}],
    ["anthropic:claude-opus-4-7", "none", {"temperature":null,"thinking":{"type":"disabled"}}],
    ["anthropic:claude-fable-5", "none", {"tool_choice":null,"thinking":null}],
    ["gemini:gemini-2.5-pro", "low", {"generationConfig":{"temperature":0.5,"maxOutputTokens":5000,"thinkingConfig":{"thinkingBudget":2048}}}],
    ["gemini:gemini-3-pro", "low", {"generationConfig":{"temperature":0.5,"maxOutputTokens":5000,"thinkingConfig":{"thinkingLevel":"LOW"}},
                                    "toolConfig":{"functionCallingConfig":{"mode":"ANY"}}}]
  ])"_json;
  for (const Json& row : rows.items()) {
    Request request = make_request();
    request.tool_choice = ToolChoice::required;
    request.temperature = 0.5;
    request.max_tokens = 5000;
    request.reasoning = row[1];
    const Json body = encode_request(make_route(row[0].text()), request, true);
    for (const auto& member : row[2].members()) {
      CAPTURE(row[0], row[1], member.key);
      CHECK(body[member.key] == member.value);
    }
  }
}

TEST_CASE("tools are omitted for a server that ignores tool_choice none") {
  Request request = make_request();
  request.tool_choice = ToolChoice::none;
  CHECK(encode_request(make_route("ollama:m"), request)["tools"].is_null());
  CHECK(encode_request(make_route("groq:m"), request)["tool_choice"] == Json("none"));
}

TEST_CASE("a thinking budget is omitted inside a tool loop that another model began") {
  Request request = make_irregular_history();
  request.reasoning = "low";
  const Route route = make_route("anthropic:claude-haiku-4-5");
  CHECK(encode_request(route, request)["thinking"].is_object());
  request.messages.pop_back();
  CHECK(encode_request(route, request)["thinking"].is_null());
}

TEST_CASE("a model that binds thinking to history is allowed to drop it") {
  const Route route = make_route("anthropic:claude-opus-5-5");
  const Reply reply = require_reply(decode_response(
      route, {.status = 200, .body = R"({"content":[{"type":"thinking","thinking":"","signature":"S"}]})"}));
  CHECK(encode_request(route,
                       make_next_request(reply.message))["thinking"]["block_binding"]["prefix_mismatch_behavior"] ==
        Json("drop_block"));
  CHECK(http::find_header(route.headers, "anthropic-beta") == "thinking-binding-controls-2026-08-01");
}

TEST_CASE("a schema that a model cannot enforce goes into the instructions") {
  const ToolDeclarations open{.answer_schema = R"({"type":"object"})"_json};
  const auto [route, declarations, format] = GENERATE_REF(table<Route, const ToolDeclarations*, std::string>({
      {make_route("openai-chat:m"), &tools, "json_schema"},
      {make_route("openai:m"), &tools, "json_schema"},
      {make_route("local:m", "openai-chat"), &no_tools, "json_schema"},
      {make_route("local:m", "openai-chat"), &tools, ""},
      {make_route("deepseek:m"), &no_tools, "json_object"},
      {make_route("anthropic:claude-opus-5"), &tools, "json_schema"},
      {make_route("anthropic:claude-opus-5"), nullptr, ""},
      {make_route("gemini:gemini-3-pro"), &tools, "responseJsonSchema"},
      {make_route("gemini:gemini-2.5-pro"), &no_tools, "responseJsonSchema"},
      {make_route("gemini:gemini-2.5-pro"), &tools, ""},
  }));
  Request request = make_request(declarations != nullptr ? declarations : &open);
  request.format = Format::schema;
  const std::string body = encode_request(route, request).dump();
  CAPTURE(body);
  for (const char* word : {"json_schema", "json_object", "responseJsonSchema"})
    CHECK((body.find(word) != body.npos) == (format == word));
  CHECK((body.find("matches this JSON Schema") != body.npos) == (format.empty() || format == "json_object"));
}

TEST_CASE("OpenAI's strict mode is used when a schema loses nothing by it") {
  const Json schema = make_object_schema(R"({"kind":{"enum":["a","b"]},"note":{"type":["string","null"],"default":null},
                                    "default":{"$ref":"#/$defs/Q","description":"d"}})",
                                         R"(["kind","default"])");
  const Json definitions = Json::object({{"Q", query}});
  CHECK(make_openai_strict_schema(schema.with("$defs", definitions)).value() ==
        make_object_schema(R"({"kind":{"enum":["a","b"],"type":"string"},"note":{"type":["string","null"]},
                      "default":{"anyOf":[{"$ref":"#/$defs/Q"}],"description":"d"}})",
                           R"(["kind","note","default"])")
            .with("$defs", definitions));

  for (const char* optional : {R"({"a":{"type":"string"}})", R"({"a":{"type":["integer","null"],"default":3}})",
                               R"({"a":{"type":["string","null"],"enum":["x"]}})"}) {
    CHECK_FALSE(make_openai_strict_schema(make_object_schema(optional)).has_value());
  }
  for (const std::string field :
       {"{}", "true", R"({"type":"object"})", R"({"type":"array"})", R"({"type":"string","minLength":1})",
        R"({"type":"string","format":"uri"})", R"({"oneOf":[{"type":"string"}]})"}) {
    CAPTURE(field);
    CHECK_FALSE(make_openai_strict_schema(make_object_schema("{\"a\":" + field + "}", R"(["a"])")).has_value());
  }
}

TEST_CASE("bounds that Anthropic lacks move to descriptions, and a recursive schema is not sent") {
  CHECK(
      make_anthropic_strict_schema(make_object_schema(R"({"n":{"type":"integer","minimum":1,"description":"Count"}})"))
          .value() == make_object_schema(R"({"n":{"type":"integer","description":"Count\n\n{\"minimum\":1}"}})"));
  const Json node = make_object_schema(R"({"next":{"$ref":"#/$defs/Node"}})");
  CHECK_FALSE(make_anthropic_strict_schema(node.with("$defs", Json::object({{"Node", node}}))).has_value());
}

TEST_CASE("Gemini is sent only keywords that it knows, and a list of object or null survives") {
  const std::string list = R"("list":{"type":"array","items":{"type":["object","null"]}})";
  CHECK(
      make_gemini_schema(make_object_schema(
          R"({"const":{"const":"a"},"n":{"oneOf":[{"type":"number","exclusiveMinimum":0}]},)" + list + "}")) ==
      make_object_schema(
          R"({"const":{"enum":["a"],"type":"string"},"n":{"anyOf":[{"type":"number","description":"{\"exclusiveMinimum\":0}"}]},)" +
          list + "}"));
}

TEST_CASE("the root of a tool's schema is always a plain object") {
  CHECK(normalize_schema(Json::object()) == R"({"type":"object","properties":{}})"_json);
  CHECK(normalize_schema(R"({"$ref":"#/$defs/Q"})"_json.with("$defs", Json::object({{"Q", query}})))["required"] ==
        query["required"]);
  const Json flat = normalize_schema(
      R"({"oneOf":[{"properties":{"k":{"const":1},"a":{"type":"array"}}},{"properties":{"k":{"const":2}}}]})"_json);
  CHECK(flat["properties"] == R"({"k":{"anyOf":[{"const":1},{"const":2}]},"a":{"type":"array","items":{}}})"_json);
  CHECK(flat["oneOf"].is_null());
  CHECK_THAT(flat["description"].text(), Has("oneOf"));
}

// Hidden: validate_requests_with_sdks.py runs it, and checks each line against the providers' own types.
TEST_CASE("dump requests", "[.]") {
  const char* file = std::getenv("STEPWELL_TEST_DUMP");
  REQUIRE(file != nullptr);
  std::ofstream out(file);
  const auto dump = [&out](const Route& route, const Request& request, bool stream) {
    out << Json::object({{"api", route.dialect->api}, {"body", encode_request(route, request, stream)}}) << '\n';
  };
  const std::vector<Route> routes{make_route("openai-chat:gpt-4o"),
                                  make_route("openai-chat:gpt-5.6-sol"),
                                  make_route("openai:gpt-4o"),
                                  make_route("openai:gpt-5"),
                                  make_route("anthropic:claude-haiku-4-5"),
                                  make_route("anthropic:claude-opus-5-5"),
                                  make_route("gemini:gemini-2.5-pro"),
                                  make_route("gemini:gemini-3-pro")};
  const Json reasoning = R"([null, "none", "minimal", "high", 3000])"_json;
  for (const Route& route : routes) {
    for (std::size_t variant = 0; variant < 4 * 3 * reasoning.size(); ++variant) {
      Request request = variant % 7 == 0 ? make_request(&no_tools) : make_irregular_history();
      request.tool_choice = static_cast<ToolChoice>(variant % 4);
      request.named_tool = "find";
      request.format = static_cast<Format>(variant % 3);
      request.reasoning = reasoning[variant % reasoning.size()];
      if (variant % 11 < 5) request.max_tokens = 4000;
      // Anthropic's SDK has dropped this setting, which only its older models take.
      if (!route.target.model.starts_with("claude-haiku")) request.temperature = 0.5;
      dump(route, request, variant % 13 < 6);
    }
  }
  // Each provider's recorded replies, sent back to it and to the others.
  for (const Recording& recording : load_recordings()) {
    const std::string provider = recording.data["provider"].text();
    const std::string api = recording.data["dialect"].text();
    if (recording.data["expected"]["error"].bool_or(false)) continue;
    const Route& origin_route =
        *std::find_if(routes.rbegin(), routes.rend(), [&](const Route& route) { return route.dialect->api == api; });
    const Request request = make_next_request(require_reply(decode_response(origin_route, recording.response)).message);
    for (const Route& route : routes) {
      if (&route != &origin_route || provider == "openai" || !api.starts_with("openai")) dump(route, request, false);
    }
  }
}
