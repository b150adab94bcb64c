#pragma once

#include <functional>
#include <string>

#include "cli/command_context.hpp"

namespace stepwell::app {

/// Executes the run `run_id` with the progress view, Ctrl-C handling and, if `may_prompt`, decision prompts; then
/// prints its result. `start_run` starts or resumes it. Call this before the context's engine is constructed.
RunState run_in_foreground(CommandContext& context, const std::string& run_id, bool may_prompt,
                           const std::function<RunState(Engine&)>& start_run);

}  // namespace stepwell::app
