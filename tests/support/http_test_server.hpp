// A real HTTP server on loopback, for tests. Link to `test_server`.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace stepwell::test {

struct ReceivedRequest {
  std::string method;
  std::string target;
  std::map<std::string, std::string> headers;  ///< keyed by lowercase name
  std::string body;
  std::string server_name;  ///< the TLS server name indication (SNI)

  /// Returns the header with the lowercase `name`, or an empty string.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Writes a handler's response. If the handler writes nothing, the connection is closed. Writes to a disconnected
/// client are ignored.
class Responder {
 public:
  using Headers = std::map<std::string, std::string>;

  /// Sends a complete response. The default `Content-Type` is `application/json`.
  void reply(int status, std::string_view body, Headers headers = {});

  /// Starts a chunked response, which ends when the handler returns. The default `Content-Type` is `text/event-stream`.
  void start(int status, Headers headers = {});
  /// Both return false once the client has disconnected. `raw` writes `bytes` with no framing.
  bool chunk(std::string_view bytes);
  virtual bool raw(std::string_view bytes) = 0;
  /// Closes the connection now.
  virtual void drop() = 0;
  /// Both return early when the server is destroyed.
  virtual void pause(std::chrono::milliseconds duration) = 0;
  void hang() { pause(std::chrono::hours(1)); }

 protected:
  ~Responder() = default;
  bool chunked_ = false;
};

/// `good` is valid for 127.0.0.1, `localhost` and `service.test`.
enum class Certificate : std::uint8_t { none, good, wrong_host, unknown_authority, expired };

/// Listens on a free port of 127.0.0.1 until it is destroyed. With a certificate it accepts a TLS handshake, either as
/// the first bytes or, like a proxy tunnel, after a handler has replied to a `CONNECT`.
class HttpTestServer {
 public:
  /// Runs on the connection's own thread, so it must not use Catch2's assertions.
  using Handler = std::function<void(const ReceivedRequest&, Responder&)>;

  explicit HttpTestServer(Handler handler, Certificate certificate = Certificate::none);
  ~HttpTestServer();

  int port() const;
  /// The origin, such as `http://127.0.0.1:4711`, followed by `path`.
  std::string url(std::string_view path = "") const;

  /// Every request so far. Each is recorded before its handler runs.
  std::vector<ReceivedRequest> requests() const;
  /// The number of accepted connections.
  int connections() const;
  /// Closes every open connection, as a server does with idle ones.
  void drop_connections();

  /// The PEM certificate of the CA that signs this process's certificates, for use with `SSL_CERT_FILE`.
  static std::string authority();

 private:
  struct State;
  class Connection;
  std::unique_ptr<State> state_;
};

}  // namespace stepwell::test
