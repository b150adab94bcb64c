#include "agent/history_summarizer.hpp"

#include <ranges>

#include "agent/output_parser.hpp"
#include "agent/request_builder.hpp"

namespace stepwell::engine {

constexpr std::string_view summary_instructions =
    "Summarise this conversation for the assistant that will carry it on without seeing it. Keep every fact, name, "
    "number, decision and open question, and say which actions have already been taken. Reply with the summary alone.";

void HistorySummarizer::apply_latest_summary() {
  for (const Turn& turn : get_summaries().turns | std::views::reverse) {
    const ParsedOutput summary = parse_summary(turn.message->text, *context_.toolset);
    if (summary && turn.finish_reason == models::FinishReason::complete)
      return transcript_.apply_summary(turn.summarized_count, get_string(*summary));
  }
}

Task<Outcome> HistorySummarizer::summarize_history() {
  apply_latest_summary();
  const auto message_count = transcript_.find_summary_length(context_.agent.history);
  const std::size_t turn_count = context_.get_conversation().turns.size();
  if (!message_count || get_summaries().last_reply.before_turn == turn_count ||
      context_.limiter.get_remaining_turns() <= 1)
    co_return Outcome();

  const models::ToolDeclarations no_tools;
  TurnRequest turn = make_empty_request(context_, path_);
  turn.reply = {.summarized_count = message_count, .before_turn = turn_count};
  turn.request.instructions = summary_instructions;
  turn.request.messages = {
      std::make_shared<models::Message>(models::Message{.text = transcript_.format_summary_input(*message_count)})};
  turn.request.declarations = &no_tools;
  const Outcome outcome = co_await execute_model_request(context_.execution, turn);
  if (outcome.has_value() && get_summaries().turns.back().finish_reason == models::FinishReason::refused)
    co_return make_refusal_failure(get_summaries(), path_);
  apply_latest_summary();
  co_return outcome;
}

}  // namespace stepwell::engine
