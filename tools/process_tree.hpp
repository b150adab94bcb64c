#pragma once

#include <sys/types.h>

namespace stepwell::tools {

/// Kills the session of `leader`, and every descendant of its members, whatever their process group or session.
/// `leader` must be a child that has not been waited for, so that its id cannot have been reused.
void kill_process_tree(pid_t leader);

}  // namespace stepwell::tools
