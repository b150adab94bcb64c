#include <list>

#include "dialect_fixture.hpp"
#include "support/event_loop.hpp"
#include "support/http_test_server.hpp"

using namespace stepwell;
using namespace stepwell::models;
using namespace stepwell::test;
using namespace std::chrono_literals;
using Kind = ModelError::Kind;

namespace {

/// Clears the API keys and base URLs in the environment.
struct ProviderFixture : EventLoop {
  ProviderFixture() {
    for (const std::string& name : list_key_variables()) {
      cleared_variables.emplace_back(name, std::nullopt);
      cleared_variables.emplace_back(name.substr(0, name.find("_API_KEY")) + "_BASE_URL", std::nullopt);
    }
    for (const char* name : {"GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST", "AZURE_OPENAI_ENDPOINT"})
      cleared_variables.emplace_back(name, std::nullopt);
  }

  AttemptResult send_request(const Endpoint& endpoint, std::optional<Duration> stop_after = std::nullopt) {
    const auto model = providers.connect(endpoint, "m");
    return run(model->attempt(request, stop.get_token()), stop_after);
  }

  AttemptResult run_script(const std::string& script, std::optional<Duration> stop_after = std::nullopt) {
    const auto model = make_scripted_model(Json::parse(script), "demo.yaml");
    return run(model->attempt(request, stop.get_token()), stop_after);
  }

  std::list<ScopedEnvVar> cleared_variables;
  ModelFactory providers{context.get_executor()};
  Request request{.messages = {make_user_message("Hello")}, .path = "step"};
};

Endpoint make_local_endpoint(const HttpTestServer& server) { return {"local", "openai-chat", server.url("/v1")}; }

std::string get_url(const Endpoint& endpoint, bool stream = false) {
  const Route route = find_route(endpoint, "m");
  const http::Url& url = stream ? route.stream_url : route.url;
  return url->origin + url->target;
}

std::string get_route_error(const Endpoint& endpoint, const std::string& model = "m") {
  try {
    find_route(endpoint, model);
  } catch (const Error& error) {
    return error.code() + ": " + error.what();
  }
  return "no error";
}

const std::string hello_response = R"({"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]})";
const std::string hello_event = make_event_stream(R"({"choices":[{"delta":{"content":"Hi"}}]})");

}  // namespace

TEST_CASE_METHOD(ProviderFixture, "each built-in provider has its default URL and key variable") {
  const Json rows = R"([
    ["openai", "OPENAI_API_KEY", "https://api.openai.com/v1/responses", "authorization", "Bearer k"],
    ["openai-chat", "OPENAI_API_KEY", "https://api.openai.com/v1/chat/completions", "authorization", "Bearer k"],
    ["anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages", "x-api-key", "k"],
    ["gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent", "x-goog-api-key", "k"],
    ["deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com/chat/completions", "authorization", "Bearer k"],
    ["ollama", "OLLAMA_API_KEY", "http://localhost:11434/v1/chat/completions", "authorization", "Bearer k"],
    ["openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/chat/completions", "authorization", "Bearer k"],
    ["groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1/chat/completions", "authorization", "Bearer k"],
    ["mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1/chat/completions", "authorization", "Bearer k"],
    ["azure", "AZURE_OPENAI_API_KEY", "https://mine.test/openai/v1/chat/completions", "api-key", "k"]
  ])"_json;
  const ScopedEnvVar azure("AZURE_OPENAI_ENDPOINT", "https://mine.test/");
  std::vector<std::string> names;
  for (const Json& row : rows.items()) {
    const Endpoint endpoint{names.emplace_back(row[0].text())};
    if (endpoint.name != "ollama") CHECK_THAT(get_route_error(endpoint), Has("missing_key") && Has(row[1].text()));
    const ScopedEnvVar key(row[1].text(), " k\r\n");
    CHECK(get_url(endpoint) == row[2].text());
    CHECK(http::find_header(find_route(endpoint, "m").headers, row[3].text()) == row[4].text());
  }
  CHECK(names == list_built_in_providers());
}

TEST_CASE_METHOD(ProviderFixture, "a base URL is accepted in its common forms") {
  const Json rows = R"([
    ["openai", "OPENAI_BASE_URL", "http://h.test/v1/", "http://h.test/v1/responses"],
    ["openai-chat", "OPENAI_BASE_URL", "http://h.test", "http://h.test/chat/completions"],
    ["anthropic", "ANTHROPIC_BASE_URL", "http://h.test/v1", "http://h.test/v1/messages"],
    ["gemini", "GEMINI_BASE_URL", "http://h.test/v1beta?a=b", "http://h.test/v1beta/models/m:streamGenerateContent?alt=sse&a=b"],
    ["gemini", "GOOGLE_GEMINI_BASE_URL", "http://v1.test", "http://v1.test/v1beta/models/m:streamGenerateContent?alt=sse"],
    ["ollama", "OLLAMA_HOST", "h.test", "http://h.test:11434/v1/chat/completions"],
    ["ollama", "OLLAMA_HOST", "[::1]:9", "http://[::1]:9/v1/chat/completions"],
    ["ollama", "OLLAMA_BASE_URL", "https://h.test/v1", "https://h.test/v1/chat/completions"],
    ["azure", "AZURE_OPENAI_ENDPOINT", "https://h.test/openai/deployments/d?api-version=1",
     "https://h.test/openai/deployments/d/chat/completions?api-version=1"]
  ])"_json;
  const ScopedEnvVar key("MY_KEY", "k");
  for (const Json& row : rows.items()) {
    const ScopedEnvVar base(row[1].text(), row[2].text());
    CHECK(get_url({.name = row[0].text(), .key_env = "MY_KEY"}, true) == row[3].text());
  }
}

TEST_CASE_METHOD(ProviderFixture, "an unusable provider is reported with the cause") {
  const ScopedEnvVar key("MY_KEY", "k");
  CHECK_THAT(get_route_error({"antropic"}), Has("unknown_provider") && Has("did you mean 'anthropic'"));
  CHECK_THAT(get_route_error({"mine", "soap", "http://h.test"}), Has("invalid_provider") && Has("`api`"));
  CHECK_THAT(get_route_error({"mine", "gemini"}), Has("invalid_provider") && Has("`base_url`"));
  CHECK_THAT(get_route_error({"mine", "gemini", "h.test?hush"}), Has("invalid_provider") && !Has("hush"));
  CHECK_THAT(get_route_error({"mine", "gemini", "http://h.test"}, "../files"), Has("invalid_provider"));
  CHECK_THAT(get_route_error({.name = "azure", .key_env = "MY_KEY"}), Has("AZURE_OPENAI_ENDPOINT"));
  for (const char* value : {"", " \n", "hush\nhush"}) {
    key.set(value);
    CHECK_THAT(get_route_error({"mine", "gemini", "http://h.test", "MY_KEY"}),
               Has("missing_key") && Has("MY_KEY") && !Has("hush"));
  }
}

TEST_CASE_METHOD(ProviderFixture, "a declared provider is sent no key unless it names one") {
  const ScopedEnvVar key("OPENAI_API_KEY", "hush");
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) { out.reply(200, hello_response); });
  for (const char* name : {"local", "openai-chat"}) {
    CHECK(
        require_reply(
            send_request({.name = name, .api = "openai-chat", .base_url = server.url(), .headers = {{"X-Team", "a"}}}))
            .message.text == "Hi");
    CHECK(server.requests().back().header("authorization").empty());
    CHECK(server.requests().back().header("x-team") == "a");
  }
  CHECK(server.connections() == 1);
}

TEST_CASE_METHOD(ProviderFixture,
                 "a stream is requested if on_text is set, and the response format is detected from the body") {
  const bool server_streams = GENERATE(true, false);
  const HttpTestServer server([&](const ReceivedRequest&, Responder& out) {
    if (!server_streams) return out.reply(200, "\n \n" + hello_response, {{"Content-Type", "text/event-stream"}});
    out.start(200, {{"Content-Type", "application/json"}});
    out.chunk(hello_event + make_event_stream("[DONE]"));
    out.hang();
  });
  const auto requests_stream = [&](const Endpoint& endpoint) {
    CHECK(require_reply(send_request(endpoint)).message.text == "Hi");
    return Json::parse(server.requests().back().body)["stream"].bool_or(false);
  };
  Endpoint endpoint = make_local_endpoint(server);
  CHECK_FALSE(requests_stream(endpoint));
  std::string streamed_text;
  request.on_text = [&](std::string_view text) { streamed_text += text; };
  CHECK(requests_stream(endpoint));
  endpoint.stream = false;
  CHECK_FALSE(requests_stream(endpoint));
  CHECK(streamed_text == "HiHi");
}

TEST_CASE_METHOD(ProviderFixture, "Anthropic is asked to stream a reply that may be long") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) { out.reply(200, R"({"content":[]})"); });
  request.max_tokens = 64'000;
  require_reply(send_request({"local", "anthropic", server.url()}));
  CHECK(Json::parse(server.requests().at(0).body)["stream"] == Json(true));
}

TEST_CASE_METHOD(ProviderFixture, "text is emitted before the stream ends, and a stop ends the attempt") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) {
    out.start(200);
    out.chunk(hello_event);
    out.hang();
  });
  request.on_text = [&](std::string_view) { stop.request_stop(); };
  CHECK(require_error(send_request(make_local_endpoint(server))).kind == Kind::stopped);
}

TEST_CASE_METHOD(ProviderFixture, "a dropped stream and a timeout are retryable, and an untrusted certificate is not") {
  const HttpTestServer dropping_server([](const ReceivedRequest&, Responder& out) {
    out.start(200);
    out.chunk(hello_event);
    out.drop();
  });
  CHECK(require_error(send_request(make_local_endpoint(dropping_server))).kind == Kind::unavailable);
  CHECK(dropping_server.requests().size() == 1);
  const auto hang = [](const ReceivedRequest&, Responder& out) { out.hang(); };
  CHECK(require_error(send_request(make_local_endpoint(HttpTestServer(hang, Certificate::unknown_authority)))).kind ==
        Kind::rejected);
  request.timeout = 50ms;
  CHECK(require_error(send_request(make_local_endpoint(HttpTestServer(hang)))).kind == Kind::unavailable);
}

TEST_CASE_METHOD(ProviderFixture, "an error message is one printable line, without keys that the server echoes") {
  const ScopedEnvVar key("MY_KEY", "hush/key\n");
  const std::string body = GENERATE(
      as<std::string>(), R"({"error":{"message":"Bad\n\u001b[2J hush\/key and hush-token","code":"hush/key"}})",
      "Bad hush/key", "Bad " + std::string(482, '.') + "hush/key" + std::string(5000, '.'));
  const HttpTestServer server(
      [&](const ReceivedRequest&, Responder& out) { out.reply(401, body, {{"x-request-id", "hush/key"}}); });
  const ModelError model_error = require_error(
      send_request({"local", "openai-chat", server.url(), "MY_KEY", {}, {{"X-Gate", "Bearer hush-token"}}}));
  CHECK_THAT(model_error.message + model_error.request_id,
             Has("401") && Has("Bad") && !Has("hush") && !Has("\n") && !Has("\x1b"));
  CHECK(model_error.message.size() < 600);
}

TEST_CASE_METHOD(ProviderFixture, "a script returns the reply for the turn") {
  const std::string script = R"(["One", {"text": "Two", "finish": "truncated", "tokens": {"input": 7},
                                        "calls": [{"tool": "f", "args": {"a": 1}}, {"tool": "g", "args": "{bad"}, {"tool": "h"}]},
                                {"error": "rate_limited"}])";
  std::string streamed_text;
  request.on_text = [&](std::string_view text) { streamed_text += text; };
  CHECK(require_reply(run_script(script)).tokens.input == 2);

  request.turn = 1;
  const Reply reply = require_reply(run_script(script));
  CHECK(streamed_text == "OneTwo");
  CHECK(reply.finish_reason == FinishReason::truncated);
  CHECK(reply.tokens.input == 7);
  std::string calls;
  for (const ToolCall& call : reply.message.calls) calls += call.id + " " + call.name + call.arguments + " ";
  CHECK(calls == R"(call_2_1 f{"a":1} call_2_2 g{bad call_2_3 h{} )");

  request.turn = 2;
  CHECK(require_error(run_script(script)).kind == Kind::rate_limited);
  request.turn = 3;
  CHECK(require_error(run_script(script)).kind == Kind::rejected);
  CHECK_THAT(require_error(run_script(script)).message, Has("demo.yaml") && Has("'step'") && Has("add reply 4"));
}

TEST_CASE_METHOD(ProviderFixture, "the most specific key of a script wins") {
  const std::string script =
      R"({"*": ["any"], "refunds": ["name"], "refunds/3": ["path"], "draft": ["draft"], "settle": ["settle"],
                                 "other/*": ["star"], "other": ["other"], "*/call2": ["second"], "settle/call2": ["sub"]})";
  const Json rows =
      R"({"refunds/3": "path", "refunds/4": "name", "reply/round2/draft": "draft", "draft/1/round0": "draft", "other/1": "star",
                        "settle": "settle", "settle/call1": "any", "settle/call2": "sub", "x/call2": "second", "settle/inner": "any"})"_json;
  for (const auto& [path, expected] : rows.members()) {
    request.path = path;
    CHECK(require_reply(run_script(script)).message.text == expected.text());
  }
  request.path = "lost";
  CHECK_THAT(require_error(run_script(R"({"found": ["x"]})")).message, Has("add the key 'lost'"));
}

TEST_CASE_METHOD(ProviderFixture, "a scripted answer has the requested form") {
  const Json wrapper = R"({"type":"object","properties":{"value":{}}})"_json;
  ToolDeclarations declarations;
  request.declarations = &declarations;
  CHECK(require_reply(run_script(R"([{"answer": [1]}])")).message.text == "[1]");
  declarations.answer_schema = wrapper;
  CHECK(require_reply(run_script(R"([{"answer": null}])")).message.text == R"({"value":null})");
  declarations.tools = {{"final_answer", "", wrapper}};
  CHECK(require_reply(run_script(R"([{"answer": "a"}])")).message.calls.at(0).arguments == R"({"value":"a"})");
  CHECK(require_reply(run_script(R"([{"answer": {"value": 1}}])")).message.calls.at(0).arguments == R"({"value":1})");
  declarations.tools[0].parameters = R"({"type":"object","properties":{"a":{}}})"_json;
  CHECK(require_reply(run_script(R"([{"answer": {"a": 1}}])")).message.calls.at(0).arguments == R"({"a":1})");
}

TEST_CASE_METHOD(ProviderFixture, "a scripted delay is interrupted by the timeout and by a stop") {
  CHECK(require_reply(run_script(R"([{"delay": "5ms", "text": "Late"}])")).message.text == "Late");
  request.timeout = 5ms;
  CHECK(require_error(run_script(R"([{"delay": "1h"}])")).kind == Kind::unavailable);
  request.timeout = 2h;
  CHECK(require_error(run_script(R"([{"delay": "1h"}])", 5ms)).kind == Kind::stopped);
}

TEST_CASE("an invalid script is reported with its location and a fix") {
  const Json rows = R"([
    [3, "a script is a list"],
    [{"a": "Hi"}, "under 'a': expected a list"],
    [["x", {"txet": "Hi"}], "reply 2: unknown key 'txet'; did you mean 'text'?"],
    [[{"calls": [{"tool": "f", "arg": {}}]}], "did you mean 'args'?"],
    [[{"calls": [{}]}], "`tool` must be text"],
    [[{"error": "ratelimited"}], "did you mean 'rate_limited'?"],
    [[{"finish": "length"}], "use one of complete, truncated"],
    [[{"delay": 5}], "such as 200ms"],
    [[{"tokens": {"input": -1}}], "a whole number"]
  ])"_json;
  for (const Json& row : rows.items())
    CHECK_THROWS_WITH(make_scripted_model(row[0], "demo.yaml"), Has("demo.yaml") && Has(row[1].text()));
}
