#include "agent/request_builder.hpp"

#include <algorithm>

namespace stepwell::engine {
namespace {

using models::Format;
using models::ToolChoice;

/// Whether the last turn was text that was rejected for its format, not for its content.
bool has_format_error(const Conversation& conversation) {
  if (conversation.turns.empty()) return false;
  const Turn& last = conversation.turns.back();
  const MessageAdded* feedback = last.find_feedback(FeedbackReason::invalid_output);
  if (feedback == nullptr) return last.find_feedback(FeedbackReason::format) != nullptr;
  // After a call written as text, the tools must stay available.
  const Rejection rejection = feedback->rejection.value_or(Rejection());
  return rejection.layer != ValidationLayer::checks && !rejection.is_text_call;
}

}  // namespace

TurnRequest make_empty_request(const AgentContext& context, const std::string& path) {
  TurnRequest turn{.path = path, .file = context.agent.file, .routes = context.get_routes()};
  const auto& settings = context.agent.settings;
  turn.request.path = path;
  turn.request.temperature = settings.temperature;
  turn.request.max_tokens = settings.max_tokens;
  turn.request.reasoning = settings.reasoning;
  turn.request.extra = settings.extra;
  turn.request.turn = std::ssize(context.get_projection().get_conversation(path).turns);
  turn.request.traceparent = context.run.format_traceparent(context.path);
  return turn;
}

std::string RequestBuilder::render_instructions() const {
  const std::string text =
      context_.agent.instructions ? context_.agent.instructions.evaluate(context_.scope).text() : "";
  const std::string& answer_instructions = context_.toolset->answer_instructions;
  return text + (text.empty() || answer_instructions.empty() ? "" : "\n\n") + answer_instructions;
}

std::string RequestBuilder::render_prompt() const {
  return context_.agent.prompt ? context_.agent.prompt.evaluate(context_.scope).text() : context_.args.dump();
}

TurnRequest RequestBuilder::build_next_request() {
  if (transcript_.has_large_result()) context_.toolset = context_.load_toolset(true);
  const Conversation& conversation = context_.get_conversation();
  TurnRequest turn = make_empty_request(context_, context_.path);
  set_tool_choice(turn);
  if (turn.reply.is_limited && !conversation.turns.empty() &&
      conversation.turns.back().find_feedback(FeedbackReason::limit) == nullptr) {
    context_.add_feedback(FeedbackReason::limit,
                          "You can make no more calls. Give your final answer now, from what you have.");
    transcript_.append_new_turns(context_.get_projection(), conversation);
  }
  turn.request.instructions = conversation.instructions;
  turn.request.messages = transcript_.get_request_messages(context_.agent.history);
  turn.request.declarations = &context_.toolset->declarations;
  turn.streams_text = true;
  turn.session_call_ids = &transcript_.get_session_call_ids();
  return turn;
}

/// Also sets the response format. A response schema would keep many servers from calling tools, so it is sent only on a
/// turn that can do nothing but answer.
void RequestBuilder::set_tool_choice(TurnRequest& turn) const {
  models::Request& request = turn.request;
  const workflows::Agent& agent = context_.agent;
  const AgentToolset& toolset = *context_.toolset;
  const Conversation& conversation = context_.get_conversation();
  const std::string& configured = agent.settings.tool_choice;
  const bool has_tools = !toolset.entries.empty();
  const bool is_limited =
      has_tools && agent.answer_on_limit &&
      (context_.limiter.get_remaining_turns() == 1 || context_.limiter.check_call_limit(context_.path));
  const bool is_native = toolset.answer && agent.output_mode == workflows::OutputMode::native;
  const bool must_answer = !has_tools || is_limited || configured == "none" ||
                           (is_native && monitor_.find_missing_tool() == nullptr && has_format_error(conversation));
  turn.reply.is_limited = is_limited;
  turn.reply.is_unformatted = is_native && !must_answer;

  if (toolset.answers_by_tool && must_answer && has_tools) {
    request.tool_choice = ToolChoice::named;
    request.named_tool = models::answer_tool;
  } else if (toolset.answers_by_tool) {
    request.tool_choice = configured == "auto" ? ToolChoice::automatic : ToolChoice::required;
  } else if (must_answer) {
    if (has_tools) request.tool_choice = ToolChoice::none;
    if (toolset.answer) request.format = is_native ? Format::schema : Format::json;
  }

  // A forced call holds until one is made. After that it would keep the model from ever answering.
  if (!must_answer && conversation.call_count == 0 && !configured.empty() && configured != "auto") {
    const auto named = std::ranges::find(agent.tools, configured, &workflows::Tool::name);
    const bool is_declared = named != agent.tools.end() && toolset.find_entry(configured) != nullptr;
    request.tool_choice = is_declared ? ToolChoice::named : ToolChoice::required;
    if (is_declared) request.named_tool = toolset.get_declared_name(**named);
  }
}

}  // namespace stepwell::engine
