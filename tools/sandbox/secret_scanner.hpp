// Searches directories for the files that a sandbox must not see.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <utility>
#include <vector>

#include <sys/stat.h>

namespace stepwell::tools {

/// Why a sandbox cannot be set up safely.
class SandboxError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Every path is canonical.
struct SecretPaths {
  /// Files and directories with credentials, named pipes, and directories that could not be searched.
  std::set<std::filesystem::path> credentials;
  /// The targets of symbolic links that have the name of a credential file or directory.
  std::set<std::filesystem::path> link_targets;
  std::set<std::filesystem::path> store_files;
};

/// Its functions take canonical paths, follow no symbolic link, and throw `SandboxError` or `std::system_error`.
class SecretScanner {
 public:
  static constexpr std::size_t max_entries = 500'000;  ///< of all scans together

  /// A scan skips the paths below its root for which `is_mount_point` returns true.
  SecretScanner(std::function<bool(const std::filesystem::path&)> is_mount_point, std::stop_token stop);

  /// `root` may also be a file.
  void scan_tree(const std::filesystem::path& root);
  /// Does not descend into subdirectories.
  void scan_directory(const std::filesystem::path& directory);
  /// Call it once, after the scans.
  SecretPaths collect_results();

 private:
  using FileId = std::pair<dev_t, ino_t>;

  /// Returns the subdirectories that are still to be searched.
  std::vector<std::filesystem::path> scan_entries(const std::filesystem::path& directory);
  void record_file(const std::filesystem::path& path, const struct stat& status);
  void record_link_target(const std::filesystem::path& link, bool hides_directory);
  void add_hard_links(std::set<std::filesystem::path>& paths) const;

  std::function<bool(const std::filesystem::path&)> is_mount_point_;
  std::stop_token stop_;
  std::set<std::filesystem::path> home_directories_;
  std::size_t entry_count_ = 0;
  std::vector<std::filesystem::path> store_candidates_;
  std::multimap<FileId, std::string> hard_links_;
  SecretPaths results_;
};

}  // namespace stepwell::tools
