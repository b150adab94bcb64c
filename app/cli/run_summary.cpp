#include "cli/run_summary.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

constexpr std::size_t max_displayed_waits = 20;

std::string format_next_commands(const CommandContext& context, const std::string& id, const Wait& wait) {
  const auto format_command = [&](std::vector<std::string> arguments, std::string_view suffix = {}) {
    arguments.insert(arguments.begin() + 1, {id, wait.path});
    if (wait.attempt > 1) arguments.insert(arguments.end(), {"--attempt", std::to_string(wait.attempt)});
    return std::format("\n    {}{}", context.format_command_line(arguments), suffix);
  };
  switch (wait.kind) {
    case Wait::Kind::approval:
      return format_command({"approve"}) + format_command({"deny"});
    case Wait::Kind::answer:
      return format_command({"answer", "--input", "FILE"});
    case Wait::Kind::in_doubt:
      return "\n  Find out whether it happened, then say which:" +
             format_command({"resolve", "--happened"}, " [--result JSON]") +
             format_command({"resolve", "--did-not-happen"});
    default:
      return "";
  }
}

std::string format_failure(const CommandContext& context, const RunState& state) {
  const Failure& error = *state.error;
  std::string text =
      std::format("\n{}{}: {}", error.code, error.path.empty() ? "" : " at " + error.path, error.message);
  if (const Json* cause = error.details.find("cause")) text += "\nCause: " + cause->text();
  if (error.code == "invalid_model_output" || error.code == "loop_detected" || error.code == "model_refused") {
    text += "\nSee the messages: " + context.format_command_line({"history", state.id, error.path});
  }
  if (error.details["rolled_back"].bool_or(false)) return text + "\nThe run was rolled back.";
  if (error.details["denied"].bool_or(false)) {
    return text +
           "\nThat is final for this run. A step with `on_error: continue` lets its run continue without the call.";
  }

  std::vector<std::string> arguments{"resume", state.id};
  if (const Json* limit = error.details.find("limit"); limit != nullptr && error.details["limit_of"].is_string()) {
    arguments.insert(arguments.end(), {"--limit", limit->text() + "=N"});
  }
  return text + "\nTo resume from here: " + context.format_command_line(arguments);
}

}  // namespace

std::string format_count(std::int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_usage(const Usage& usage) {
  std::vector<std::string> parts;
  if (usage.turns > 0) parts.push_back(format_count(usage.turns, "turn"));
  if (usage.tool_calls > 0) parts.push_back(format_count(usage.tool_calls, "call"));
  if (const auto tokens = usage.input_tokens + usage.output_tokens; tokens > 0)
    parts.push_back(format_count(tokens, "token"));
  if (usage.cost > 0) parts.push_back(std::format("cost {:.4g}", usage.cost));
  return join_strings(parts, ", ");
}

std::string format_wait_cause(const Wait& wait) {
  const Json& details = wait.details;
  const std::string target =
      details["model"].is_string() ? "the model " + details["model"].text() : "the tool " + details["tool"].text();
  switch (wait.kind) {
    case Wait::Kind::approval:
      return "an approval";
    case Wait::Kind::answer:
      return "an answer";
    case Wait::Kind::timer:
      return "a timer";
    case Wait::Kind::key:
      return details.find("session") != nullptr ? "the session " + details["session"].dump()
                                                : "the key " + details["key"].dump();
    case Wait::Kind::permit:
      return "a permit to call " + target;
    case Wait::Kind::rate_limit:
      return "the rate limit of " + target;
    case Wait::Kind::outage:
      return "the end of an outage of " + target;
    case Wait::Kind::in_doubt:
      break;
  }
  return "the resolution of a call in doubt";
}

std::string format_wait(const Wait& wait) {
  const Json& details = wait.details;
  // The user decides on these arguments, so they are never truncated.
  const std::string call = details["tool"].text() + ' ' + details["args"].dump();
  const std::string until = wait.until ? format_time(*wait.until) : "";
  const std::string reason = details["reason"].is_string() ? ": " + details["reason"].text() : "";
  switch (wait.kind) {
    case Wait::Kind::approval:
      return std::format("{} needs approval{}: {}{}", wait.path, wait.until ? " by " + until : "", call,
                         details["reason"].is_string() ? '\n' + details["reason"].text() : "");
    case Wait::Kind::answer:
      return std::format("{} asks: {}", wait.path, details["question"].text());
    case Wait::Kind::permit:
    case Wait::Kind::rate_limit:
    case Wait::Kind::outage:
      return std::format("{} waits for {}{}{}", wait.path, format_wait_cause(wait),
                         wait.until ? ", until " + until : "", reason);
    case Wait::Kind::timer:
      return std::format("{} sleeps until {}{}", wait.path, until, reason);
    case Wait::Kind::key: {
      const Json& holder = details["holder"]["run"];
      return std::format("{} waits for {}{}", wait.path, format_wait_cause(wait),
                         holder.is_string() ? ", behind run " + holder.text() : "");
    }
    case Wait::Kind::in_doubt:
      break;
  }
  return std::format("{} is in doubt: {}\n  Key {}; {}{}", wait.path, call, details["key"].text(),
                     details["reason"].text(),
                     wait.until ? "\n  A resume after " + until + " asks reconcile again." : "");
}

std::string summarize_run(const CommandContext& context, const RunState& state) {
  const std::string usage = format_usage(state.usage);
  std::string text = std::format("Run {} {}{}{}", state.id, is_finished(state.status) ? "" : "is ",
                                 state.status == Status::cancelled ? "was cancelled" : enum_to_string(state.status),
                                 usage.empty() ? "." : " (" + usage + ").");
  if (state.error) text += format_failure(context, state);
  if (!state.not_undone.empty()) {
    text += truncate_with_ellipsis(
        std::format("\nThese effects were not undone: {}", join_strings(state.not_undone, ", ")), 1000);
  }
  for (std::size_t i = 0; i < std::min(state.waiting.size(), max_displayed_waits); ++i) {
    text += "\n" + format_wait(state.waiting[i]) + format_next_commands(context, state.id, state.waiting[i]);
  }
  if (const std::size_t wait_count = state.waiting.size() + state.omitted_wait_count;
      wait_count > max_displayed_waits) {
    text += std::format("\n… and {} more: {}", wait_count - max_displayed_waits,
                        context.format_command_line({"show", state.id, "--json"}));
  }
  if (!is_finished(state.status) && state.status != Status::running) {
    text += "\nTo resume: " + context.format_command_line({"resume", state.id});
  }
  return text;
}

void print_run_result(const CommandContext& context, const RunState& state) {
  if (context.json) {
    print_stdout_json(state.to_json());
  } else if (state.status == Status::succeeded) {
    state.result.is_string() ? print_stdout(state.result.as_string()) : print_stdout_json(state.result, true);
  } else if (state.status == Status::queued) {
    print_stdout(state.id);
  }
  // A JSON log on stderr must not be mixed with plain text.
  if (context.logs_json_to_stderr()) return;
  print_stderr(summarize_run(context, state));
  if (state.status != Status::succeeded && context.has_temporary_store()) {
    print_stderr(
        "The store :memory: is temporary, so this run ends with this process. To resume a run, give --db a file.");
  }
}

}  // namespace stepwell::app
