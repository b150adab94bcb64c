// OpenAI's Chat Completions API, and compatible servers.
#include <algorithm>
#include <cctype>
#include <map>

#include <stepwell/base/digest.hpp>

#include "dialects/openai.hpp"
#include "refusals.hpp"
#include "request_encoding.hpp"

namespace stepwell::models {
namespace chat_api {
namespace {

std::string encode_call_id(const Target& target, const std::string& id) {
  if (target.has_quirk(quirk::nine_character_ids)) {
    const bool is_valid =
        id.size() == 9 && std::ranges::all_of(id, [](unsigned char c) { return std::isalnum(c) != 0; });
    return is_valid ? id : compute_digest({id}).substr(0, 9);
  }
  return target.has_quirk(quirk::short_ids) && id.size() > 40 ? "call_" + compute_digest({id}) : id;
}

void write_call(std::string& out, const Target& target, const ContentBlock& block) {
  const std::size_t offset = out.size();
  append_quoted(out, R"({"id":)", encode_call_id(target, block.call->id));
  append_quoted(out, R"(,"type":"function","function":{"name":)", sanitize_tool_name(block.call->name));
  append_quoted(out, R"(,"arguments":)", make_arguments_text(*block.call)) += "}}";
  if (!block.provider_data.is_null()) merge_serialized_json(out, offset, block.provider_data);
}

void write_assistant(std::string& out, const Target& target, const Message& message) {
  const std::vector<ContentBlock> blocks = list_content_blocks(message, target.origin);
  Json text;
  Json provider_data;
  for (const ContentBlock& block : blocks) {
    if (block.is_text) text = block.text;
    if (!block.is_text && block.call == nullptr) provider_data = block.provider_data;
  }
  if (provider_data["content"].is_array() && !text.is_null()) {
    Json::Items chunks(provider_data["content"].items().begin(), provider_data["content"].items().end());
    chunks.push_back(make_object({{"type", "text"}, {"text", text}}));
    provider_data = provider_data.with("content", Json::array(std::move(chunks)));
  }

  const std::size_t offset = out.size();
  text.dump_to(out += R"({"role":"assistant","content":)");
  if (!message.calls.empty()) {
    if (target.has_quirk(quirk::reasoning_content)) out += R"(,"reasoning_content":"")";
    out += R"(,"tool_calls":[)";
    for (const ContentBlock& block : blocks) {
      if (block.call != nullptr) write_call(start_item(out), target, block);
    }
    out += ']';
  }
  out += '}';
  if (!provider_data.is_null()) merge_serialized_json(out, offset, provider_data);
}

void write_message(std::string& out, const Target& target, const Message& message) {
  if (message.role == Role::assistant) return write_assistant(out, target, message);
  if (message.role == Role::user) return openai::write_user(out, message);
  append_quoted(out, R"({"role":"tool","tool_call_id":)", encode_call_id(target, message.call_id));
  append_quoted(out, R"(,"content":)", message.text) += '}';
}

void append_messages(std::string& out, const Target& target, const Request& request, const std::string& instructions) {
  out += '[';
  if (!instructions.empty()) append_quoted(out, R"({"role":"system","content":)", instructions) += '}';
  Role previous = Role::assistant;
  for (const MessagePtr& message : request.messages) {
    const bool is_user = message->role == Role::user;
    if (is_user && previous == Role::tool && target.has_quirk(quirk::no_user_after_tool)) {
      append_item(out, R"({"role":"assistant","content":"OK."})");
    }
    if (is_user && previous == Role::user) {
      // Many chat templates require alternating roles, so consecutive user texts are concatenated.
      const std::size_t splice_offset = out.size() - 2;
      append_quoted(out, "", replace_blank_text(message->text)).replace(splice_offset, 3, "\\n\\n") += '}';
    } else {
      append_message(out, target, *message, write_message);
    }
    previous = message->role;
  }
  out += ']';
}

Json encode_tool(const Target& target, const ToolDeclaration& tool) {
  return make_object({{"type", "function"}, {"function", openai::make_function(target, tool)}});
}

Json encode_format(const Target& target, const Json& schema) {
  return make_object({{"type", "json_schema"}, {"json_schema", openai::make_named_schema(target, schema)}});
}

Json encode_choice(const Target& target, const Request& request, ToolChoice choice) {
  if (choice == ToolChoice::named) {
    return make_object({{"type", "function"}, {"function", make_object({{"name", request.named_tool}})}});
  }
  if (choice == ToolChoice::required) return target.has_quirk(quirk::any_for_required) ? "any" : "required";
  return value_if(choice == ToolChoice::none, "none");
}

std::string encode_request(const Target& target, const Request& request, bool stream) {
  const EffectiveRequestOptions options(target, request);
  std::string_view effort = get_reasoning_effort(request);
  if (options.has_tools && target.has_quirk(quirk::tools_stop_reasoning)) effort = "none";
  if (options.has_tools && target.has_quirk(quirk::no_effort_with_tools)) effort = "";

  RequestBody body(request);
  body.add_member("model", target.model);
  body.add_member("stream", value_if(stream, true));
  if (stream && !target.has_quirk(quirk::no_stream_options))
    body.open_member("stream_options") += R"({"include_usage":true})";
  body.add_member(target.has_quirk(quirk::max_completion_tokens) ? "max_completion_tokens" : "max_tokens",
                  to_nullable(request.max_tokens));
  body.add_member("temperature", openai::get_temperature(target, request, effort));
  if (!effort.empty() && target.has_quirk(quirk::reasoning_object)) {
    body.add_member("reasoning",
                    make_object({{request.reasoning.is_string() ? "effort" : "max_tokens", request.reasoning}}));
  } else if (!effort.empty()) {
    body.add_member("reasoning_effort", effort);
  }
  if (target.has_quirk(quirk::explicit_cache_control)) body.open_member("cache_control") += R"({"type":"ephemeral"})";
  if (options.format == Format::json) body.open_member("response_format") += R"({"type":"json_object"})";
  if (options.format == Format::schema)
    body.open_member("response_format") += encode_answer_format(target, request, encode_format);
  if (options.has_tools) body.open_member("tools") += encode_tool_list(target, *request.declarations, encode_tool);
  body.add_member("tool_choice", encode_choice(target, request, options.choice));
  append_messages(body.open_member("messages"), target, request, build_instructions(request, options.format));
  return body.finish();
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

bool is_empty(const Json& value) {
  if (value.is_string()) return value.as_string().empty();
  return value.is_null() || (value.depth() > 0 && value.size() == 0);
}

/// Accumulates, from stream deltas, the fields that are sent back to the provider uninterpreted.
class OpaqueFields {
 public:
  void add_field(ReplyBuilder& builder, const std::string& key, const Json& value) {
    // An empty `reasoning_content` must be sent back too.
    if (value.is_string() && is_one_of(key, {"reasoning", "reasoning_content", "text", "summary"})) {
      builder.append_counted(texts_[key], value.as_string());
    } else if (!is_empty(value)) {
      if (Json& existing = values_[key]; existing != value) existing = builder.count_json(value);
    }
  }

  Json build_object() {
    if (values_.empty() && texts_.empty()) return {};
    for (const auto& [key, text] : texts_) values_[key] = text;
    Json::Members members;
    for (const auto& [key, value] : values_) members.push_back({key, value});
    return Json::object(std::move(members));
  }

 private:
  std::map<std::string, std::string> texts_;
  std::map<std::string, Json> values_;
};

/// A whole message is read as one delta.
class ChatDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

  void read_body(const Json& body) override {
    is_streaming_ = false;
    require_shape(body["choices"][0]["message"].is_object() || body["choices"][0]["finish_reason"].is_string(),
                  "a message");
    read_chunk(body, "message");
    finish_stream();
  }

  void read_event(const Json& event) override { read_chunk(event, "delta"); }

  void finish_stream() override {
    // Some servers send no `finish_reason`, only [DONE].
    builder_.is_complete = builder_.is_complete || (builder_.has_ended && has_choice_);
    if (!details_.empty()) {
      Json::Items details;
      for (OpaqueFields& detail : details_) details.push_back(detail.build_object());
      provider_data_.add_field(builder_, "reasoning_details", Json::array(std::move(details)));
    }
    if (!thinking_.empty()) {
      const Json text = Json::array({make_object({{"type", "text"}, {"text", thinking_}})});
      provider_data_.add_field(builder_, "content",
                               Json::array({make_object({{"type", "thinking"}, {"thinking", text}})}));
    }
    if (Json provider_data = provider_data_.build_object(); !provider_data.is_null())
      builder_.add_opaque_block(std::move(provider_data));
    builder_.add_text(text_);
    for (StreamedCall& call : calls_) builder_.add_call(std::move(call.call), call.provider_data.build_object());
    // The server failed to parse the call, so the text is a preamble and not an answer.
    if (expects_call_ && calls_.empty() && builder_.finish_reason == FinishReason::complete)
      builder_.finish_reason = FinishReason::malformed;
  }

 private:
  struct StreamedCall {
    ToolCall call;
    OpaqueFields provider_data;
  };

  void read_chunk(const Json& chunk, std::string_view key) {
    read_usage(chunk["usage"].is_object() ? chunk["usage"] : chunk["x_groq"]["usage"]);
    if (builder_.request_id.empty()) builder_.request_id = chunk["id"].string_or("");
    for (const Json& choice : read_optional_items(chunk["choices"])) {
      if (choice["index"].int_or(0) != 0) continue;
      has_choice_ = true;
      require_shape(choice[key].is_object() || choice[key].is_null(), "a message");
      for (const auto& [name, value] : choice[key].members()) read_field(name, value);
      read_finish(choice);
      return;
    }
  }

  void read_usage(const Json& usage) {
    if (!usage.is_object()) return;
    TokenUsage& tokens = builder_.tokens =
        openai::read_usage(usage, "prompt_tokens_details", "completion_tokens_details");
    for (const char* key : {"prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"}) {
      if (tokens.cached == 0) tokens.cached = read_token_count(usage[key]);
    }
    // Some servers count reasoning tokens only in `total_tokens`.
    if (const auto uncounted = read_token_count(usage["total_tokens"]) - tokens.input - tokens.output;
        uncounted > 0 && tokens.input > 0) {
      tokens.output += uncounted;
      tokens.reasoning = std::max(tokens.reasoning, uncounted);
    }
  }

  void read_finish(const Json& choice) {
    const std::string_view reason = read_optional_text(choice["finish_reason"]);
    if (!reason.empty()) builder_.is_complete = true;
    // OpenRouter maps a reason that it does not know to `stop` or `error`, and keeps the original beside it.
    if (is_refusal_code(reason) || is_refusal_code(choice["native_finish_reason"].string_or(""))) {
      builder_.finish_reason = FinishReason::refused;
    }
    if (builder_.finish_reason == FinishReason::refused) return;
    if (is_one_of(reason, {"length", "model_length", "max_tokens", "model_context_window_exceeded", "repetition"})) {
      builder_.finish_reason = FinishReason::truncated;
    }
    expects_call_ = expects_call_ || is_one_of(reason, {"tool_calls", "function_call"});
    if (choice["error"].is_object()) {
      builder_.error = choice["error"];
    } else if (is_one_of(reason, {"error", "abort", "insufficient_system_resource", "network_error"})) {
      builder_.error = make_object({{"message", "the server aborted the reply: " + std::string(reason)}});
    }
  }

  void read_field(const std::string& name, const Json& value) {
    if (name == "content") {
      read_content(value);
    } else if (name == "refusal") {
      read_refusal(read_optional_text(value));
    } else if (name == "tool_calls") {
      for (const Json& call : read_optional_items(value)) read_call(call);
    } else if (name == "reasoning_details" && is_streaming_) {
      for (const Json& detail : value.items()) read_detail(detail);
    } else if (!is_one_of(
                   name, {"role", "annotations", "audio", "function_call", "channel", "token_id", "index", "prefix"})) {
      provider_data_.add_field(builder_, name, value);
    }
  }

  void append_text(std::string_view text) {
    builder_.append_counted(text_, text);
    if (is_streaming_) builder_.pending_text += text;
  }

  void read_refusal(std::string_view text) {
    if (!text.empty()) builder_.finish_reason = FinishReason::refused;
    append_text(text);
  }

  /// Mistral's content may be a list of chunks of text and of thinking.
  void read_content(const Json& content) {
    if (!content.is_array()) return append_text(read_optional_text(content));
    for (const Json& chunk : content.items()) {
      append_text(read_optional_text(chunk["text"]));
      read_refusal(read_optional_text(chunk["refusal"]));
      for (const Json& thought : chunk["thinking"].items())
        builder_.append_counted(thinking_, read_optional_text(thought["text"]));
    }
  }

  /// OpenRouter splits one detail into fragments of the same type and index.
  void read_detail(const Json& detail) {
    const auto has_same = [&](std::string_view key) { return detail[key] == last_detail_[key]; };
    const bool is_continuation = has_same("type") && has_same("index") && detail["data"].is_null();
    if (details_.empty() || !is_continuation) details_.emplace_back();
    last_detail_ = detail;
    for (const auto& [key, value] : detail.members()) details_.back().add_field(builder_, key, value);
  }

  /// The fragments of a call share an index. Some servers give every call the same index, or none; a new `id` or a
  /// second `name` then starts a new call.
  StreamedCall& find_or_add_call(const Json& fragment, std::string_view id, std::string_view name) {
    const auto [entry, is_new] = call_at_index_.emplace(fragment["index"].int_or(-1), calls_.size());
    if (!is_new) {
      const ToolCall& existing = calls_[entry->second].call;
      const bool has_other_id = !id.empty() && !existing.id.empty() && id != existing.id;
      const bool is_new_call = !name.empty() && !existing.name.empty() && (has_other_id || entry->first < 0);
      if (is_streaming_ && !is_new_call) return calls_[entry->second];
    }
    entry->second = calls_.size();
    builder_.count_bytes(sizeof(StreamedCall));
    return calls_.emplace_back();
  }

  void read_call(const Json& fragment) {
    const Json& function = fragment["function"];
    require_shape(function.is_object() || (is_streaming_ && fragment.is_object()), "a function in each call");
    const std::string_view id = read_optional_text(fragment["id"]);
    const std::string_view name = read_optional_text(function["name"]);
    auto& [call, provider_data] = find_or_add_call(fragment, id, name);
    if (call.id.empty()) builder_.append_counted(call.id, id);
    if (call.name != name) builder_.append_counted(call.name, name);
    builder_.append_counted(call.arguments, openai::read_arguments(function["arguments"]));
    for (const auto& [key, value] : fragment.members()) {
      if (!is_one_of(key, {"id", "type", "index", "function", "custom"})) provider_data.add_field(builder_, key, value);
    }
  }

  std::string text_;
  std::string thinking_;
  OpaqueFields provider_data_;
  std::vector<OpaqueFields> details_;
  Json last_detail_;
  std::vector<StreamedCall> calls_;
  std::map<std::int64_t, std::size_t> call_at_index_;
  bool is_streaming_ = true;
  bool has_choice_ = false;
  bool expects_call_ = false;
};

std::string make_path(std::string_view /*base*/, const Target& /*target*/, bool /*stream*/) {
  return "/chat/completions";
}

}  // namespace
}  // namespace chat_api

const Dialect openai_chat{"openai-chat", chat_api::make_path, openai::make_bearer_headers, chat_api::encode_request,
                          make_decoder<chat_api::ChatDecoder>};

}  // namespace stepwell::models
