#pragma once

#include "posix.hpp"

namespace stepwell::tools {

/// Returns a file with the sandbox's seccomp program, for bubblewrap's `--seccomp`. Throws `std::system_error`.
Descriptor create_syscall_filter();

}  // namespace stepwell::tools
