#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace stepwell::workflows {

/// The text of a file, in UTF-8 and without a byte order mark.
struct Source : std::enable_shared_from_this<Source> {
  std::string name;  ///< the file name in diagnostics
  std::string text;
};

/// The byte range [`begin`, `end`) of `source`.
struct SourceRange {
  const Source* source = nullptr;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  std::string_view get_text() const { return std::string_view(source->text).substr(begin, end - begin); }
  /// The byte offset of the line that contains `begin`.
  std::size_t get_line_start() const;
  /// The line that contains `begin`, without its line terminator.
  std::string_view get_line() const;
  int get_line_number() const;
};

}  // namespace stepwell::workflows
