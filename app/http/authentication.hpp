// Bearer token authentication.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <stepwell/base/json.hpp>
#include <stepwell/base/time.hpp>
#include <stepwell/engine/scheduling.hpp>

namespace stepwell::app::service {

/// The identity that a token authenticates, with its rate limit.
struct Principal {
  std::string user;
  std::string tenant;  ///< empty for an operator, who can access every run
  Json roles = Json::array();
  bool read_only = false;

  /// Counts one request against a leaky bucket. Returns false if it would exceed `requests_per_second`. `now` is
  /// monotonic time.
  bool try_acquire_request(std::int64_t requests_per_second, Time now);
  std::size_t long_poll_count = 0;

 private:
  double bucket_level_ = 0;
  Time last_request_time_;
};

class TokenRegistry {
 public:
  /// Returns a registry with the single operator token `token`. Throws `invalid_tokens`.
  static TokenRegistry from_operator_token(const std::string& token);
  /// Parses `text`, the YAML or JSON content of `file`. Throws `invalid_tokens`; the message contains no token.
  static TokenRegistry parse(std::string_view text, const std::string& file);

  /// `authorization` is the value of that header. Returns null if it has no known token.
  Principal* find_principal(std::string_view authorization);

  bool has_tenants() const { return !tenant_limits_.empty(); }
  /// Has an entry for every tenant, without a value if none of its tokens has `limits`.
  const std::map<std::string, std::optional<TenantLimits>>& get_tenant_limits() const { return tenant_limits_; }
  /// Throws `invalid_tokens` if a token is short enough to be guessed over a network.
  void require_min_token_length() const;

 private:
  void add_token(std::string_view token, Principal principal, const std::string& source);
  void add_tenant_limits(const std::string& tenant, const Json& limits, const std::string& source);

  std::map<std::string, Principal> principals_;  // keyed by digest, to prevent timing attacks
  std::map<std::string, std::optional<TenantLimits>> tenant_limits_;
  std::string first_short_token_source_;
};

}  // namespace stepwell::app::service
