// The request line and headers.
#pragma once

#include <optional>
#include <string>

#include <stepwell/base/http.hpp>

namespace stepwell::http {

/// Throws `invalid_request` if the method or a header of `request` would allow header injection.
void validate_request_head(const Request& request);
/// `request` must have passed `validate_request_head`.
std::string format_request_head(const Request& request, const std::optional<Url>& proxy, std::size_t body_size);

/// Formats a CONNECT request to `proxy` for the host of `url`.
std::string format_tunnel_head(const Url& url, const Url& proxy);

}  // namespace stepwell::http
