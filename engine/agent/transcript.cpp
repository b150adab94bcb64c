#include "agent/transcript.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "agent/agent_toolset.hpp"
#include "common/json_object_builder.hpp"
#include "journal/event_codec.hpp"

namespace stepwell::engine {
namespace {

using models::Message;
using models::MessagePtr;
using models::Role;

constexpr std::size_t max_inline_result_bytes = 100'000;
constexpr std::size_t preview_bytes = 8'000;

MessagePtr make_result_message(const models::ToolCall& call, std::string text, bool is_error) {
  return std::make_shared<Message>(Message{
      .role = Role::tool, .text = std::move(text), .call_id = call.id, .tool = call.name, .is_error = is_error});
}

MessagePtr format_call_result(const models::ToolCall& call, const CallResult& result) {
  const Message& whole = *result.message;
  if (!result.edited_args && !result.lacks_result && whole.text.size() <= max_inline_result_bytes)
    return result.message;

  std::string text =
      result.edited_args ? "A person changed the arguments of this call to " + result.edited_args->dump() + "\n\n" : "";
  if (result.lacks_result) {
    text += "The call succeeded, but what it returned was not recorded.";
  } else {
    text += whole.text.size() > max_inline_result_bytes ? format_result_page(whole, 0, preview_bytes) : whole.text;
  }
  return make_result_message(call, std::move(text), whole.is_error);
}

MessagePtr make_placeholder_result(const models::ToolCall& call, bool is_accepted, bool may_have_happened) {
  if (is_accepted) return make_result_message(call, "The answer was accepted.", false);
  if (!may_have_happened) return make_result_message(call, "This call was not started: the run stopped first.", true);
  return make_result_message(
      call, "The run stopped during this call, and its outcome is unknown. Do not repeat it without checking.", false);
}

/// A message of a session's segment.
struct StoredMessage : Message {
  bool is_prompt = false;
};

}  // namespace

template <>
struct Fields<StoredMessage> {
  static void map(auto& fields, auto& message) {
    fields.required("role", message.role);
    fields("text", message.text);
    fields("prompt", message.is_prompt);
    fields("calls", message.calls);
    fields("origin", message.origin);
    fields("opaque", message.opaque);
    fields("call_id", message.call_id);
    fields("tool", message.tool);
    fields("is_error", message.is_error);
  }
};

std::size_t estimate_tokens(const Message& message) {
  std::size_t bytes = message.text.size() + 4 * bytes_per_token;
  for (const models::ToolCall& call : message.calls) bytes += call.name.size() + call.arguments.size();
  return bytes / bytes_per_token;
}

std::string format_result_page(const Message& result, std::size_t offset, std::size_t max_bytes) {
  const std::string_view whole = result.text;
  const std::size_t start = truncate_utf8(whole, offset).size();
  const std::string_view page = truncate_utf8(whole.substr(start), max_bytes);
  const std::size_t end = start + page.size();
  if (end == whole.size()) return std::format("{}\n\n[Bytes {} to {}: the end of the result.]", page, start, end);
  return std::format("{}\n\n[Bytes {} to {} of {}. For more, call {} with {}.]", page, start, end, whole.size(),
                     paging_tool,
                     JsonObjectBuilder().set("result", result.call_id).set("offset", end).build_object().dump());
}

void Transcript::append_message(MessagePtr message, bool is_prompt) {
  if (is_prompt) prompt_indexes_.push_back(entries_.size());
  if (message->role == Role::assistant) reply_indexes_.push_back(entries_.size());
  const std::size_t before = std::exchange(token_count_, token_count_ + estimate_tokens(*message));
  entries_.push_back({std::move(message), is_prompt, before});
}

void Transcript::load_segment(const Json& segment, const Conversation& own) {
  if (const Json* summary = segment.find("summary")) {
    *this = {};
    apply_summary(0, get_string(*summary));
  }
  // A failed run that is resumed adds to its segment after later ones were written, so their ids can clash.
  std::map<std::string, std::string> ids;
  for (const Json& data : segment["messages"].items()) {
    const auto message = std::make_shared<StoredMessage>(decode_stored<StoredMessage>(data));
    for (models::ToolCall& call : message->calls) {
      std::string& id = ids[call.id];
      while (own.call_paths_by_id.contains(call.id) || !session_call_ids_.insert(call.id).second) call.id += '_';
      id = call.id;
    }
    if (message->role == Role::tool) message->call_id = ids[message->call_id];
    append_message(message, message->is_prompt);
  }
  loaded_count_ = entries_.size();
}

void Transcript::append_new_turns(const RunProjection& projection, const Conversation& conversation, bool is_answered) {
  if (entries_.size() == loaded_count_) append_message(conversation.prompt->message, true);
  while (true) {
    if (appended_turn_count_ > 0) {
      const auto& feedback = conversation.turns[appended_turn_count_ - 1].feedback;
      while (appended_feedback_count_ < feedback.size()) append_message(feedback[appended_feedback_count_++].message);
    }
    if (appended_turn_count_ == conversation.turns.size()) return;
    const Turn& turn = conversation.turns[appended_turn_count_++];
    appended_feedback_count_ = 0;
    append_message(turn.message);
    for (std::size_t i = 0; i < turn.call_paths.size(); ++i) {
      const models::ToolCall& call = turn.message->calls[i];
      const auto& result = projection.get_call(turn.call_paths[i]).result;
      has_large_result_ |= result && result->message->text.size() > max_inline_result_bytes;
      append_message(result ? format_call_result(call, *result)
                            : make_placeholder_result(
                                  call, is_answered, contains_path_under(projection.effect_paths, turn.call_paths[i])));
    }
  }
}

/// The first message of the longest run of whole turns that fits in `1 / divisor` of the bound. What the model has to
/// reply to is always kept.
std::size_t Transcript::find_trim_index(const workflows::History& history, int divisor) const {
  const std::size_t latest = std::max(reply_indexes_.empty() ? 0 : reply_indexes_.back(), prompt_indexes_.back());
  const auto exceeds_bound = [&](const std::size_t& reply) {
    const auto turns = reply_indexes_.data() + reply_indexes_.size() - &reply;
    return reply < summarized_count_ || (history.turns && turns > *history.turns / divisor) ||
           (history.tokens &&
            std::cmp_greater(token_count_ - entries_[reply].tokens_before, *history.tokens / divisor));
  };
  const auto first = std::ranges::partition_point(reply_indexes_, exceeds_bound);
  if (first == reply_indexes_.begin() || (first != reply_indexes_.end() && *std::prev(first) < summarized_count_))
    return summarized_count_;
  return first == reply_indexes_.end() ? latest : *first;
}

/// The indexes from `first` on, after that of the prompt which they answer.
std::vector<std::size_t> Transcript::list_kept_indexes(std::size_t first) const {
  std::vector<std::size_t> kept;
  kept.reserve(entries_.size() - first + 1);
  const auto later = std::ranges::upper_bound(prompt_indexes_, first);
  if (later != prompt_indexes_.begin() && *std::prev(later) != first) kept.push_back(*std::prev(later));
  for (std::size_t i = first; i < entries_.size(); ++i) kept.push_back(i);
  return kept;
}

std::vector<MessagePtr> Transcript::get_request_messages(const workflows::History& history) const {
  const std::vector<std::size_t> kept = list_kept_indexes(find_trim_index(history, 1));
  std::vector<MessagePtr> messages;
  messages.reserve(kept.size() + 1);
  if (summary_message_) messages.push_back(summary_message_);
  for (const std::size_t i : kept) messages.push_back(entries_[i].message);
  return messages;
}

std::optional<std::size_t> Transcript::find_summary_length(const workflows::History& history) const {
  if (!history.summarize || find_trim_index(history, 1) == summarized_count_) return std::nullopt;
  const std::size_t message_count = find_trim_index(history, 2);
  // A summary of no reply would gain nothing.
  const auto first_reply = std::ranges::lower_bound(reply_indexes_, summarized_count_);
  if (first_reply == reply_indexes_.end() || *first_reply >= message_count) return std::nullopt;
  return message_count;
}

std::string Transcript::format_summary_input(std::size_t message_count) const {
  std::string text = summary_message_ ? summary_message_->text + "\n\n" : "";
  for (std::size_t i = summarized_count_; i < message_count; ++i) {
    const Message& message = *entries_[i].message;
    text += std::format("{}: {}\n", enum_to_string(message.role), message.text);
    for (const auto& call : message.calls) text += std::format("(calls {} with {})\n", call.name, call.arguments);
  }
  return text;
}

void Transcript::apply_summary(std::size_t message_count, const std::string& summary) {
  summarized_count_ = std::min(message_count, entries_.size());
  // An earlier segment of the session may have grown since the summary was made, which moves the turns.
  while (summarized_count_ < entries_.size() && entries_[summarized_count_].message->role == Role::tool)
    --summarized_count_;
  summary_ = summary;
  summary_message_ = std::make_shared<Message>(Message{.text = "A summary of the conversation so far:\n" + summary});
}

Json Transcript::make_segment() const {
  Json::Items messages;
  for (const std::size_t i : list_kept_indexes(summarized_count_ > 0 ? summarized_count_ : loaded_count_)) {
    messages.push_back(encode_value(StoredMessage{*entries_[i].message, entries_[i].is_prompt}));
  }
  return JsonObjectBuilder()
      .set_if_nonempty("summary", summarized_count_ > 0 ? summary_ : "")
      .set("messages", Json::array(std::move(messages)))
      .build_object();
}

bool fills_history(const Json& segment, const workflows::History& history, std::int64_t& turn_count,
                   std::size_t& byte_count) {
  if (segment.find("summary") != nullptr) return true;
  for (const Json& message : segment["messages"].items()) {
    turn_count += static_cast<int>(message["role"] == "assistant");
    byte_count += message["text"].string_or("").size();
  }
  return !history.summarize && ((history.turns && turn_count > *history.turns) ||
                                (history.tokens && std::cmp_greater(byte_count / bytes_per_token, *history.tokens)));
}

}  // namespace stepwell::engine
