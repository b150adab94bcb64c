// The HTTP client: connection pools, and the life of one request.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include <stepwell/base/error.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/base/http.hpp>

#include "http/client_connection.hpp"
#include "http/head.hpp"

namespace stepwell::http {
namespace {

namespace beast = boost::beast;
using Kind = Failure::Kind;

constexpr std::size_t max_idle_connections = 256;  // for each origin
constexpr std::chrono::seconds max_idle_time{60};
constexpr std::chrono::seconds max_unchecked_idle_time{1};
constexpr int reserved_descriptor_count = 8;

/// The proxy and the idle connections of one origin, the most recently used last.
struct ConnectionPool {
  std::optional<Url> proxy;
  std::deque<std::shared_ptr<ClientConnection>> idle;

  std::shared_ptr<ClientConnection> acquire_connection(SteadyClock::time_point now, bool is_repeatable) {
    while (!idle.empty() && now - idle.front()->idle_since > max_idle_time) idle.pop_front();
    while (!idle.empty()) {
      auto connection = std::move(idle.back());
      idle.pop_back();
      // The check costs a system call, so skip it if a closed connection is unlikely and the request can be resent.
      if ((is_repeatable && now - connection->idle_since < max_unchecked_idle_time) || connection->is_idle_and_open())
        return connection;
    }
    return nullptr;
  }

  void release_connection(std::shared_ptr<ClientConnection> connection) {
    connection->mark_idle();
    if (idle.size() == max_idle_connections) idle.pop_front();
    idle.push_back(std::move(connection));
  }
};

/// For a request that was stopped or timed out.
Failure make_interruption_failure(Kind kind, const Request& request, bool sent) {
  const std::string what =
      kind == Kind::stopped ? "was stopped" : "timed out after " + format_duration(request.timeout);
  return {kind, sent, "the request to " + request.url->origin + " " + what};
}

Failure make_descriptor_failure(const Request& request, bool sent) {
  return {Kind::no_connection, sent, "cannot connect to " + request.url->origin + ": too many open files", true};
}

Failure make_connect_failure(ClientConnection& connection, const Request& request, const ConnectionPool& pool,
                             int proxy_status, bool sent) {
  if (connection.aborted && connection.aborted != Kind::no_connection) {
    return make_interruption_failure(*connection.aborted, request, sent);
  }
  if (const char* certificate_error = connection.get_certificate_error()) {
    return {Kind::certificate, sent,
            "the certificate of " + request.url->origin + " is not trusted: " + certificate_error};
  }
  std::string reason = connection.error.message();
  if (connection.aborted) reason = "no response in " + format_duration(request.connect_timeout);
  if (proxy_status != 0) reason = "it responded with status " + std::to_string(proxy_status);
  const std::string route = pool.proxy ? " through the proxy " + (*pool.proxy)->origin : "";
  return {Kind::no_connection, sent, "cannot connect to " + request.url->origin + route + ": " + reason};
}

Failure make_exchange_failure(const ClientConnection& connection, const Request& request) {
  if (connection.aborted) return make_interruption_failure(*connection.aborted, request, true);
  const std::string response = "the response from " + request.url->origin;
  if (connection.error == beast::http::error::body_limit) {
    return {Kind::too_large, true, response + " is over " + std::to_string(request.max_response_bytes) + " bytes"};
  }
  const char* what = connection.has_received_bytes ? " is broken: " : " was not received: ";
  const bool closed = connection.error == asio::error::eof || connection.error == beast::http::error::partial_message;
  return {Kind::broken, true, response + what + (closed ? "the connection was closed" : connection.error.message())};
}

}  // namespace

struct Client::State {
  Executor executor;
  std::optional<asio::ssl::context> tls;
  std::unordered_map<std::string, ConnectionPool> pools;

  /// Made on first use, because loading the trusted certificates takes tens of milliseconds.
  asio::ssl::context& get_tls_context() {
    if (!tls) {
      tls.emplace(asio::ssl::context::tls_client);
      SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
      SSL_CTX_set_verify(tls->native_handle(), SSL_VERIFY_PEER, nullptr);
      SSL_CTX_set_default_verify_paths(tls->native_handle());
    }
    return *tls;
  }

  ConnectionPool& get_pool(const Url& url) {
    if (const auto known = pools.find(url->origin); known != pools.end()) return known->second;
    return pools.emplace(url->origin, ConnectionPool{.proxy = find_proxy(url)}).first->second;
  }

  /// Returns the status with which a proxy rejected the tunnel, or 0.
  Task<int> open_connection(ClientConnection& connection, const Request& request, const ConnectionPool& pool,
                            SteadyClock::time_point deadline) {
    const auto connect_deadline = SteadyClock::now() + request.connect_timeout;
    connection.abort_at(std::min(connect_deadline, deadline),
                        connect_deadline < deadline ? Kind::no_connection : Kind::timed_out);
    const Url& first_hop = pool.proxy ? *pool.proxy : request.url;
    co_await connection.connect(first_hop);

    if (!connection.has_failed() && request.url->secure && pool.proxy) {
      std::optional<ResponseParser> parser;
      co_await connection.exchange_messages(request, pool.proxy, true, parser);
      const int status = parser->response.status;
      if (!connection.has_failed() && status / 100 != 2) co_return status;
      connection.has_received_bytes = false;
    }
    if (!connection.has_failed() && request.url->secure)
      co_await connection.start_tls(get_tls_context(), request.url->host);
    co_return 0;
  }

  static Task<Result> send(std::shared_ptr<State> self, const Request& request, std::stop_token stop) {
    ConnectionPool* pool = nullptr;
    try {
      pool = &self->get_pool(request.url);
      validate_request_head(request);
    } catch (const Error& error) {
      co_return Failure{Kind::invalid, false, error.what()};
    }

    const auto now = SteadyClock::now();
    const auto deadline = now + request.timeout;
    for (bool sent = false;; sent = true) {
      if (stop.stop_requested()) co_return make_interruption_failure(Kind::stopped, request, sent);
      std::shared_ptr<ClientConnection> connection =
          sent ? nullptr : pool->acquire_connection(now, request.is_repeatable);
      const bool reused = connection != nullptr;
      if (!reused) connection = std::make_shared<ClientConnection>(self->executor);
      const std::stop_callback on_stop(stop, [target = connection.get()] { target->abort(Kind::stopped); });

      if (!reused) {
        if (!has_spare_descriptors(reserved_descriptor_count)) co_return make_descriptor_failure(request, sent);
        const int proxy_status = co_await self->open_connection(*connection, request, *pool, deadline);
        if (connection->error == asio::error::no_descriptors) co_return make_descriptor_failure(request, sent);
        if (connection->has_failed() || proxy_status != 0) {
          co_return make_connect_failure(*connection, request, *pool, proxy_status, sent);
        }
      }
      connection->abort_at(deadline, Kind::timed_out);
      std::optional<ResponseParser> parser;
      const bool reusable = co_await connection->exchange_messages(request, pool->proxy, false, parser);
      if (reusable && connection->is_poolable) pool->release_connection(connection);
      if (parser->is_done() || parser->is_body_abandoned) co_return parser->take_result();

      const bool stale = reused && !connection->has_received_bytes && !connection->aborted;
      if (!stale || !request.is_repeatable) co_return make_exchange_failure(*connection, request);
    }
  }
};

Client::Client(Executor executor) : state_(std::make_shared<State>(State{.executor = std::move(executor)})) {}

Task<Result> Client::send(const Request& request, std::stop_token stop) {
  return State::send(state_, request, std::move(stop));
}

}  // namespace stepwell::http
