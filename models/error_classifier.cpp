#include "error_classifier.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <sstream>

#include <stepwell/base/text.hpp>

#include "refusals.hpp"

namespace stepwell::models {
namespace {

using Kind = ModelError::Kind;
using Phrases = std::initializer_list<std::string_view>;

// Lower-case substrings of an error's code, type or message.
const Phrases quota_phrases = {"insufficient_quota",
                               "credit_balance_exhausted",
                               "spend_limit",
                               "usage_limit_exceeded",
                               "billing_error",
                               "credit balance is too low",
                               "specified api usage limits",
                               "specified workspace api usage limits"};
const Phrases overflow_phrases = {"context_length_exceeded",
                                  "maximum context length",
                                  "context window",
                                  "prompt is too long",
                                  "exceed_context_size",
                                  "available context size",
                                  "exceed context limit",
                                  "exceeds the maximum number of tokens",
                                  "reduce the length of the messages",
                                  "maximum model length",
                                  "request_too_large"};
// In a message, these are a refusal only if the status does not indicate a transient error.
const Phrases filter_phrases = {"content_filter", "invalid_prompt"};
const Phrases rate_limit_phrases = {"rate_limit", "resource_exhausted"};
const Phrases bad_request_phrases = {"invalid_request", "authentication_error", "permission_error", "not_found"};

std::string get_error_message(const Json& error) {
  // Only the first message of a list of validation errors is used, as the others may quote the request.
  for (const Json& message :
       {error, error["message"], error["detail"], error["message"]["detail"][0]["msg"], error["detail"][0]["msg"]}) {
    if (!message.is_string()) continue;
    std::string text(message.as_string());
    // OpenRouter forwards the message of the upstream provider.
    if (const Json& raw = error["metadata"]["raw"]; raw.is_string()) text.append(": ").append(raw.as_string());
    return text;
  }
  return "";
}

bool has_daily_quota(const Json& error) {
  for (const Json& detail : error["details"].items()) {
    for (const Json& violation : detail["violations"].items()) {
      if (violation["quotaId"].string_or("").contains("PerDay")) return true;
    }
  }
  return false;
}

Kind classify_error_kind(std::int64_t status, const Json& error, std::string_view message) {
  std::string text(truncate_utf8(message, 4096));
  for (const Json& label : {error["code"], error["type"], error["status"], error["details"]["error_code"]}) {
    text.append(" ").append(label.string_or(""));
  }
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto contains_any = [&text](Phrases phrases) {
    return std::ranges::any_of(phrases, [&text](std::string_view phrase) { return text.contains(phrase); });
  };

  if (is_refusal_error(error, text)) return Kind::filtered;
  // OpenAI uses this code for a flagged prompt, and OpenRouter also for one that is too long.
  if (error["code"] == "invalid_prompt" && !contains_any(overflow_phrases)) return Kind::filtered;
  if (status == 402 || contains_any(quota_phrases) || has_daily_quota(error)) return Kind::quota;
  if (status == 429) return Kind::rate_limited;
  if (status == 413 || contains_any(overflow_phrases)) return Kind::context_overflow;
  if (status == 408 || status == 409 || status >= 500) return Kind::unavailable;
  if (contains_any(filter_phrases)) return Kind::filtered;
  if (status >= 300) return Kind::rejected;
  if (contains_any(rate_limit_phrases)) return Kind::rate_limited;
  return contains_any(bad_request_phrases) ? Kind::rejected : Kind::unavailable;
}

std::optional<Duration> parse_retry_delay(std::string_view text, double unit_ms) {
  constexpr double year_ms = 365.0 * 86'400'000;
  double count = 0;
  const auto [end, parse_error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (parse_error != std::errc() || end != text.data() + text.size() || !(count >= 0)) return std::nullopt;
  return Duration(std::llround(std::min(count * unit_ms, year_ms)));
}

std::optional<std::time_t> parse_http_date(std::string_view text) {
  std::tm parts{};
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  if (text.empty() || !(stream >> std::get_time(&parts, "%a, %d %b %Y %H:%M:%S GMT"))) return std::nullopt;
  return timegm(&parts);
}

std::optional<Duration> get_retry_after(const http::Response& response, const Json& error) {
  if (const auto delay = parse_retry_delay(response.header("retry-after-ms"), 1)) return delay;
  if (const auto delay = parse_retry_delay(response.header("retry-after"), 1000)) return delay;
  if (const auto date = parse_http_date(response.header("retry-after"))) {
    // Relative to the server's `Date` header, if there is one.
    const std::time_t now = parse_http_date(response.header("date")).value_or(std::time(nullptr));
    return std::chrono::seconds(std::max<std::time_t>(*date - now, 0));
  }
  for (const Json& detail : error["details"].items()) {
    const std::string_view delay = detail["retryDelay"].string_or("");
    if (delay.ends_with('s')) return parse_retry_delay(delay.substr(0, delay.size() - 1), 1000);
  }
  return std::nullopt;
}

}  // namespace

Json extract_error(const Json& body) {
  const Json& outer = body.is_array() ? body[0] : body;
  const Json& error = outer["error"];
  // OpenRouter's Responses endpoint puts the specific code beside the error object.
  if (error.is_object() && outer["error_type"].is_string()) return error.with("error_type", outer["error_type"]);
  return error.is_object() || (error.is_string() && outer["message"].is_null()) ? error : outer;
}

ModelError classify_error(const http::Response& response, const Json& error) {
  const bool is_in_reply = response.status < 300;
  const std::int64_t status = is_in_reply ? error["code"].int_or(error["status_code"].int_or(0)) : response.status;
  const std::string message = get_error_message(error);

  Kind kind = classify_error_kind(status, error, message);
  const std::string_view should_retry = response.header("x-should-retry");
  if (should_retry == "true" && kind == Kind::rejected) kind = Kind::unavailable;
  if (should_retry == "false" && (kind == Kind::unavailable || kind == Kind::rate_limited)) kind = Kind::rejected;

  std::string text = is_in_reply ? "the reply is an error" : "HTTP " + std::to_string(response.status);
  if (response.status / 100 == 3) text += ", a redirect, which is not followed";
  if (const auto code = error["code"].string_or(error["type"].string_or("")); !code.empty()) {
    text.append(" (").append(code).append(")");
  }
  if (!message.empty()) text += ": " + message;
  return {kind, std::move(text), get_retry_after(response, error)};
}

}  // namespace stepwell::models
