#include "calls/rollback.hpp"

#include <algorithm>
#include <format>

#include <stepwell/engine/path.hpp>

#include "calls/tool_call_executor.hpp"

namespace stepwell::engine {
namespace {

Task<Outcome> execute_undo(const ExecutionContext& context, const UndoCall& undo, const std::string& path) {
  const RunContext& run = *context.run;
  if (!undo.args) co_return Failure{"expression_error", undo.error, path};
  const workflows::Scope scope =
      make_file_scope(undo.input.value_or(run.get_projection().creation.input), run.get_user_context(), run.get_id());
  co_return co_await execute_for_result(context.with_file_scope(scope),
                                        {&run.get_plan().tools.at(undo.tool), path, *undo.args, CallOrigin::undo});
}

}  // namespace

std::vector<std::string> list_remaining_effects(const RunProjection& projection) {
  const auto remains = [&](const std::string& path) {
    return !projection.undone_paths.contains(path) && !projection.is_undo_path(path);
  };
  return {std::from_range, projection.effect_paths | std::views::filter(remains)};
}

Task<Outcome> roll_back(const ExecutionContext& context) {
  const RunProjection& projection = context.run->get_projection();
  const auto is_undo = [&](const std::string& path) { return projection.is_undo_path(path); };
  if (!std::ranges::all_of(projection.in_doubt_paths, is_undo)) co_return Outcome::suspended();

  std::vector<Failure> failures;
  for (std::size_t i = projection.undoable_effects.size(); i-- > 0;) {
    const UndoableEffect effect = projection.undoable_effects[i];
    const std::string path = join_path(effect.path, "undo");
    const Outcome outcome = co_await catch_errors(*context.run, path, execute_undo(context, effect.undo, path));
    if (outcome.is_suspended() || outcome.is_stopped()) co_return outcome;
    if (contains_path_under(projection.in_doubt_paths, path)) co_return Outcome::suspended();
    if (outcome.is_failed()) failures.push_back(outcome.get_failure());
  }
  if (failures.empty()) co_return Outcome();

  Failure combined{"rollback_failed", "the rollback left effects in place:", failures.front().path};
  for (const Failure& failure : failures) combined.message += std::format("\n- {}: {}", failure.path, failure.message);
  if (const auto& cause = projection.stop_request->error) combined.details = Json().with("after", cause->to_json());
  co_return combined;
}

}  // namespace stepwell::engine
