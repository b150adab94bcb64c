// A child process, attached to an event loop.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "descriptor_watcher.hpp"
#include "process.hpp"

namespace stepwell::tools {

/// A running program and its buffered output.
class ChildProcess {
 public:
  /// `input` becomes its stdin. Throws `std::system_error` if it was not started.
  ChildProcess(const Executor& executor, const Program& program, const SandboxLayout& layout, int input,
               const std::function<void()>& on_ready);

  /// Schedules a call of `on_ready` for when the process writes or exits.
  void watch();
  void cancel_wait();
  /// Buffers the available output without blocking. Returns true if the process had exited, so no more will come.
  bool read_streams();
  /// Blocks for at most `timeout`. Returns whether the process has exited.
  bool wait_for_exit(Duration timeout);

  bool has_closed_output() const { return !stdout_->is_open(); }
  /// Returns the last `max_bytes` of stderr, after "…" if truncated. An empty `encoding` means UTF-8.
  std::string get_stderr_tail(std::size_t max_bytes, std::string_view encoding = {}) const;
  /// A sentence to append to a failure's reason if stderr suggests that the sandbox caused it; or an empty string.
  std::string get_sandbox_hint() const;
  /// Returns the outcome for an `ExitStatus` whose `has_run` is false.
  AttemptResult make_sandbox_failure() const;

  void send_signal(int signal_number) const { process_->send_signal(signal_number); }
  const ExitStatus& finish() { return process_->finish(); }

  static constexpr std::size_t max_stderr_bytes = std::size_t{256} << 10;
  std::string output;  ///< stdout; the caller consumes it and limits its size

 private:
  std::optional<DescriptorWatcher> stdout_;
  std::optional<DescriptorWatcher> stderr_;
  std::optional<DescriptorWatcher> exit_watcher_;
  std::optional<Process> process_;
  std::string stderr_text_;
  bool is_sandboxed_;
};

}  // namespace stepwell::tools
