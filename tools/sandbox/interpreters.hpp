// Finds the files that a sandboxed program needs in order to start.
#pragma once

#include <filesystem>
#include <vector>

#include <stepwell/tools/command.hpp>

namespace stepwell::tools {

/// Returns the executable of `program`, the interpreter of its `#!` line, the common interpreters in its `PATH`, and
/// the directories that these are installed in. Each path exists, and may lead through symbolic links.
std::vector<std::filesystem::path> find_interpreter_paths(const Program& program);

}  // namespace stepwell::tools
