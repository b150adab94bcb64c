#include "agent/quoting.hpp"

#include <algorithm>
#include <cctype>

namespace stepwell::engine {

std::optional<QuotedSpan> find_quoted_string(std::string_view text, std::size_t index) {
  // An apostrophe, an inch mark or an escaped quote opens nothing.
  if (index > 0 && (std::isalnum(static_cast<unsigned char>(text[index - 1])) != 0 || text[index - 1] == '\\')) {
    return std::nullopt;
  }
  for (std::size_t end = index + 1; end < text.size() && text[end] != '\n'; ++end) {
    if (text[end] == text[index]) return QuotedSpan{text.substr(index + 1, end - index - 1), end + 1};
    if (text[end] == '\\') ++end;
  }
  return std::nullopt;
}

CodeSpan find_code_span(std::string_view text, std::size_t index) {
  const auto skip_backticks = [text](std::size_t from) {
    return std::min(text.find_first_not_of('`', from), text.size());
  };
  const std::size_t begin = skip_backticks(index);
  const std::size_t backtick_count = begin - index;
  // Unclosed fences of ever smaller sizes would each be scanned to the end of `text`.
  constexpr std::size_t max_fence_size = 8;
  const bool is_fenced = backtick_count >= 3;
  for (std::size_t close = begin; close < text.size() && (is_fenced || text[close] != '\n');) {
    const std::size_t end = skip_backticks(close);
    if (is_fenced ? end - close >= std::min(backtick_count, max_fence_size) : end - close == backtick_count) {
      return {{text.substr(begin, close - begin), end}, is_fenced};
    }
    close = std::max(end, close + 1);
  }
  return is_fenced ? CodeSpan{{text.substr(begin), text.size()}, true, false} : CodeSpan{{"", begin}, false, false};
}

}  // namespace stepwell::engine
