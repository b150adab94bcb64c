#include "sandbox/hints.hpp"

#include <algorithm>

namespace stepwell::tools {

std::string find_sandbox_hint(std::string_view stderr_text) {
  const auto mentions = [stderr_text](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases,
                               [stderr_text](std::string_view phrase) { return stderr_text.contains(phrase); });
  };
  if (mentions({"No space left on device"})) return "\n(`sandbox.tmp` limits the size of /tmp.)";
  if (mentions({"Resource temporarily unavailable", "can't start new thread", "Cannot fork"})) {
    return "\n(`sandbox.processes` limits processes and threads.)";
  }
  if (mentions({"forkserver.py"})) {
    return "\n(A sandbox cannot create Unix sockets. Use the multiprocessing start method 'spawn' or 'fork'.)";
  }
  if (mentions({"Permission denied", "EACCES"})) {
    return "\n(A sandbox cannot create Unix sockets, and has no capabilities.)";
  }
  if (mentions({"No such file", "not found", "not installed", "No module named", "Cannot find", "ENOENT"})) {
    return "\n(A sandbox sees only system directories and its cwd. List other paths in `sandbox.readable`.)";
  }
  return {};
}

}  // namespace stepwell::tools
