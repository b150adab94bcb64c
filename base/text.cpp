#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <format>
#include <functional>
#include <numeric>
#include <vector>

#include <boost/locale/utf.hpp>

#include <stepwell/base/text.hpp>

namespace stepwell {
namespace {

namespace utf = boost::locale::utf;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// Advances `cursor` over ASCII, `Words` 64-bit words at a time.
template <std::size_t Words>
void skip_ascii(const char*& cursor, const char* end) {
  for (std::array<std::uint64_t, Words> words; end - cursor >= std::ptrdiff_t{sizeof words}; cursor += sizeof words) {
    std::memcpy(words.data(), cursor, sizeof words);
    if ((std::reduce(words.begin(), words.end(), std::uint64_t{0}, std::bit_or()) & 0x8080808080808080) != 0) return;
  }
}

/// The case-insensitive Damerau-Levenshtein distance: a transposition of adjacent characters is one edit.
std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  const auto equals_ignoring_case = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  const std::size_t width = b.size() + 1;
  std::vector<std::size_t> cost((a.size() + 1) * width);
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t* cell = &cost[i * width + j];
      *cell = i + j;
      if (i == 0 || j == 0) continue;
      *cell = std::min({*(cell - 1) + 1, *(cell - width) + 1,
                        *(cell - width - 1) + (equals_ignoring_case(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && equals_ignoring_case(a[i - 1], b[j - 2]) && equals_ignoring_case(a[i - 2], b[j - 1])) {
        *cell = std::min(*cell, *(cell - 2 * width - 2) + 1);
      }
    }
  }
  return cost.back();
}

}  // namespace

std::size_t get_valid_utf8_length(std::string_view bytes) noexcept {
  const char* cursor = bytes.data();
  const char* const end = cursor + bytes.size();
  while (cursor != end) {
    skip_ascii<4>(cursor, end);
    skip_ascii<1>(cursor, end);
    // Where one word is not ASCII, the next few are unlikely to be.
    for (const char* const block_end = cursor + std::min<std::ptrdiff_t>(end - cursor, 16); cursor < block_end;) {
      if (static_cast<unsigned char>(*cursor) < 0x80) {
        ++cursor;
        continue;
      }
      const char* const start = cursor;
      const auto character = utf::utf_traits<char>::decode(cursor, end);
      if (character == utf::illegal || character == utf::incomplete) return start - bytes.data();
    }
  }
  return bytes.size();
}

std::string to_valid_utf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const std::size_t valid = get_valid_utf8_length(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += "\uFFFD";
    bytes.remove_prefix(valid + 1);
  }
}

std::size_t count_characters(std::string_view text) noexcept {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string_view truncate_utf8(std::string_view text, std::size_t max_bytes) noexcept {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && is_continuation(text[max_bytes])) --max_bytes;
  return text.substr(0, max_bytes);
}

std::string truncate_with_ellipsis(std::string_view text, std::size_t max_bytes) {
  return std::string(truncate_utf8(text, max_bytes)) + (text.size() > max_bytes ? "…" : "");
}

std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string quote(std::string_view text) {
  return "'" + escape_control_characters(truncate_with_ellipsis(text, 80)) + "'";
}

std::string escape_control_characters(std::string_view text) {
  const std::string valid = to_valid_utf8(text);
  std::string out;
  for (auto cursor = valid.begin(); cursor != valid.end();) {
    const auto start = cursor;
    const auto c = utf::utf_traits<char>::decode_valid(cursor);
    const bool control = (c < 0x20 && c != '\n' && c != '\t') || (c >= 0x7F && c < 0xA0);
    const bool is_bidi_control = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (control || is_bidi_control) {
      out += std::format("\\u{:04x}", c);
    } else {
      out.append(start, cursor);
    }
  }
  return out;
}

std::optional<std::string> find_closest_match(std::string_view word, std::span<const std::string> choices) {
  if (word.size() > 100) return std::nullopt;
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string& choice : choices) {
    if (std::max(choice.size(), word.size()) - std::min(choice.size(), word.size()) >= best_distance) continue;
    if (const std::size_t edits = compute_edit_distance(word, choice); edits < best_distance) {
      best = choice;
      best_distance = edits;
    }
  }
  return best;
}

}  // namespace stepwell
