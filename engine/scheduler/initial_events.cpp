#include "scheduler/initial_events.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "common/validation.hpp"
#include "journal/event_codec.hpp"
#include "runtime/model_router.hpp"
#include "runtime/trace_context.hpp"

namespace stepwell::engine {
namespace {

constexpr std::size_t max_id_bytes = 200;

void validate_name(std::string_view subject, const std::string& name) {
  if (name.size() > max_id_bytes || escape_control_characters(name) != name ||
      name.find_first_of("\n\t") != std::string::npos) {
    throw Error("invalid_usage", std::format("{} must be at most {} bytes of printable text", subject, max_id_bytes));
  }
}

Json validate_object(const Schema& schema, const Json& value, std::string_view subject) {
  if (value.depth() > Json::max_depth) throw Error("invalid_input", std::format("{} is nested too deeply", subject));
  return validate_value(schema, value.is_null() ? Json::object() : value,
                        std::format("{} does not fit the workflow", subject));
}

std::string get_tenant(const Json& context) {
  const Json& tenant = context["tenant"];
  const Json& roles = context["roles"];
  if (!tenant.is_null() && !tenant.is_string() && !tenant.is_integer()) {
    throw Error("invalid_input", "context.tenant must be a string or an integer");
  }
  // It goes into an index, and PostgreSQL bounds an index's entries.
  if (tenant.string_or("").size() > max_id_bytes) {
    throw Error("invalid_input", std::format("context.tenant must be at most {} bytes", max_id_bytes));
  }
  if (!roles.is_null() && !(roles.is_array() && std::ranges::all_of(roles.items(), &Json::is_string))) {
    throw Error("invalid_input", "context.roles must be a list of strings");
  }
  return tenant.is_null() ? "" : tenant.text();
}

/// For each top-level step, whether a fork must run it: `from`, those that have not ended, and all that follow them.
std::vector<bool> find_steps_to_run(const std::vector<workflows::Step>& steps, const RunProjection& source,
                                    const std::string& from) {
  std::vector<std::vector<std::size_t>> dependents(steps.size());
  std::vector<std::size_t> queue;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const std::size_t dependency : steps[i].dependencies) dependents[dependency].push_back(i);
    if (steps[i].name == from || !source.get_step(steps[i].name).is_ended) queue.push_back(i);
  }
  std::vector<bool> must_run(steps.size());
  while (!queue.empty()) {
    const std::size_t i = queue.back();
    queue.pop_back();
    if (!must_run[i]) queue.insert(queue.end(), dependents[i].begin(), dependents[i].end());
    must_run[i] = true;
  }
  return must_run;
}

Event make_kept_step(const workflows::Step& step, const RunProjection& source) {
  const StepState& state = source.get_step(step.name);
  std::optional<std::string> reason = find_output_mismatch(step, state.output);
  if (contains_path_under(source.undone_paths, step.name)) reason = "its effects have been undone";
  if (reason)
    throw Error("invalid_usage",
                std::format("the output of {0} cannot be kept: {1}\nFork from {0} instead.", step.name, *reason));
  StepEnded ended{.output = state.output,
                  .item_errors = state.item_errors,
                  .is_kept = true,
                  .had_effects = contains_path_under(source.effect_paths, step.name)};
  if (state.error) ended.error = *state.error;
  return make_event(step.name, ended);
}

void reject_repeated_effects(const RunProjection& source, const std::set<std::string>& kept_names) {
  for (const std::string& path : source.effect_paths) {
    if (kept_names.contains(path.substr(0, path.find('/'))) || source.undone_paths.contains(path) ||
        source.is_undo_path(path))
      continue;
    throw Error("would_repeat_effects",
                std::format("the fork could repeat the effect at {}. Fork from a later step, or pass "
                            "--repeat-effects if that is what you want",
                            path));
  }
}

}  // namespace

NewRun prepare_run(const Definition& definition, const Json& input, const RunOptions::Values& options) {
  validate_name("a run's id", options.id);
  if (options.id.starts_with('-')) throw Error("invalid_usage", "a run's id cannot start with '-', as an option does");
  validate_name("a session's name", options.session);
  if (options.priority.value_or(Duration::zero()) < Duration::zero())
    throw Error("invalid_usage", "a run's priority cannot be negative");
  require_exact_text(input, "invalid_input", "the input");
  const workflows::WorkflowFile& file = definition.plan->root();
  const Json valid_input =
      input.is_null() && file.input.accepts(input) ? input : validate_object(file.input, input, "the input");
  const Json context = validate_object(file.context, options.context, "the context");

  return {{options.id, file.name, get_tenant(context), definition.hash,
           compute_digest({valid_input.canonical(), context.canonical(), options.session})},
          {.input = valid_input,
           .context = context,
           .version = file.version,
           .model = make_model_path_absolute(options.model),
           .session = options.session,
           .traceparent = is_traceparent(options.traceparent) ? options.traceparent.substr(0, 55) : "",
           .limits = options.limits}};
}

NewRun prepare_fork(const Definition& definition, const std::string& source_id, const RunProjection& source,
                    const Fork& fork, RunOptions::Values options) {
  const auto& steps = definition.plan->root().block.steps;
  if (std::ranges::find(steps, fork.from, &workflows::Step::name) == steps.end()) {
    std::vector<std::string> names;
    names.reserve(steps.size());
    for (const auto& step : steps) names.push_back(step.name);
    const auto match = find_closest_match(fork.from, names);
    throw Error("invalid_usage", std::format("{} is not a top-level step; {}", quote(fork.from),
                                             match ? "did you mean " + quote(*match) + "?"
                                                   : truncate_with_ellipsis(
                                                         std::format("they are {}", join_strings(names, ", ")), 400)));
  }
  options.context = source.creation.context;
  if (options.model.empty()) options.model = source.model;
  NewRun run = prepare_run(definition, source.creation.input, options);
  run.creation.forked_from = source_id;
  if (!fork.repeat_effects && !source.has_succeeded && !source.stop_request)
    run.creation.fork_lock_uid = source.creation.uid;
  run.identity.fingerprint = compute_digest({run.identity.fingerprint, source_id, fork.from});

  const std::vector<bool> must_run = find_steps_to_run(steps, source, fork.from);
  std::set<std::string> kept_names;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (must_run[i]) continue;
    kept_names.insert(steps[i].name);
    run.kept_steps.push_back(make_kept_step(steps[i], source));
  }
  if (!fork.repeat_effects) reject_repeated_effects(source, kept_names);
  return run;
}

RunResumed make_resume_payload(const RunProjection& projection, const RunOptions::Values& options, bool is_retry) {
  RunResumed resumed{!projection.last_stop, is_retry, make_model_path_absolute(options.model), options.limits};
  const Json details =
      projection.last_stop && projection.last_stop->error ? projection.last_stop->error->details : Json();
  // The limit that stopped the run is raised wherever it is set. Any other becomes the run's own.
  const auto raise_if_exceeded = [&](std::string_view name, auto Limits::* limit) {
    if (details["limit"] == name && details["limit_of"].is_string())
      std::swap(resumed.limit_floors.*limit, resumed.limits.*limit);
  };
  raise_if_exceeded("turns", &Limits::turns);
  raise_if_exceeded("tool_calls", &Limits::tool_calls);
  raise_if_exceeded("tokens", &Limits::tokens);
  raise_if_exceeded("cost", &Limits::cost);
  return resumed;
}

}  // namespace stepwell::engine
