// HTTP requests as tools.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <stepwell/base/http.hpp>
#include <stepwell/tools/attempt.hpp>

namespace stepwell::tools {

struct UrlSegment {
  std::string text;
  bool escaped = false;  ///< `text` is an argument, so it is percent-encoded
};

struct Request {
  std::string method;
  std::vector<UrlSegment> url;
  http::Headers headers;
  /// Sent as JSON, unless `headers` has a `Content-Type` that asks for a form or for text.
  std::optional<Json> body;
  bool json_output = false;
  bool has_effect = true;
  Duration timeout{60'000};

  std::string idempotency_key;
  bool is_repeat = false;  ///< the server may have received `idempotency_key` before
  std::string traceparent;

  /// An object whose members are appended to the query of `url`; or null.
  Json query_arguments;
  std::string encoding;  ///< unless empty, it overrides the response's `charset`
};

/// Sends `tool` through `client`, on that client's executor; both must outlive the task. Failures and a `stop` are
/// returned, not thrown. A request with an effect is sent at most once, and follows no redirect.
Task<AttemptResult> send_request(http::Client& client, const Request& tool, std::stop_token stop);

}  // namespace stepwell::tools
