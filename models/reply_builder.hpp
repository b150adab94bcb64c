// Assembles a reply from its content blocks, and splits a message into them again to send it back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/models/model.hpp>

namespace stepwell::models {

/// A text, a tool call, or an opaque block such as reasoning.
struct ContentBlock {
  std::string_view text;
  const ToolCall* call = nullptr;
  bool is_text = false;
  Json provider_data;  ///< the extra fields of the text or call; or the whole opaque block
};

/// Returns the blocks of an assistant `message` in their original order if `origin` produced it, and otherwise only the
/// text and then the calls. Uses the current text and calls, even if edited. There is always a text or a call.
std::vector<ContentBlock> list_content_blocks(const Message& message, std::string_view origin);

class ReplyBuilder {
 public:
  /// `provider_data` is sent back to the provider with the text or the call.
  void add_text(std::string_view text, Json provider_data = {});
  void add_call(ToolCall call, Json provider_data = {});
  void add_opaque_block(Json block);

  /// A stream decoder counts every byte that it buffers, so that the size limit applies.
  void append_counted(std::string& buffer, std::string_view text);
  const Json& count_json(const Json& value);
  void count_bytes(std::size_t bytes) { buffered_bytes_ += bytes; }
  std::size_t get_buffered_bytes() const { return buffered_bytes_; }

  /// Stores the order and `provider_data` of the blocks in `opaque`, unless they are just a text followed by calls.
  Reply build_reply(const std::string& origin);

  FinishReason finish_reason = FinishReason::complete;
  TokenUsage tokens;
  std::string request_id;
  Json error;                ///< set if the reply turns out to be an error
  std::string pending_text;  ///< visible text that has not been passed to `on_text` yet
  bool is_complete = false;  ///< the stream may end here
  bool has_ended = false;    ///< the stream has sent its end marker

 private:
  struct Slot {
    const char* kind = nullptr;
    std::size_t value = 0;
    Json provider_data;
  };

  void add_slot(const char* kind, std::size_t value, Json provider_data);

  Message message_{.role = Role::assistant};
  std::vector<Slot> slots_;
  bool is_plain_ = true;
  std::size_t buffered_bytes_ = 0;
};

/// Returns 0 if `value` is absent, and clamps it so that sums cannot overflow.
std::int64_t read_token_count(const Json& value);
/// Reads null as an empty string. Throws `Error` on any other non-string.
std::string_view read_optional_text(const Json& value);
/// Reads null as an empty array. Throws `Error` on any other non-array.
std::span<const Json> read_optional_items(const Json& value);
/// Throws `wrong_type`, naming `expected_shape`, unless `condition` is true.
void require_shape(bool condition, std::string_view expected_shape);

}  // namespace stepwell::models
