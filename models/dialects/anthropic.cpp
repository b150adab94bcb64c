// Anthropic's Messages API.
#include <algorithm>
#include <map>

#include <stepwell/base/text.hpp>

#include "dialect.hpp"
#include "refusals.hpp"
#include "request_encoding.hpp"
#include "schemas.hpp"

namespace stepwell::models {
namespace messages_api {
namespace {

constexpr std::int64_t default_max_tokens = 16'000;
constexpr std::int64_t min_budget_tokens = 1024;
/// A longer reply may exceed Anthropic's idle connection timeout.
constexpr std::int64_t max_unstreamed_tokens = 21'333;

void write_text(std::string& out, std::string_view text) {
  append_quoted(out, R"({"type":"text","text":)", text) += '}';
}

void write_assistant(std::string& out, const Target& target, const Message& message) {
  for (const ContentBlock& block : list_content_blocks(message, target.origin)) {
    if (const ToolCall* call = block.call) {
      append_quoted(start_item(out), R"({"type":"tool_use","id":)", sanitize_call_id(call->id));
      append_quoted(out, R"(,"name":)", sanitize_tool_name(call->name));
      make_arguments_object(*call).dump_to(out += R"(,"input":)");
      out += '}';
    } else if (!block.is_text) {
      block.provider_data.dump_to(start_item(out));
    } else if (!trim(block.text).empty()) {
      write_text(start_item(out), block.text);
    }
  }
}

void write_message(std::string& out, const Target& target, const Message& message) {
  if (message.role == Role::assistant) return write_assistant(out, target, message);
  if (message.role == Role::user) return write_text(out, replace_blank_text(message.text));
  append_quoted(out, R"({"type":"tool_result","tool_use_id":)", sanitize_call_id(message.call_id));
  append_quoted(out, R"(,"content":)", message.is_error ? replace_blank_text(message.text) : message.text);
  out += message.is_error ? R"(,"is_error":true})" : "}";
}

Json encode_tool(const Target& /*target*/, const ToolDeclaration& tool) {
  return make_object(
      {{"name", tool.name}, {"description", tool.description}, {"input_schema", normalize_schema(tool.parameters)}});
}

Json encode_format(const Target& /*target*/, const Json& schema) {
  const auto strict = make_anthropic_strict_schema(schema);
  return strict ? make_object({{"type", "json_schema"}, {"schema", *strict}}) : Json();
}

Json encode_choice(const Request& request, ToolChoice choice) {
  if (choice == ToolChoice::automatic) return {};
  if (choice == ToolChoice::named) return make_object({{"type", "tool"}, {"name", request.named_tool}});
  return make_object({{"type", choice == ToolChoice::none ? "none" : "any"}});
}

/// Returns false inside a tool loop that began without this model's thinking blocks, as after a fallback.
bool allows_thinking_budget(const Target& target, const Request& request) {
  bool is_allowed = true;
  for (auto message = request.messages.rbegin(); message != request.messages.rend() && (*message)->role != Role::user;
       ++message) {
    if ((*message)->role == Role::assistant) is_allowed = (*message)->origin == target.origin;
  }
  return is_allowed;
}

/// The output limit, and the thinking budget or effort level.
struct ThinkingSettings {
  std::int64_t max_tokens;
  std::int64_t budget = 0;
  std::string_view level;
  bool is_disabled = false;

  ThinkingSettings(const Target& target, const Request& request)
      : max_tokens(request.max_tokens.value_or(default_max_tokens)) {
    const std::string_view requested_effort = get_reasoning_effort(request);
    is_disabled = requested_effort == "none";
    if (requested_effort.empty() || is_disabled) return;
    if (!target.has_quirk(quirk::thinking_budget)) {
      level = requested_effort == "minimal" ? "low" : requested_effort;
      return;
    }
    budget = std::clamp<std::int64_t>(*get_reasoning_budget(request), min_budget_tokens, 1'000'000);
    max_tokens = request.max_tokens.value_or(budget + default_max_tokens / 2);
    if (budget >= max_tokens) budget = std::max(min_budget_tokens, max_tokens / 2);
    if (budget >= max_tokens || !allows_thinking_budget(target, request)) budget = 0;
  }
};

Json encode_thinking(const Target& target, const Request& request, const ThinkingSettings& thinking) {
  if (thinking.budget > 0) return make_object({{"type", "enabled"}, {"budget_tokens", thinking.budget}});
  // Once history has been trimmed, every later request fails unless the stale thinking may be dropped.
  const auto is_own = [&](const MessagePtr& message) { return message->origin == target.origin; };
  if (target.has_quirk(quirk::bound_thinking) && std::ranges::any_of(request.messages, is_own)) {
    return make_object(
        {{"type", "adaptive"}, {"block_binding", make_object({{"prefix_mismatch_behavior", "drop_block"}})}});
  }
  if (!thinking.level.empty()) return make_object({{"type", "adaptive"}});
  return thinking.is_disabled && !target.has_quirk(quirk::no_forced_choice) ? make_object({{"type", "disabled"}})
                                                                            : Json();
}

std::string encode_request(const Target& target, const Request& request, bool stream) {
  EffectiveRequestOptions options(target, request);
  const ThinkingSettings thinking(target, request);
  if (thinking.budget > 0 && options.is_forced()) options.choice = ToolChoice::automatic;
  const std::string_view format =
      options.format == Format::schema ? encode_answer_format(target, request, encode_format) : "";
  const bool is_thinking = thinking.budget > 0 || !thinking.level.empty();

  RequestBody body(request);
  body.add_member("model", target.model);
  body.add_member("max_tokens", thinking.max_tokens);
  body.add_member("stream", value_if(stream, true));
  body.add_member("temperature",
                  value_if(!is_thinking && !target.has_quirk(quirk::no_sampling), to_nullable(request.temperature)));
  body.add_member("thinking", encode_thinking(target, request, thinking));
  if (!format.empty() || !thinking.level.empty()) {
    std::string members = thinking.level.empty() ? "" : "\"effort\":" + Json(thinking.level).dump();
    if (!format.empty()) append_item(members, std::string("\"format\":").append(format));
    body.open_member("output_config").append("{").append(members).append("}");
  }
  // This cache breakpoint follows the last message. The one on `system` serves other runs of the same agent.
  body.open_member("cache_control") += R"({"type":"ephemeral"})";
  if (options.has_tools) body.open_member("tools") += encode_tool_list(target, *request.declarations, encode_tool);
  body.add_member("tool_choice", encode_choice(request, options.choice));
  if (const std::string text = build_instructions(request, format.empty() ? Format::text : Format::schema);
      !text.empty()) {
    append_quoted(body.open_member("system"), R"([{"type":"text","cache_control":{"type":"ephemeral"},"text":)",
                  text) += "}]";
  }
  append_grouped_messages(body.open_member("messages"), target, request, write_message, "assistant", "content", false);
  return body.finish();
}

class MessagesDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

  void read_body(const Json& body) override {
    require_shape(body["content"].is_array(), "a list of content");
    read_metadata(body, body["usage"]);
    for (const Json& block : body["content"].items()) add_block({.start = block});
  }

  void read_event(const Json& event) override {
    const std::string_view type = event["type"].string_or("");
    if (type == "content_block_delta") {
      const auto block = blocks_.find(event["index"].as_int());
      require_shape(block != blocks_.end(), "a block to start before its delta");
      read_delta(block->second, event["delta"]);
    } else if (type == "content_block_start") {
      const Json& start = builder_.count_json(event["content_block"]);
      require_shape(blocks_.emplace(event["index"].as_int(), StreamedBlock{.start = start}).second,
                    "each block to start once");
      builder_.pending_text += read_optional_text(start["text"]);
    } else if (type == "message_start") {
      has_started_ = true;
      read_metadata(event["message"], event["message"]["usage"]);
    } else if (type == "message_delta") {
      read_metadata(event["delta"], event["usage"]);
    } else if (type == "message_stop") {
      builder_.has_ended = true;
      builder_.is_complete = has_started_;
    }
  }

  void finish_stream() override {
    for (const auto& [index, block] : blocks_) add_block(block);
  }

 private:
  struct StreamedBlock {
    Json start;
    std::string text;  // or thinking, or the JSON of the input
    std::string signature;
  };

  void read_delta(StreamedBlock& block, const Json& delta) {
    const std::string_view text = read_optional_text(delta["text"]);
    builder_.pending_text += text;
    for (const auto suffix : {text, read_optional_text(delta["thinking"]), read_optional_text(delta["partial_json"])}) {
      builder_.append_counted(block.text, suffix);
    }
    builder_.append_counted(block.signature, read_optional_text(delta["signature"]));
  }

  void add_block(const StreamedBlock& block) {
    const Json& start = block.start;
    const std::string_view type = start["type"].as_string();
    const auto concatenate = [&](std::string_view key, const std::string& suffix) {
      return std::string(read_optional_text(start[key])) + suffix;
    };
    if (type == "text") {
      builder_.add_text(concatenate("text", block.text));
    } else if (type == "tool_use") {
      const bool is_input_inline = block.text.empty() && !start["input"].is_null();
      builder_.add_call({concatenate("id", ""), std::string(start["name"].as_string()),
                         is_input_inline ? start["input"].dump() : block.text});
    } else if (type == "thinking") {
      // A truncated thinking block has no signature, so the API would reject it.
      const std::string signature = concatenate("signature", block.signature);
      if (signature.empty() && builder_.finish_reason != FinishReason::complete) return;
      builder_.add_opaque_block(
          start.with("thinking", concatenate("thinking", block.text)).with("signature", signature));
    } else {
      const auto input = Json::try_parse(block.text);
      builder_.add_opaque_block(input ? start.with("input", *input) : start);
    }
  }

  /// A stream spreads the id, stop reason and usage over several events. Each token count is cumulative.
  void read_metadata(const Json& message, const Json& usage) {
    if (message["id"].is_string()) builder_.request_id = message["id"].as_string();
    const std::string_view reason = read_optional_text(message["stop_reason"]);
    if (reason == "max_tokens" || reason == "model_context_window_exceeded")
      builder_.finish_reason = FinishReason::truncated;
    if (is_refusal_code(reason)) builder_.finish_reason = FinishReason::refused;
    if (reason == "pause_turn" || reason == "compaction") builder_.finish_reason = FinishReason::paused;
    if (reason == "server_timeout")
      builder_.error = make_object({{"message", "the server aborted the reply: server_timeout"}});
    if (reason == "schema_enforcement_failed") builder_.finish_reason = FinishReason::malformed;

    TokenUsage& tokens = builder_.tokens;
    const auto update = [](std::int64_t& count, const Json& value) {
      count = value.is_null() ? count : read_token_count(value);
    };
    update(uncached_tokens_, usage["input_tokens"]);
    update(tokens.cached, usage["cache_read_input_tokens"]);
    update(tokens.cache_write, usage["cache_creation_input_tokens"]);
    update(tokens.output, usage["output_tokens"]);
    update(tokens.reasoning, usage["output_tokens_details"]["thinking_tokens"]);
    tokens.input = uncached_tokens_ + tokens.cached + tokens.cache_write;
  }

  std::map<std::int64_t, StreamedBlock> blocks_;
  std::int64_t uncached_tokens_ = 0;
  bool has_started_ = false;
};

std::string make_path(std::string_view base, const Target& /*target*/, bool /*stream*/) {
  return base.ends_with("/v1") ? "/messages" : "/v1/messages";
}

http::Headers make_headers(const Target& target, const std::string& key) {
  http::Headers headers{{"anthropic-version", "2023-06-01"}};
  if (!key.empty()) headers.emplace_back("x-api-key", key);
  if (target.has_quirk(quirk::bound_thinking))
    headers.emplace_back("anthropic-beta", "thinking-binding-controls-2026-08-01");
  return headers;
}

bool requires_stream(const Target& target, const Request& request) {
  return ThinkingSettings(target, request).max_tokens > max_unstreamed_tokens;
}

}  // namespace
}  // namespace messages_api

const Dialect anthropic{"anthropic",
                        messages_api::make_path,
                        messages_api::make_headers,
                        messages_api::encode_request,
                        make_decoder<messages_api::MessagesDecoder>,
                        messages_api::requires_stream};

}  // namespace stepwell::models
