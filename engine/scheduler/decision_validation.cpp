#include "scheduler/decision_validation.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "calls/check_runner.hpp"
#include "common/json_object_builder.hpp"
#include "common/validation.hpp"
#include "journal/inbox_messages.hpp"
#include "runtime/run_context.hpp"

namespace stepwell::engine {
namespace {

/// The latest opening of the wait that a decision is for.
struct WaitOpening {
  std::string name;
  std::int64_t attempt = 1;
  bool is_reopened = false;
};

WaitOpening find_latest_opening(const RunProjection& projection, const std::string& path, Wait::Kind kind) {
  if (kind == Wait::Kind::in_doubt) {
    const CallState& call = projection.get_call(path);
    // Any earlier attempt at a `once` effect was shown as in doubt if its owner's lease lapsed for a while.
    const bool is_repeat = call.intent_count > 1 && call.get_intent().effect == Effect::once;
    return {make_in_doubt_wait_name(path, call), call.intent_count, call.had_earlier_doubt || is_repeat};
  }
  const std::int64_t attempt = projection.get_wait_attempt(path);
  return {format_wait_name(path, kind, attempt), attempt, attempt > 1};
}

[[noreturn]] void throw_not_waiting(const std::vector<Wait>& waits, Status status, const std::string& path,
                                    Wait::Kind kind) {
  constexpr std::size_t max_listed_waits = 10;
  std::string message = std::format("the run has no wait of kind {} at {}", enum_to_string(kind), quote(path));
  if (waits.empty()) message += std::format("; it is {}", enum_to_string(status));
  for (std::size_t i = 0; i < std::min(waits.size(), max_listed_waits); ++i) {
    message += std::format("{} {} ({})", i == 0 ? "; it waits at" : ",", waits[i].path, enum_to_string(waits[i].kind));
  }
  throw Error("not_waiting", message + (waits.size() > max_listed_waits ? ", …" : ""));
}

[[noreturn]] void throw_stale_decision(const std::string& path, const WaitOpening& opening, const Decision& decision) {
  const auto given = decision.get_attempt();
  throw Error("stale_decision",
              std::format("{0} is at attempt {1}, and this decision {2}. Look at the run again, and then decide with "
                          "attempt {1} (--attempt {1})",
                          path, opening.attempt,
                          given ? std::format("is for attempt {}", *given) : "may be for an earlier one"));
}

/// Throws `expired` or `already_decided` unless this opening can still be decided.
void require_undecided(const RunProjection& projection, const std::string& path, const WaitOpening& opening, Time now) {
  const Wait* opened = projection.find_opened_wait(opening.name);
  const WaitClosed* earlier = projection.find_closed_wait(opening.name);
  const bool can_expire = earlier == nullptr && opened != nullptr && opened->kind != Wait::Kind::in_doubt;
  const auto has_passed = [&](std::optional<Time> deadline) { return can_expire && deadline && *deadline <= now; };
  if ((earlier != nullptr && earlier->is_timed_out) || has_passed(projection.find_step_deadline(path))) {
    throw Error("expired", std::format("the `timeout` of the step that waits at {} has passed. If that fails the run, "
                                       "a resume of the failed run asks again",
                                       path));
  }
  if ((earlier != nullptr && earlier->is_expired) || (opened != nullptr && has_passed(opened->until))) {
    throw Error("expired", std::format("the approval at {} has expired", path));
  }
  if (earlier != nullptr) {
    throw Error("already_decided", std::format("{} was already decided, by {}", path,
                                               earlier->author.empty() ? "somebody" : earlier->author));
  }
}

void require_role(const workflows::Tool& tool, const std::vector<std::string>& roles, const std::string& path) {
  if (has_role_for(tool, Json::array({roles.begin(), roles.end()}))) return;
  throw Error("forbidden", std::format("the call at {} needs one of the roles {} of the tool {}", path,
                                       Json::array({tool.roles.begin(), tool.roles.end()}).dump(), quote(tool.name)));
}

/// The `roles` of a sub-agent guard its calls too, and those of an effect guard its undo.
void require_call_roles(const RunProjection& projection, const workflows::Plan& plan, const workflows::Tool& tool,
                        const std::string& path, const std::vector<std::string>& roles) {
  require_role(tool, roles, path);
  for (std::string_view ancestor = get_parent_path(path); !ancestor.empty(); ancestor = get_parent_path(ancestor)) {
    if (const auto& start = projection.get_call(std::string(ancestor)).start)
      require_role(plan.tools.at(start->tool), roles, path);
  }
}

/// Refuses at once the edited `args` that a rule refuses. The run's owner applies every check again, among them those
/// that call a tool or read the input of another file, and asks again if one refuses.
Json validate_edit(const RunProjection& projection, const std::string& run_id, const workflows::Plan& plan,
                   const workflows::Tool& tool, const Json& edit) {
  const Json args = validate_typed_value(tool.input, edit, "the arguments do not fit the tool");
  if (tool.file != &plan.root()) return args;
  workflows::Scope scope = make_file_scope(projection.creation.input, projection.creation.context, run_id);
  const std::string error_message = apply_leading_rules(tool.checks, scope.bind("args", args));
  if (!error_message.empty())
    throw Error("invalid_input", "the tool's checks refuse the edited arguments:\n" + error_message);
  return args;
}

/// What a call that happened is recorded as having returned. An agent can do without; a step's output has a type.
std::optional<Json> resolve_result(const workflows::Tool& tool, const CallState& call,
                                   const std::optional<Json>& given) {
  if (given) return validate_typed_value(tool.output, *given, "the result does not fit the tool's output");
  if (call.request != nullptr || call.start->origin == CallOrigin::undo) return std::nullopt;
  for (const Json& empty : {Json(), Json("")}) {
    if (tool.output.accepts(empty)) return empty;
  }
  throw Error("invalid_input",
              "later steps need this call's result; give it with --result, as JSON that fits the schema " +
                  tool.output.document().dump());
}

}  // namespace

storage::InboxMessage validate_decision(const RunProjection& projection, const storage::RunRow& run,
                                        const workflows::Plan& plan, const std::string& path, const Decision& decision,
                                        Time now) {
  const Wait::Kind kind = decision.get_wait_kind();
  const bool is_in_doubt = kind == Wait::Kind::in_doubt;
  const WaitOpening opening = find_latest_opening(projection, path, kind);
  const Wait* opened = projection.find_opened_wait(opening.name);
  const bool exists = is_in_doubt ? opening.attempt > 0 : opened != nullptr;
  if (exists && decision.get_attempt().value_or(opening.attempt) != opening.attempt) {
    throw_stale_decision(path, opening, decision);
  }
  require_undecided(projection, path, opening, now);

  const auto open = projection.open_wait_names.find(path);
  const bool is_open = open != projection.open_wait_names.end() && open->second == opening.name &&
                       !is_finished(run.status) &&
                       (is_in_doubt || !projection.stop_request || projection.is_undo_path(path));
  // After a crash a call is in doubt before any owner has said so.
  const bool has_crashed = is_in_doubt && run.status != Status::running && projection.in_doubt_paths.contains(path);
  if (!is_open && !has_crashed) throw_not_waiting(projection.list_waits(run.status), run.status, path, kind);

  const workflows::Tool* tool = nullptr;
  if (kind != Wait::Kind::answer) {
    tool = &plan.tools.at(is_in_doubt ? projection.get_call(path).start->tool : get_string(opened->details["tool"]));
    // A denial causes no effect, so anybody who may cancel the run may deny.
    const CallerRoles& roles = decision.get_roles();
    if (roles && (is_in_doubt || decision.is_affirmative())) require_call_roles(projection, plan, *tool, path, *roles);
  }
  if (opening.is_reopened && !decision.get_attempt()) throw_stale_decision(path, opening, decision);

  std::optional<Json> value = decision.get_value();
  if (value) require_exact_text(*value, "invalid_input", "the decision's value");
  if (tool == nullptr) {
    value = validate_typed_value(Schema(opened->details["schema"]), *value, "the answer does not fit the question");
  } else if (is_in_doubt && decision.is_affirmative()) {
    value = resolve_result(*tool, projection.get_call(path), value);
  } else if (decision.is_affirmative() && value) {
    value = validate_edit(projection, run.identity.id, plan, *tool, *value);
  }
  return make_decision_message(path, {opening.name, decision.is_affirmative(), value, decision.get_author(), now});
}

void require_rollback_roles(const RunProjection& projection, const workflows::Plan& plan,
                            const std::vector<std::string>& roles) {
  for (const std::string& path : projection.effect_paths) {
    // An effect that a fork kept has no intent in this journal, and is never undone.
    const auto& start = projection.get_call(path).start;
    const auto tool = start ? plan.tools.find(start->tool) : plan.tools.end();
    if (tool == plan.tools.end() || tool->second.undo.tool == nullptr) continue;
    require_call_roles(projection, plan, *tool->second.undo.tool, join_path(path, "undo"), roles);
  }
}

}  // namespace stepwell::engine
