#include <algorithm>
#include <format>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include <stepwell/base/offload.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/tools/request.hpp>
#include <stepwell/tools/tools.hpp>

#include "http_status.hpp"
#include "query.hpp"

namespace stepwell::tools {
namespace {

namespace urls = boost::urls;

constexpr int max_redirects = 5;
constexpr std::size_t max_url_bytes = std::size_t{64} << 10;

/// Some servers decode an escaped slash before they resolve dot segments, so `a/../b` is as unsafe as `..`.
bool is_path_traversal(std::string segment) {
  std::ranges::replace(segment, '\\', '/');
  segment = '/' + segment + '/';
  return segment == "//" || segment.contains("/./") || segment.contains("/../");
}

void check_url_size(const std::string& url) {
  if (url.size() > max_url_bytes) throw Refusal("The arguments are too long for a URL.");
}

http::Url build_url(const std::vector<UrlSegment>& segments, const Json& query_arguments, bool has_effect) {
  std::string url;
  for (const UrlSegment& segment : segments) {
    if (!segment.escaped) {
      url += segment.text;
      continue;
    }
    const std::size_t scheme_end = url.find("://");
    if (scheme_end == std::string::npos || url.find_first_of("/?", scheme_end + 3) == std::string::npos) {
      throw Error("invalid_url", "an argument cannot stand in a URL's host: put a / before it");
    }
    if (!url.contains('?') && is_path_traversal(segment.text)) {
      throw Refusal(std::format("{} cannot stand in the path of a URL.", quote(segment.text)));
    }
    url += percent_encode(segment.text);
    check_url_size(url);
  }
  if (!query_arguments.is_null()) {
    url = append_query_arguments(url, query_arguments, has_effect);
    check_url_size(url);
  }
  return http::Url(url);
}

/// A nested value is named `outer[inner]`, as most form parsers expect.
void add_to_form(std::string& form, const std::string& name, const Json& value) {
  for (const auto& [key, member] : value.members()) {
    add_to_form(form, name.empty() ? percent_encode(key) : std::format("{}[{}]", name, percent_encode(key)), member);
  }
  for (std::size_t index = 0; index < value.items().size(); ++index)
    add_to_form(form, std::format("{}[{}]", name, index), value[index]);
  if (value.depth() > 0 || value.is_null()) return;
  form += std::format("{}{}={}", form.empty() ? "" : "&", name, percent_encode(value.text()));
}

std::string encode_body(const Json& body, std::string_view content_type) {
  if (boost::icontains(content_type, "json")) return body.dump();
  if (!boost::istarts_with(content_type, "application/x-www-form-urlencoded")) return body.text();
  if (!body.is_object()) throw Error("invalid_tool", "the body of a form must be a map, so that it can be escaped");
  std::string form;
  add_to_form(form, "", body);
  return form;
}

/// Throws `Refusal` for invalid arguments, and `Error` for an invalid tool definition.
http::Request build_initial_request(const Request& tool) {
  http::Request request{.method = tool.method,
                        .url = build_url(tool.url, tool.query_arguments, tool.has_effect),
                        .headers = tool.headers,
                        .timeout = tool.timeout,
                        .max_response_bytes = max_result_bytes,
                        .is_repeatable = !tool.has_effect};
  const auto add_default = [&request](std::string_view name, std::string_view value) {
    if (!value.empty() && !http::find_header(request.headers, name)) request.headers.emplace_back(name, value);
  };
  add_default("Idempotency-Key", tool.idempotency_key);
  add_default("traceparent", tool.traceparent);
  add_default("Authorization", request.url->credentials);
  add_default("Accept", tool.json_output ? "application/json" : "*/*");
  if (tool.body) {
    add_default("Content-Type", "application/json");
    request.body = encode_body(*tool.body, *http::find_header(request.headers, "Content-Type"));
  }
  return request;
}

std::optional<http::Url> get_redirect_url(const http::Response& response, const http::Url& base) try {
  const int status = response.status;
  const auto location = urls::parse_uri_reference(response.header("Location"));
  if (status < 301 || (status > 303 && status != 307 && status != 308) || !location || location->empty()) return {};
  urls::url target;
  if (!urls::resolve(urls::url(base->origin + base->target), *location, target)) return {};
  return http::Url(target.buffer());
} catch (const Error&) {
  return {};
}

/// Updates `request` for the redirect in `response`, or returns false if there is none or it is unsafe. Another origin
/// gets no headers and no body. Another host must use HTTPS, which services on a private network seldom do.
bool follow_redirect(http::Request& request, const http::Response& response) {
  const std::optional<http::Url> target = get_redirect_url(response, request.url);
  if (!target) return false;
  if (response.status <= 303 && request.method != "HEAD") {
    request.method = "GET";
    request.body.clear();
  }
  if ((*target)->origin != request.url->origin) {
    const bool is_trusted = (*target)->secure || (!request.url->secure && (*target)->host == request.url->host);
    if (!is_trusted || !request.body.empty()) return false;
    request.headers.clear();
  }
  request.url = *target;
  return true;
}

/// A 409 may also mean that the server is still processing this idempotency key.
bool may_be_in_progress(const Request& tool, const http::Response& response) {
  const std::string_view body_prefix = truncate_utf8(response.body, 4096);
  return tool.has_effect && response.status == 409 &&
         (tool.is_repeat || !response.header("Retry-After").empty() || boost::icontains(body_prefix, "idempoten") ||
          boost::icontains(body_prefix, "progress"));
}

AttemptResult read_response(const Request& tool, const http::Response& response) {
  if (response.status / 100 == 2) {
    if (response.body.empty()) return tool.json_output ? AttemptResult() : AttemptResult{.value = ""};
    return read_output(response.body, tool.json_output, get_body_encoding(response, tool.encoding));
  }
  AttemptResult attempt = classify_response(response, tool.encoding);
  if (may_be_in_progress(tool, response)) attempt.kind = AttemptResult::Kind::unknown;
  // The redirect of a read may depend on its arguments, so it does not indicate a misconfiguration.
  if (!tool.has_effect && response.status / 100 == 3) attempt.kind = AttemptResult::Kind::refusal;
  return attempt;
}

}  // namespace

Task<AttemptResult> send_request(http::Client& client, const Request& tool, std::stop_token stop) {
  std::optional<http::Request> request;
  try {
    request = build_initial_request(tool);
  } catch (const Refusal& refusal) {
    co_return AttemptResult{.kind = AttemptResult::Kind::refusal, .reason = refusal.what()};
  } catch (const Error& error) {
    co_return AttemptResult{.kind = AttemptResult::Kind::misconfigured, .reason = error.what()};
  }

  for (int redirect_count = 0;; ++redirect_count) {
    const http::Result result = co_await client.send(*request, stop);
    if (const auto* failure = std::get_if<http::Failure>(&result)) co_return classify_failure(*failure);
    const auto& response = std::get<http::Response>(result);
    if (tool.has_effect || redirect_count == max_redirects || !follow_redirect(*request, response)) {
      AttemptResult attempt;
      co_await offload_call_if(response.body.size() > max_inline_bytes,
                               [&] { attempt = read_response(tool, response); });
      co_return attempt;
    }
  }
}

}  // namespace stepwell::tools
