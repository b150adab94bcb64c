#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace stepwell::schema {

/// An ECMA-262 regular expression, run by RE2 in linear time.
class Pattern {
 public:
  /// `source` must outlive this. Throws `std::invalid_argument`, with the reason, if RE2 cannot run it.
  explicit Pattern(std::string_view source);

  std::string_view source() const { return source_; }
  bool matches_text(std::string_view text) const;

 private:
  /// RE2 has no lookahead, so each is a search of its own.
  struct Search {
    std::shared_ptr<const re2::RE2> expression;
    bool is_positive;
  };

  void add_search(const std::string& expression, bool is_positive);

  std::string_view source_;
  std::vector<Search> searches_;
};

}  // namespace stepwell::schema
