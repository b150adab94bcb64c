#include "sandbox/store_files.hpp"

#include <array>
#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "posix.hpp"
#include "sandbox/paths.hpp"

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

// See https://www.sqlite.org/fileformat.html.
constexpr std::string_view database_magic{"SQLite format 3\0", 16};
constexpr std::string_view wal_magic = "\x37\x7F\x06";
constexpr std::size_t application_id_offset = 68;
constexpr std::size_t first_wal_page_offset = 32 + 24;
constexpr std::int64_t min_page_bytes = 512;
constexpr std::string_view store_application_id = "StWe";  // as storage/sqlite/format.cpp sets it
constexpr std::string_view wal_suffix = "-wal";
constexpr std::string_view owners_suffix = "-owners";

struct FileHeader {
  std::array<char, first_wal_page_offset + application_id_offset + store_application_id.size()> bytes{};
  int error = 0;
};

/// Runs in a child of `vfork`, so it makes nothing but system calls.
[[noreturn]] void copy_file_headers(std::span<const fs::path> files, int output) {
  // A copy of a command's parent-death pipe would keep that command alive after the engine's death.
  dup2(output, 0);
  close_range(1, ~0U, 0);
  for (const fs::path& path : files) {
    FileHeader header;
    const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
    if (file < 0 || read(file, header.bytes.data(), header.bytes.size()) < 0) header.error = errno;
    close(file);
    if (write(0, &header, sizeof header) != sizeof header) break;
  }
  _exit(0);
}

[[gnu::noinline]] pid_t start_header_reader(std::span<const fs::path> files, int output) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): posix_spawn cannot run code in the child
  if (pid == 0) copy_file_headers(files, output);
  return pid;
}

/// Reads in a child process. Closing any descriptor of a file drops the closing process's POSIX locks on it, and a
/// store that this process has open would be corrupted.
std::vector<FileHeader> read_file_headers(std::span<const fs::path> files) {
  if (files.empty()) return {};
  const Descriptor output = create_memory_file("");
  {
    const SignalBlocker blocker;
    const pid_t pid = start_header_reader(files, output.get());
    if (pid < 0) throw std::system_error(errno, std::generic_category(), "vfork");
    waitpid(pid, nullptr, 0);
  }
  std::vector<FileHeader> headers(files.size());
  const std::size_t size = headers.size() * sizeof(FileHeader);
  if (std::cmp_not_equal(pread(output.get(), headers.data(), size, 0), size)) {
    throw std::system_error(ENOMEM, std::generic_category(), "reading file headers");
  }
  return headers;
}

bool is_store_page(std::string_view page) {
  return page.starts_with(database_magic) && page.substr(application_id_offset).starts_with(store_application_id);
}

bool has_auxiliary_file(std::string path, std::string_view suffix) {
  return fs::is_regular_file(get_file_status(path.append(suffix)));
}

}  // namespace

bool is_store_candidate(const fs::path& path, std::int64_t size_bytes) {
  return size_bytes > 0 && (size_bytes % min_page_bytes == 0 || path.native().ends_with(wal_suffix));
}

std::set<fs::path> find_store_files(std::span<const fs::path> candidates) {
  std::set<fs::path> files;
  const auto add_store = [&files](const std::string& store) {
    for (const char* suffix : {"", "-wal", "-shm", "-journal", "-owners"}) {
      const fs::path path = store + suffix;
      if (fs::is_regular_file(get_file_status(path))) files.insert(resolve_path(path).canonical);
    }
  };
  const std::vector<FileHeader> headers = read_file_headers(candidates);
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const std::string& path = candidates[index].native();
    const std::string_view header(headers[index].bytes);
    if (headers[index].error != 0) {
      files.insert(path);  // It may be a store, and its owner can change its mode in a writable directory.
    } else if (is_store_page(header) ||
               (header.starts_with(database_magic) && has_auxiliary_file(path, owners_suffix))) {
      add_store(path);
    } else if (path.ends_with(wal_suffix)) {
      // Until its first checkpoint, a store's application id is only in the first frame of its log.
      const std::string store = path.substr(0, path.size() - wal_suffix.size());
      const bool has_store_page = header.starts_with(wal_magic) && is_store_page(header.substr(first_wal_page_offset));
      if (has_store_page || has_auxiliary_file(store, owners_suffix)) add_store(store);
    }
  }
  return files;
}

}  // namespace stepwell::tools
