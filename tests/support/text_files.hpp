#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include <stepwell/base/file.hpp>

namespace stepwell::test {

/// Returns the content of `file`, or an empty string if it does not exist.
inline std::string read_text(const std::string& file) { return std::filesystem::exists(file) ? read_file(file) : ""; }

/// Splits `text` at newlines. A final newline does not add an empty line.
inline std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t end = std::min(text.find('\n', offset), text.size());
    lines.push_back(text.substr(offset, end - offset));
    offset = end + 1;
  }
  return lines;
}

}  // namespace stepwell::test
