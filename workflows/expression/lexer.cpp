#include "expression/lexer.hpp"

#include <algorithm>
#include <charconv>

#include <boost/locale/utf.hpp>

namespace stepwell::workflows {
namespace {

namespace utf = boost::locale::utf;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

Token make_literal_token(std::string_view text, std::size_t begin, std::size_t end, Json value) {
  return {Token::Kind::literal, begin, end, text.substr(begin, end - begin), std::move(value)};
}

Token read_number(std::string_view text, std::size_t begin) {
  const char* const first = text.data() + begin;
  const char* const last = text.data() + text.size();
  const bool is_hex = text.substr(begin).starts_with("0x");
  std::uint64_t integer = 0;
  double real = 0;
  const auto as_integer = std::from_chars(first + (is_hex ? 2 : 0), last, integer, is_hex ? 16 : 10);
  const auto as_real = std::from_chars(first, last, real);
  const bool is_real = !is_hex && as_real.ptr > as_integer.ptr && is_digit(as_real.ptr[-1]);
  const auto& parsed = is_real ? as_real : as_integer;
  const auto end = static_cast<std::size_t>(parsed.ptr - text.data());
  if (parsed.ec != std::errc()) throw SyntaxError{begin, end, "this number is out of range"};
  return make_literal_token(text, begin, end, is_real ? Json(real) : Json(integer));
}

/// Appends the escape sequence at `offset` to `out`, and returns its length. An unknown escape is kept verbatim, so
/// that patterns need no doubled backslashes.
std::size_t read_escape(std::string_view text, std::size_t offset, std::string& out) {
  constexpr std::string_view letters = "nrt\\'\"";
  constexpr std::string_view replacements = "\n\r\t\\'\"";
  const char letter = text[offset + 1];
  if (letter != 'u' && letter != 'U') {
    const std::size_t index = letters.find(letter);
    out += index == std::string_view::npos ? '\\' : replacements[index];
    return index == std::string_view::npos ? 1 : 2;
  }
  const std::size_t count = letter == 'u' ? 4 : 8;
  const std::string_view digits = text.substr(offset + 2, count);
  utf::code_point character = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), character, 16).ptr;
  if (static_cast<std::size_t>(end - digits.data()) != count || !utf::is_valid_codepoint(character)) {
    throw SyntaxError{offset, offset + 2 + digits.size(), "this escape names no character"};
  }
  utf::utf_traits<char>::encode(character, std::back_inserter(out));
  return 2 + count;
}

Token read_string(std::string_view text, std::size_t begin) {
  const bool is_raw = text[begin] == 'r';
  const std::size_t opening = begin + (is_raw ? 1 : 0);
  std::string value;
  for (std::size_t offset = opening + 1; offset < text.size();) {
    if (text[offset] == text[opening]) return make_literal_token(text, begin, offset + 1, value);
    if (text[offset] == '\\' && !is_raw && offset + 1 < text.size()) {
      offset += read_escape(text, offset, value);
    } else {
      value += text[offset++];
    }
  }
  throw SyntaxError{opening, opening + 1, "this string is never closed"};
}

}  // namespace

bool is_identifier_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_identifier_character);
}

Token read_token(std::string_view text, std::size_t from) {
  const std::size_t begin = text.find_first_not_of(" \t\r\n", from);
  if (begin == std::string_view::npos) return {Token::Kind::end, from, from};
  const std::string_view rest = text.substr(begin);
  if (is_digit(rest[0])) return read_number(text, begin);
  if (rest[0] == '\'' || rest[0] == '"' || rest.starts_with("r'") || rest.starts_with("r\"")) {
    return read_string(text, begin);
  }
  if (is_identifier_character(rest[0])) {
    const std::string_view identifier(rest.begin(), std::ranges::find_if_not(rest, is_identifier_character));
    return {Token::Kind::identifier, begin, begin + identifier.size(), identifier};
  }
  std::size_t size = utf::utf_traits<char>::trail_length(rest[0]) + 1;
  for (const std::string_view symbol : {"==", "!=", "<=", ">=", "&&", "||", "??", "===", "!=="}) {
    if (rest.starts_with(symbol)) size = symbol.size();
  }
  return {Token::Kind::symbol, begin, begin + size, rest.substr(0, size)};
}

}  // namespace stepwell::workflows
