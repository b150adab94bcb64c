#include "agent/turn_processor.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "agent/transcript.hpp"
#include "calls/check_runner.hpp"
#include "calls/tool_call_executor.hpp"
#include "runtime/task_group.hpp"

namespace stepwell::engine {
namespace {

using models::FinishReason;

/// Real models request a few dozen at most.
constexpr std::size_t max_calls_per_turn = 256;
constexpr std::size_t max_concurrent_calls = 16;

/// An error in the reply as a whole, so that none of its calls may run.
std::optional<OutputError> find_reply_error(const Turn& turn) {
  if (turn.finish_reason == FinishReason::truncated)
    return OutputError{"Your reply was cut off, as it was too long. Make it shorter."};
  if (turn.finish_reason == FinishReason::malformed)
    return OutputError{"Your tool call could not be read. Check its form."};
  if (turn.finish_reason == FinishReason::refused) return OutputError{"No answer was given."};
  if (turn.call_paths.size() <= max_calls_per_turn) return std::nullopt;
  return OutputError{std::format("Make at most {} calls in one turn.", max_calls_per_turn)};
}

std::string describe_unknown_tool(const std::string& name, const AgentToolset& toolset) {
  const auto& tools = toolset.declarations.tools;
  if (tools.empty()) return std::format("There is no tool {}, nor any other. Reply with text.", quote(name));
  const std::vector<std::string> names(std::from_range,
                                       tools | std::views::transform([](const auto& tool) { return tool.name; }));
  return std::format("There is no tool {}. The tools are: {}.", quote(name), join_strings(names, ", "));
}

}  // namespace

Task<Outcome> TurnProcessor::process_turn(const Turn& turn) {
  const bool is_processed =
      turn.call_paths.empty()
          ? turn.find_feedback(FeedbackReason::invalid_output) != nullptr ||
                turn.find_feedback(FeedbackReason::format) != nullptr || turn.finish_reason == FinishReason::paused
          : std::ranges::all_of(turn.call_paths, [this](const auto& path) { return has_call_ended(path); });
  if (is_processed) co_return Outcome();

  if (const auto error = find_reply_error(turn)) {
    reject_turn(turn, *error);
    co_return Outcome();
  }
  const auto is_answer = [this](const auto& call) { return context_.toolset->is_answer_call(call); };
  if (std::ranges::all_of(turn.message->calls, is_answer)) co_return co_await validate_answer(turn);
  co_return co_await run_calls(turn);
}

void TurnProcessor::reject_turn(const Turn& turn, const OutputError& error) const {
  for (const std::string& path : turn.call_paths) {
    if (!has_call_ended(path)) end_call(path, CallOutcome::invalid, error.message, error.rejection);
  }
  if (!turn.call_paths.empty()) return;

  const AgentToolset& toolset = *context_.toolset;
  const Conversation& conversation = context_.get_conversation();
  std::string advice = toolset.answer ? "Answer again, with JSON alone." : "Answer again.";
  if (toolset.answers_by_tool) advice = std::format("Answer by calling {}.", models::answer_tool);
  if (error.rejection.is_text_call && !toolset.entries.empty()) {
    // The text may only describe an earlier call, and the model must not conclude that its effect is still to do.
    advice =
        "Every call that has a result above did run: do not repeat it. To describe one, answer without call syntax. "
        "Make any new call through the tool-calling interface.";
  }
  const workflows::Tool* missing_tool = monitor_.find_missing_tool();
  if (missing_tool != nullptr) advice = std::format("Call {} first.", toolset.get_declared_name(*missing_tool));
  // A reply that was requested without its schema uses no retry, as the next one will be requested with it.
  const bool is_free = conversation.last_reply.is_unformatted && error.rejection.layer != ValidationLayer::checks &&
                       turn.finish_reason == FinishReason::complete && missing_tool == nullptr &&
                       !error.rejection.is_text_call;
  if (is_free) return context_.add_feedback(FeedbackReason::format, error.message + '\n' + advice);
  context_.add_feedback(FeedbackReason::invalid_output, error.message + '\n' + advice, error.rejection);
}

Task<Outcome> TurnProcessor::validate_answer(const Turn& turn) {
  const AgentToolset& toolset = *context_.toolset;
  const auto& calls = turn.message->calls;
  ParsedOutput answer = calls.empty()       ? parse_answer(turn.message->text, toolset)
                        : calls.size() == 1 ? parse_answer_call(*turn.message, toolset)
                                            : reject_output(ValidationLayer::parse, "Give one answer, not several.");
  try {
    if (answer && context_.run.convert_answer != nullptr) context_.run.convert_answer(*answer);
  } catch (const Error& error) {
    answer = reject_output(ValidationLayer::schema, std::format("The answer is not valid:\n{}", error.what()));
  }
  const Json original = answer.value_or(Json());
  if (answer) {
    const std::string name = std::format("answer{}", context_.get_conversation().turns.size());
    if (Outcome outcome = co_await check_answer(answer, name); !outcome.has_value()) co_return outcome;
    for (const workflows::Tool* tool : context_.agent.require) {
      if (monitor_.has_succeeded(*tool)) continue;
      answer = reject_output(
          ValidationLayer::checks,
          std::format("{}\n- You must call {} successfully before you answer.",
                      answer ? "The answer was refused:" : answer.error().message, toolset.get_declared_name(*tool)));
    }
  }
  if (answer) {
    answer_ = {*answer, original};
  } else {
    reject_turn(turn, answer.error());
  }
  co_return Outcome();
}

Task<Outcome> TurnProcessor::check_answer(ParsedOutput& answer, std::string name) const {
  const workflows::Agent& agent = context_.agent;
  if (agent.checks.empty()) co_return Outcome();
  static const Schema text_schema(Json().with("type", "string"));
  CheckResult result{*answer};
  const Outcome outcome =
      co_await run_checks(context_.execution, agent.checks, agent.output ? *agent.output : text_schema, "output",
                          join_path(context_.path, name), result);
  answer = result.value;
  if (!result.error_message.empty())
    answer = reject_output(ValidationLayer::checks, "The answer was refused:\n" + result.error_message);
  co_return outcome;
}

/// Adjacent read-only calls run concurrently. A call with an effect runs alone, after all before it have ended.
Task<Outcome> TurnProcessor::run_calls(const Turn& turn) {
  // With no request left, the model could never get these calls' results.
  auto exceeded = context_.limiter.check_request_limits(context_.path);
  if (exceeded && std::ranges::none_of(turn.call_paths, [this](const auto& path) { return has_call_begun(path); }))
    co_return std::move(*exceeded);
  std::optional<UsageLimiter::Reservation> answer_turn;
  if (context_.agent.answer_on_limit) answer_turn.emplace(context_.limiter, &Usage::turns);

  const auto& calls = turn.message->calls;
  const auto is_read_only = [&](std::size_t index) {
    const AgentToolset::Entry* entry = context_.toolset->find_entry(calls[index].name);
    return entry == nullptr || entry->is_read_only;
  };
  const auto execute = [&](const ExecutionContext& execution, std::size_t index, const std::string& /*path*/) {
    return run_call(execution, turn, index, CallMode::execute);
  };
  Outcome outcome;
  std::size_t next = 0;
  while (next < calls.size() && outcome.has_value()) {
    const std::size_t first = next++;
    while (next < calls.size() && is_read_only(first) && is_read_only(next)) ++next;
    if (next - first == 1) {
      outcome = co_await run_call(context_.execution, turn, first, CallMode::execute);
    } else {
      TaskGroup group(context_.execution, execute, nullptr, max_concurrent_calls);
      for (std::size_t i = first; i < next; ++i) group.add_task(i, turn.call_paths[i]);
      outcome = co_await group.join();
    }
  }
  for (; next < calls.size() && outcome.is_suspended(); ++next) {
    if ((co_await run_call(context_.execution, turn, next, CallMode::request_approval)).is_failed()) break;
  }
  co_return outcome;
}

Task<Outcome> TurnProcessor::run_call(const ExecutionContext& execution, const Turn& turn, std::size_t index,
                                      CallMode mode) {
  const models::ToolCall& call = turn.message->calls[index];
  const std::string& path = turn.call_paths[index];
  if (has_call_ended(path)) co_return Outcome();
  if (context_.toolset->is_answer_call(call)) {
    end_call(path, CallOutcome::ignored, "This answer was not taken, as it came with other calls. Answer again.");
    co_return Outcome();
  }

  const auto toolset = call.name == paging_tool ? context_.load_toolset(true) : context_.toolset;
  const AgentToolset::Entry* entry = toolset->find_entry(call.name);
  ParsedOutput args;
  if (entry == nullptr) {
    args = reject_output(ValidationLayer::schema, describe_unknown_tool(call.name, *toolset));
  } else if (!entry->is_read_only &&
             std::ranges::contains(context_.get_conversation().last_reply.redacted_call_indexes, index)) {
    // Only the last turn can have a call that has not ended.
    args = reject_output(ValidationLayer::checks,
                         "The arguments contained a secret, so the call did not run. Leave the secret out.");
  } else if (context_.agent.settings.tool_choice == "none" && !has_call_begun(path)) {
    // A server may ignore `tool_choice`.
    args = reject_output(ValidationLayer::schema, "No tool may be called in this step. Give your answer.");
  } else {
    args = parse_arguments(call.arguments, entry->schema);
  }

  if (!args) {
    end_call(path, CallOutcome::invalid, args.error().message, args.error().rejection);
  } else if (entry->tool == nullptr) {
    read_result_page(path, *args);
  } else {
    const ToolCallRequest request{entry->tool, path, std::move(*args)};
    co_return co_await (mode == CallMode::execute ? execute_tool_call : request_approval)(execution, request);
  }
  co_return Outcome();
}

void TurnProcessor::read_result_page(const std::string& path, const Json& args) const {
  const auto& paths = context_.get_conversation().call_paths_by_id;
  const auto found = paths.find(get_string(args["result"]));
  if (found == paths.end() || !has_call_ended(found->second))
    return end_call(path, CallOutcome::refusal, "There is no such result in this run.");
  const models::Message& result = *context_.get_projection().get_call(found->second).result->message;
  end_call(path, CallOutcome::result, format_result_page(result, args["offset"].to_uint().value_or(SIZE_MAX)));
}

/// Ends a call that reaches no tool.
void TurnProcessor::end_call(const std::string& path, CallOutcome outcome, std::string text,
                             std::optional<Rejection> rejection) const {
  context_.run.get_journal().append_event(
      make_event(path, CallEnded{.outcome = outcome, .rejection = std::move(rejection)}, "tool", std::move(text)));
}

bool TurnProcessor::has_call_begun(const std::string& path) const {
  const RunProjection& projection = context_.get_projection();
  const CallState& call = projection.get_call(path);
  return call.result || call.start ||
         projection.find_opened_wait(format_wait_name(path, Wait::Kind::approval, 1)) != nullptr;
}

}  // namespace stepwell::engine
