#include "sandbox/layout.hpp"

#include <array>
#include <cstdlib>
#include <format>
#include <optional>

#include <boost/asio/thread_pool.hpp>
#include <fcntl.h>
#include <sys/stat.h>

#include <stepwell/base/async.hpp>

#include "posix.hpp"
#include "sandbox/interpreters.hpp"
#include "sandbox/paths.hpp"
#include "sandbox/secret_scanner.hpp"
#include "start_failure.hpp"

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* system_directories[] = {"/usr",   "/bin",       "/sbin",      "/lib",
                                              "/lib32", "/lib64",     "/libx32",    "/etc",
                                              "/opt",   "/nix/store", "/gnu/store", "/sys/devices/system/cpu"};
constexpr const char* temporary_directories[] = {"/tmp", "/var/tmp", "/dev/shm"};
/// Bubblewrap takes at most 9,000 arguments, and a hidden path needs up to four.
constexpr std::size_t max_hidden_paths = 2000;

/// Returns the directories of `$STEPWELL_DB` and of the SQLite stores that this process has open.
std::vector<fs::path> list_store_directories() {
  std::vector<fs::path> directories;
  if (const char* store = std::getenv("STEPWELL_DB"); store != nullptr && *store != '\0') {
    directories.push_back(resolve_path(store).canonical.parent_path());
  }
  for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const fs::path file = fs::read_symlink(descriptor, closed);
    if (file.native().ends_with("-owners")) directories.push_back(file.parent_path());
  }
  return directories;
}

class LayoutPlanner {
 public:
  LayoutPlanner(const Program& program, std::stop_token stop)
      : program_(program), scanner_([this](const fs::path& path) { return mounts_.contains(path); }, std::move(stop)) {}

  SandboxLayout plan() {
    add_system_mounts();
    add_named_mounts();
    scan_visible_paths();
    hide_secrets();
    add_interpreter_mounts();
    for (const auto& [link, target] : symlinks_) {
      if (!is_visible(link)) mounts_.emplace(link, Mount{MountKind::symlink, target});
    }
    // Many programs expect their home directory to exist.
    if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
      const fs::path directory = resolve_path(home).canonical;
      if (directory != "/" && !find_enclosing_kind(directory)) mounts_[directory] = {MountKind::empty_directory};
    }
    return {std::move(mounts_), std::move(hidden_files_)};
  }

 private:
  using MountKind = Mount::Kind;

  /// Returns the canonical form of `path`, and records the symbolic links that lead there.
  fs::path resolve(const fs::path& path) {
    ResolvedPath resolved = resolve_path(path);
    symlinks_.insert_range(resolved.symlinks);
    return std::move(resolved.canonical);
  }

  std::optional<MountKind> find_enclosing_kind(fs::path path) const {
    for (;; path = path.parent_path()) {
      if (const auto found = mounts_.find(path); found != mounts_.end()) return found->second.kind;
      if (!path.has_relative_path()) return std::nullopt;
    }
  }

  bool is_visible(const fs::path& path) const {
    const auto kind = find_enclosing_kind(path);
    return kind == MountKind::system || kind == MountKind::readable || kind == MountKind::writable;
  }

  void add_system_mounts() {
    for (const char* directory : system_directories) {
      if (!fs::is_directory(get_file_status(directory))) continue;
      if (const fs::path path = resolve(directory); !is_visible(path)) mounts_[path] = {MountKind::system};
    }
    mounts_["/dev"] = {MountKind::devices};
    mounts_["/proc"] = {MountKind::processes};
    mounts_["/run"] = {MountKind::empty_directory};
    for (const char* directory : temporary_directories) mounts_[directory] = {MountKind::temporary};
  }

  /// Throws if `path` follows a symbolic link out of a writable directory, as an earlier sandbox may have created it.
  void check_named_path(const fs::path& path) const {
    const ResolvedPath resolved = resolve_path(path);
    for (const fs::path& writable : program_.writable) {
      const fs::path directory = resolve_path(writable).canonical;
      for (const auto& [link, target] : resolved.symlinks) {
        if (!is_within(link, directory) || is_within(resolved.canonical, directory)) continue;
        throw SandboxError(std::format(
            "{} is a symbolic link that leads out of a `writable` directory; name its target instead", link.native()));
      }
    }
  }

  void add_named_mounts() {
    check_named_path(program_.cwd);
    for (const fs::path& path : program_.readable) check_named_path(path);
    for (const fs::path& path : program_.writable) check_named_path(path);
    for (const fs::path& path : program_.writable) mounts_[resolve(path)] = {MountKind::writable};
    const auto add_readable = [this](const fs::path& path) {
      if (find_enclosing_kind(path) != MountKind::writable) mounts_[path] = {MountKind::readable};
    };
    for (const fs::path& path : program_.readable) add_readable(resolve(path));
    // `cwd: /` and `cwd: /tmp` mean the sandbox's own, unless the workflow file is in /tmp.
    const fs::path cwd = resolve(program_.cwd);
    const bool is_private =
        mounts_.contains(cwd) && !is_visible(cwd) && cwd != resolve_path(program_.base_directory).canonical;
    if (cwd != "/" && !is_private) add_readable(cwd);
  }

  void scan_visible_paths() {
    for (const auto& [path, mount] : mounts_) {
      if (mount.kind == MountKind::readable || mount.kind == MountKind::writable) scanner_.scan_tree(path);
    }
    if (find_enclosing_kind("/etc") == MountKind::system) scanner_.scan_tree("/etc");

    // System directories are too large to search, but a project may be installed in one, such as /usr/src/app.
    const fs::path project = resolve_path(program_.base_directory).canonical;
    if (find_enclosing_kind(project) == MountKind::system) scanner_.scan_tree(project);
    std::vector<fs::path> directories = list_store_directories();
    std::error_code deleted;
    directories.append_range(std::array{project, resolve_path(program_.cwd).canonical, fs::current_path(deleted)});
    for (fs::path directory : directories) {
      for (; directory.has_relative_path(); directory = directory.parent_path()) {
        if (find_enclosing_kind(directory) == MountKind::system) scanner_.scan_directory(directory);
      }
    }
  }

  void hide_secrets() {
    const SecretPaths secrets = scanner_.collect_results();
    for (const fs::path& path : secrets.credentials) {
      // A path that is a mount of its own was named by the workflow's author.
      if (!mounts_.contains(path)) hide_path(path);
    }
    for (const fs::path& path : secrets.link_targets) {
      const bool is_system_directory = find_enclosing_kind(path) == MountKind::system && fs::is_directory(path);
      if (!mounts_.contains(path) && !is_system_directory) hide_path(path);
    }
    for (const fs::path& path : secrets.store_files) hide_path(path);
    if (hidden_files_.size() > max_hidden_paths) {
      throw SandboxError(
          std::format("more than {} stores and credential files would have to be hidden; choose smaller "
                      "directories for `cwd`, `readable` and `writable`",
                      max_hidden_paths));
    }
  }

  void hide_path(const fs::path& path) {
    if (!is_visible(path)) return;
    struct statx status{};
    if (statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE | STATX_INO | STATX_BTIME, &status) != 0) {
      if (errno == ENOENT) return;
      throw std::system_error(errno, std::generic_category(), path.native());
    }
    mounts_[path] = {S_ISDIR(status.stx_mode) ? MountKind::empty_directory : MountKind::hidden_file};
    const bool has_birth_time = (status.stx_mask & STATX_BTIME) != 0;
    hidden_files_.insert({path, status.stx_ino,
                          has_birth_time ? status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec : 0});
  }

  void add_interpreter_mounts() {
    for (const fs::path& needed : find_interpreter_paths(program_)) {
      const fs::path path = resolve(needed);
      if (!is_visible(path) && find_enclosing_kind(path) != MountKind::hidden_file) mounts_[path] = {MountKind::system};
    }
  }

  const Program& program_;
  std::map<fs::path, Mount> mounts_;
  std::map<fs::path, fs::path> symlinks_;
  std::set<HiddenFile> hidden_files_;
  SecretScanner scanner_;
};

Task<> run_planner(const Program& program, std::stop_token stop, SandboxLayout& layout) {
  layout = LayoutPlanner(program, std::move(stop)).plan();
  co_return;
}

}  // namespace

Task<std::expected<SandboxLayout, AttemptResult>> plan_sandbox(const Program& program, std::stop_token stop) {
  SandboxLayout layout;
  if (!program.sandbox) co_return layout;
  try {
    boost::asio::thread_pool thread(1);
    co_await run_on(thread.get_executor(), run_planner(program, stop, layout));
  } catch (const SandboxError& error) {
    co_return std::unexpected(AttemptResult{
        .kind = stop.stop_requested() ? AttemptResult::Kind::transient : AttemptResult::Kind::misconfigured,
        .reason = std::format("it could not be started in a sandbox: {}", error.what())});
  } catch (const std::system_error& error) {
    co_return std::unexpected(make_start_failure(program, error));
  } catch (const boost::system::system_error& error) {
    co_return std::unexpected(make_start_failure(program, std::system_error(error.code())));
  }
  co_return layout;
}

}  // namespace stepwell::tools
