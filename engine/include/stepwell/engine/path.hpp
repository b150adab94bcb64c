// Everything in a run has a path, such as `refunds/3/call1`. The run's own is empty.
#pragma once

#include <string>
#include <string_view>

namespace stepwell::engine {

inline std::string join_path(std::string_view path, std::string_view name) {
  std::string result(path);
  if (!path.empty()) result += '/';
  return result += name;
}

inline std::string_view get_parent_path(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

inline std::string_view get_basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Whether `path` is `top` or lies beneath it.
inline bool is_within(std::string_view path, std::string_view top) {
  return top.empty() || (path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/'));
}

/// Whether a set or map that is ordered by path has one within `top`.
template <class Ordered>
bool contains_path_under(const Ordered& paths, const std::string& top) {
  if (paths.empty() || top.empty()) return !paths.empty();
  // '0' is the character after '/'.
  return paths.contains(top) || paths.lower_bound(top + '/') != paths.lower_bound(top + '0');
}

}  // namespace stepwell::engine
