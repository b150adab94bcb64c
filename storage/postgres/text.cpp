#include "postgres/text.hpp"

#include <charconv>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::storage::postgres {
namespace {

constexpr std::string_view escape_mark = "\xEF\xB7\x90";

void escape_bytes(std::string_view bytes, std::string& text) {
  for (const char byte : bytes) text += std::format("{}{:02x}", escape_mark, static_cast<unsigned char>(byte));
}

void escape_utf8(std::string_view valid, std::string& text) {
  std::size_t plain = 0;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const bool is_mark = valid[i] == escape_mark[0] && valid.substr(i).starts_with(escape_mark);
    if (valid[i] != '\0' && !is_mark) continue;
    text += valid.substr(plain, i - plain);
    plain = i + (is_mark ? escape_mark.size() : 1);
    escape_bytes(valid.substr(i, plain - i), text);
  }
  text += valid.substr(plain);
}

}  // namespace

std::string escape(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t valid = get_valid_utf8_length(bytes);
    const std::string_view invalid_byte = bytes.substr(valid, 1);
    escape_utf8(bytes.substr(0, valid), text);
    escape_bytes(invalid_byte, text);
    bytes.remove_prefix(valid + invalid_byte.size());
  }
  return text;
}

std::string unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t at = text.find(escape_mark); at != std::string_view::npos; at = text.find(escape_mark)) {
    const std::string_view digits = text.substr(at + escape_mark.size(), 2);
    unsigned char byte = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
    bytes.append(text.substr(0, at)).push_back(static_cast<char>(byte));
    text.remove_prefix(at + escape_mark.size() + digits.size());
  }
  return bytes.append(text);
}

}  // namespace stepwell::storage::postgres
