#include "cli/decision_prompt.hpp"

#include <iostream>

#include <stepwell/base/text.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

/// Returns an empty string at end of file.
std::string read_reply(std::string_view prompt) {
  write_terminal(prompt);
  std::string line;
  if (!std::getline(std::cin, line)) write_terminal("\n");
  if (!is_utf8(line)) throw Error("invalid_input", "that is not UTF-8 text; set the terminal's encoding to UTF-8");
  return std::string(trim(line));
}

std::optional<Decision> prompt_for_approval() {
  while (true) {
    const std::string reply = read_reply("Approve? [y]es, [n]o, [e]dit, or Enter for later: ");
    if (reply.empty()) return std::nullopt;
    if (reply == "y" || reply == "yes") return Decision::approve();
    if (reply == "n" || reply == "no") return Decision::deny(read_reply("Reason, for the model: "));
    if (reply == "e" || reply == "edit")
      return Decision::approve(parse_json_option("that", read_reply("Arguments, as JSON: ")));
  }
}

std::optional<Decision> prompt_for_answer(const Wait& wait) {
  const Schema schema(wait.details["schema"]);
  const Json& type = schema.document()["type"];
  if (type != "string" || schema.document().size() > 1) print_stderr("In the form " + schema.document().dump());
  const std::string reply = read_reply("Answer, or Enter for later: ");
  if (reply.empty()) return std::nullopt;
  if (type == "boolean" && (reply == "y" || reply == "yes" || reply == "n" || reply == "no")) {
    return Decision::answer(reply.starts_with('y'));
  }
  return Decision::answer(schema.accepts(reply) ? Json(reply) : workflows::read_data(reply, "answer", schema));
}

bool prompt_for_decision(CommandContext& context, const std::string& id, const Wait& wait) {
  print_stderr("\n" + format_wait(wait));
  while (true) {
    try {
      auto decision = wait.kind == Wait::Kind::approval ? prompt_for_approval() : prompt_for_answer(wait);
      if (decision) context.get_engine().decide(id, wait.path, decision->by(resolve_author("")).attempt(wait.attempt));
      return decision.has_value();
    } catch (const Error& error) {
      print_stderr(error.what());
      // Another user may have decided it concurrently.
      if (error.code() != "invalid_input") {
        return error.code() == "already_decided" || error.code() == "stale_decision" || error.code() == "expired";
      }
    }
  }
}

}  // namespace

bool prompt_for_decisions(CommandContext& context, const RunState& state) {
  bool is_any_decided = false;
  for (const Wait& wait : state.waiting) {
    if (wait.kind != Wait::Kind::approval && wait.kind != Wait::Kind::answer) continue;
    if (std::cin) is_any_decided |= prompt_for_decision(context, state.id, wait);
  }
  return is_any_decided;
}

}  // namespace stepwell::app
