// Measures the processes of one sandbox.
#pragma once

#include <optional>
#include <string>

#include <sys/types.h>

#include <stepwell/tools/command.hpp>

#include "posix.hpp"

namespace stepwell::tools {

/// Reads the sandbox's own /proc, which lists its processes and no others.
class UsageMeter {
 public:
  /// `init_pid` is the host's id of the sandbox's first process, which belongs to bubblewrap and is not counted.
  explicit UsageMeter(pid_t init_pid) : init_pid_(init_pid) {}

  /// Describes the limit that is exceeded now. Returns nothing if none is, or while /proc is not yet mounted.
  /// If access to /proc stays denied, it says so, as the limits cannot be enforced.
  std::optional<std::string> find_exceeded_limit(const SandboxLimits& limits);

 private:
  bool open_proc();

  pid_t init_pid_;
  Descriptor proc_;
  int denial_count_ = 0;  // of attempts to open `proc_`
};

}  // namespace stepwell::tools
