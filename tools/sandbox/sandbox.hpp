// Runs one program under bubblewrap, and enforces its limits.
#pragma once

#include <array>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "posix.hpp"
#include "sandbox/layout.hpp"

namespace stepwell::tools {

/// Create it before starting bubblewrap, and keep it until that has ended.
class Sandbox {
 public:
  /// `program` has its complete environment. Throws `std::system_error`.
  Sandbox(const Program& program, const SandboxLayout& layout);

  /// Returns the bubblewrap command that runs `arguments`.
  static Program wrap_arguments(std::vector<std::string> arguments);
  /// They must become bubblewrap's descriptors 3 to 6.
  std::array<int, 4> get_descriptors() const;
  /// Corrects `exit_status`, which is bubblewrap's, if the program never ran or was killed for exceeding a limit.
  void finish(ExitStatus& exit_status);

 private:
  /// A temporary file that is mounted over each hidden file. It is not in /tmp, which `writable` may name.
  struct EmptyFile {
    EmptyFile();
    EmptyFile(const EmptyFile&) = delete;
    EmptyFile& operator=(const EmptyFile&) = delete;
    ~EmptyFile();

    std::string path;  ///< empty if the file could not be created
  };

  /// Returns what bubblewrap has written to its `--json-status-fd`.
  std::optional<std::string> read_report() const;
  void enforce_limits(const std::stop_token& stop);

  SandboxLimits limits_;
  EmptyFile empty_file_;
  Descriptor options_file_;  // bubblewrap reads its options here, and then appends its report
  off_t report_offset_ = 0;
  Descriptor filter_file_;
  Pipe start_gate_;                         // bubblewrap waits for a byte before it starts the program
  std::optional<std::string> kill_reason_;  // written by `monitor_`, and read after it is joined
  std::jthread monitor_;
};

}  // namespace stepwell::tools
