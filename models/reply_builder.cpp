// `Message::opaque` is a list of slots: {"text": BYTES, "rest": …}, {"call": INDEX, "rest": …} or only {"rest": …}.
#include "reply_builder.hpp"

#include <algorithm>

#include <stepwell/base/text.hpp>

#include "request_encoding.hpp"

namespace stepwell::models {

std::vector<ContentBlock> list_content_blocks(const Message& message, std::string_view origin) {
  const auto slots = message.origin == origin ? message.opaque.items() : std::span<const Json>();
  auto remaining_texts = std::ranges::count_if(slots, [](const Json& slot) { return slot.find("text") != nullptr; });
  std::string_view text = message.calls.empty() ? replace_blank_text(message.text) : message.text;
  auto call = message.calls.begin();

  std::vector<ContentBlock> blocks;
  for (const Json& slot : slots) {
    if (slot.find("text") != nullptr) {
      const std::string_view part =
          --remaining_texts == 0 ? text : truncate_utf8(text, slot["text"].to_uint().value_or(0));
      text.remove_prefix(part.size());
      blocks.push_back({.text = part, .is_text = true, .provider_data = slot["rest"]});
    } else if (slot.find("call") == nullptr) {
      blocks.push_back({.provider_data = slot["rest"]});
    } else if (call != message.calls.end()) {
      blocks.push_back({.call = &*call++, .provider_data = slot["rest"]});
    }
  }
  if (!text.empty()) blocks.insert(std::ranges::find_if(blocks, &ContentBlock::call), {.text = text, .is_text = true});
  for (; call != message.calls.end(); ++call) blocks.push_back({.call = &*call});
  return blocks;
}

void ReplyBuilder::add_slot(const char* kind, std::size_t value, Json provider_data) {
  if (provider_data.size() == 0) provider_data = nullptr;
  is_plain_ = is_plain_ && provider_data.is_null();
  slots_.push_back({kind, value, std::move(provider_data)});
}

void ReplyBuilder::add_text(std::string_view text, Json provider_data) {
  if (text.empty() && provider_data.size() == 0) return;
  is_plain_ = is_plain_ && slots_.empty();
  add_slot("text", text.size(), std::move(provider_data));
  message_.text += text;
}

void ReplyBuilder::add_call(ToolCall call, Json provider_data) {
  add_slot("call", message_.calls.size(), std::move(provider_data));
  message_.calls.push_back(std::move(call));
}

void ReplyBuilder::add_opaque_block(Json block) {
  require_shape(block.is_object(), "an object for each part");
  is_plain_ = false;
  slots_.push_back({.provider_data = std::move(block)});
}

void ReplyBuilder::append_counted(std::string& buffer, std::string_view text) {
  buffer += text;
  count_bytes(text.size());
}

const Json& ReplyBuilder::count_json(const Json& value) {
  constexpr std::size_t overhead_bytes = 64;
  count_bytes(overhead_bytes + value.dump().size());
  return value;
}

Reply ReplyBuilder::build_reply(const std::string& origin) {
  if (!is_plain_) {
    Json::Items slots;
    for (const auto& [kind, value, provider_data] : slots_) {
      slots.push_back(kind != nullptr ? make_object({{kind, value}, {"rest", provider_data}})
                                      : make_object({{"rest", provider_data}}));
    }
    message_.origin = origin;
    message_.opaque = Json::array(std::move(slots));
    // It must remain parseable when nested in an event.
    require_shape(message_.opaque.depth() <= Json::max_depth / 2, "less nesting");
  }
  return {std::move(message_), finish_reason, tokens, std::move(request_id)};
}

std::int64_t read_token_count(const Json& value) {
  return std::clamp<std::int64_t>(value.int_or(0), 0, 1'000'000'000'000);
}

std::string_view read_optional_text(const Json& value) { return value.is_null() ? "" : value.as_string(); }

std::span<const Json> read_optional_items(const Json& value) {
  require_shape(value.is_null() || value.is_array(), "a list");
  return value.items();
}

void require_shape(bool condition, std::string_view expected_shape) {
  if (!condition) throw Error("wrong_type", "expected " + std::string(expected_shape));
}

}  // namespace stepwell::models
