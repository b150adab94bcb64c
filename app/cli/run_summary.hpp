// Formats a run's state as text, with the commands that continue the run.
#pragma once

#include <string>

#include "cli/command_context.hpp"

namespace stepwell::app {

/// Returns text such as `3 turns, 1 call, 1000 tokens`, or an empty string for no usage.
std::string format_usage(const Usage& usage);
std::string format_wait(const Wait& wait);
/// Returns what `wait` is for, as a short phrase without its path, such as `the rate limit of the tool search`.
std::string format_wait_cause(const Wait& wait);
std::string summarize_run(const CommandContext& context, const RunState& state);

/// Prints the result or the JSON state on stdout, and the summary on stderr.
void print_run_result(const CommandContext& context, const RunState& state);

/// Returns text such as `1 run` or `2 runs`.
std::string format_count(std::int64_t count, std::string_view noun);

}  // namespace stepwell::app
