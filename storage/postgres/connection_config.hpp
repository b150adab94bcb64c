#pragma once

#include <algorithm>
#include <string>

#include <stepwell/base/time.hpp>

namespace stepwell::storage::postgres {

bool is_url(const std::string& location);

/// A store's URL, with Stepwell's own parameters taken out.
struct ConnectionConfig {
  /// Throws `bad_store`, and quotes none of a URL that it cannot read.
  explicit ConnectionConfig(const std::string& location);

  /// The time without a response after which a statement is resent on a new connection.
  Duration get_response_timeout() const { return std::max<Duration>(reconnect_timeout / 3, std::chrono::seconds(5)); }

  std::string url;           ///< for libpq
  std::string redacted_url;  ///< for messages
  /// The timeout of one connection attempt, unless the URL has a `connect_timeout`.
  std::chrono::seconds connect_timeout{5};
  /// The time after its last renewal at which an owner is considered dead.
  Duration lease = std::chrono::seconds(10);
  /// How long to reconnect before reads and writes fail. The URL parameter is `reconnect_timeout`.
  Duration reconnect_timeout = std::chrono::seconds(60);
};

}  // namespace stepwell::storage::postgres
