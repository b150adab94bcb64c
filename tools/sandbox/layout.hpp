// Decides which host paths a sandbox sees.
#pragma once

#include <compare>
#include <cstdint>
#include <expected>
#include <filesystem>
#include <map>
#include <set>
#include <stop_token>

#include <stepwell/tools/command.hpp>

namespace stepwell::tools {

struct Mount {
  enum class Kind : std::uint8_t {
    system,  ///< a read-only host path that is not searched for secrets
    readable,
    writable,
    symlink,
    temporary,  ///< a private, writable tmpfs
    devices,
    processes,
    empty_directory,
    hidden_file,
  };

  Kind kind;
  std::filesystem::path link_target;  ///< for `symlink`
};

/// Identifies a hidden file. The mount that hides it is lost if the host deletes or replaces the file.
struct HiddenFile {
  std::filesystem::path path;
  std::uint64_t inode = 0;
  std::int64_t birth_time_ns = 0;  ///< as inode numbers are reused; 0 if the file system does not record it

  auto operator<=>(const HiddenFile&) const = default;
};

struct SandboxLayout {
  /// By canonical path, which is the same inside and outside. A directory sorts before its contents.
  std::map<std::filesystem::path, Mount> mounts;
  std::set<HiddenFile> hidden_files;
};

/// Searches the directories that `program` may see, on a thread of its own. Returns an empty layout if `program` has no
/// sandbox. The error is the outcome of an attempt that did not start.
Task<std::expected<SandboxLayout, AttemptResult>> plan_sandbox(const Program& program, std::stop_token stop);

}  // namespace stepwell::tools
