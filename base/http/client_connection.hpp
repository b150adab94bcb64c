#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <stepwell/base/file.hpp>

#include "http/head.hpp"
#include "http/response_parser.hpp"

namespace stepwell::http {

namespace asio = boost::asio;
using SteadyClock = std::chrono::steady_clock;

/// A socket with its deadline. An operation leaves its outcome in `error`; a deadline or a stop closes the socket.
class ClientConnection : public std::enable_shared_from_this<ClientConnection> {
  static constexpr std::size_t initial_buffer_bytes = std::size_t{1} << 10;  // it grows whenever a read fills it
  static constexpr std::size_t tls_record_bytes = std::size_t{16} << 10;
  static constexpr Duration drain_timeout{50};

  auto capture_error() { return asio::redirect_error(asio::use_awaitable, error); }

 public:
  explicit ClientConnection(const Executor& executor)
      : socket_(executor), deadline_(executor), resolve_timer_(executor) {}

  boost::system::error_code error;
  std::optional<Failure::Kind> aborted;
  bool has_received_bytes = false;  ///< of the current response
  bool is_poolable = false;
  SteadyClock::time_point idle_since;

  bool has_failed() const { return error || aborted; }

  void abort(Failure::Kind reason) {
    if (!aborted) aborted = reason;
    boost::system::error_code ignored;
    socket_.close(ignored);
    resolve_timer_.cancel();
  }

  /// Asio makes a system call only for the earliest of all deadlines, which under load a new one seldom is.
  void abort_at(SteadyClock::time_point time, Failure::Kind reason) {
    deadline_.expires_at(time);
    deadline_.async_wait([weak = weak_from_this(), time, reason](boost::system::error_code cancelled) {
      const auto self = cancelled ? nullptr : weak.lock();
      if (self && self->deadline_.expiry() == time) self->abort(reason);
    });
  }

  void mark_idle() {
    deadline_.expires_at(SteadyClock::time_point::max());
    idle_since = SteadyClock::now();
    has_received_bytes = false;
  }

  /// Returns false if the server has closed this idle connection, or sent unsolicited bytes.
  bool is_idle_and_open() {
    char byte = 0;
    return ::recv(socket_.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
  }

  Task<> connect(const Url& url) {
    std::vector<asio::ip::tcp::endpoint> endpoints{{asio::ip::make_address(url->host, error), url->port}};
    if (error) endpoints = co_await resolve_host(url);
    for (const asio::ip::tcp::endpoint& endpoint : endpoints) {
      if (aborted) break;
      socket_.close(error);
      // Asio's own sockets would be inherited by child processes.
      const int handle = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
      if (handle < 0) {
        error.assign(errno, boost::system::system_category());
        continue;
      }
      // The kernel assigns the lowest free descriptor, so idle connections use at most half of the limit.
      is_poolable = static_cast<std::size_t>(handle) < get_descriptor_limit() / 2;
      socket_.assign(endpoint.protocol(), handle, error);
      co_await socket_.async_connect(endpoint, capture_error());
      if (!error) break;
    }
    if (!has_failed()) socket_.set_option(asio::ip::tcp::no_delay(true), error);
    if (!has_failed()) socket_.non_blocking(true, error);
  }

  Task<> start_tls(asio::ssl::context& context, const std::string& host) {
    SSL* ssl = tls_.emplace(socket_, context).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
      SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
      if (SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.c_str()) != 1) {
        abort(Failure::Kind::no_connection);
      }
    }
    return tls_->async_handshake(asio::ssl::stream_base::client, capture_error());
  }

  /// Returns the reason why certificate verification failed, or null.
  const char* get_certificate_error() {
    const long verify_result = tls_ ? SSL_get_verify_result(tls_->native_handle()) : X509_V_OK;
    return verify_result == X509_V_OK ? nullptr : X509_verify_cert_error_string(verify_result);
  }

  /// Sends `request` and reads its response into `parser`. Returns true if the connection is reusable.
  Task<bool> exchange_messages(const Request& request, const std::optional<Url>& proxy, bool tunnel,
                               std::optional<ResponseParser>& parser) {
    const bool skips_body = tunnel || request.method == "HEAD";
    parser.emplace(request, skips_body);
    co_await write_request(request, proxy, tunnel);
    // A server may reject a request and close before reading all of it. Its response must still be read.
    const bool written = !error;
    error.clear();

    std::size_t buffered_bytes = 0;
    for (bool is_draining = false; !parser->is_done() && !has_failed();) {
      if (parser->is_body_abandoned && !std::exchange(is_draining, true))
        abort_at(SteadyClock::now() + drain_timeout, Failure::Kind::timed_out);
      buffered_bytes += co_await read_bytes(buffered_bytes);
      if (buffered_bytes == buffer_.size()) buffer_.resize(std::min(4 * buffered_bytes, max_header_bytes));
      has_received_bytes = has_received_bytes || buffered_bytes > 0;
      if (error == asio::error::eof && !aborted && parser->is_header_done()) parser->put_eof(error);
      if (!has_failed()) buffered_bytes = parse_buffer(buffered_bytes, parser, request, skips_body);
    }
    co_return written && !has_failed() && buffered_bytes == 0 && parser->keep_alive();
  }

 private:
  /// DNS resolution cannot be cancelled, so this waits on a timer that its completion or `abort` cancels.
  Task<std::vector<asio::ip::tcp::endpoint>> resolve_host(const Url& url) {
    const auto found = std::make_shared<std::pair<boost::system::error_code, std::vector<asio::ip::tcp::endpoint>>>();
    asio::ip::tcp::resolver resolver(socket_.get_executor());
    resolver.async_resolve(url->host, std::to_string(url->port), asio::ip::tcp::resolver::numeric_service,
                           [found, weak = weak_from_this()](boost::system::error_code failure, const auto& endpoints) {
                             *found = {failure, {endpoints.begin(), endpoints.end()}};
                             if (const auto self = weak.lock()) self->resolve_timer_.cancel();
                           });
    resolve_timer_.expires_at(SteadyClock::time_point::max());
    co_await resolve_timer_.async_wait(capture_error());
    error = found->first;
    co_return std::move(found->second);
  }

  Task<> write_request(const Request& request, const std::optional<Url>& proxy, bool tunnel) {
    const std::string generated_body = request.make_body && !tunnel ? request.make_body() : std::string();
    std::string_view body = request.make_body || tunnel ? generated_body : request.body;
    std::string head =
        tunnel ? format_tunnel_head(request.url, *proxy) : format_request_head(request, proxy, body.size());
    if (tls_) {
      // Each TLS record is a write, and by itself Asio would fill only half of the first.
      const std::string_view start = body.substr(0, tls_record_bytes - std::min(head.size(), tls_record_bytes));
      head += start;
      body.remove_prefix(start.size());
    }
    std::array<asio::const_buffer, 2> parts{asio::buffer(head), asio::buffer(body)};
    if (tls_) {
      co_await asio::async_write(*tls_, parts, capture_error());
      co_return;
    }
    // The socket nearly always accepts everything, and then the body is freed before another request is built.
    const std::size_t sent = socket_.write_some(parts, error);
    if (error == asio::error::would_block) error.clear();
    if (error || sent == head.size() + body.size()) co_return;
    parts[0] += sent;
    parts[1] += sent - std::min(sent, head.size());
    co_await asio::async_write(socket_, parts, capture_error());
  }

  Task<std::size_t> read_bytes(std::size_t buffered_bytes) {
    const auto space = asio::buffer(buffer_) + buffered_bytes;
    if (tls_) return tls_->async_read_some(space, capture_error());
    return socket_.async_read_some(space, capture_error());
  }

  /// Feeds the buffer to `parser`, and returns the number of unconsumed bytes.
  std::size_t parse_buffer(std::size_t buffered_bytes, std::optional<ResponseParser>& parser, const Request& request,
                           bool skips_body) {
    std::size_t used = 0;
    while (used < buffered_bytes && !error && !parser->is_done()) {
      used += parser->put(asio::const_buffer(buffer_.data() + used, buffered_bytes - used), error);
      if (parser->is_done() && parser->response.status / 100 == 1) parser.emplace(request, skips_body);
    }
    if (error == boost::beast::http::error::need_more) error.clear();
    if (buffered_bytes - used == max_header_bytes) error = boost::beast::http::error::header_limit;
    std::memmove(buffer_.data(), buffer_.data() + used, buffered_bytes - used);
    return buffered_bytes - used;
  }

  asio::ip::tcp::socket socket_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
  asio::steady_timer deadline_;
  asio::steady_timer resolve_timer_;
  std::vector<char> buffer_ = std::vector<char>(initial_buffer_bytes);
};

}  // namespace stepwell::http
