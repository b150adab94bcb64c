#include <format>
#include <map>
#include <random>

#include "dialect_fixture.hpp"
#include "reader.hpp"

using namespace stepwell;
using namespace stepwell::models;
using namespace stepwell::test;
using Kind = ModelError::Kind;

namespace {

Route make_recording_route(const Recording& recording) {
  return make_route("local:m", recording.data["dialect"].text());
}

/// Serializes `attempt` for comparison.
std::string summarize_attempt(const AttemptResult& attempt) {
  if (const auto* model_error = std::get_if<ModelError>(&attempt)) return model_error->message;
  const auto& [message, finish, tokens, id] = std::get<Reply>(attempt);
  std::string text = std::format("{} {} {} {} {} {}", message.text, message.opaque.dump(), static_cast<int>(finish),
                                 tokens.input, tokens.output, id);
  for (const ToolCall& call : message.calls) text += call.id + call.name + call.arguments;
  return text;
}

/// The signatures and the encrypted reasoning anywhere in a value.
void find_signatures(const Json& value, std::vector<std::string>& found) {
  for (const Json& item : value.items()) find_signatures(item, found);
  for (const auto& [key, member] : value.members()) {
    const bool opaque = key == "signature" || key == "thoughtSignature" || key == "encrypted_content" ||
                        key == "data" || key == "reasoning_content";
    if (opaque && member.string_or("").size() > 20) found.push_back(member.dump());
    find_signatures(member, found);
  }
}

/// A stream in each dialect with reasoning, the text "Let me look" and the call `find({"q":"é"})`.
const std::map<std::string, std::string> streams = {{"openai-chat", make_event_stream(R"(
      {"id":"r","choices":[{"index":0,"delta":{"role":"assistant","reasoning_content":"SIG"}}]}
      {"choices":[{"index":0,"delta":{"reasoning_content":"NED","content":"Let me"}}]}
      {"choices":[{"index":0,"delta":{"content":" look","tool_calls":[{"index":0,"id":"c","type":"function","function":{"name":"find","arguments":"{\"q\":"}}]}}]}
      {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"é\"}"}}]}}]}
      {"choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":3},"completion_tokens_details":{"reasoning_tokens":2}}})")},
                                                    {"openai-responses", make_event_stream(R"(
      {"type":"response.output_item.added","item":{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"SI"}}
      {"type":"response.output_item.done","item":{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"SIGNED","status":null}}
      {"type":"response.output_text.delta","delta":"Let me look"}
      {"type":"response.output_item.done","item":{"type":"message","id":"msg","phase":"commentary","content":[{"type":"output_text","text":"Let me look"}]}}
      {"type":"response.output_item.done","item":{"type":"function_call","id":"fc","call_id":"c","name":"find","arguments":"{\"q\":\"é\"}"}}
      {"type":"response.completed","response":{"id":"r","output":[],"usage":{"input_tokens":10,"output_tokens":5,"input_tokens_details":{"cached_tokens":3},"output_tokens_details":{"reasoning_tokens":2}}}})")},
                                                    {"anthropic", make_event_stream(R"(
      {"type":"message_start","message":{"id":"r","usage":{"input_tokens":6,"cache_read_input_tokens":3,"cache_creation_input_tokens":1,"output_tokens":1}}}
      {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}
      {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"SIGNED"}}
      {"type":"ping"}
      {"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
      {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Let me look"}}
      {"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"c","name":"find","input":{}}}
      {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"q\":"}}
      {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"\"é\"}"}}
      {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5,"output_tokens_details":{"thinking_tokens":2}}}
      {"type":"message_stop"})")},
                                                    {"gemini", make_event_stream(R"(
      {"responseId":"r","candidates":[{"content":{"parts":[{"text":"Hmm","thought":true},{"text":"Let me"}]}}]}
      {"candidates":[{"content":{"parts":[{"text":" look"},{"functionCall":{"name":"find","args":{"q":"é"}},"thoughtSignature":"SIGNED"}]}}]}
      {"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":3,"candidatesTokenCount":3,"thoughtsTokenCount":2}})")}};

/// Replaces, drops or nests one value somewhere within.
Json mutate(const Json& value, std::mt19937& random) {
  static const Json unusual_values =
      R"([null, true, -1, 1e308, 18446744073709551615, "", "error", [], [null], [[]], {}, {"type": 1}])"_json;
  if (value.size() == 0 || random() % 6 == 0)
    return random() % 8 == 0 ? Json::array({value}) : unusual_values[random() % unusual_values.size()];
  const std::size_t index = random() % value.size();
  if (value.is_object()) {
    const auto& [key, member] = value.members()[index];
    return random() % 8 == 0 ? value.without(key) : value.with(key, mutate(member, random));
  }
  Json::Items items(value.items().begin(), value.items().end());
  items[index] = mutate(items[index], random);
  return Json::array(items);
}

std::string mutate(std::string body, std::mt19937& random) {
  const std::size_t index = random() % body.size();
  if (random() % 4 == 0) return body.replace(index, random() % 40, random() % 2, static_cast<char>(random()));
  if (const auto whole = Json::try_parse(body)) return mutate(*whole, random).dump();
  const std::size_t start = body.rfind("data: ", index);
  if (start == std::string::npos) return body;
  const std::size_t size = body.find('\n', start) - start - 6;
  const auto event = Json::try_parse(body.substr(start + 6, size));
  return event ? body.replace(start + 6, size, mutate(*event, random).dump()) : body;
}

/// Checks that any reply decoded from a mutated `response` can be encoded in every dialect.
void check_mutations(const Route& route, const http::Response& response, int round_count, std::mt19937& random) {
  for (int round = 0; round < round_count; ++round) {
    const std::string body = mutate(response.body, random);
    CAPTURE(body);
    const AttemptResult attempt = decode_response(route, {.status = response.status, .body = body});
    if (const auto* reply = std::get_if<Reply>(&attempt)) {
      CHECK(std::min(reply->tokens.input, reply->tokens.output) >= 0);
      CHECK_NOTHROW(encode_request(route, make_next_request(reply->message)));
      CHECK_NOTHROW(
          encode_request(make_route("other:m", apis[round % apis.size()]), make_next_request(reply->message)));
    } else {
      CHECK_FALSE(std::get<ModelError>(attempt).message.empty());
    }
  }
}

}  // namespace

TEST_CASE("every recorded response decodes to what is expected") {
  for (const Recording& recording : load_recordings()) {
    CAPTURE(recording.name);
    const Json& expected = recording.data["expected"];
    std::string streamed_text;
    const AttemptResult attempt =
        decode_response(make_recording_route(recording), recording.response, SIZE_MAX, &streamed_text);
    if (expected["error"].bool_or(false)) {
      if (recording.response.body.find("tool_use_failed") != std::string::npos) {
        CHECK(require_reply(attempt).finish_reason == FinishReason::malformed);
      } else {
        CHECK(require_error(attempt).kind == (recording.response.status == 429 ? Kind::rate_limited : Kind::rejected));
      }
      continue;
    }
    const Reply reply = require_reply(attempt);
    CHECK(reply.message.text == expected["text"].text());
    CHECK(streamed_text == reply.message.text);
    CHECK(reply.tokens.input == expected["input_tokens"].as_int());
    CHECK(reply.tokens.output == expected["output_tokens"].as_int());
    Json::Items calls;
    for (const ToolCall& call : reply.message.calls) {
      calls.push_back(Json::object(
          {{"name", call.name}, {"arguments", Json::parse(call.arguments.empty() ? "{}" : call.arguments)}}));
    }
    CHECK(Json::array(calls) == expected["tool_calls"]);
  }
}

TEST_CASE("recorded responses decode the same however their bytes are split") {
  for (const Recording& recording : load_recordings()) {
    CAPTURE(recording.name);
    const Route route = make_recording_route(recording);
    const std::string whole = summarize_attempt(decode_response(route, recording.response));
    for (const std::size_t chunk_bytes : {1, 7, 501})
      CHECK(summarize_attempt(decode_response(route, recording.response, chunk_bytes)) == whole);
  }
}

TEST_CASE("recorded signatures are sent back in order, and only to their origin") {
  std::size_t signature_count = 0;
  for (const Recording& recording : load_recordings()) {
    if (recording.data["stream"].as_bool() || recording.response.status != 200) continue;
    CAPTURE(recording.name);
    const Route route = make_recording_route(recording);
    const Request request = make_next_request(require_reply(decode_response(route, recording.response)).message);
    std::vector<std::string> received;
    std::vector<std::string> sent;
    find_signatures(Json::parse(recording.response.body), received);
    find_signatures(encode_request(route, request), sent);
    std::erase_if(sent, [](const std::string& signature) { return signature.starts_with("\"c2tpcF90"); });
    CHECK(sent == received);
    const std::string other_request =
        encode_request(make_route("other:m", std::string(route.dialect->api)), request).dump();
    for (const std::string& signature : received) CHECK(other_request.find(signature) == std::string::npos);
    signature_count += received.size();
  }
  CHECK((load_recordings().empty() || signature_count > 40));
}

TEST_CASE("a stream gives its text, calls, usage and reasoning") {
  for (const auto& [api, stream] : streams) {
    CAPTURE(api);
    const Route route = make_route("local:m", api);
    std::string streamed_text;
    const Reply reply = require_reply(decode_response(route, {.status = 200, .body = stream}, 1, &streamed_text));
    CHECK(streamed_text == "Let me look");
    CHECK(reply.message.text == streamed_text);
    REQUIRE(reply.message.calls.size() == 1);
    CHECK(reply.message.calls[0].name + reply.message.calls[0].arguments == R"(find{"q":"é"})");
    CHECK(std::vector{reply.tokens.input, reply.tokens.output, reply.tokens.cached, reply.tokens.reasoning} ==
          std::vector<std::int64_t>{10, 5, 3, 2});
    CHECK(reply.request_id == "r");
    CHECK_THAT(reply.message.opaque.dump(), !Has("look") && !Has("find"));
    CHECK_THAT(encode_request(route, make_next_request(reply.message)).dump(), Has("\"SIGNED\"") && Has("id0"));
    for (const std::string& other : apis) {
      CHECK_THAT(encode_request(make_route("other:m", other), make_next_request(reply.message)).dump(),
                 !Has("SIGNED") && Has("Let me look"));
    }
  }
}

TEST_CASE("a stream that ends early is never a reply") {
  for (const auto& [api, stream] : streams) {
    const Route route = make_route("local:m", api);
    for (std::size_t size = 0; size < stream.size() - 2; ++size) {
      CAPTURE(api, size);
      const Kind kind = require_error(decode_response(route, {.status = 200, .body = stream.substr(0, size)})).kind;
      CHECK(kind == (size < 4 ? Kind::malformed_response : Kind::unavailable));
    }
  }
}

TEST_CASE("an error in the middle of a stream is a ModelError") {
  const auto [api, error, kind] = GENERATE(table<std::string, std::string, Kind>({
      {"openai-chat", make_event_stream(R"({"error":{"message":"Oh no","code":502}})"), Kind::unavailable},
      {"openai-chat",
       make_event_stream(R"({"choices":[{"finish_reason":"error","error":{"message":"Oh no","code":429}}]})"),
       Kind::rate_limited},
      {"openai-chat", "event: error\ndata: Oh no\n\n", Kind::unavailable},
      {"openai-responses", make_event_stream(R"({"type":"error","code":"rate_limit_exceeded","message":"Oh no"})"),
       Kind::rate_limited},
      {"openai-responses",
       make_event_stream(
           R"({"type":"response.failed","response":{"error":{"code":"server_error","message":"Oh no"}}})"),
       Kind::unavailable},
      {"openai-responses",
       make_event_stream(
           R"({"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Oh no"}}})"),
       Kind::context_overflow},
      {"anthropic", make_event_stream(R"({"type":"error","error":{"type":"overloaded_error","message":"Oh no"}})"),
       Kind::unavailable},
      {"gemini", "{\n  \"error\": {\n    \"code\": 429,\n    \"message\": \"Oh no\"\n  }\n}", Kind::rate_limited},
  }));
  CAPTURE(error);
  const std::string& stream = streams.at(api);
  const ModelError model_error = require_error(decode_response(api, stream.substr(0, stream.rfind("data:")) + error));
  CHECK(model_error.kind == kind);
  CHECK_THAT(model_error.message, Has("Oh no"));
}

TEST_CASE("each finish reason is decoded") {
  const auto [api, body, finish] = GENERATE(table<std::string, std::string, FinishReason>({
      {"openai-chat", R"({"choices":[{"message":{"refusal":"No"},"finish_reason":"stop"}]})", FinishReason::refused},
      {"openai-chat", R"({"choices":[{"message":{},"finish_reason":"content_filter"}]})", FinishReason::refused},
      {"openai-chat", R"({"choices":[{"message":{"content":"a"},"finish_reason":"model_length"}]})",
       FinishReason::truncated},
      {"openai-chat", R"({"choices":[{"message":{"content":"a"},"finish_reason":"max_tokens"}]})",
       FinishReason::truncated},
      {"openai-chat", R"({"choices":[{"message":{"content":"a"},"finish_reason":"tool_calls"}]})",
       FinishReason::malformed},
      {"anthropic", R"({"content":[],"stop_reason":"compaction"})", FinishReason::paused},
      {"openai-chat", make_event_stream(R"({"choices":[{"delta":{"refusal":"No"}}]})") + make_event_stream("[DONE]"),
       FinishReason::refused},
      {"openai-responses", R"({"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]})",
       FinishReason::truncated},
      {"openai-responses", R"({"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[]})",
       FinishReason::refused},
      {"openai-responses", R"({"output":[{"type":"message","content":[{"type":"refusal","refusal":"No"}]}]})",
       FinishReason::refused},
      {"openai-responses", make_event_stream(R"({"type":"response.incomplete","response":{"output":[]}})"),
       FinishReason::truncated},
      {"anthropic", R"({"content":[],"stop_reason":"refusal","stop_details":{"type":"refusal"}})",
       FinishReason::refused},
      {"anthropic", R"({"content":[],"stop_reason":"max_tokens"})", FinishReason::truncated},
      {"anthropic", R"({"content":[],"stop_reason":"model_context_window_exceeded"})", FinishReason::truncated},
      {"anthropic", R"({"content":[],"stop_reason":"pause_turn"})", FinishReason::paused},
      {"anthropic", R"({"content":[],"stop_reason":"end_turn"})", FinishReason::complete},
      {"gemini", R"({"promptFeedback":{"blockReason":"SAFETY"}})", FinishReason::refused},
      {"gemini", R"({"candidates":[{"finishReason":"RECITATION"}]})", FinishReason::refused},
      {"gemini", R"({"candidates":[{"finishReason":"MAX_TOKENS","content":{}}]})", FinishReason::truncated},
      {"gemini", R"({"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]})", FinishReason::malformed},
  }));
  CAPTURE(body);
  CHECK(require_reply(decode_response(api, body)).finish_reason == finish);
}

TEST_CASE("a reply that the server aborts is a transient error") {
  const auto [api, body] = GENERATE(table<std::string, std::string>({
      {"openai-chat", R"({"choices":[{"message":{"content":"Par"},"finish_reason":"network_error"}]})"},
      {"anthropic", R"({"content":[{"type":"text","text":"Par"}],"stop_reason":"server_timeout"})"},
  }));
  CHECK(require_error(decode_response(api, body)).kind == Kind::unavailable);
}

TEST_CASE("arguments that are truncated or empty are returned verbatim") {
  const std::string arguments = GENERATE("{\"q\": \"unfinis", "");
  const std::string reason = GENERATE("length", "tool_calls");
  const Reply reply = require_reply(decode_response(
      "openai-chat",
      std::format(
          R"({{"choices":[{{"finish_reason":"{}","message":{{"tool_calls":[{{"id":"","function":{{"name":"f","arguments":{}}}}}]}}}}]}})",
          reason, Json(arguments).dump())));
  CHECK(reply.message.calls.at(0).arguments == arguments);
  CHECK(reply.message.calls.at(0).id.empty());
  CHECK((reply.finish_reason == FinishReason::truncated) == (reason == "length"));
}

TEST_CASE("Anthropic's streamed input may be empty or truncated") {
  const Reply reply = require_reply(decode_response("anthropic", make_event_stream(R"(
      {"type":"message_start","message":{}}
      {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"now","input":{}}}
      {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":""}}
      {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"b","name":"find","input":{}}}
      {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"q"}}
      {"type":"message_delta","delta":{"stop_reason":"max_tokens"}}
      {"type":"message_stop"})")));
  CHECK(reply.message.calls.at(0).arguments == "{}");
  CHECK(reply.message.calls.at(1).arguments == "{\"q");
  CHECK(reply.finish_reason == FinishReason::truncated);
}

TEST_CASE("streamed calls are separated despite missing or reused indexes and ids") {
  const std::string fragments = GENERATE(
      R"([{"index":0,"id":"a","function":{"name":"f"}},{"index":1,"id":"b","function":{"name":"g","arguments":"[2"}},
          {"index":0,"function":{"arguments":"[1]"}},{"index":1,"function":{"arguments":"]"}}])",
      R"([{"index":0,"id":"a","function":{"name":"f","arguments":"[1]"}},{"index":0,"id":"b","function":{"name":"g","arguments":"[2]"}}])",
      R"([{"id":"","function":{"name":"f","arguments":[1]}},{"id":"","function":{"name":"g","arguments":"[2"}},{"function":{"arguments":"]"}}])",
      R"([{"index":1,"id":"a","function":{"name":"f","arguments":"[1"}},{"index":1,"id":"a","function":{"name":"f","arguments":"]"}},
          {"index":9999999999,"id":"a","function":{"name":"g","arguments":"[2]"}}])");
  const Json parsed = Json::parse(fragments);
  std::string stream;
  for (const Json& fragment : parsed.items())
    stream += make_event_stream(R"({"choices":[{"delta":{"tool_calls":[)" + fragment.dump() + "]}}]}");
  std::string calls;
  for (const ToolCall& call :
       require_reply(decode_response("openai-chat", stream + make_event_stream("[DONE]"))).message.calls)
    calls += call.name + call.arguments;
  CHECK(calls == "f[1]g[2]");
}

TEST_CASE("unknown fields of a message and of its calls are sent back unchanged") {
  const Reply reply = require_reply(
      decode_response("openai-chat", R"({"choices":[{"message":{"role":"assistant","content":null,"annotations":[],
      "reasoning_content":"why","novel":{"a":[1]},
      "tool_calls":[{"id":"c","index":0,"type":"function","function":{"name":"f","arguments":"{ }"},"extra_content":{"b":2}}]}}]})"));
  CHECK(encode_request(make_route("local:m", "openai-chat"), make_next_request(reply.message))["messages"][1] ==
        R"({"role":"assistant","content":null,"reasoning_content":"why","novel":{"a":[1]},
            "tool_calls":[{"id":"id0","type":"function","function":{"name":"f","arguments":"{ }"},"extra_content":{"b":2}}]})"_json);
}

TEST_CASE("streamed reasoning details are joined with their signature") {
  const Reply reply = require_reply(decode_response("openai-chat", make_event_stream(R"(
      {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}}]}
      {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}}]}
      {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"S"}]}}]}
      {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"D"}],"content":"x"}}]}
      [DONE])")));
  CHECK(
      encode_request(make_route("local:m", "openai-chat"),
                     make_next_request(reply.message))["messages"][1]["reasoning_details"] ==
      R"([{"type":"reasoning.text","index":0,"text":"ab","signature":"S"},{"type":"reasoning.encrypted","index":0,"data":"D"}])"_json);
}

TEST_CASE("a body that is not a reply is a malformed response") {
  const std::string body =
      GENERATE(as<std::string>(), "", "<html>Hello</html>", "{}", "[]", "null", "{\"choices\":[]}",
               "{\"cut\": ", "data: nonsense\n\n", "{\"text\":\"\xFF\"}", std::string(100'000, '['),
               R"({"choices":[{"message":{"content":5}}],"output":[5],"content":[5],"candidates":5})");
  for (const std::string& api : apis) {
    CAPTURE(api, body.substr(0, 80));
    CHECK(require_error(decode_response(api, body)).kind == Kind::malformed_response);
  }
}

TEST_CASE("opaque data too deep to store is a malformed response") {
  const std::string deep = std::string(100, '[') + "1" + std::string(100, ']');
  CHECK(require_error(decode_response("anthropic", R"({"content":[{"type":"new","x":)" + deep + "}]}")).kind ==
        Kind::malformed_response);
}

TEST_CASE("a reply over the size limit is rejected, whole or streamed") {
  const std::string megabyte(std::size_t{1} << 20, 'x');
  const auto [start, chunk] = GENERATE_COPY(table<std::string, std::string>(
      {{"{", megabyte},
       {"data: ", megabyte},
       {":\n", make_event_stream(R"({"choices":[{"delta":{"content":")" + megabyte + "\"}}]}")}}));
  const std::function<void(std::string_view)> no_callback;
  ReplyReader reader(openai_chat, no_callback);
  reader.feed(200, start);
  int chunk_count = 1;
  while (reader.feed(200, chunk) && chunk_count < 20) ++chunk_count;
  CHECK(chunk_count <= 17);
  CHECK(require_error(reader.finish({.status = 200}, "local:m")).kind == Kind::too_large);
}

TEST_CASE("a mutated response gives a Reply or a ModelError") {
  std::mt19937 random(5);
  for (const auto& [api, stream] : streams)
    check_mutations(make_route("local:m", api), {.status = 200, .body = stream}, 400, random);
  for (const Recording& recording : load_recordings()) {
    check_mutations(make_recording_route(recording), recording.response, recording.response.body.size() < 5000 ? 12 : 1,
                    random);
  }
}

TEST_CASE("an error is classified by its remedy") {
  const auto [status, body, kind] = GENERATE(table<int, std::string, Kind>({
      {401, R"({"error":{"message":"Incorrect API key provided","code":"invalid_api_key"}})", Kind::rejected},
      {302, "", Kind::rejected},
      {408, "", Kind::unavailable},
      {502, "<html>Bad gateway</html>", Kind::unavailable},
      {529, R"({"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}})", Kind::unavailable},
      {429,
       R"({"error":{"message":"Rate limit reached. Reduce the length of the messages","code":"rate_limit_exceeded"}})",
       Kind::rate_limited},
      {429, R"({"error":{"message":"You exceeded your current quota","type":"insufficient_quota"}})", Kind::quota},
      {429, R"({"error":{"code":"project_spend_limit_exceeded"}})", Kind::quota},
      {429, R"({"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}})",
       Kind::quota},
      {402, R"({"error":{"message":"Insufficient Balance"}})", Kind::quota},
      {400, R"({"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}})", Kind::quota},
      {429, R"({"error":{"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProject"}]}]}})", Kind::quota},
      {429,
       R"([{"error":{"message":"You exceeded your current quota","details":[{"violations":[{"quotaId":"RequestsPerMinute"}]}]}}])",
       Kind::rate_limited},
      {400, R"({"error":{"code":"context_length_exceeded"}})", Kind::context_overflow},
      {400, R"({"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}})", Kind::context_overflow},
      {413, "", Kind::context_overflow},
      {400, R"({"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}})",
       Kind::context_overflow},
      {500, R"({"error":{"code":500,"message":"try increasing it","type":"exceed_context_size_error"}})",
       Kind::context_overflow},
      {400, R"({"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400})",
       Kind::context_overflow},
      {422, R"({"object":"error","message":{"detail":[{"msg":"Extra inputs","input":"my context window"}]}})",
       Kind::rejected},
      {400, R"({"error":{"code":"content_filter"}})", Kind::filtered},
      {200, R"({"error":{"code":503,"message":"Provider returned error"}})", Kind::unavailable},
      {200, R"({"status":"failed","output":[],"error":{"code":"rate_limit_exceeded"}})", Kind::rate_limited},
  }));
  CAPTURE(status, body);
  for (const std::string& api : apis)
    CHECK(require_error(decode_response(make_route("local:m", api), {.status = status, .body = body})).kind == kind);
}

TEST_CASE("retry headers and delays are parsed") {
  const auto get_error = [](const http::Headers& headers, const std::string& body = "") {
    return require_error(decode_response(make_route("local:m", "gemini"), {429, headers, body}));
  };
  CHECK(get_error({{"Retry-After", "120"}}).retry_after == Duration(120'000));
  CHECK(get_error({{"Retry-After", "0.5"}}).retry_after == Duration(500));
  CHECK(get_error({{"Retry-After", "1"}, {"retry-after-ms", "250"}}).retry_after == Duration(250));
  CHECK(get_error({{"Retry-After", "Wed, 21 Oct 2015 07:30:00 GMT"}, {"Date", "Wed, 21 Oct 2015 07:28:00 GMT"}})
            .retry_after == Duration(120'000));
  CHECK(get_error({{"Retry-After", "Wed, 21 Oct 2015 07:30:00 GMT"}}).retry_after == Duration(0));
  CHECK(get_error({{"Retry-After", "1e300"}}).retry_after == std::chrono::days(365));
  CHECK(get_error({}, R"({"error":{"details":[{},{"retryDelay":"45.8s"}]}})").retry_after == Duration(45'800));
  for (const char* invalid_value : {"", "-1", "nan", "soon"})
    CHECK_FALSE(get_error({{"Retry-After", invalid_value}}).retry_after.has_value());
  CHECK(get_error({{"x-should-retry", "false"}}).kind == Kind::rejected);
  CHECK(get_error({{"x-request-id", "abc"}}).request_id == "abc");
}
