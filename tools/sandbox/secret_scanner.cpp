#include "sandbox/secret_scanner.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <format>
#include <memory>
#include <ranges>
#include <system_error>

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include "sandbox/paths.hpp"
#include "sandbox/store_files.hpp"

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view credential_names[] = {".ssh",   ".aws",    ".azure",  ".gnupg", ".kube",
                                                 ".netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials"};
/// These may hold secrets even where every user can read them.
constexpr std::string_view host_secret_paths[] = {"/etc/ssh", "/etc/ssl/private", "/etc/environment", "/etc/npmrc",
                                                  "/etc/pip.conf"};

bool is_env_file_name(std::string_view name) { return name.ends_with(".env") || name.starts_with(".env"); }

/// Root could read what is not world-readable, even with no capability, because it owns those files.
bool is_host_secret(const fs::path& path, const struct stat& status) {
  return (status.st_mode & S_IROTH) == 0 || std::ranges::contains(host_secret_paths, path.native());
}

}  // namespace

SecretScanner::SecretScanner(std::function<bool(const fs::path&)> is_mount_point, std::stop_token stop)
    : is_mount_point_(std::move(is_mount_point)), stop_(std::move(stop)) {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    home_directories_.insert(resolve_path(home).canonical);
  }
  passwd entry{};
  passwd* found = nullptr;
  char buffer[4096];
  if (getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found) == 0 && found != nullptr) {
    home_directories_.insert(resolve_path(found->pw_dir).canonical);
  }
}

void SecretScanner::scan_tree(const fs::path& root) {
  struct stat status{};
  if (lstat(root.c_str(), &status) != 0) return;  // Bubblewrap reports a path that cannot be mounted.
  if (S_ISREG(status.st_mode)) record_file(root, status);
  if (!S_ISDIR(status.st_mode)) return;
  if (access(root.c_str(), R_OK | X_OK) != 0) {
    throw SandboxError(
        std::format("{} cannot be listed, so its stores and .env files cannot be hidden", root.native()));
  }
  for (std::vector<fs::path> pending{root}; !pending.empty();) {
    const fs::path directory = std::move(pending.back());
    pending.pop_back();
    pending.append_range(scan_entries(directory));
  }
}

void SecretScanner::scan_directory(const fs::path& directory) { scan_entries(directory); }

std::vector<fs::path> SecretScanner::scan_entries(const fs::path& directory) {
  const auto handle_error = [&] {
    if (errno == EACCES) {
      results_.credentials.insert(directory);
    } else if (errno != ENOENT && errno != 0) {
      throw std::system_error(errno, std::generic_category(), directory.native());
    }
  };
  const auto close_directory = [](DIR* stream) { closedir(stream); };
  const std::unique_ptr<DIR, decltype(close_directory)> stream(opendir(directory.c_str()));
  const bool is_home = stream && home_directories_.contains(directory);
  const bool is_host_configuration = directory == "/etc" || directory.native().starts_with("/etc/");
  std::vector<fs::path> subdirectories;
  while (stream) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (stop_.stop_requested()) throw SandboxError("the search for stores and .env files was stopped");
    if (++entry_count_ > max_entries) {
      throw SandboxError(
          std::format("`cwd`, `readable` and `writable` contain more than {} files, too many to search "
                      "for stores and .env files; choose smaller directories",
                      max_entries));
    }
    struct stat status{};
    if (fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      handle_error();
      continue;
    }

    fs::path path = directory / name;
    const bool is_credential = std::ranges::contains(credential_names, name) || (is_home && name.starts_with('.'));
    if (S_ISLNK(status.st_mode)) {
      if (is_credential || is_env_file_name(name)) record_link_target(path, is_credential);
    } else if (is_credential || S_ISFIFO(status.st_mode) || (is_host_configuration && is_host_secret(path, status)) ||
               (!S_ISDIR(status.st_mode) && is_env_file_name(name))) {
      results_.credentials.insert(std::move(path));
    } else if (S_ISREG(status.st_mode)) {
      record_file(path, status);
    } else if (S_ISDIR(status.st_mode) && !is_mount_point_(path)) {
      subdirectories.push_back(std::move(path));
    }
  }
  handle_error();
  return subdirectories;
}

void SecretScanner::record_file(const fs::path& path, const struct stat& status) {
  if (is_store_candidate(path, status.st_size)) store_candidates_.push_back(path);
  if (status.st_nlink > 1) hard_links_.emplace(FileId(status.st_dev, status.st_ino), path.native());
}

void SecretScanner::record_link_target(const fs::path& link, bool hides_directory) {
  const fs::file_status status = get_file_status(link);
  if (fs::is_regular_file(status) || (hides_directory && fs::is_directory(status))) {
    results_.link_targets.insert(resolve_path(link).canonical);
  }
}

void SecretScanner::add_hard_links(std::set<fs::path>& paths) const {
  std::set<fs::path> links;
  for (const fs::path& path : paths) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) continue;
    const auto [first, last] = hard_links_.equal_range({status.st_dev, status.st_ino});
    links.insert_range(std::ranges::subrange(first, last) | std::views::values);
  }
  paths.merge(links);
}

SecretPaths SecretScanner::collect_results() {
  results_.store_files = find_store_files(store_candidates_);
  for (auto* paths : {&results_.credentials, &results_.link_targets, &results_.store_files}) add_hard_links(*paths);
  return std::move(results_);
}

}  // namespace stepwell::tools
