// OpenAI's Responses API, used statelessly: every item is sent back.
#include <algorithm>

#include "dialects/openai.hpp"
#include "error_classifier.hpp"
#include "refusals.hpp"
#include "request_encoding.hpp"

namespace stepwell::models {
namespace responses_api {
namespace {

Json encode_item(const ContentBlock& block) {
  if (const ToolCall* call = block.call) {
    const Json item = make_object({{"type", "function_call"},
                                   {"call_id", sanitize_call_id(call->id)},
                                   {"name", sanitize_tool_name(call->name)},
                                   {"arguments", make_arguments_text(*call)}});
    return block.provider_data.is_null() ? item : merge_json(item, block.provider_data);
  }
  if (!block.is_text) return block.provider_data;
  if (block.provider_data["id"].is_null()) {
    return make_object({{"role", "assistant"}, {"content", block.text}, {"phase", block.provider_data["phase"]}});
  }
  const Json text = make_object({{"type", "output_text"}, {"text", block.text}, {"annotations", Json::array()}});
  return merge_json(
      make_object(
          {{"type", "message"}, {"role", "assistant"}, {"status", "completed"}, {"content", Json::array({text})}}),
      block.provider_data);
}

void write_assistant(std::string& items, const Target& target, const Message& message) {
  const std::vector<ContentBlock> blocks = list_content_blocks(message, target.origin);
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    // The API rejects a reasoning item without the item that followed it, which a truncated reply lacks.
    const bool is_orphan =
        blocks[index].provider_data["type"].string_or("") == "reasoning" &&
        (index + 1 == blocks.size() || (blocks[index + 1].is_text && blocks[index + 1].provider_data.is_null()));
    if (!is_orphan) encode_item(blocks[index]).dump_to(start_item(items));
  }
}

void write_message(std::string& out, const Target& target, const Message& message) {
  if (message.role == Role::assistant) return write_assistant(out, target, message);
  if (message.role == Role::user) return openai::write_user(out, message);
  append_quoted(out, R"({"type":"function_call_output","call_id":)", sanitize_call_id(message.call_id));
  append_quoted(out, R"(,"output":)", message.text) += '}';
}

Json encode_tool(const Target& target, const ToolDeclaration& tool) {
  // In this API `strict` defaults to true.
  return merge_json(make_object({{"type", "function"}, {"strict", false}}), openai::make_function(target, tool));
}

Json encode_format(const Target& target, const Json& schema) {
  const Json format = make_object({{"type", "json_schema"}, {"strict", false}});
  return make_object({{"format", merge_json(format, openai::make_named_schema(target, schema))}});
}

Json encode_choice(const Request& request, ToolChoice choice) {
  if (choice == ToolChoice::named) return make_object({{"type", "function"}, {"name", request.named_tool}});
  if (choice == ToolChoice::required) return "required";
  return value_if(choice == ToolChoice::none, "none");
}

std::string encode_request(const Target& target, const Request& request, bool stream) {
  const EffectiveRequestOptions options(target, request);
  const std::string_view effort = get_reasoning_effort(request);

  RequestBody body(request);
  body.add_member("model", target.model);
  body.add_member("store", false);
  body.add_member("stream", value_if(stream, true));
  body.add_member("max_output_tokens", to_nullable(request.max_tokens));
  body.add_member("temperature", openai::get_temperature(target, request, effort));
  if (!effort.empty()) body.add_member("reasoning", make_object({{"effort", effort}}));
  if (!effort.empty() || target.has_quirk(quirk::reasoning_model))
    body.open_member("include") += R"(["reasoning.encrypted_content"])";
  if (options.format == Format::json) body.open_member("text") += R"({"format":{"type":"json_object"}})";
  if (options.format == Format::schema)
    body.open_member("text") += encode_answer_format(target, request, encode_format);
  if (options.has_tools) body.open_member("tools") += encode_tool_list(target, *request.declarations, encode_tool);
  body.add_member("tool_choice", encode_choice(request, options.choice));
  if (const std::string text = build_instructions(request, options.format); !text.empty())
    body.add_member("instructions", text);

  std::string& input = body.open_member("input") += '[';
  // JSON mode requires the word "JSON" in `input`; `instructions` does not count.
  if (options.format == Format::json) input += R"({"role":"system","content":"Give your final answer as JSON."})";
  for (const MessagePtr& message : request.messages) {
    append_message(input, target, *message, write_message);
  }
  input += ']';
  return body.finish();
}

class ResponsesDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

  void read_body(const Json& body) override {
    require_shape(body["output"].is_array() || body["status"] == "failed" || body["status"] == "incomplete",
                  "a list of output");
    response_ = body;
    finish_stream();
  }

  void read_event(const Json& event) override {
    const std::string_view type = event["type"].string_or("");
    if (type == "response.output_text.delta" || type == "response.refusal.delta") {
      builder_.pending_text += event["delta"].as_string();
    }
    if (type.starts_with("response.refusal.")) builder_.finish_reason = FinishReason::refused;
    if (type.ends_with(".delta")) {
      const std::size_t size = event["delta"].string_or("").size();
      item_bytes_ += size;
      builder_.count_bytes(size);
    } else if (type == "response.output_item.done") {
      // The item repeats its deltas, which are counted already.
      const std::size_t size = sizeof(Json) + items_.emplace_back(event["item"]).dump().size();
      builder_.count_bytes(size - std::min(size, std::exchange(item_bytes_, 0)));
    } else if (type == "response.completed" || type == "response.incomplete" || type == "response.failed") {
      require_shape(event["response"].is_object(), "a response");
      response_ = merge_json(make_object({{"status", type.substr(type.find('.') + 1)}}), event["response"]);
      builder_.is_complete = builder_.has_ended = true;
    }
  }

  void finish_stream() override {
    if (response_.is_null()) return;
    builder_.request_id = response_["id"].string_or("");
    builder_.tokens = openai::read_usage(response_["usage"], "input_tokens_details", "output_tokens_details");
    read_status();
    const auto output = read_optional_items(response_["output"]);
    for (const Json& item : items_.size() >= output.size() ? items_ : output) read_item(item);
  }

 private:
  void read_status() {
    const std::string_view status = read_optional_text(response_["status"]);
    if (is_refusal_code(response_["incomplete_details"]["reason"].string_or(""))) {
      builder_.finish_reason = FinishReason::refused;
    } else if (response_["error"].size() > 0) {
      builder_.error = extract_error(response_);
    } else if (status == "incomplete") {
      if (builder_.finish_reason != FinishReason::refused) builder_.finish_reason = FinishReason::truncated;
    } else if (!status.empty() && status != "completed") {
      builder_.error = make_object({{"message", "the response's status is " + std::string(status)}});
    }
  }

  void read_item(const Json& item) {
    const std::string_view type = item["type"].as_string();
    // An item's id is needed only to link it to the preceding reasoning item.
    const Json id = value_if(follows_reasoning_, item["id"]);
    if (type == "message") {
      std::string text;
      for (const Json& part : read_optional_items(item["content"])) {
        text.append(read_optional_text(part["text"])).append(read_optional_text(part["refusal"]));
        if (part["type"].string_or("") == "refusal") builder_.finish_reason = FinishReason::refused;
      }
      builder_.add_text(text, make_object({{"id", id}, {"phase", item["phase"]}}));
    } else if (type == "function_call") {
      builder_.add_call({std::string(read_optional_text(item["call_id"])), std::string(item["name"].as_string()),
                         openai::read_arguments(item["arguments"])},
                        make_object({{"id", id}}));
    } else {
      follows_reasoning_ = follows_reasoning_ || type == "reasoning";
      builder_.add_opaque_block(make_object({item.members().begin(), item.members().end()}));
    }
  }

  Json response_;
  Json::Items items_;
  std::size_t item_bytes_ = 0;
  bool follows_reasoning_ = false;
};

std::string make_path(std::string_view /*base*/, const Target& /*target*/, bool /*stream*/) { return "/responses"; }

}  // namespace
}  // namespace responses_api

const Dialect openai_responses{"openai-responses", responses_api::make_path, openai::make_bearer_headers,
                               responses_api::encode_request, make_decoder<responses_api::ResponsesDecoder>};

}  // namespace stepwell::models
