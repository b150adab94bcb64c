#include "sandbox/interpreters.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

#include <stepwell/base/text.hpp>

#include "posix.hpp"
#include "sandbox/paths.hpp"

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

/// A shell script may run any of these. If the first one in `PATH` were missing, it would silently get another version.
constexpr std::string_view interpreter_names[] = {"python", "python3", "node", "ruby", "perl", "php", "java"};
/// The prefix itself is never mounted, as it may be a home or project directory.
constexpr const char* prefix_entries[] = {"bin", "lib", "lib64", "libexec", "include", "conf", "pyvenv.cfg"};
/// What the shims of pyenv, rbenv and nodenv use.
constexpr const char* version_manager_entries[] = {"bin",     "libexec", "shims",   "versions", "version",
                                                   "plugins", "pyenv.d", "rbenv.d", "nodenv.d"};

bool is_interpreter_name(std::string_view name) {
  return std::ranges::contains(interpreter_names, name.substr(0, name.find_first_of("0123456789")));
}

class InterpreterFinder {
 public:
  explicit InterpreterFinder(const Program& program) : program_(program) {
    const char* inherited_path = std::getenv("PATH");
    if (const auto entry = program.env.find("PATH"); entry != program.env.end()) {
      search_path_ = entry->second;
    } else if (inherited_path != nullptr) {
      search_path_ = inherited_path;
    }
  }

  std::vector<fs::path> find_paths() {
    add_command(program_.arguments.front(), program_.base_directory);
    for (const std::string_view name : interpreter_names) add_command(std::string(name), program_.cwd);
    return {std::from_range, paths_};
  }

 private:
  /// A `name` with a slash is relative to `base`, and any other is looked up in `PATH`.
  void add_command(const std::string& name, const fs::path& base) {
    const fs::path file =
        name.contains('/') ? base / name : find_executable(search_path_, name, program_.cwd).value_or("");
    if (!is_executable_file(file) || !paths_.insert(file).second) return;

    const ResolvedPath resolved = resolve_path(file);
    const fs::path directory = resolved.canonical.parent_path();
    const fs::path prefix = directory.parent_path();
    if (directory.filename() == "bin" && is_interpreter_name(resolved.canonical.filename().native())) {
      add_entries(prefix, prefix_entries);
    } else if (directory.filename() == "shims" && fs::is_directory(get_file_status(prefix / "versions"))) {
      add_entries(prefix, version_manager_entries);
    }
    add_virtual_environment(prefix);
    add_virtual_environment(file.parent_path().parent_path());
    for (const auto& [link, target] : resolved.symlinks) add_virtual_environment(link.parent_path().parent_path());
    add_node_modules(resolved.canonical);
    add_script_interpreter(resolved.canonical);
  }

  /// Skips a symbolic link that leads out of `directory`, as an earlier sandbox may have created it.
  void add_entries(const fs::path& directory, std::span<const char* const> names) {
    const fs::path canonical_directory = resolve_path(directory).canonical;
    for (const char* name : names) {
      const fs::path entry = directory / name;
      if (fs::exists(get_file_status(entry)) && is_within(resolve_path(entry).canonical, canonical_directory))
        paths_.insert(entry);
    }
  }

  /// The key `home` of pyvenv.cfg is the directory of the base interpreter (PEP 405).
  void add_virtual_environment(const fs::path& prefix) {
    if (!fs::is_regular_file(get_file_status(prefix / "pyvenv.cfg"))) return;
    add_entries(prefix, prefix_entries);
    std::ifstream configuration(prefix / "pyvenv.cfg");
    for (std::string line; std::getline(configuration, line);) {
      const std::string_view text = line;
      const std::size_t separator = text.find('=');
      if (separator == std::string_view::npos || trim(text.substr(0, separator)) != "home") continue;
      add_command((fs::path(trim(text.substr(separator + 1))) / "python3").native(), prefix);
    }
  }

  /// An npm package finds its dependencies in the outermost `node_modules` that contains it.
  void add_node_modules(const fs::path& file) {
    fs::path directory;
    for (const fs::path& component : file) {
      directory /= component;
      if (component != "node_modules") continue;
      paths_.insert(directory);
      return;
    }
  }

  void add_script_interpreter(const fs::path& file) {
    char header[256] = {};  // Linux reads no more of a `#!` line
    std::ifstream(file).getline(header, sizeof header);
    if (!std::string_view(header).starts_with("#!")) return;
    std::istringstream arguments(header + 2);
    std::string argument;
    arguments >> argument;
    add_command(argument, program_.cwd);
    if (fs::path(argument).filename() != "env") return;
    while (arguments >> argument && (argument.starts_with('-') || argument.contains('='))) continue;
    add_command(argument, program_.cwd);
  }

  /// A store is not executable, so this also keeps this process from opening one and dropping its locks.
  static bool is_executable_file(const fs::path& file) {
    const fs::file_status status = get_file_status(file);
    constexpr auto execute = fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;
    return fs::is_regular_file(status) && (status.permissions() & execute) != fs::perms::none;
  }

  const Program& program_;
  std::string search_path_ = "/usr/bin:/bin";
  std::set<fs::path> paths_;
};

}  // namespace

std::vector<fs::path> find_interpreter_paths(const Program& program) { return InterpreterFinder(program).find_paths(); }

}  // namespace stepwell::tools
