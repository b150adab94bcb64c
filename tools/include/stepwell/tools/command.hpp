#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include <stepwell/base/task.hpp>
#include <stepwell/tools/attempt.hpp>

namespace stepwell::tools {

struct SandboxLimits {
  std::int64_t memory_bytes = std::int64_t{2} << 30;  ///< of all processes together
  std::int64_t max_processes = 512;                   ///< threads count as processes
  std::int64_t tmp_bytes = std::int64_t{256} << 20;   ///< of each of /tmp, /var/tmp and /dev/shm
};

/// A program to start.
struct Program {
  /// The first is looked up in `PATH`, or is relative to `base_directory` if it contains a slash.
  std::vector<std::string> arguments;
  /// Added to the allowlisted variables that a child inherits.
  std::map<std::string, std::string> env;
  std::filesystem::path base_directory;
  std::filesystem::path cwd;
  bool sandbox = false;
  std::vector<std::filesystem::path> writable;  ///< in the sandbox
  std::vector<std::filesystem::path> readable;  ///< in the sandbox
  SandboxLimits limits;
};

struct Command {
  Program program;
  std::string input;  ///< for stdin
  bool json_output = false;
  bool has_effect = true;
  std::vector<int> refusal_exits;
  std::string encoding;  ///< of stdout and stderr; empty means UTF-8
};

/// Runs `command`, which must outlive the task, until it exits or `stop` is requested, and then kills its process
/// group. Failures are returned, not thrown. Request stops on the task's executor.
Task<AttemptResult> run_command(const Command& command, std::stop_token stop);

}  // namespace stepwell::tools
