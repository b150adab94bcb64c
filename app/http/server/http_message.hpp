// The interface between the socket server and the API.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <stepwell/base/error.hpp>
#include <stepwell/base/http.hpp>
#include <stepwell/base/json.hpp>

namespace stepwell::app::service {

struct Request {
  std::string method;
  std::vector<std::string> path;  ///< decoded segments
  http::Headers query;            ///< decoded
  http::Headers headers;
  std::string body;
  bool keep_alive = true;
  bool supports_chunked = true;  ///< false for HTTP/1.0

  std::string_view get_header(std::string_view name) const { return http::find_header(headers, name).value_or(""); }
};

/// A response body that is produced incrementally.
class BodyStream {
 public:
  virtual ~BodyStream() = default;
  /// Waits for the next chunk. Returns an empty string at the end, or after a stop request.
  virtual Task<std::string> read_chunk(std::stop_token stop) = 0;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  http::Headers headers;
  std::unique_ptr<BodyStream> stream;  ///< if set, replaces `body`
  std::optional<Json> json;            ///< if set, `RequestHandler::handle_request` encodes it into `body`
};

class RequestHandler {
 public:
  virtual ~RequestHandler() = default;
  /// Called once the headers are parsed. If it returns false, the body is discarded.
  virtual bool should_read_body(const Request& head) = 0;
  /// Never throws. A stop request ends long polls early.
  virtual Task<Response> handle_request(const Request& request, std::stop_token stop) = 0;
  /// Returns the response for `error`, such as a malformed request.
  virtual Response handle_error(const Error& error) = 0;
};

}  // namespace stepwell::app::service
