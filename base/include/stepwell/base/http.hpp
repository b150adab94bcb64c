// An HTTP/1.1 client, with TLS, proxies and a pool of connections.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <stepwell/base/task.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// Returns the value of the first header called `name`, compared case-insensitively.
std::optional<std::string_view> find_header(const Headers& headers, std::string_view name);

/// An `http` or `https` URL. Immutable, thread-safe and cheap to copy.
class Url {
 public:
  struct Parts {
    bool secure = false;
    std::string host;  ///< in lower case; an IPv6 address has no brackets
    std::uint16_t port = 0;
    std::string authority;    ///< the host and any port, as the `Host` header has them
    std::string origin;       ///< the scheme and the authority: the only part that is safe to show
    std::string target;       ///< the path and the query
    std::string credentials;  ///< `user:password@` as the value of an `Authorization` header; or empty

    bool operator==(const Parts&) const = default;
  };

  /// Throws `invalid_url`, with a message that quotes none of the text.
  explicit Url(std::string_view text);

  const Parts* operator->() const noexcept { return parts_.get(); }
  bool operator==(const Url& other) const { return *parts_ == *other.parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

/// Returns the proxy that `https_proxy`, `http_proxy` and `no_proxy`, or their uppercase forms, select for `url`.
/// Loopback has none. Throws `invalid_url` if the variable is not an `http` URL.
std::optional<Url> find_proxy(const Url& url);

/// Any status is a response, and a redirect is not followed. A `gzip` or `deflate` body is decompressed. If a body
/// cannot be, a 2xx response becomes a `Failure`, and any other keeps its status and gets the reason as its body.
struct Response {
  int status = 0;
  Headers headers;
  std::string body;

  /// Empty if there is no such header.
  std::string_view header(std::string_view name) const { return find_header(headers, name).value_or(""); }
};

struct Request {
  std::string method = "GET";
  Url url;
  /// The client adds `Host`, `User-Agent` and the URL's credentials unless they are here. It alone frames the body.
  Headers headers;
  std::string body;
  /// If set, generates the body for each send, so that the body is not kept in memory while awaiting the response.
  std::function<std::string()> make_body;

  Duration timeout{30'000};                                ///< for the whole exchange
  Duration connect_timeout{10'000};                        ///< for DNS, TCP, a proxy tunnel and TLS together
  std::size_t max_response_bytes = std::size_t{16} << 20;  ///< of the body, before and after decompression
  /// Whether to resend once if a pooled connection fails before the first byte of the response.
  bool is_repeatable = false;

  /// If set, receives the body in chunks, and `Response::body` stays empty. Returning false ends the exchange with the
  /// response so far, after draining the body for at most 50 ms so that the connection can be reused.
  std::function<bool(const Response& head, std::string_view bytes)> on_body;
};

struct Failure {
  enum class Kind : std::uint8_t {
    invalid,        ///< a method, a header or a proxy variable that cannot be used
    no_connection,  ///< no address, or no connection, tunnel or TLS within `connect_timeout`
    certificate,    ///< the server's certificate is not trusted for this host
    timed_out,
    broken,  ///< the connection closed early, or the response is not HTTP or cannot be decompressed
    too_large,
    stopped,
  };

  Kind kind = Kind::broken;
  bool sent = false;                     ///< if false, the server certainly did not get the request
  std::string message;                   ///< one line, which shows only the origin of the URL and no header's value
  bool out_of_file_descriptors = false;  ///< no connection was opened, for lack of a descriptor
};

using Result = std::variant<Response, Failure>;

/// Not thread-safe: use it and request stops on one strand, and destroy it before the executor's context. It has no
/// pending operation while idle. `SSL_CERT_FILE` and `SSL_CERT_DIR` select the trusted certificates.
class Client {
 public:
  explicit Client(Executor executor);

  /// `request` must outlive the task. Errors, including `stop`, are returned as a `Failure`. Throws only what the
  /// callbacks of `request` throw.
  Task<Result> send(const Request& request, std::stop_token stop);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace stepwell::http
