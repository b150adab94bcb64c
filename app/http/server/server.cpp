// Sockets and timeouts of the HTTP server.
#include "http/server/server.hpp"

#include <array>
#include <format>
#include <list>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/base/text.hpp>

#include "http/server/http_codec.hpp"

namespace stepwell::app::service {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr Duration linger_timeout = 2s;  // during shutdown, or while a rejected client is still sending
constexpr Duration idle_timeout_when_full = 1s;
constexpr Duration accept_retry_delay = 20ms;
/// A larger response body is sent apart from its head, to avoid a copy.
constexpr std::size_t max_copied_body_bytes = std::size_t{256} << 10;
/// Lower than the reserve that runs keep, so that clients are served while runs wait for file descriptors.
constexpr int reserved_descriptor_count = 3;

}  // namespace

struct Server::State {
  ServerOptions options;
  tcp::acceptor acceptor;
  tcp::endpoint endpoint;
  std::shared_ptr<Clock> clock;
  std::list<Connection> connections;
  AsyncConditionVariable connection_closed;

  void listen();
  Task<> accept_connections(RequestHandler& handler, std::stop_token stop);
  void close_idle_connections();
};

class Server::Connection {
  auto capture_error() { return asio::redirect_error(asio::use_awaitable, error_); }

 public:
  Connection(State& server, RequestHandler& handler, int descriptor)
      : server_(server),
        handler_(handler),
        socket_(server.acceptor.get_executor()),
        parser_(server.options.max_body_bytes,
                [&handler](const Request& head) { return handler.should_read_body(head); }) {
    socket_.assign(server.endpoint.protocol(), descriptor, error_);
    if (error_) ::close(descriptor);
    socket_.set_option(tcp::no_delay(true), error_);
  }

  Task<> serve_requests() {
    while (!has_failed() && !stop_.stop_requested()) {
      std::optional<Request> request;
      std::optional<Response> rejection;
      try {
        request = co_await read_request();
      } catch (const Error& error) {
        rejection = handler_.handle_error(error);
      }
      if (rejection) co_return co_await reject_request(*rejection);
      if (!request) co_return;

      const Response response = co_await handler_.handle_request(*request, stop_.get_token());
      const bool keep_alive = request->keep_alive && !response.stream && !stop_.stop_requested();
      const bool has_body = request->method != "HEAD";
      std::string bytes = format_response_head(response, keep_alive, request->supports_chunked);
      const bool has_large_body = has_body && response.body.size() > max_copied_body_bytes;
      if (has_body && !has_large_body) bytes += response.body;
      co_await send_with_timeout(bytes);
      if (has_large_body) co_await send_with_timeout(response.body);
      if (response.stream && has_body) co_await send_stream(*response.stream, request->supports_chunked);
      if (!keep_alive) co_return;
    }
  }

  /// Lets the current request complete within `linger_timeout`.
  void begin_shutdown() {
    stop_.request_stop();
    if (deadline_) set_timeout(reading_since_ && !parser_.has_partial_request() ? 0s : linger_timeout);
  }

  /// Closes the connection if it has been waiting for a request since before the monotonic `time`.
  void expire_if_idle_at(Time time) {
    if (reading_since_ && *reading_since_ < time) expire();
  }

 private:
  bool has_failed() const { return error_ || is_expired_; }

  void expire() {
    is_expired_ = true;
    error_code ignored;
    socket_.cancel(ignored);
  }

  void set_timeout(Duration timeout) {
    if (stop_.stop_requested()) timeout = std::min(timeout, linger_timeout);
    deadline_ = server_.clock->schedule_timer(timeout, [this] { expire(); });
  }

  void start_reading() {
    reading_since_ = server_.clock->get_monotonic_time();
    set_timeout(server_.options.io_timeout);
  }

  /// Returns nullopt if the client disconnected, or sent nothing within the timeout.
  Task<std::optional<Request>> read_request() {
    std::optional<Request> request = parser_.read_request();
    start_reading();
    while (!request && !has_failed()) {
      if (parser_.consume_continue_expectation()) co_await send_bytes("HTTP/1.1 100 Continue\r\n\r\n");
      if (has_failed()) break;
      const std::size_t size = co_await socket_.async_read_some(asio::buffer(buffer_), capture_error());
      // Idle time does not count against the request's timeout.
      if (size > 0 && !parser_.has_partial_request()) start_reading();
      parser_.feed({buffer_.data(), size});
      request = parser_.read_request();
    }
    reading_since_.reset();
    deadline_.reset();
    if (request) is_expired_ = false;
    if (is_expired_ && parser_.has_partial_request())
      throw Error("request_timeout", "the request did not arrive in time");
    co_return request;
  }

  Task<> send_bytes(std::string_view bytes) {
    while (!bytes.empty() && !has_failed()) {
      bytes.remove_prefix(co_await socket_.async_write_some(asio::buffer(bytes), capture_error()));
    }
  }

  Task<> send_with_timeout(std::string_view bytes) {
    set_timeout(server_.options.io_timeout * (1 + std::ssize(bytes) / (1 << 20)));
    co_await send_bytes(bytes);
    deadline_.reset();
  }

  /// Drains the socket after sending `response`: closing it with unread bytes sends a reset, which can discard the
  /// response.
  Task<> reject_request(const Response& response) {
    const bool is_sending = !std::exchange(is_expired_, false);
    error_.clear();
    reading_since_.reset();
    const std::string bytes = format_response_head(response, false, false) + response.body;
    co_await send_with_timeout(bytes);
    if (!is_sending || has_failed()) co_return;
    socket_.shutdown(tcp::socket::shutdown_send, error_);
    set_timeout(linger_timeout);
    while (!has_failed()) co_await socket_.async_read_some(asio::buffer(buffer_), capture_error());
  }

  Task<> send_stream(BodyStream& stream, bool is_chunked) {
    // The client sends nothing more, so a readable socket means that it has disconnected.
    socket_.async_wait(tcp::socket::wait_read, [stop = stop_](error_code) mutable { stop.request_stop(); });
    for (bool has_more = true; has_more && !has_failed();) {
      std::string chunk = co_await stream.read_chunk(stop_.get_token());
      has_more = !chunk.empty();
      if (is_chunked) chunk = encode_chunk(chunk);
      co_await send_with_timeout(chunk);
    }
  }

  State& server_;
  RequestHandler& handler_;
  tcp::socket socket_;
  RequestParser parser_;
  std::stop_source stop_;
  error_code error_;
  bool is_expired_ = false;
  Clock::Timer deadline_;
  std::optional<Time> reading_since_;
  std::array<char, 8192> buffer_;
};

void Server::State::listen() {
  error_code error;
  endpoint = {asio::ip::make_address(options.host == "localhost" ? "127.0.0.1" : options.host, error), options.port};
  if (error) throw Error("cannot_listen", quote(options.host) + " is not an IP address, such as 127.0.0.1 or 0.0.0.0");
  // Asio's own sockets would be inherited by child processes.
  const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) error.assign(errno, boost::system::system_category());
  if (!error) acceptor.assign(endpoint.protocol(), descriptor, error);
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  if (!error) endpoint = acceptor.local_endpoint(error);
  if (error) {
    throw Error("cannot_listen", std::format("cannot listen on {} port {}: {}; choose another --host or --port",
                                             options.host, options.port, error.message()));
  }
}

Task<> Server::State::accept_connections(RequestHandler& handler, std::stop_token stop) {
  error_code ignored;
  const std::stop_callback close(stop, [&] { acceptor.close(ignored); });
  while (!stop.stop_requested()) {
    co_await acceptor.async_wait(tcp::acceptor::wait_read, asio::redirect_error(asio::use_awaitable, ignored));
    if (stop.stop_requested()) break;
    const bool is_full =
        connections.size() >= options.max_connections || !has_spare_descriptors(reserved_descriptor_count);
    const int descriptor = is_full ? -1 : ::accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
    if (descriptor >= 0) {
      const auto connection = connections.emplace(connections.end(), *this, handler, descriptor);
      // An exception from a stream closes only its own connection.
      spawn(acceptor.get_executor(), connection->serve_requests(), [this, connection](const std::exception_ptr&) {
        connections.erase(connection);
        connection_closed.notify_all();
      });
    } else if (is_full || (errno != EAGAIN && errno != ECONNABORTED)) {
      // The connection or file descriptor limit is reached. The client waits in the backlog.
      close_idle_connections();
      const Clock::Timer retry_timer =
          clock->schedule_timer(accept_retry_delay, [this] { connection_closed.notify_all(); });
      co_await connection_closed.wait(stop);
    }
  }
}

void Server::State::close_idle_connections() {
  const Time time = clock->get_monotonic_time() - idle_timeout_when_full;
  for (Connection& connection : connections) connection.expire_if_idle_at(time);
}

Server::Server(const Executor& executor, ServerOptions options)
    : state_(new State{std::move(options), tcp::acceptor(executor), {}, make_real_clock(executor)}) {
  state_->listen();
}

Server::~Server() = default;

std::string Server::get_url() const {
  const asio::ip::address address = state_->endpoint.address();
  const std::string host = address.is_unspecified() ? "localhost" : address.to_string();
  return std::format("http://{}:{}", host.contains(':') ? '[' + host + ']' : host, state_->endpoint.port());
}

bool Server::is_loopback() const { return state_->endpoint.address().is_loopback(); }

Task<> Server::serve(RequestHandler& handler, std::stop_token stop) {
  co_await state_->accept_connections(handler, stop);
  for (Connection& connection : state_->connections) connection.begin_shutdown();
  while (!state_->connections.empty()) co_await state_->connection_closed.wait();
}

}  // namespace stepwell::app::service
