#include "cli/foreground_run.hpp"

#include <unistd.h>

#include "cli/decision_prompt.hpp"
#include "cli/progress_view.hpp"
#include "cli/run_summary.hpp"
#include "cli/signal_handler.hpp"
#include "cli/terminal.hpp"
#include "common/event_listener.hpp"

namespace stepwell::app {
namespace {

RunState execute_with_progress(CommandContext& context, const std::string& run_id, ProgressView* view,
                               const std::function<RunState(Engine&)>& execute_run) {
  Engine& engine = context.get_engine();
  const SignalHandler signal_handler([&] {
    engine.interrupt();
    const std::string text =
        "Stopping once the effects in flight have finished. Ctrl-C again exits now, and leaves them in doubt.\n"
        "To resume: " +
        context.format_command_line({"resume", run_id});
    view != nullptr ? view->print_above(text) : print_stderr(text);
  });
  if (view == nullptr) return execute_run(engine);
  view->start_rendering();
  try {
    RunState state = execute_run(engine);
    view->stop_rendering(&state);
    return state;
  } catch (...) {
    view->stop_rendering(nullptr);
    throw;
  }
}

}  // namespace

RunState run_in_foreground(CommandContext& context, const std::string& run_id, bool may_prompt,
                           const std::function<RunState(Engine&)>& start_run) {
  const auto view =
      is_terminal(STDERR_FILENO) && !context.logs_to_stderr() ? std::make_shared<ProgressView>() : nullptr;
  const bool is_quiet = context.logs_json_to_stderr();
  add_event_listener(context.options, [view, is_quiet](const RunInfo& run, const Event& event) {
    // Printed first, so that the id is visible if the process is killed.
    if (event.kind == Event::Kind::run_created && !is_quiet)
      view ? view->print_above("Run " + run.id) : print_stderr("Run " + run.id);
    if (view) view->handle_event(run, event);
  });
  if (view) {
    add_listener(context.options.on_text, [view](const RunInfo&, const std::string& path, std::string_view text) {
      view->handle_text(path, text);
    });
    add_listener(context.options.on_progress,
                 [view](const RunInfo&, const Progress& progress) { view->handle_progress(progress); });
  }

  may_prompt = may_prompt && !context.json && isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  RunState state;
  try {
    state = execute_with_progress(context, run_id, view.get(), start_run);
    while (state.status == Status::waiting && may_prompt && !SignalHandler::was_signal_received() &&
           prompt_for_decisions(context, state)) {
      state = execute_with_progress(context, run_id, view.get(),
                                    [&run_id](Engine& engine) { return engine.resume(run_id); });
    }
  } catch (const StoreError& error) {
    throw StoreError(std::string(error.what()) +
                     "\nOnce that is fixed, resume with: " + context.format_command_line({"resume", run_id}));
  }
  print_run_result(context, state);
  return state;
}

}  // namespace stepwell::app
