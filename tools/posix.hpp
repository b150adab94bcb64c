// Wrappers of the system calls that processes and sandboxes share.
#pragma once

#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stepwell::tools {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  /// Takes ownership of `descriptor`. Throws `std::system_error`, naming `syscall_name`, if it is -1.
  Descriptor(int descriptor, const char* syscall_name);
  Descriptor(Descriptor&& other) noexcept : descriptor_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_ = -1;
};

struct Pipe {
  Pipe();
  Descriptor read_end;
  Descriptor write_end;
};

/// Returns an in-memory file that contains `text`. Unlike a pipe, it cannot block on a child that never reads it.
Descriptor create_memory_file(std::string_view text);

/// Blocks every signal on this thread during its lifetime, so that no handler runs in a child of `vfork`.
class SignalBlocker {
 public:
  SignalBlocker();
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker();

 private:
  sigset_t previous_mask_{};
};

/// Looks `name` up in `search_path`, a value of `PATH` whose relative entries start from `cwd`.
std::optional<std::filesystem::path> find_executable(const std::string& search_path, const std::string& name,
                                                     const std::filesystem::path& cwd);

struct ExitStatus {
  int code = -1;  ///< -1 if it did not exit by itself
  std::string description;
  bool has_run = true;  ///< false if the sandbox could not be set up, or could not start the program
};

}  // namespace stepwell::tools
