// Functions on UTF-8 text. All are thread-safe, and none fails on invalid UTF-8.
#pragma once

#include <cstddef>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace stepwell {

/// Returns the length of the longest prefix of `bytes` that is valid UTF-8.
std::size_t get_valid_utf8_length(std::string_view bytes) noexcept;
inline bool is_utf8(std::string_view bytes) noexcept { return get_valid_utf8_length(bytes) == bytes.size(); }
/// Replaces each invalid byte of `bytes` with U+FFFD.
std::string to_valid_utf8(std::string_view bytes);

std::size_t count_characters(std::string_view text) noexcept;
/// Returns the longest prefix of `text` that has at most `max_bytes` and ends at a character boundary.
std::string_view truncate_utf8(std::string_view text, std::size_t max_bytes) noexcept;
/// As `truncate_utf8`, with "…" appended if `text` was truncated.
std::string truncate_with_ellipsis(std::string_view text, std::size_t max_bytes);
/// Removes ASCII white space from both ends of `text`.
std::string_view trim(std::string_view text) noexcept;

/// Formats each of `items`, with `separator` between them.
template <std::ranges::input_range Range>
std::string join_strings(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view prefix;
  for (const auto& item : items)
    std::format_to(std::back_inserter(text), "{}{}", std::exchange(prefix, separator), item);
  return text;
}

/// Formats `text` for a message: truncated to 80 bytes, escaped and in single quotes.
std::string quote(std::string_view text);
/// Makes `text` safe for a terminal: escapes bidirectional overrides, and control characters other than newline and
/// tab.
std::string escape_control_characters(std::string_view text);

/// Returns the element of `choices` of which `word` is most likely a typo, if any is close.
std::optional<std::string> find_closest_match(std::string_view word, std::span<const std::string> choices);

}  // namespace stepwell
