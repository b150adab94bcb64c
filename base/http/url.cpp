// URLs, and the proxy for each.
#include <algorithm>
#include <charconv>
#include <cstdlib>

#include <arpa/inet.h>
#include <boost/url/grammar/ci_string.hpp>
#include <boost/url/parse.hpp>
#include <openssl/evp.h>

#include <stepwell/base/error.hpp>
#include <stepwell/base/http.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::http {
namespace {

namespace urls = boost::urls;

std::string to_lowercase(std::string text) {
  for (char& c : text) c = urls::grammar::to_lower(c);
  return text;
}

std::string encode_basic_credentials(const std::string& pair) {
  std::string encoded((pair.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()), reinterpret_cast<const unsigned char*>(pair.data()),
                  static_cast<int>(pair.size()));
  return "Basic " + encoded;
}

std::string_view get_proxy_variable(const char* name, const char* uppercase_name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') value = std::getenv(uppercase_name);
  return value != nullptr ? trim(value) : "";
}

/// The 4 or 16 bytes of an IP address; empty for anything else.
std::string parse_ip_address(const std::string& host) {
  const bool is_ipv6 = host.contains(':');
  std::string bytes(is_ipv6 ? 16 : 4, '\0');
  return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) == 1 ? bytes : "";
}

/// Whether an address is `network`, or within it if that ends in `/BITS`.
bool is_in_network(const std::string& address, std::string_view network) {
  const std::size_t slash = network.find('/');
  const std::string base = parse_ip_address(std::string(network.substr(0, slash)));
  std::size_t bits = base.size() * 8;
  if (slash != std::string_view::npos)
    std::from_chars(network.data() + slash + 1, network.data() + network.size(), bits);
  if (base.size() != address.size() || bits > base.size() * 8) return false;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (((address[bit / 8] ^ base[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

/// Whether one entry of `no_proxy` covers a URL.
bool matches_no_proxy_entry(std::string_view entry, const Url& url) {
  if (entry == "*") return true;
  const std::string port = ":" + std::to_string(url->port);
  if (entry.ends_with(port) && parse_ip_address(std::string(entry)).empty()) entry.remove_suffix(port.size());
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  if (const std::string address = parse_ip_address(url->host); !address.empty()) return is_in_network(address, entry);
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  return !entry.empty() && ("." + url->host).ends_with("." + std::string(entry));
}

bool bypasses_proxy(const Url& url) {
  const std::string list =
      "localhost,127.0.0.0/8,0.0.0.0,::1," + to_lowercase(std::string(get_proxy_variable("no_proxy", "NO_PROXY")));
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find_first_of(", ", start), list.size());
    if (matches_no_proxy_entry(std::string_view(list).substr(start, end - start), url)) return true;
    start = end + 1;
  }
  return false;
}

void require_valid_url(bool condition, const char* message) {
  if (!condition) throw Error("invalid_url", message);
}

/// Boost 1.81 ends a host such as `10.0.0.1.example.com` after the address, and a port at its last digit, and takes the
/// rest for a path. An escape in place of the first digit makes it read the whole name.
urls::url_view parse_http_url(std::string& text) {
  const auto has_misparsed_authority = [](const auto& url) {
    return url && !url->encoded_path().empty() && !url->is_path_absolute();
  };
  auto url = urls::parse_uri(text);
  if (has_misparsed_authority(url) && url->host_type() == urls::host_type::ipv4) {
    url = urls::parse_uri(text.insert(url->encoded_host().data() - text.data(), "%3"));
  }
  require_valid_url(url && !has_misparsed_authority(url) &&
                        (url->scheme_id() == urls::scheme::http || url->scheme_id() == urls::scheme::https),
                    "a URL must be http:// or https://, a host and a path, with spaces and the like escaped");
  return *url;
}

}  // namespace

Url::Url(std::string_view text) {
  std::string copy(text);
  const urls::url_view url = parse_http_url(copy);

  Parts parts;
  parts.secure = url.scheme_id() == urls::scheme::https;
  parts.host = to_lowercase(url.host_address());
  const bool is_ipv6 = url.host_type() == urls::host_type::ipv6;
  require_valid_url(
      is_ipv6 || (!parts.host.empty() &&
                  parts.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos),
      "a URL must name a host, in letters, digits, dots and hyphens");
  parts.authority = is_ipv6 ? "[" + parts.host + "]" : parts.host;
  parts.port = parts.secure ? 443 : 80;
  if (const std::string_view port = url.port(); !port.empty()) {
    require_valid_url(
        std::from_chars(port.data(), port.data() + port.size(), parts.port).ec == std::errc() && parts.port != 0,
        "a URL's port must be from 1 to 65535");
    parts.authority += ":" + std::to_string(parts.port);
  }
  parts.origin = (parts.secure ? "https://" : "http://") + parts.authority;
  parts.target = url.encoded_path().empty() ? "/" : std::string(url.encoded_path());
  if (url.has_query()) parts.target += "?" + std::string(url.encoded_query());
  if (url.has_userinfo()) parts.credentials = encode_basic_credentials(url.user() + ":" + url.password());
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

std::optional<Url> find_proxy(const Url& url) {
  const char* name = url->secure ? "HTTPS_PROXY" : "HTTP_PROXY";
  std::string text(get_proxy_variable(to_lowercase(name).c_str(), name));
  if (text.empty() || bypasses_proxy(url)) return std::nullopt;
  if (!text.contains("://")) text.insert(0, "http://");
  try {
    if (to_lowercase(text).starts_with("http://")) return Url(text);
  } catch (const Error& error) {
    throw Error(error.code(), std::string(name) + " cannot be used: " + error.what());
  }
  throw Error("invalid_url", std::string(name) + " must be an http:// URL: other kinds of proxy are not supported");
}

}  // namespace stepwell::http
