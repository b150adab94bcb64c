// Path functions that the parts of the sandbox share.
#pragma once

#include <filesystem>
#include <utility>
#include <vector>

namespace stepwell::tools {

struct ResolvedPath {
  std::filesystem::path canonical;  ///< it need not exist
  /// The canonical location and the target of each symbolic link that was followed, in order.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> symlinks;
};

/// Resolves `path` as the kernel does. Throws `std::system_error` on a loop of symbolic links.
ResolvedPath resolve_path(const std::filesystem::path& path);

/// Whether `path` is `directory` or below it. Both must be canonical.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& directory);

/// As `std::filesystem::status`, but does not throw.
std::filesystem::file_status get_file_status(const std::filesystem::path& path);

}  // namespace stepwell::tools
