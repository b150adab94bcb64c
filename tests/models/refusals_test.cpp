// Policy and safety refusals, in each form that a provider sends.
#include <format>

#include "dialect_fixture.hpp"

namespace stepwell::test {
namespace {

bool is_refusal_response(const std::string& api, int status, const std::string& body) {
  const models::AttemptResult attempt = decode_response(make_route("local:m", api), {.status = status, .body = body});
  if (const auto* reply = std::get_if<models::Reply>(&attempt))
    return reply->finish_reason == models::FinishReason::refused;
  return std::get<models::ModelError>(attempt).kind == models::ModelError::Kind::filtered;
}

TEST_CASE("a refusal error is recognised with any status, in a stream and in a failed response") {
  const std::string error = GENERATE(
      as<std::string>(), R"({"code":"misalignment_policy_violation"})", R"({"code":"bio_policy"})",
      R"({"code":"cyber_policy"})", R"({"code":"invalid_prompt"})", R"({"code":"image_content_policy_violation"})",
      R"({"code":"content_filter","message":"Reduce the length of the messages"})", R"({"code":"contentFilter"})",
      R"({"code":"moderation_blocked"})",
      R"({"code":"BadRequest","innererror":{"code":"ResponsibleAIPolicyViolation"}})",
      R"({"message":"The response was filtered due to Azure OpenAI's content management policy."})",
      R"({"type":"invalid_request_error","message":"Output blocked by content filtering policy"})",
      R"({"code":403,"message":"No","metadata":{"reasons":["violence"],"flagged_input":"x"}})",
      R"({"code":403,"message":"No","metadata":{"error_type":"refusal"}})",
      R"({"code":403,"message":"No","metadata":{"error_type":"permission_denied","patterns":["x"]}})",
      R"({"code":502,"message":"Provider returned error","metadata":{"raw":"{\"code\":\"bio_policy\"}"}})");
  CAPTURE(error);
  const std::string body = std::format(R"({{"error":{}}})", error);
  for (const std::string& api : apis) {
    for (const int status : {200, 400, 402, 403, 429, 500, 503}) {
      CAPTURE(api, status);
      CHECK(is_refusal_response(api, status, body));
    }
    CHECK(is_refusal_response(api, 200, make_event_stream(body)));
  }
  CHECK(is_refusal_response("openai-responses", 200,
                            make_event_stream(std::format(R"({{"type":"response.failed","response":{}}})", body))));
}

TEST_CASE("a refusal is recognised in each of Gemini's finish reasons, also through a gateway") {
  const std::string reason = GENERATE(as<std::string>(), "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST",
                                      "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT",
                                      "IMAGE_RECITATION", "ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR");
  CAPTURE(reason);
  const std::string body = std::format(R"({{"candidates":[{{"finishReason":"{}"}}]}})", reason);
  CHECK(is_refusal_response("gemini", 200, body));
  CHECK(is_refusal_response("gemini", 200, make_event_stream(body)));
  for (const std::string& members : {std::format(R"("finish_reason":"content_filter: {}")", reason),
                                     std::format(R"("finish_reason":"error","native_finish_reason":"{}")", reason)}) {
    CHECK(is_refusal_response("openai-chat", 200, std::format(R"({{"choices":[{{{}}}]}})", members)));
  }
}

TEST_CASE("a refusal is recognised in the other parts of a reply") {
  const auto [api, body] = GENERATE(table<std::string, std::string>({
      {"openai-chat", R"({"choices":[{"message":{"content":"Hm"},"finish_reason":"sensitive"}]})"},
      {"openai-chat", R"({"choices":[{"message":{"content":[{"type":"refusal","refusal":"No"}]}}]})"},
      {"openai-chat", R"({"choices":[{"message":{"refusal":"No"},"finish_reason":"length"}]})"},
      {"openai-responses", R"({"status":"incomplete","incomplete_details":{"reason":"content_filter"}})"},
      {"openai-responses", R"({"status":"failed","error":{"code":"server_error"},"error_type":"refusal"})"},
      {"openai-responses", make_event_stream(R"({"type":"error","code":"bio_policy","message":"No"})")},
      {"anthropic", R"({"content":[],"stop_reason":"guardrail_intervened"})"},
      {"gemini", R"({"promptFeedback":{"blockReason":"JAILBREAK"}})"},
      {"gemini", R"({"candidates":[{"finishReason":"OTHER","safetyRatings":[{"blocked":true}]}]})"},
  }));
  CAPTURE(body);
  CHECK(is_refusal_response(api, 200, body));
}

TEST_CASE("a refusal is not inferred from other errors") {
  const auto [status, body] = GENERATE(table<int, std::string>({
      {403, R"({"error":{"type":"permission_error","message":"Denied by an IAM policy"}})"},
      {503, R"({"error":{"code":"content_filter_error","message":"The contents are not filtered"}})"},
      {429, R"({"error":{"code":"rate_limit_exceeded","message":"See our usage policy"}})"},
      {400, R"({"error":{"code":"invalid_prompt","message":"This model's maximum context length is 8"}})"},
  }));
  CAPTURE(body);
  CHECK_FALSE(is_refusal_response("openai-chat", status, body));
}

}  // namespace
}  // namespace stepwell::test
