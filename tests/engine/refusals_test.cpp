// A policy refusal ends the step: no retry, and no fallback.
#include <format>

#include "payment_fixture.hpp"
#include "support/http_test_server.hpp"

namespace stepwell::test {
namespace {

std::string make_fallback_workflow(const HttpTestServer& server, std::string_view api, std::string_view models) {
  return std::format(
      "providers: {{p: {{api: {}, base_url: '{}'}}}}\nsteps: {{a: {{prompt: Go, tools: [pay], model: {}}}}}", api,
      server.url("/v1"), models);
}

TEST_CASE("a refusal is model_refused, with no retry and no fallback") {
  const auto [api, status, body] = GENERATE(table<std::string, int, std::string>({
      {"openai-responses", 403, R"({"error": {"code": "misalignment_policy_violation", "message": "Blocked."}})"},
      {"openai-responses", 200, R"({"status": "failed", "error": {"code": "bio_policy", "message": "Blocked."}})"},
      {"openai-chat", 503, R"({"error": {"code": "cyber_policy"}})"},
      {"gemini", 200, R"({"candidates": [{"finishReason": "ESCALATION"}]})"},
      {"gemini", 200, R"({"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]})"},
      // The refusal is followed by an error, or by the end of the stream.
      {"openai-responses", 200, "data: {\"type\": \"response.refusal.delta\", \"delta\": \"No\"}\n\n"},
      {"openai-chat", 200,
       "data: {\"choices\": [{\"finish_reason\": \"content_filter\"}]}\n\ndata: {\"error\": {\"code\": 502}}\n\n"},
  }));
  CAPTURE(api, body);
  const HttpTestServer server([&](const ReceivedRequest&, Responder& responder) { responder.reply(status, body); });
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- Paid.");
  CHECK(get_error_code(fixture.run(make_fallback_workflow(server, api, "['p:m', 'script:main']"))) == "model_refused");
  CHECK(server.requests().size() == 1);
  CHECK(fixture.requests.size() == 0);
  CHECK(fixture.format_ledger().empty());
}

TEST_CASE("a refusal is final when the connection drops after it") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& responder) {
    responder.start(200);
    responder.chunk("data: {\"choices\": [{\"delta\": {\"refusal\": \"No\"}}]}\n\n");
    responder.drop();
  });
  PaymentFixture fixture;
  CHECK(get_error_code(fixture.run(make_fallback_workflow(server, "openai-chat", "'p:m'"))) == "model_refused");
  CHECK(server.requests().size() == 1);
}

TEST_CASE("a refusal by a fallback is not retried after the first model's Retry-After") {
  const HttpTestServer server(
      [](const ReceivedRequest&, Responder& responder) { responder.reply(429, "{}", {{"Retry-After", "3600"}}); });
  PaymentFixture fixture;
  fixture.script("- error: filtered");
  CHECK(get_error_code(fixture.run(make_fallback_workflow(server, "openai-chat", "['p:m', 'script:main']"))) ==
        "model_refused");
}

TEST_CASE("a refusal to summarize is model_refused") {
  PaymentFixture fixture;
  fixture.script("a:\n" + make_read_turns(3) + "- Done.\na/summary: [{text: No., finish: refused}]");
  CHECK(get_error_code(fixture.run("steps: {a: {prompt: Go, tools: [look], history: {turns: 2, summarize: true}}}")) ==
        "model_refused");
  CHECK(get_result(fixture.resume()) == R"({"a": "Done."})"_json);
}

TEST_CASE("a sub-agent's refusal fails its parent, which cannot retry it") {
  PaymentFixture fixture;
  fixture.script(R"(
a: [{calls: [{tool: clerk, args: {task: x}}]}, {calls: [{tool: pay, args: {to: ann}}]}, done]
a/call1: [{error: filtered}])");
  CHECK(get_error_code(
            fixture.run("agents: {clerk: {description: Helps}}\nsteps: {a: {prompt: Go, tools: [clerk, pay]}}")) ==
        "model_refused");
  CHECK(fixture.format_ledger().empty());
}

}  // namespace
}  // namespace stepwell::test
