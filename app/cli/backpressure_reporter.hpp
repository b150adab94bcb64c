#pragma once

#include "cli/command_context.hpp"

namespace stepwell::app {

/// Makes the engine of `context` print a line on stderr when a call starts to wait for a permit, a rate limit or an
/// outage, at most every 30 seconds for each cause. Call it before `context.get_engine()`.
void report_backpressure(CommandContext& context);
/// The same for a single run, unless the progress view shows its waits.
void report_foreground_backpressure(CommandContext& context);

}  // namespace stepwell::app
