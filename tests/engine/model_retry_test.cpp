// Model requests to HTTP servers on loopback: retries, Retry-After, fallback, routing and cost.
#include <format>

#include "payment_fixture.hpp"
#include "support/http_test_server.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

std::string make_chat_reply(const std::string& message) {
  return R"({"id": "req-1", "choices": [{"finish_reason": "stop", "message": )" + message + R"(}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400},
              "completion_tokens_details": {"reasoning_tokens": 30}}})";
}

std::string make_chat_call(const std::string& id, const std::string& tool, const std::string& extra_members = "") {
  return make_chat_reply(std::format(
      R"({{{}"tool_calls": [{{"id": "{}", "function": {{"name": "{}", "arguments": "{{\"to\": \"ann\"}}"}}}}]}})",
      extra_members, id, tool));
}

struct StubResponse {
  int status = 200;
  std::string body = make_chat_reply(R"({"content": "hello"})");
  Responder::Headers headers;
};

/// Sends `replies` in order, and then repeats the last one.
struct StubProvider : HttpTestServer {
  explicit StubProvider(const std::vector<StubResponse>& replies)
      : HttpTestServer([replies, next_index = std::make_shared<std::atomic<std::size_t>>()](const ReceivedRequest&,
                                                                                            Responder& responder) {
          const StubResponse& reply = replies[std::min((*next_index)++, replies.size() - 1)];
          responder.reply(reply.status, reply.body, reply.headers);
        }) {}

  std::string make_config(const std::string& name, const std::string& keys = "",
                          const char* api = "openai-chat") const {
    return std::format("  {}: {{api: {}, base_url: '{}', {}}}\n", name, api, url("/v1"), keys);
  }
  std::size_t get_request_count() const { return requests().size(); }
  Json get_request_body(std::size_t index) const { return Json::parse(requests().at(index).body); }
};

std::string make_provider_workflow(const std::string& providers, const std::string& keys = "model: 'p:m'") {
  return "providers:\n" + providers + "steps:\n  a: {prompt: Go, tools: [look, pay], " + keys +
         "}\nresult: ${{ steps.a }}";
}

TEST_CASE("a transient error is retried, and adds nothing to the history") {
  const StubResponse failure =
      GENERATE(StubResponse{503, "busy"}, StubResponse{200, "<html>"}, StubResponse{200, R"({"choices": [{"mess)"},
               StubResponse{429, "{}", {{"retry-after-ms", "20"}}});
  const StubProvider provider({failure, {}});
  PaymentFixture fixture;
  const RunState state = fixture.run(make_provider_workflow(provider.make_config("p")));
  CHECK(get_result(state) == "hello");
  CHECK(state.usage.turns == 1);
  CHECK(fixture.get_history().size() == 2);
  CHECK(provider.get_request_body(0) == provider.get_request_body(1));
}

TEST_CASE("each permanent error has its own code, is not retried, and can be resumed") {
  const auto [failure, code] = GENERATE(table<StubResponse, std::string>({
      {{401, R"({"error": {"message": "bad key"}})"}, "model_error"},
      {{429, R"({"error": {"code": "insufficient_quota", "type": "insufficient_quota"}})"}, "quota_exhausted"},
      {{400, R"({"error": {"code": "context_length_exceeded", "message": "too long"}})"}, "context_overflow"},
      {{400, R"({"error": {"code": "content_filter", "message": "no"}})"}, "model_refused"},
  }));
  const StubProvider provider({failure, {}});
  PaymentFixture fixture;
  CHECK(get_error_code(fixture.run(make_provider_workflow(provider.make_config("p")))) == code);
  CHECK(provider.get_request_count() == 1);
  CHECK(get_result(fixture.resume()) == "hello");
}

TEST_CASE("a reply over the size limit is invalid output") {
  const StubProvider provider(
      {StubResponse{200, make_chat_reply(R"({"content": ")" + std::string(17 << 20, 'x') + "\"}")}});
  PaymentFixture fixture;
  CHECK(get_error_code(fixture.run(make_provider_workflow(provider.make_config("p")))) == "invalid_model_output");
  CHECK(fixture.get_history().size() == 1);
}

TEST_CASE("invalid output records the provider's request id") {
  const StubProvider provider({StubResponse{.headers = {{"x-request-id", "abc"}}}});
  PaymentFixture fixture;
  const RunState state =
      fixture.run(make_provider_workflow(provider.make_config("p"), "model: 'p:m', output: {n: integer}, retries: 0"));
  CHECK(state.error.value().details["request_id"] == "abc");
}

TEST_CASE("a bound that is too large for a local server's grammar is described, and still enforced") {
  const StubProvider provider({StubResponse{200, make_chat_reply(R"({"content": "{\"text\": \"short\"}"})")}});
  PaymentFixture fixture;
  const std::string keys = "model: 'p:m', retries: 0, output: {text: {type: string, minLength: 2000}}";
  CHECK(get_error_code(fixture.run(make_provider_workflow(provider.make_config("p"), keys))) == "invalid_model_output");
  CHECK(provider.get_request_body(0)["tools"][2]["function"]["parameters"]["properties"]["text"] ==
        R"({"type": "string", "description": "{\"minLength\":2000}"})"_json);
}

TEST_CASE("a long Retry-After is a stored timer") {
  const StubProvider provider({{429, "{}", {{"Retry-After", "3600"}}}, {}});
  PaymentFixture fixture;
  CHECK(format_waits(fixture.run(make_provider_workflow(provider.make_config("p")))) == "timer at a");
  fixture.restart();
  CHECK(format_waits(fixture.resume()) == "timer at a");
  CHECK(provider.get_request_count() == 1);
  fixture.advance_clock(61min);
  CHECK(get_result(fixture.resume()) == "hello");
}

TEST_CASE("a request to a server that hangs times out") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& responder) { responder.hang(); });
  PaymentFixture fixture;
  CHECK(get_error_code(fixture.run(make_provider_workflow(
            "  p: {api: openai-chat, timeout: 100ms, attempts: 1, base_url: '" + server.url() + "'}\n"))) ==
        "model_error");
}

TEST_CASE("calls with empty or duplicate ids get unique ids and idempotency keys") {
  const std::string id = GENERATE("", "same");
  const StubProvider provider({StubResponse{200, make_chat_call(id, "pay")}, {200, make_chat_call(id, "pay")}, {}});
  PaymentFixture fixture;
  fixture.run(make_provider_workflow(provider.make_config("p")));
  const Json messages = provider.get_request_body(2)["messages"];
  CHECK(messages[1]["tool_calls"][0]["id"] == messages[2]["tool_call_id"]);
  CHECK(messages[3]["tool_calls"][0]["id"] == messages[4]["tool_call_id"]);
  CHECK(messages[2]["tool_call_id"] != messages[4]["tool_call_id"]);
  CHECK(fixture.effects[0].key != fixture.effects[1].key);
}

TEST_CASE("a session's call ids stay distinct when a failed run is resumed after a later one") {
  const StubResponse call{200, make_chat_call("same", "look")};
  const StubProvider provider({{401, "{}"}, call, {}, call, {}});
  PaymentFixture fixture;
  for (const char* id : {"failed", "later", "failed", "last"}) {
    fixture.run(make_provider_workflow(provider.make_config("p"), "model: 'p:m', session: true"), Json(),
                RunOptions().id(id).session("s"));
  }
  const Json messages = provider.get_request_body(5)["messages"];
  CHECK(messages[2]["tool_call_id"] != messages[6]["tool_call_id"]);
  CHECK(messages[5]["tool_calls"][0]["id"] == messages[6]["tool_call_id"]);
}

TEST_CASE("reasoning is sent back to the same model after a resume, and never to a fallback") {
  const bool falls_back = GENERATE(false, true);
  const StubProvider primary({{200, make_chat_call("c1", "pay", R"("reasoning_content": "private thoughts", )")},
                              falls_back ? StubResponse{500, "down"} : StubResponse{}});
  const StubProvider fallback({StubResponse{
      200, R"({"type": "message", "content": [{"type": "text", "text": "hello"}], "stop_reason": "end_turn"})"}});
  PaymentFixture fixture;
  fixture.run("tools: {pay: {approve: true}}\n" + make_provider_workflow(primary.make_config("p", "attempts: 1") +
                                                                             fallback.make_config("q", "", "anthropic"),
                                                                         "model: ['p:m', 'q:m']"));
  fixture.restart();
  fixture.decide("a/call1", Decision::approve());
  CHECK(get_result(fixture.resume()) == "hello");

  CHECK(primary.get_request_body(1)["messages"][1]["reasoning_content"] == "private thoughts");
  REQUIRE(fallback.get_request_count() == (falls_back ? 1 : 0));
  if (falls_back) {
    CHECK_THAT(fallback.get_request_body(0).dump(), Has("tool_result") && Has("paid ann") && !Has("private"));
  }
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("the circuit breaker skips a model that keeps failing, and retries it later") {
  const StubProvider failing_provider({StubResponse{500, "down"}});
  const StubProvider fallback_provider(std::vector<StubResponse>(1));
  PaymentFixture fixture;
  const std::string yaml = make_provider_workflow(
      failing_provider.make_config("p", "attempts: 1") + fallback_provider.make_config("q"), "model: ['p:m', 'q:m']");
  for (int i = 0; i < 12; ++i) {
    CHECK(get_result(fixture.run(yaml, Json(), RunOptions().id(std::to_string(i)))) == "hello");
  }
  CHECK(fixture.engine().get_scheduler_state().circuits.at(0).mode == CircuitState::Mode::open);
  const std::size_t request_count = failing_provider.get_request_count();
  CHECK(request_count < 12);
  std::this_thread::sleep_for(1s);
  fixture.run(yaml);
  CHECK(failing_provider.get_request_count() == request_count + 1);
}

TEST_CASE("a model whose circuit is open is still tried if its fallback fails") {
  const StubProvider provider({StubResponse{500, "down"}});
  PaymentFixture fixture;
  const std::string yaml = make_provider_workflow(provider.make_config("p", "attempts: 1"), "model: ['p:m', 'p:n']");
  for (int i = 0; i < 10; ++i)
    CHECK(get_error_code(fixture.run(yaml, Json(), RunOptions().id(std::to_string(i)))) == "model_error");
  CHECK(provider.get_request_count() == 20);
}

TEST_CASE("a model's 429 spends no attempt, and goes to the fallback after as many as attempts") {
  const StubResponse limited{429, "{}", {{"retry-after-ms", "5"}}};
  const StubProvider provider({limited, limited, limited, {}});
  const StubProvider fallback(std::vector<StubResponse>(1));
  PaymentFixture fixture;
  const bool has_fallback = GENERATE(false, true);
  CHECK(get_result(
            fixture.run(make_provider_workflow(provider.make_config("p", "attempts: 2") + fallback.make_config("q"),
                                               has_fallback ? "model: ['p:m', 'q:m']" : "model: 'p:m'"))) == "hello");
  CHECK(provider.get_request_count() == (has_fallback ? 2 : 4));
}

TEST_CASE("requests do not queue behind a model that keeps answering 429 while it has a fallback") {
  const StubProvider provider({StubResponse{429, "{}", {{"retry-after-ms", "700"}}}});
  const StubProvider fallback(std::vector<StubResponse>(1));
  PaymentFixture fixture;
  const RunState state =
      fixture.run(make_provider_workflow(provider.make_config("p", "attempts: 2") + fallback.make_config("q"),
                                         "model: ['p:m', 'q:m'], for_each: '[1, 2, 3, 4, 5, 6, 7, 8]'"));
  CHECK(get_result(state).size() == 8);
  CHECK(provider.get_request_count() < 16);
}

TEST_CASE("a batch waits out an outage of a model and its fallback") {
  const StubResponse down{503, "down", {{"retry-after-ms", "5"}}};
  const StubProvider provider({down, down, down, down, down, down, down, down, {}});
  PaymentFixture fixture;
  const std::string yaml = make_provider_workflow(provider.make_config("p"), "model: ['p:m', 'p:n']");
  CHECK(get_result(fixture.run(yaml, Json(), RunOptions().wait_out_outages())) == "hello");
}

TEST_CASE("an expression selects the model from the provider's allowlist") {
  const StubProvider provider(std::vector<StubResponse>(1));
  PaymentFixture fixture;
  const std::string yaml =
      "input: {size: string}\n" +
      make_provider_workflow(provider.make_config("p", "models: [small]"), "model: 'p:${{ input.size }}'");
  fixture.run(yaml, R"({"size": "small"})"_json);
  CHECK(provider.get_request_body(0)["model"] == "small");
  CHECK(get_error_code(fixture.run(yaml, R"({"size": "large"})"_json, RunOptions().id("s"))) == "model_not_allowed");
  CHECK(provider.get_request_count() == 1);
}

TEST_CASE("a provider's concurrency and rate limits apply across steps") {
  std::atomic<int> active_count = 0;
  SynchronizedVector<int> concurrency_samples;
  const HttpTestServer server([&](const ReceivedRequest&, Responder& responder) {
    concurrency_samples.add(++active_count);
    responder.pause(20ms);
    --active_count;
    responder.reply(200, StubResponse().body);
  });
  PaymentFixture fixture;
  const auto make_workflow = [&server](const std::string& keys) {
    return make_provider_workflow(std::format("  p: {{api: openai-chat, base_url: '{}', {}}}\n", server.url(), keys),
                                  "model: 'p:m', for_each: '[1, 2, 3, 4, 5, 6]'");
  };
  SECTION("concurrency") {
    CHECK(get_result(fixture.run(make_workflow("concurrency: 2"))).size() == 6);
    CHECK(std::ranges::max(concurrency_samples.all()) <= 2);
  }
  SECTION("rate") {
    auto run = fixture.run_in_background(make_workflow("rate: 4/h"));
    CHECK(wait_until([&] { return concurrency_samples.size() == 4 && active_count == 0; }));
    fixture.engine().interrupt();
    CHECK(run.get().status == Status::interrupted);
    CHECK(concurrency_samples.size() == 4);
  }
}

TEST_CASE("usage counts cached and reasoning tokens separately, and a cost limit is enforced") {
  const StubProvider provider(
      {StubResponse{200, make_chat_call("c1", "look")}, {200, make_chat_call("c2", "pay")}, {}});
  PaymentFixture fixture;
  const RunState state = fixture.run(
      make_provider_workflow(provider.make_config("p", "prices: {m: {input: 1000, cached_input: 100, output: 2000}}"),
                             "model: 'p:m', limits: {cost: 1}"));
  CHECK(get_error_code(state) == "limit_exceeded");
  CHECK(state.usage.input_tokens == 2000);
  CHECK(state.usage.cached_tokens == 800);
  CHECK(state.usage.reasoning_tokens == 60);
  CHECK(std::abs(state.usage.cost - 2 * (0.6 + 0.04 + 0.2)) < 1e-9);
  CHECK(steps_of(fixture.engine().events("r"), state)[0]["usage"]["cost"] == state.usage.cost);
  CHECK(fixture.format_ledger().empty());
}

TEST_CASE("a token limit is enforced when the server reports no usage") {
  const StubProvider provider(
      {StubResponse{200, R"({"choices": [{"finish_reason": "stop", "message": {"content": "hello"}}]})"}});
  PaymentFixture fixture;
  const std::string yaml = make_provider_workflow(provider.make_config("p"), "model: 'p:m', repeat: {max: 5}");
  CHECK(get_error_code(fixture.run("limits: {tokens: 5}\n" + yaml)) == "limit_exceeded");
  CHECK(provider.get_request_count() == 1);
}

TEST_CASE("an API key in a reply is redacted") {
  setenv("STEPWELL_TEST_ECHOED_KEY", "sk-secret-1234", 1);
  const StubProvider provider({StubResponse{200, make_chat_reply(R"({"content": "You sent sk-secret-1234"})")}});
  PaymentFixture fixture;
  CHECK(get_result(fixture.run(
            make_provider_workflow(provider.make_config("p", "key_env: STEPWELL_TEST_ECHOED_KEY")))) == "You sent ***");
}

TEST_CASE("an API key in a model's reasoning is neither stored nor sent back") {
  setenv("STEPWELL_TEST_ECHOED_KEY", "sk-secret-1234", 1);
  const StubProvider provider(
      {StubResponse{200, make_chat_call("c1", "look", R"("reasoning_content": "I see sk-secret-1234", )")},
       StubResponse{200, make_chat_call("c2", "pay", R"("reasoning_content": "no key here", )")},
       {}});
  PaymentFixture fixture;
  const RunState state =
      fixture.run(make_provider_workflow(provider.make_config("p", "key_env: STEPWELL_TEST_ECHOED_KEY")));
  CHECK(get_result(state) == "hello");
  for (const Event& event : fixture.engine().events(state.id)) CHECK_THAT(event.to_json().dump(), !Has("secret"));
  CHECK(provider.get_request_body(2)["messages"][1].find("reasoning_content") == nullptr);
  CHECK(provider.get_request_body(2)["messages"][3]["reasoning_content"] == "no key here");
}

TEST_CASE("an API key in streamed text is redacted, wherever the chunk boundaries are") {
  setenv("STEPWELL_TEST_ECHOED_KEY", "sk-secret-1234", 1);
  const std::string text = "sk-sk-secret-1234 is not sk-pl";
  const std::size_t chunk_size = GENERATE(1, 2, 5, 9, 40);
  std::string events;
  for (std::size_t offset = 0; offset < text.size(); offset += chunk_size) {
    events += R"(data: {"choices": [{"delta": {"content": ")" + text.substr(offset, chunk_size) + "\"}}]}\n\n";
  }
  const HttpTestServer server([&](const ReceivedRequest&, Responder& responder) {
    responder.start(200);
    for (std::size_t offset = 0; offset < events.size(); offset += 50) {
      responder.chunk(events.substr(offset, 50));
      std::this_thread::sleep_for(1ms);
    }
    responder.chunk("data: [DONE]\n\n");
  });
  std::string streamed_text;
  PaymentFixture fixture;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view chunk) { streamed_text += chunk; };
  const RunState state = fixture.run(make_provider_workflow(
      "  p: {api: openai-chat, key_env: STEPWELL_TEST_ECHOED_KEY, base_url: '" + server.url() + "'}\n"));
  CHECK(get_result(state) == "sk-*** is not sk-pl");
  CHECK(streamed_text == "sk-*** is not sk-pl");
}

TEST_CASE("text reaches the callback before the reply has ended, and an interrupted stream stores no message") {
  SynchronizedVector<std::string> chunks;
  std::atomic<int> attempt = 0;
  const HttpTestServer server([&](const ReceivedRequest&, Responder& responder) {
    const std::size_t initial_count = chunks.size();
    responder.start(200);
    responder.chunk(R"(data: {"choices": [{"delta": {"content": "hel"}}]})"
                    "\n\n");
    if (!wait_until([&] { return chunks.size() > initial_count; }) || ++attempt == 1) return responder.drop();
    responder.chunk(R"(data: {"choices": [{"delta": {"content": "lo"}, "finish_reason": "stop"}]})"
                    "\n\ndata: [DONE]\n\n");
  });
  PaymentFixture fixture;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view text) {
    chunks.add(std::string(text));
  };
  CHECK(get_result(fixture.run(
            make_provider_workflow("  p: {api: openai-chat, base_url: '" + server.url() + "'}\n"))) == "hello");
  CHECK(chunks.all() == std::vector<std::string>{"hel", "hel", "lo"});
  CHECK(fixture.get_history().size() == 2);
}

}  // namespace
}  // namespace stepwell::test
