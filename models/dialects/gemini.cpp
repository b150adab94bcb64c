// Google's generateContent API.
#include <algorithm>
#include <cctype>
#include <utility>

#include <stepwell/base/text.hpp>

#include "dialect.hpp"
#include "refusals.hpp"
#include "request_encoding.hpp"
#include "schemas.hpp"

namespace stepwell::models {
namespace content_api {
namespace {

/// `skip_thought_signature_validator` in Base64, for calls that this model did not sign.
constexpr std::string_view placeholder_signature = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

void write_assistant(std::string& out, const Target& target, const Message& message) {
  bool is_first_call = true;
  for (const ContentBlock& block : list_content_blocks(message, target.origin)) {
    Json part = block.provider_data;
    if (block.is_text) part = part.with("text", block.text);
    if (const ToolCall* call = block.call) {
      part = part.with("functionCall", make_object({{"id", call->id},
                                                    {"name", sanitize_tool_name(call->name)},
                                                    {"args", make_arguments_object(*call)}}));
      if (std::exchange(is_first_call, false) && part["thoughtSignature"].is_null()) {
        part = part.with("thoughtSignature", placeholder_signature);
      }
    }
    part.dump_to(start_item(out));
  }
}

void write_message(std::string& out, const Target& target, const Message& message) {
  if (message.role == Role::assistant) return write_assistant(out, target, message);
  if (message.role == Role::user) {
    append_quoted(out, R"({"text":)", replace_blank_text(message.text)) += '}';
    return;
  }
  append_quoted(out, R"({"functionResponse":{"id":)", message.call_id);
  append_quoted(out, R"(,"name":)", sanitize_tool_name(message.tool));
  append_quoted(out, message.is_error ? R"(,"response":{"error":)" : R"(,"response":{"output":)", message.text) +=
      "}}}";
}

Json encode_tool(const Target& /*target*/, const ToolDeclaration& tool) {
  return make_object({{"name", tool.name},
                      {"description", tool.description},
                      {"parametersJsonSchema", make_gemini_schema(tool.parameters)}});
}

Json encode_format(const Target& /*target*/, const Json& schema) { return make_gemini_schema(schema); }

Json encode_choice(const Request& request, ToolChoice choice) {
  if (choice == ToolChoice::automatic) return {};
  const Json names = value_if(choice == ToolChoice::named, Json::array({request.named_tool}));
  const Json config =
      make_object({{"mode", choice == ToolChoice::none ? "NONE" : "ANY"}, {"allowedFunctionNames", names}});
  return make_object({{"functionCallingConfig", config}});
}

Json encode_thinking(const Target& target, const Request& request) {
  const auto budget = get_reasoning_budget(request);
  if (!budget) return {};
  if (target.has_quirk(quirk::thinking_budget) || request.reasoning.is_number())
    return make_object({{"thinkingBudget", *budget}});
  std::string level(get_reasoning_effort(request));
  if (level == "none") level = "minimal";
  if (level == "max") level = "high";
  for (char& c : level) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return make_object({{"thinkingLevel", level}});
}

std::string encode_request(const Target& target, const Request& request, bool /*stream*/) {
  EffectiveRequestOptions options(target, request);
  if (options.is_forced()) options.format = Format::text;

  RequestBody body(request);
  const Json config = make_object({{"temperature", to_nullable(request.temperature)},
                                   {"maxOutputTokens", to_nullable(request.max_tokens)},
                                   {"thinkingConfig", encode_thinking(target, request)},
                                   {"responseMimeType", value_if(options.format != Format::text, "application/json")}});
  if (config.size() > 0) {
    std::string& out = body.open_member("generationConfig") += config.dump();
    if (options.format == Format::schema) {
      out.pop_back();
      out.append(R"(,"responseJsonSchema":)").append(encode_answer_format(target, request, encode_format)).append("}");
    }
  }
  if (options.has_tools) {
    body.open_member("tools")
        .append(R"([{"functionDeclarations":)")
        .append(encode_tool_list(target, *request.declarations, encode_tool)) += "}]";
  }
  body.add_member("toolConfig", encode_choice(request, options.choice));
  if (const std::string text = build_instructions(request, options.format); !text.empty()) {
    body.add_member("systemInstruction", make_object({{"parts", Json::array({make_object({{"text", text}})})}}));
  }
  append_grouped_messages(body.open_member("contents"), target, request, write_message, "model", "parts", true);
  return body.finish();
}

/// Each event of a stream has the shape of a whole reply.
class ContentDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

  void read_body(const Json& body) override {
    read_event(body);
    require_shape(builder_.is_complete || body["candidates"][0]["content"].is_object(), "a candidate");
    finish_stream();
  }

  void read_event(const Json& event) override {
    if (builder_.request_id.empty()) builder_.request_id = event["responseId"].string_or("");
    read_usage(event["usageMetadata"]);
    if (event["promptFeedback"]["blockReason"].is_string()) {
      builder_.finish_reason = FinishReason::refused;
      builder_.is_complete = true;
    }
    for (const Json& candidate : read_optional_items(event["candidates"])) {
      if (candidate["index"].int_or(0) != 0) continue;
      for (const Json& part : read_optional_items(candidate["content"]["parts"])) read_part(part);
      const auto is_blocked = [](const Json& rating) { return rating["blocked"].bool_or(false); };
      const bool has_blocked_rating = std::ranges::any_of(candidate["safetyRatings"].items(), is_blocked);
      return read_finish(has_blocked_rating ? "SAFETY" : read_optional_text(candidate["finishReason"]));
    }
  }

  void finish_stream() override { flush_text(); }

 private:
  void flush_text() { builder_.add_text(std::exchange(text_, {})); }

  /// Concatenates unsigned text parts. A signature stays on its own part.
  void read_part(const Json& part) {
    require_shape(part.is_object(), "an object for each part");
    const bool is_text = part.find("text") != nullptr && !part["thought"].bool_or(false);
    const std::string_view text = is_text ? read_optional_text(part["text"]) : "";
    builder_.pending_text += text;
    if (part.size() == 0 || (is_text && part["thoughtSignature"].is_null()))
      return builder_.append_counted(text_, text);

    flush_text();
    builder_.count_json(part);
    if (const Json* call = part.find("functionCall")) {
      const Json& arguments = (*call)["args"];
      builder_.add_call({std::string(read_optional_text((*call)["id"])), std::string((*call)["name"].as_string()),
                         arguments.is_null() ? "{}" : arguments.dump()},
                        make_object({{"thoughtSignature", part["thoughtSignature"]}}));
    } else if (is_text) {
      builder_.add_text(text, part.without("text"));
    } else {
      builder_.add_opaque_block(part);
    }
  }

  void read_finish(std::string_view reason) {
    if (reason.empty() || reason == "FINISH_REASON_UNSPECIFIED") return;
    builder_.is_complete = true;
    if (builder_.finish_reason == FinishReason::refused) return;
    if (reason == "MAX_TOKENS") {
      builder_.finish_reason = FinishReason::truncated;
    } else if (is_refusal_code(reason)) {
      builder_.finish_reason = FinishReason::refused;
    } else if (reason.ends_with("_CALL") || reason == "TOO_MANY_TOOL_CALLS") {
      builder_.finish_reason = FinishReason::malformed;
    } else if (reason != "STOP") {
      builder_.error = make_object({{"message", "the server aborted the reply: " + std::string(reason)}});
    }
  }

  void read_usage(const Json& usage) {
    if (usage["promptTokenCount"].is_null() && usage["candidatesTokenCount"].is_null()) return;
    const std::int64_t thoughts = read_token_count(usage["thoughtsTokenCount"]);
    builder_.tokens = {.input = read_token_count(usage["promptTokenCount"]),
                       .output = read_token_count(usage["candidatesTokenCount"]) + thoughts,
                       .cached = read_token_count(usage["cachedContentTokenCount"]),
                       .reasoning = thoughts};
  }

  std::string text_;
};

std::string make_path(std::string_view base, const Target& target, bool stream) {
  std::string_view model = target.model;
  if (model.starts_with("models/")) model.remove_prefix(model.find('/') + 1);
  // The name may come from an expression, and must not choose another path.
  if (!std::ranges::all_of(model, [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '@';
      })) {
    throw Error("invalid_provider", quote(model) + " cannot be the name of a Gemini model");
  }
  const bool has_version = base.find("/v1", base.find("//") + 2) != std::string_view::npos;
  return std::string(has_version ? "/models/" : "/v1beta/models/")
      .append(model)
      .append(stream ? ":streamGenerateContent?alt=sse" : ":generateContent");
}

http::Headers make_headers(const Target& /*target*/, const std::string& key) {
  if (key.empty()) return {};
  return {{"x-goog-api-key", key}};
}

}  // namespace
}  // namespace content_api

const Dialect gemini{"gemini", content_api::make_path, content_api::make_headers, content_api::encode_request,
                     make_decoder<content_api::ContentDecoder>};

}  // namespace stepwell::models
