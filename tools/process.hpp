#pragma once

#include <array>
#include <memory>

#include <sys/types.h>

#include <stepwell/tools/command.hpp>

#include "posix.hpp"
#include "start_failure.hpp"

namespace stepwell::tools {

class Sandbox;
struct SandboxLayout;

/// A child in its own process group, which is killed when this object is destroyed or this process exits.
class Process {
 public:
  /// `streams` become its stdin, stdout and stderr; it inherits no other descriptor. Throws `std::system_error`.
  /// `layout` is what `plan_sandbox` returned for `program`.
  Process(const Program& program, const SandboxLayout& layout, const std::array<int, 3>& streams);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Returns a descriptor that becomes readable when the child exits.
  Descriptor open_pidfd() const;
  /// Signals the whole process group.
  void send_signal(int signal_number) const;
  /// Kills the process group and reaps the child. If the child is still running, its descendants in other groups are
  /// killed too. Idempotent.
  const ExitStatus& finish();

 private:
  Pipe parent_death_pipe_;
  pid_t pid_ = 0;
  ExitStatus exit_status_;
  std::unique_ptr<Sandbox> sandbox_;
};

}  // namespace stepwell::tools
