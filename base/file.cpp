#include <cerrno>
#include <cstring>
#include <format>
#include <fstream>

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <stepwell/base/error.hpp>
#include <stepwell/base/file.hpp>

namespace stepwell {

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  return read_stream(file, path.native(), max_bytes);
}

std::string read_stream(std::istream& stream, const std::string& name, std::size_t max_bytes) {
  const auto make_read_error = [&name](std::string_view reason) {
    return Error("unreadable_file", std::format("cannot read {}: {}", name, reason));
  };
  std::string bytes;
  char block[1 << 16];
  while (stream) {
    bytes.append(block, stream.read(block, sizeof block).gcount());
    if (bytes.size() > max_bytes)
      throw make_read_error(std::format("it is larger than the limit of {} MiB", max_bytes >> 20));
  }
  if (!stream.eof()) throw make_read_error(std::strerror(errno));
  return bytes;
}

std::size_t get_descriptor_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool has_spare_descriptors(int count) {
  if (count <= 0) return true;
  const int probe = eventfd(0, EFD_CLOEXEC);
  if (probe < 0) return errno != EMFILE && errno != ENFILE;
  const bool has_remaining = has_spare_descriptors(count - 1);
  close(probe);
  return has_remaining;
}

}  // namespace stepwell
