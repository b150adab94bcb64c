#include "http_status.hpp"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <format>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::tools {
namespace {

std::optional<std::time_t> parse_http_date(std::string_view text) {
  std::tm parts{};
  if (strptime(std::string(text).c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) return std::nullopt;
  return timegm(&parts);
}

std::optional<Duration> parse_retry_after(const http::Response& response) {
  const std::string_view text = response.header("Retry-After");
  if (const auto date = parse_http_date(text)) {
    const std::time_t now = parse_http_date(response.header("Date")).value_or(std::time(nullptr));
    return std::chrono::seconds(std::max<std::time_t>(*date - now, 0));
  }
  std::uint32_t seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) return std::nullopt;
  return std::chrono::seconds(seconds);
}

AttemptResult::Kind classify_status(int status) {
  if (status == 429) return AttemptResult::Kind::transient;
  // 307 and 308 request a resend to another URL. Other redirects may follow a completed effect.
  if (status == 401 || status == 403 || status == 407 || status == 307 || status == 308)
    return AttemptResult::Kind::misconfigured;
  return status / 100 == 4 && status != 408 ? AttemptResult::Kind::refusal : AttemptResult::Kind::unknown;
}

}  // namespace

AttemptResult classify_failure(const http::Failure& failure) {
  if (failure.sent)
    return {.kind = AttemptResult::Kind::unknown,
            .reason = failure.message,
            .is_service_failure = failure.kind != http::Failure::Kind::too_large};
  const bool is_permanent =
      failure.kind == http::Failure::Kind::invalid || failure.kind == http::Failure::Kind::certificate;
  return {.kind = is_permanent ? AttemptResult::Kind::misconfigured : AttemptResult::Kind::transient,
          .reason = failure.message,
          .out_of_file_descriptors = failure.out_of_file_descriptors};
}

std::string get_body_encoding(const http::Response& response, std::string_view tool_encoding) {
  if (!tool_encoding.empty()) return std::string(tool_encoding);
  return std::string(resolve_charset_label(parse_charset(response.header("Content-Type"))));
}

AttemptResult classify_response(const http::Response& response, std::string_view tool_encoding) {
  const std::string text = decode_diagnostic(response.body, get_body_encoding(response, tool_encoding));
  std::string reason = std::format("HTTP {}", response.status);
  if (const std::string_view location = response.header("Location"); response.status / 100 == 3 && !location.empty()) {
    reason += std::format(", a redirect to {} that was not followed", location.substr(0, location.find('?')));
  } else if (const std::string_view body = trim(text); !body.empty()) {
    reason += std::format(": {}", body);
  }
  return {.kind = classify_status(response.status),
          .reason = std::move(reason),
          .retry_after = parse_retry_after(response),
          .is_rate_limited = response.status == 429,
          .is_service_failure = response.status / 100 == 5 || response.status == 408};
}

}  // namespace stepwell::tools
