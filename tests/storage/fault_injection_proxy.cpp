#include "fault_injection_proxy.hpp"

#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace stepwell::test {
namespace {

// Two messages of PostgreSQL's protocol: the client's last of a request, and the server's last of its answer.
constexpr std::string_view sync_message("S\0\0\0\4", 5);
constexpr std::string_view ready_message("Z\0\0\0\5I", 6);

sockaddr_in make_loopback_address(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// Sockets that it accepts inherit the option.
int create_nodelay_socket() {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return descriptor;
}

/// Empty at the end.
std::string receive_some(int descriptor) {
  std::array<char, 65536> bytes;
  const ssize_t count = recv(descriptor, bytes.data(), bytes.size(), 0);
  return {bytes.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

void send_all(int descriptor, std::string_view bytes) { send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

void await_commit(int server) {
  for (std::string response; !response.ends_with(ready_message);) {
    const std::string more = receive_some(server);
    if (more.empty()) return;
    response += more;
  }
}

}  // namespace

FaultInjectionProxy::FaultInjectionProxy(const std::string& url) : url_(url), listener_(create_nodelay_socket()) {
  const std::string host = "127.0.0.1:";
  if (!url.contains(host)) throw std::runtime_error("the test cluster must be at 127.0.0.1:PORT");
  const std::size_t port_at = url.find(host) + host.size();
  std::size_t digits = 0;
  server_port_ = std::stoi(url.substr(port_at), &digits);

  sockaddr_in address = make_loopback_address(0);
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, any, size) != 0 || listen(listener_, 64) != 0 || getsockname(listener_, any, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  url_.replace(port_at, digits, std::to_string(ntohs(address.sin_port)));
  acceptor_ = std::jthread([this] { run_accept_loop(); });
}

FaultInjectionProxy::~FaultInjectionProxy() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  close(listener_);
  set_down(true);
  for (SocketPair& pair : pairs_) {
    pair.thread.join();
    close(pair.client);
    close(pair.server);
  }
}

void FaultInjectionProxy::schedule_fault(NetworkFault fault, const std::string& marker, int skip_count) {
  const std::lock_guard lock(mutex_);
  scheduled_fault_ = fault;
  marker_ = marker;
  skip_count_ = skip_count;
}

void FaultInjectionProxy::deliver_held() {
  const std::lock_guard lock(mutex_);
  send_all(held_request_.first, held_request_.second);
  await_commit(held_request_.first);
}

void FaultInjectionProxy::set_down(bool down) {
  const std::lock_guard lock(mutex_);
  down_ = down;
  if (!down) return;
  for (const SocketPair& pair : pairs_) {
    shutdown(pair.client, SHUT_RDWR);
    if (pair.server != held_request_.first) shutdown(pair.server, SHUT_RDWR);
  }
}

void FaultInjectionProxy::run_accept_loop() {
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const std::lock_guard lock(mutex_);
    const int server = create_nodelay_socket();
    const sockaddr_in address = make_loopback_address(server_port_);
    if (down_ || connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      close(client);
      close(server);
      continue;
    }
    SocketPair& pair = pairs_.emplace_back(SocketPair{client, server});
    pair.thread = std::jthread([this, &pair] { relay(pair); });
  }
}

void FaultInjectionProxy::relay(const SocketPair& pair) {
  std::array<pollfd, 2> descriptors{{{pair.client, POLLIN, 0}, {pair.server, POLLIN, 0}}};
  for (int since_marker = -1; poll(descriptors.data(), descriptors.size(), -1) > 0;) {
    const bool from_client = descriptors[0].revents != 0;
    const std::string bytes = receive_some(from_client ? pair.client : pair.server);
    if (bytes.empty()) break;
    if (const auto fault = from_client ? match_scheduled_fault(bytes, since_marker) : std::nullopt)
      return inject_fault(*fault, pair, bytes);
    send_all(from_client ? pair.server : pair.client, bytes);
  }
  shutdown(pair.client, SHUT_RDWR);
  shutdown(pair.server, SHUT_RDWR);
}

/// A small request comes in one piece.
std::optional<FaultInjectionProxy::NetworkFault> FaultInjectionProxy::match_scheduled_fault(const std::string& request,
                                                                                            int& since_marker) {
  const std::lock_guard lock(mutex_);
  if (!scheduled_fault_ || !request.ends_with(sync_message)) return std::nullopt;
  if (since_marker < 0 && !request.contains(marker_)) return std::nullopt;
  if (++since_marker < skip_count_) return std::nullopt;
  return std::exchange(scheduled_fault_, std::nullopt);
}

void FaultInjectionProxy::inject_fault(NetworkFault fault, const SocketPair& pair, const std::string& request) {
  if (fault == NetworkFault::lose_response) {
    send_all(pair.server, request);
    await_commit(pair.server);
  } else if (fault == NetworkFault::lose_sync) {
    send_all(pair.server, request.substr(0, request.size() - sync_message.size()));
  } else if (fault == NetworkFault::hold_request) {
    const std::lock_guard lock(mutex_);
    held_request_ = {pair.server, request};
  }
  if (fault == NetworkFault::lose_request || fault == NetworkFault::lose_response) shutdown(pair.server, SHUT_RDWR);
  ++fault_count_;
  shutdown(pair.client, SHUT_RDWR);
}

}  // namespace stepwell::test
