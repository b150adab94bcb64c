#pragma once

#include <cstdint>

#include "http/server/http_message.hpp"

namespace stepwell::app::service {

struct ServerOptions {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;  ///< 0 selects a free port
  std::size_t max_body_bytes = 0;
  std::size_t max_connections = 0;  ///< further clients wait in the backlog
  Duration io_timeout{0};           ///< to receive a whole request, or to send each MiB of a response
};

/// An HTTP/1.1 server. Use it, and request its stop, on one serial executor.
class Server {
 public:
  /// Binds and listens. Throws `cannot_listen`.
  Server(const Executor& executor, ServerOptions options);
  ~Server();

  /// Such as `http://127.0.0.1:7420`.
  std::string get_url() const;
  bool is_loopback() const;

  /// After a stop request it accepts no connection, and completes once the requests in progress have responses.
  Task<> serve(RequestHandler& handler, std::stop_token stop);

 private:
  class Connection;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stepwell::app::service
