// The umbrella header: tools, the engine, tracing, and the command line.
#pragma once

#include <stepwell/engine/engine.hpp>
#include <stepwell/engine/reports.hpp>
#include <stepwell/tracing.hpp>

namespace stepwell {

/// Runs the `stepwell` command line `argv` with the C++ `tools`, and returns the exit code. Errors are printed, not
/// thrown. Not thread-safe: it changes the signal handlers and the file descriptor limit of the process.
///
/// The engine starts from `options`, such as its `providers`. The command line overrides `db` and `log`.
int main(int argc, const char* const* argv, Tools tools = {}, EngineOptions options = {});

}  // namespace stepwell
