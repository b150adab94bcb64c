// Includes Catch2 2 or 3, whichever is installed, and defines matchers that work with both.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <stepwell/base/json.hpp>

/// Matches text that contains `substring`.
inline auto Has(const std::string& substring) {
#if __has_include(<catch2/catch_all.hpp>)
  return Catch::Matchers::ContainsSubstring(substring);
#else
  return Catch::Matchers::Contains(substring);
#endif
}

/// Matches an empty string. Unlike a check of `empty()`, a failure prints the actual text.
inline auto IsBlank() { return Catch::Matchers::Equals(std::string()); }

inline stepwell::Json operator""_json(const char* text, std::size_t size) {
  return stepwell::Json::parse(std::string_view(text, size));
}
