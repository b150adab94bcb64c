#include "postgres/connection_config.hpp"

#include <algorithm>
#include <vector>

#include <boost/url/pct_string_view.hpp>

#include <stepwell/base/error.hpp>
#include <stepwell/storage/store.hpp>

#include "postgres/libpq.hpp"

namespace stepwell::storage {
namespace {

/// The URL without the query parameters for which `should_remove` returns true.
std::string remove_query_parameters(
    const std::string& url,
    const std::function<bool(const std::string& name, const std::string& value)>& should_remove) {
  std::size_t separator_index = url.find('?');
  std::string kept = url.substr(0, separator_index);
  for (char separator = '?'; separator_index != std::string::npos;) {
    const std::size_t start = separator_index + 1;
    separator_index = url.find('&', start);
    const std::string parameter = url.substr(start, separator_index - start);
    const std::size_t equals = std::min(parameter.find('='), parameter.size());
    const auto name = boost::urls::make_pct_string_view({parameter.data(), equals});
    if (name && should_remove(name->decode(), parameter.substr(std::min(equals + 1, parameter.size())))) continue;
    kept += std::exchange(separator, '&') + parameter;
  }
  return kept;
}

Error make_url_error(const std::string& reason) { return {"bad_store", "the store's URL is not valid: " + reason}; }

/// If `@`, `/` or `?` is not percent-encoded, libpq parses part of the password as a host or user, and prints it.
void require_encoded_userinfo(const std::string& url) {
  const std::size_t at = url.rfind('@');
  if (at != std::string::npos && url.find_first_of("@/?", url.find("://") + 3) != at) {
    throw make_url_error("in a name or password, write @ as %40, / as %2F and ? as %3F");
  }
}

}  // namespace

std::string redact_password(const std::string& location) {
  const std::size_t scheme = location.find("://");
  if (scheme == std::string::npos) return location;
  std::string url = location;
  const std::size_t colon = url.find(':', scheme + 3);
  const std::size_t at = url.rfind('@');
  if (at != std::string::npos && colon < at) {
    // Unless the @ unambiguously ends the userinfo, nothing after the colon is safe to show.
    url.erase(colon, url.find('?') < at ? std::string::npos : at - colon);
  }
  return remove_query_parameters(url, [](const std::string& name, const std::string& value) {
    return name.ends_with("password") || name.ends_with("secret") || value.empty();
  });
}

namespace postgres {

bool is_url(const std::string& location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

ConnectionConfig::ConnectionConfig(const std::string& location) : redacted_url(redact_password(location)) {
  require_encoded_userinfo(location);
  url = remove_query_parameters(location, [this](const std::string& name, const std::string& value) {
    if (name != "lease" && name != "patience") return false;
    const auto duration = parse_duration(value);
    if (!duration || *duration < Duration(100) || *duration > std::chrono::hours(1)) {
      throw make_url_error(name + " must be a time from 100ms to 1h, such as 10s");
    }
    (name == "lease" ? lease : reconnect_timeout) = *duration;
    return true;
  });
  // libpq's error message would quote the URL.
  PQconninfoOption* options = pq().conninfoParse(url.c_str(), nullptr);
  if (options == nullptr) {
    throw make_url_error(
        "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with parameters that libpq knows and "
        "special characters percent-encoded");
  }
  pq().conninfoFree(options);
}

}  // namespace postgres
}  // namespace stepwell::storage
