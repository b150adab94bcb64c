#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/models/message.hpp>
#include <stepwell/models/secrets.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// Redacts a workflow's secrets and the providers' keys from the output of tools and providers.
///
/// A high-entropy value is redacted everywhere. A low-entropy value could occur by chance, so it is redacted only if
/// its variable is in `given`: the `secret_names` of the tool, server or provider that wrote the output.
class SecretRedactor {
 public:
  using SecretNames = std::span<const std::string>;

  /// What `apply_to_reply` changed.
  struct ReplyRedaction {
    bool is_redacted = false;
    std::vector<std::size_t> call_indexes;  ///< of the calls whose arguments were redacted
  };

  /// Reads the environment now.
  explicit SecretRedactor(const workflows::Plan& plan);
  /// For while there is no plan yet: it takes the variables that the text of a workflow's files seems to name.
  static SecretRedactor from_source(std::string_view text);

  /// For an error message, which may have been truncated: it also redacts the part of a secret that adjoins a "…".
  std::string apply(std::string text, SecretNames given = {}) const;

  bool has_low_entropy_secret(SecretNames given) const { return !select_low_entropy(given).empty(); }
  bool contains_high_entropy_secret(const Json& value) const;
  /// Redacts high-entropy secrets from strings and keys. No value changes its type.
  Json apply(const Json& value) const;
  /// Redacts the low-entropy secrets in `given` from the strings and integers of `value`, except in members that
  /// `schema` would then reject. Returns nothing if `value` is unchanged.
  std::optional<Json> apply_low_entropy(const Json& value, SecretNames given, const Schema& schema) const;
  /// For an MCP server's tool list. Low-entropy secrets are redacted only from descriptions, so names and schemas stay
  /// valid.
  Json apply_to_tool_list(const Json& tools, SecretNames given) const;

  /// Redacts high-entropy secrets from a model's reply. Reasoning that contains one is dropped, because a provider
  /// rejects edited reasoning.
  ReplyRedaction apply_to_reply(models::Message& message) const;
  /// For a reply that comes in pieces. It returns what may be shown now, and keeps in `held` an end that the next piece
  /// could make into a secret.
  std::string apply_to_piece(std::string& held, std::string_view piece) const;

 private:
  struct Secret {
    std::string variable;
    models::SecretMatcher matcher;
  };
  using Matchers = std::vector<const models::SecretMatcher*>;

  SecretRedactor(const std::vector<std::string>& secrets, const std::vector<std::string>& keys);

  void add_secret(const std::string& variable);
  Matchers select_low_entropy(SecretNames given) const;
  bool occurs_in(std::string_view text) const;
  bool redact(std::string& text) const;

  // Both are sorted longest first, as one secret may contain another.
  std::vector<Secret> high_entropy_;
  std::vector<Secret> low_entropy_;
};

}  // namespace stepwell::engine
