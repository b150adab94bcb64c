#include "expression/unicode.hpp"

#include <array>
#include <span>

#include <utf8proc.h>

namespace stepwell::workflows {
namespace {

using CodePoint = utf8proc_int32_t;

/// Removes the first code point of `text`, which must not be empty.
CodePoint pop_code_point(std::string_view& text) {
  CodePoint code_point = 0;
  text.remove_prefix(
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point));
  return code_point;
}

void append_code_point(std::string& text, CodePoint code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char*>(bytes.data()), utf8proc_encode_char(code_point, bytes.data()));
}

bool has_category(CodePoint code_point, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category >= first && category <= last;
}

bool is_cased_letter(CodePoint code_point) {
  return has_category(code_point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}

bool is_combining_mark(CodePoint code_point) {
  return has_category(code_point, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool starts_with_cased_letter(std::string_view text) {
  while (!text.empty()) {
    if (const CodePoint next = pop_code_point(text); !is_combining_mark(next)) return is_cased_letter(next);
  }
  return false;
}

bool is_unicode_white_space(CodePoint code_point) {
  return (code_point >= '\t' && code_point <= '\r') || code_point == 0x85 ||
         has_category(code_point, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

}  // namespace

std::string convert_to_lower_case(std::string_view text) {
  constexpr CodePoint capital_sigma = 0x3A3;
  constexpr CodePoint final_sigma = 0x3C2;
  std::string result;
  result.reserve(text.size());
  for (bool follows_letter = false; !text.empty();) {
    const CodePoint code_point = pop_code_point(text);
    const bool is_final_sigma = code_point == capital_sigma && follows_letter && !starts_with_cased_letter(text);
    append_code_point(result, is_final_sigma ? final_sigma : utf8proc_tolower(code_point));
    if (!is_combining_mark(code_point)) follows_letter = is_cased_letter(code_point);
  }
  return result;
}

std::string convert_to_upper_case(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const CodePoint code_point = pop_code_point(text);
    // utf8proc maps one code point to one. A letter whose upper case has several also folds to several.
    std::array<CodePoint, 4> folded{};
    const auto count = utf8proc_decompose_char(code_point, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
    const bool expands = count > 1 && utf8proc_category(code_point) != UTF8PROC_CATEGORY_LU;
    for (const CodePoint part : expands ? std::span<const CodePoint>(folded).first(count) : std::span(&code_point, 1)) {
      append_code_point(result, utf8proc_toupper(part));
    }
  }
  return result;
}

std::string_view trim_white_space(std::string_view text) {
  std::string_view remaining = text;
  while (!remaining.empty() && is_unicode_white_space(pop_code_point(remaining))) text = remaining;
  std::size_t trailing_bytes = remaining.size();
  while (!remaining.empty()) {
    if (!is_unicode_white_space(pop_code_point(remaining))) trailing_bytes = remaining.size();
  }
  return text.substr(0, text.size() - trailing_bytes);
}

}  // namespace stepwell::workflows
