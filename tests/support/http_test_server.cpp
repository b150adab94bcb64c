#include "http_test_server.hpp"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

namespace stepwell::test {
namespace {

struct TlsIdentity {
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
};

/// Issues a certificate with one extension. It is self-signed if `issuer` is null.
TlsIdentity issue_certificate(const char* name, int extension, const char* value, const TlsIdentity* issuer,
                              long validity_days = 1) {
  constexpr long seconds_per_day = 86'400;
  TlsIdentity identity;
  X509* certificate = identity.certificate.get();
  const TlsIdentity& signer = issuer != nullptr ? *issuer : identity;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * seconds_per_day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), validity_days * seconds_per_day);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, identity.key.get());
  X509_EXTENSION* encoded = X509V3_EXT_conf_nid(nullptr, nullptr, extension, value);
  X509_add_ext(certificate, encoded, -1);
  X509_EXTENSION_free(encoded);
  if (X509_sign(certificate, signer.key.get(), EVP_sha256()) == 0) {
    throw std::runtime_error("cannot sign the test certificate");
  }
  return identity;
}

const TlsIdentity& get_trusted_authority() {
  static const TlsIdentity authority =
      issue_certificate("Test authority", NID_basic_constraints, "critical,CA:TRUE", nullptr);
  return authority;
}

std::shared_ptr<SSL_CTX> make_tls_context(Certificate kind) {
  if (kind == Certificate::none) return nullptr;
  const TlsIdentity untrusted_authority =
      issue_certificate("Unknown authority", NID_basic_constraints, "critical,CA:TRUE", nullptr);
  const char* subject_alt_names =
      kind == Certificate::wrong_host ? "DNS:other.test" : "IP:127.0.0.1,DNS:localhost,DNS:service.test";
  const TlsIdentity* issuer = kind == Certificate::unknown_authority ? &untrusted_authority : &get_trusted_authority();
  const TlsIdentity server_identity = issue_certificate("Test server", NID_subject_alt_name, subject_alt_names, issuer,
                                                        kind == Certificate::expired ? -1 : 1);
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate(context.get(), server_identity.certificate.get());
  SSL_CTX_use_PrivateKey(context.get(), server_identity.key.get());
  return context;
}

std::string format_response_head(int status, const Responder::Headers& headers) {
  std::string text = "HTTP/1.1 " + std::to_string(status) + " Status\r\n";
  for (const auto& [name, value] : headers) text.append(name).append(": ").append(value).append("\r\n");
  return text + "\r\n";
}

ReceivedRequest parse_request_head(const std::string& text) {
  ReceivedRequest request;
  std::istringstream lines(text);
  std::string name;
  std::string value;
  std::getline(lines >> request.method >> request.target, value);
  while (std::getline(lines >> std::ws, name, ':') && std::getline(lines, value, '\r')) {
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    request.headers[name] = value.erase(0, value.find_first_not_of(' '));
  }
  return request;
}

}  // namespace

void Responder::reply(int status, std::string_view body, Headers headers) {
  headers.emplace("Content-Type", "application/json");
  headers.emplace("Content-Length", std::to_string(body.size()));
  raw(format_response_head(status, headers).append(body));
}

void Responder::start(int status, Headers headers) {
  headers.emplace("Content-Type", "text/event-stream");
  headers.emplace("Transfer-Encoding", "chunked");
  chunked_ = raw(format_response_head(status, headers));
}

bool Responder::chunk(std::string_view bytes) {
  std::ostringstream framed;
  framed << std::hex << bytes.size() << "\r\n" << bytes << "\r\n";
  return bytes.empty() || raw(framed.str());
}

struct HttpTestServer::State {
  Handler handler;
  std::shared_ptr<SSL_CTX> tls;
  int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port = 0;
  std::thread acceptor;

  std::mutex mutex;  // guards the members below
  std::condition_variable closed_condition;
  bool is_closed = false;
  std::set<int> sockets;
  std::vector<std::thread> threads;
  std::vector<ReceivedRequest> requests;

  void accept_connections();
};

class HttpTestServer::Connection final : public Responder {
 public:
  Connection(State& server, int socket) : server_(server), socket_(socket) {}

  void serve_requests() {
    while (const auto request = read_request()) {
      {
        const std::lock_guard lock(server_.mutex);
        server_.requests.push_back(*request);
      }
      has_responded_ = chunked_ = false;
      server_.handler(*request, *this);
      if (chunked_) raw("0\r\n\r\n");
      if (!has_responded_ || is_dropped_) break;
    }
    const std::lock_guard lock(server_.mutex);
    server_.sockets.erase(socket_);
    ::close(socket_);
  }

  bool raw(std::string_view bytes) override {
    has_responded_ = true;
    while (!bytes.empty()) {
      const auto size = static_cast<int>(bytes.size());
      const ssize_t written_bytes =
          tls_ ? SSL_write(tls_.get(), bytes.data(), size) : ::write(socket_, bytes.data(), size);
      if (written_bytes <= 0) return false;
      bytes.remove_prefix(written_bytes);
    }
    return true;
  }

  void drop() override {
    is_dropped_ = true;
    ::shutdown(socket_, SHUT_RDWR);
  }

  void pause(std::chrono::milliseconds duration) override {
    std::unique_lock lock(server_.mutex);
    server_.closed_condition.wait_for(lock, duration, [this] { return server_.is_closed; });
  }

 private:
  bool read_more() {
    constexpr char tls_handshake_type = 0x16;
    if (char first = 0;
        server_.tls && !tls_ && ::recv(socket_, &first, 1, MSG_PEEK) == 1 && first == tls_handshake_type) {
      tls_.reset(SSL_new(server_.tls.get()), SSL_free);
      SSL_set_fd(tls_.get(), socket_);
      if (SSL_accept(tls_.get()) != 1) return false;
    }
    char bytes[16384];
    const ssize_t size = tls_ ? SSL_read(tls_.get(), bytes, sizeof bytes) : ::read(socket_, bytes, sizeof bytes);
    if (size > 0) input_.append(bytes, size);
    return size > 0;
  }

  std::optional<ReceivedRequest> read_request() {
    std::size_t end = 0;
    while ((end = input_.find("\r\n\r\n")) == std::string::npos) {
      if (!read_more()) return std::nullopt;
    }
    ReceivedRequest request = parse_request_head(input_.substr(0, end + 2));
    input_.erase(0, end + 4);
    const std::size_t length = std::stoul("0" + request.header("content-length"));
    while (input_.size() < length) {
      if (!read_more()) return std::nullopt;
    }
    request.body = input_.substr(0, length);
    input_.erase(0, length);
    if (const char* name = tls_ ? SSL_get_servername(tls_.get(), TLSEXT_NAMETYPE_host_name) : nullptr) {
      request.server_name = name;
    }
    return request;
  }

  State& server_;
  int socket_;
  std::shared_ptr<SSL> tls_;
  std::string input_;
  bool has_responded_ = false;
  bool is_dropped_ = false;
};

void HttpTestServer::State::accept_connections() {
  // Connection threads inherit this mask, so a write to a disconnected client fails without SIGPIPE.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  for (int socket = 0; (socket = ::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int enabled = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    const std::lock_guard lock(mutex);
    sockets.insert(socket);
    threads.emplace_back([this, socket] { Connection(*this, socket).serve_requests(); });
  }
}

HttpTestServer::HttpTestServer(Handler handler, Certificate certificate) : state_(std::make_unique<State>()) {
  state_->handler = std::move(handler);
  state_->tls = make_tls_context(certificate);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  if (::bind(state_->listener, generic_address, size) != 0 || ::listen(state_->listener, SOMAXCONN) != 0 ||
      ::getsockname(state_->listener, generic_address, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  state_->port = ntohs(address.sin_port);
  state_->acceptor = std::thread([this] { state_->accept_connections(); });
}

HttpTestServer::~HttpTestServer() {
  ::shutdown(state_->listener, SHUT_RDWR);
  state_->acceptor.join();
  ::close(state_->listener);
  drop_connections();
  {
    const std::lock_guard lock(state_->mutex);
    state_->is_closed = true;
  }
  state_->closed_condition.notify_all();
  for (std::thread& thread : state_->threads) thread.join();
}

int HttpTestServer::port() const { return state_->port; }

std::string HttpTestServer::url(std::string_view path) const {
  return (state_->tls ? "https://127.0.0.1:" : "http://127.0.0.1:") + std::to_string(port()).append(path);
}

std::vector<ReceivedRequest> HttpTestServer::requests() const {
  const std::lock_guard lock(state_->mutex);
  return state_->requests;
}

int HttpTestServer::connections() const {
  const std::lock_guard lock(state_->mutex);
  return static_cast<int>(state_->threads.size());
}

void HttpTestServer::drop_connections() {
  const std::lock_guard lock(state_->mutex);
  for (const int socket : state_->sockets) ::shutdown(socket, SHUT_RDWR);
}

std::string HttpTestServer::authority() {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(memory.get(), get_trusted_authority().certificate.get());
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace stepwell::test
