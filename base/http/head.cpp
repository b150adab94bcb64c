#include "http/head.hpp"

#include <algorithm>

#include <strings.h>

#include <stepwell/base/error.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::http {
namespace {

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("-!#$%&'*+.^_`|~").contains(c);
  });
}

void validate_header(std::string_view name, std::string_view value) {
  if (!is_token(name)) throw Error("invalid_request", "a header's name has a character that is not allowed");
  if (std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; })) {
    throw Error("invalid_request", "the header " + quote(name) + " holds a line break or another control character");
  }
  if (equals_ignoring_case(name, "Content-Length") || equals_ignoring_case(name, "Transfer-Encoding")) {
    throw Error("invalid_request", "the header " + quote(name) + " cannot be set");
  }
}

void append_header(std::string& head, std::string_view name, std::string_view value) {
  head.append(name).append(": ").append(value).append("\r\n");
}

void append_proxy_credentials(std::string& head, const Url& proxy) {
  if (!proxy->credentials.empty()) append_header(head, "Proxy-Authorization", proxy->credentials);
}

}  // namespace

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (equals_ignoring_case(key, name)) return value;
  }
  return std::nullopt;
}

void validate_request_head(const Request& request) {
  if (!is_token(request.method)) throw Error("invalid_request", quote(request.method) + " is not an HTTP method");
  for (const auto& [name, value] : request.headers) validate_header(name, value);
}

std::string format_request_head(const Request& request, const std::optional<Url>& proxy, std::size_t body_size) {
  const Url& url = request.url;
  const bool forwarded = proxy && !url->secure;

  std::string head;
  head.reserve(512);
  head.append(request.method).push_back(' ');
  if (forwarded) head += url->origin;
  head.append(url->target).append(" HTTP/1.1\r\n");

  const auto add_default = [&](std::string_view name, std::string_view value) {
    if (!value.empty() && !find_header(request.headers, name)) append_header(head, name, value);
  };
  add_default("Host", url->authority);
  add_default("User-Agent", "stepwell");
  add_default("Authorization", url->credentials);
  if (forwarded) append_proxy_credentials(head, *proxy);
  for (const auto& [name, value] : request.headers) append_header(head, name, value);
  if (body_size > 0 || (request.method != "GET" && request.method != "HEAD")) {
    append_header(head, "Content-Length", std::to_string(body_size));
  }
  head += "\r\n";
  return head;
}

std::string format_tunnel_head(const Url& url, const Url& proxy) {
  const bool is_ipv6 = url->authority.starts_with('[');
  const std::string authority = (is_ipv6 ? "[" + url->host + "]" : url->host) + ":" + std::to_string(url->port);
  std::string head = "CONNECT " + authority + " HTTP/1.1\r\n";
  append_header(head, "Host", authority);
  append_proxy_credentials(head, proxy);
  return head + "\r\n";
}

}  // namespace stepwell::http
