// Finds the quoted parts of a model's reply, in which markup is a mention and not residue.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace stepwell::engine {

struct QuotedSpan {
  std::string_view content;  ///< without the delimiters
  std::size_t end;           ///< the index after the closing delimiter
};

/// The string that the quote at `text[index]` opens, if it closes on the same line.
std::optional<QuotedSpan> find_quoted_string(std::string_view text, std::size_t index);

struct CodeSpan : QuotedSpan {
  bool is_fenced = false;  ///< if so, `content` starts with the block's language
  bool is_closed = true;
};

/// The code span or fenced block that the backtick at `text[index]` opens. An unclosed block extends to the end of
/// `text`, and an unclosed span is empty.
CodeSpan find_code_span(std::string_view text, std::size_t index);

}  // namespace stepwell::engine
