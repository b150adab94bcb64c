// Parses HTTP/1.1 requests and serializes responses. It does no I/O.
#pragma once

#include <functional>

#include "http/server/http_message.hpp"

namespace stepwell::app::service {

inline constexpr std::size_t max_head_bytes = std::size_t{16} << 10;

/// Incremental parser of the requests of one connection.
class RequestParser {
 public:
  RequestParser(std::size_t max_body_bytes, std::function<bool(const Request& head)> should_read_body);
  ~RequestParser();

  void feed(std::string_view bytes);
  /// Returns the next complete request. Throws `bad_request`, `headers_too_large` or `body_too_large`, after which the
  /// connection must be closed.
  std::optional<Request> read_request();

  /// Whether part of a request has been received.
  bool has_partial_request() const;
  /// Returns true once for each request with `Expect: 100-continue`.
  bool consume_continue_expectation();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Returns the status line and headers. A streamed response closes its connection.
std::string format_response_head(const Response& response, bool keep_alive, bool supports_chunked);
/// Encodes `bytes` as one chunk. An empty chunk ends the body.
std::string encode_chunk(std::string_view bytes);

}  // namespace stepwell::app::service
