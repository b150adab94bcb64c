#include "posix.hpp"

#include <cerrno>
#include <sstream>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace stepwell::tools {

Descriptor::Descriptor(int descriptor, const char* syscall_name) : descriptor_(descriptor) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), syscall_name);
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

Pipe::Pipe() {
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  read_end = Descriptor(ends[0], "pipe");
  write_end = Descriptor(ends[1], "pipe");
}

SignalBlocker::SignalBlocker() {
  sigset_t full_mask;
  sigfillset(&full_mask);
  pthread_sigmask(SIG_SETMASK, &full_mask, &previous_mask_);
}

SignalBlocker::~SignalBlocker() { pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

std::optional<std::filesystem::path> find_executable(const std::string& search_path, const std::string& name,
                                                     const std::filesystem::path& cwd) {
  std::istringstream directories(search_path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (auto file = cwd / directory / name; access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

Descriptor create_memory_file(std::string_view text) {
  Descriptor file(memfd_create("stepwell", MFD_CLOEXEC), "memfd_create");
  if (pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    throw std::system_error(ENOMEM, std::generic_category());
  }
  return file;
}

}  // namespace stepwell::tools
