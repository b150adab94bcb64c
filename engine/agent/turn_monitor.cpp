#include "agent/turn_monitor.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include <boost/container_hash/hash.hpp>

#include <stepwell/base/text.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {
namespace {

std::size_t hash_call(const models::ToolCall& call, const CallResult& result) {
  const std::hash<std::string> hash_string;
  const auto args = Json::try_parse(call.arguments);
  std::size_t hash = hash_string(call.name);
  boost::hash_combine(hash, hash_string(args ? args->canonical() : call.arguments));
  boost::hash_combine(hash, hash_string(result.message->text));
  return hash;
}

}  // namespace

Failure make_refusal_failure(const Conversation& conversation, const std::string& path) {
  JsonObjectBuilder details;
  details.set("model", conversation.last_reply.model).set_if_nonempty("request_id", conversation.last_reply.request_id);
  return {"model_refused", "the model declined to answer", path, details.build_object()};
}

std::optional<Failure> TurnMonitor::check_turn(const Turn& turn) {
  count_rejections(turn);
  const bool is_looping = detect_loop(turn);
  const bool ignored_warning = is_looping && std::exchange(has_warned_, true);
  // Only the newest turn can fail the agent: any other was followed by a request, so it passed.
  const Conversation& conversation = context_.get_conversation();
  ++turn_count_;
  if (turn_count_ < conversation.turns.size() || turn_count_ <= conversation.turn_count_at_retry) return std::nullopt;

  if (turn.finish_reason == models::FinishReason::refused) return make_refusal_failure(conversation, context_.path);
  if (invalid_answer_count_ > context_.agent.output_retries || invalid_call_count_ > context_.agent.tool_retries) {
    return make_invalid_output_failure(turn);
  }
  if (ignored_warning)
    return Failure{"loop_detected", "the model kept making the same calls, with the same results", context_.path};
  if (is_looping && turn.find_feedback(FeedbackReason::loop) == nullptr) {
    context_.add_feedback(
        FeedbackReason::loop,
        "You have made the same calls three times and had the same results. Do something different, or answer.");
  }
  return std::nullopt;
}

const workflows::Tool* TurnMonitor::find_missing_tool() const {
  const auto& required = context_.agent.require;
  const auto found = std::ranges::find_if(required, [this](const auto* tool) { return !has_succeeded(*tool); });
  return found == required.end() ? nullptr : *found;
}

void TurnMonitor::count_rejections(const Turn& turn) {
  bool has_invalid_answer = false;
  bool has_invalid_call = false;
  if (const MessageAdded* feedback = turn.find_feedback(FeedbackReason::invalid_output)) {
    has_invalid_answer = true;
    last_rejection_ = feedback->rejection.value_or(Rejection());
  }
  for (const auto& [call, path] : std::views::zip(turn.message->calls, turn.call_paths)) {
    const CallResult& result = *context_.get_projection().get_call(path).result;
    if (result.outcome != CallOutcome::invalid) continue;
    (call.name == models::answer_tool ? has_invalid_answer : has_invalid_call) = true;
    last_rejection_ = *result.rejection;
  }
  invalid_answer_count_ += static_cast<int>(has_invalid_answer);
  invalid_call_count_ += static_cast<int>(has_invalid_call);
  if (!has_invalid_answer && !has_invalid_call && !turn.call_paths.empty())
    invalid_answer_count_ = invalid_call_count_ = 0;
}

bool TurnMonitor::detect_loop(const Turn& turn) {
  std::size_t turn_hash = 0;
  bool is_counted = false;
  for (const auto& [call, path] : std::views::zip(turn.message->calls, turn.call_paths)) {
    const CallResult& result = *context_.get_projection().get_call(path).result;
    const AgentToolset::Entry* entry = context_.toolset->find_entry(call.name);
    if (entry == nullptr || result.outcome == CallOutcome::invalid) continue;
    if (result.outcome == CallOutcome::result && !context_.agent.require.empty()) succeeded_tools_.insert(entry->tool);
    is_counted |= entry->tool == nullptr || !entry->tool->poll;
    turn_hash += hash_call(call, result);
  }
  if (!is_counted) return false;

  bool is_looping = false;
  for (std::size_t length = 1; length <= std::min(max_cycle_length, turn_hashes_.size()); ++length) {
    repeat_counts_[length] = turn_hashes_[turn_hashes_.size() - length] == turn_hash ? repeat_counts_[length] + 1 : 0;
    is_looping |= repeat_counts_[length] >= 2 * length;
  }
  turn_hashes_.push_back(turn_hash);
  has_warned_ &= is_looping;
  return is_looping;
}

/// The message holds nothing that the model wrote, so it can be logged and shown anywhere. The history has the rest.
Failure TurnMonitor::make_invalid_output_failure(const Turn& turn) const {
  std::size_t length = count_characters(turn.message->text);
  for (const auto& call : turn.message->calls) length += count_characters(call.arguments);
  const bool is_answer = invalid_answer_count_ > context_.agent.output_retries;
  const int count = is_answer ? invalid_answer_count_ : invalid_call_count_;
  const bool is_truncated = turn.finish_reason == models::FinishReason::truncated;
  const std::string_view layer = enum_to_string(last_rejection_.layer);
  std::string_view cause;
  if (last_rejection_.is_text_call)
    cause = ", as it wrote a tool call as text. Check that the server has a tool-call parser for this model";
  if (is_truncated) cause = ", cut off by the limit on output tokens (settings.max_tokens)";
  const std::string message =
      std::format("the model gave {} {} time{} in a row; the last failed at the {} layer{}",
                  is_answer ? "an invalid answer" : "invalid calls", count, count == 1 ? "" : "s", layer, cause);
  const ModelReplied& reply = context_.get_conversation().last_reply;
  JsonObjectBuilder details;
  details.set("layer", layer).set_if_nonempty("version", context_.agent.file->version).set("model", reply.model);
  details.set_if_nonempty("request_id", reply.request_id)
      .set("reply_length", length)
      .set_if_nonempty("truncated", is_truncated);
  return {"invalid_model_output", message, context_.path, details.build_object()};
}

}  // namespace stepwell::engine
