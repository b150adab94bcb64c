#pragma once

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <format>
#include <string>

#include <stepwell/base/error.hpp>

namespace stepwell::app {

/// A new directory for a temporary store. The destructor removes it with its contents.
class TemporaryDirectory {
 public:
  /// Creates it in `parent`, with a name that starts with `prefix`. Throws `StoreError`.
  explicit TemporaryDirectory(const std::string& prefix,
                              const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
    std::string path = parent / (prefix + "-XXXXXX");
    if (mkdtemp(path.data()) == nullptr)
      throw StoreError(std::format("cannot create {}: {}", path, std::strerror(errno)));
    path_ = path;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& get_path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace stepwell::app
