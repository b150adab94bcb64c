#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <stepwell/base/text.hpp>

namespace stepwell::engine {

/// Returns at most `max_bytes` of `bytes`, and an ellipsis if there were more, as one line that is safe for a terminal.
inline std::string make_printable_line(std::string_view bytes, std::size_t max_bytes) {
  std::string line = to_valid_utf8(truncate_with_ellipsis(bytes, max_bytes));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return truncate_with_ellipsis(escape_control_characters(line), max_bytes);
}

}  // namespace stepwell::engine
