// Matches secrets in text, for the providers and the engine. Every function is thread-safe.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stepwell::models {

inline constexpr std::string_view redaction_marker = "***";
/// A shorter value is never redacted.
inline constexpr std::size_t min_secret_bytes = 4;

/// Whether `value` is too long or too varied to occur in ordinary data by chance.
bool is_high_entropy(std::string_view value);

/// Matches one secret, verbatim or in a JSON or URL encoding. A high-entropy value matches as any substring, and any
/// other value only as a whole token.
class SecretMatcher {
 public:
  explicit SecretMatcher(std::string_view value);

  bool has_high_entropy() const { return has_high_entropy_; }
  /// The distinct encodings of the value. Empty if it is shorter than `min_secret_bytes`.
  const std::vector<std::string>& get_encodings() const { return encodings_; }

  bool occurs_in(std::string_view text) const;
  /// Replaces each match in `text` with `redaction_marker`, and returns whether there was one.
  bool redact(std::string& text) const;

 private:
  std::size_t find_match(std::string_view text, std::string_view encoding, std::size_t offset) const;

  bool has_high_entropy_;
  std::vector<std::string> encodings_;  // longest first
};

}  // namespace stepwell::models
