#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <stepwell/base/json.hpp>

namespace stepwell::workflows {

struct Token {
  enum class Kind : std::uint8_t { end, identifier, literal, symbol };

  Kind kind = Kind::end;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string_view text;
  Json value;  ///< of a literal
};

/// `begin` and `end` are offsets into the expression's text.
struct SyntaxError {
  std::size_t begin;
  std::size_t end;
  std::string message;
  std::string hint;
};

bool is_identifier_character(char c);
/// Whether the text is `[A-Za-z_][A-Za-z0-9_]*`.
bool is_identifier(std::string_view text);

/// The first token at or after `from`.
Token read_token(std::string_view text, std::size_t from);

}  // namespace stepwell::workflows
