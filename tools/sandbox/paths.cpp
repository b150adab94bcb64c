#include "sandbox/paths.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_symlinks = 40;  // as in Linux

void append_components(ResolvedPath& resolved, const fs::path& path) {
  for (const fs::path& component : path) {
    if (component.empty() || component == ".") continue;
    fs::path next = component == ".." ? resolved.canonical.parent_path() : resolved.canonical / component;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(next, not_a_link);
    if (not_a_link) {
      resolved.canonical = std::move(next);
      continue;
    }
    if (resolved.symlinks.size() == max_symlinks)
      throw std::system_error(ELOOP, std::generic_category(), next.native());
    resolved.symlinks.emplace_back(std::move(next), target);
    append_components(resolved, target);
  }
}

}  // namespace

ResolvedPath resolve_path(const fs::path& path) {
  ResolvedPath resolved;
  append_components(resolved, path.empty() ? fs::current_path() : fs::absolute(path));
  return resolved;
}

bool is_within(const fs::path& path, const fs::path& directory) {
  return std::ranges::mismatch(directory, path).in1 == directory.end();
}

fs::file_status get_file_status(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

}  // namespace stepwell::tools
