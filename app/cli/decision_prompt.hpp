#pragma once

#include "cli/command_context.hpp"

namespace stepwell::app {

/// Prompts at the terminal for each approval and question that `state` waits for. Returns true if any was decided.
bool prompt_for_decisions(CommandContext& context, const RunState& state);

}  // namespace stepwell::app
