// The only file in app/ that uses Beast. It uses only the parser, because Beast's streams are slow to compile.
#include "http/server/http_codec.hpp"

#include <algorithm>
#include <format>

#include <boost/beast/http/status.hpp>
#include <boost/url/pct_string_view.hpp>

#include <stepwell/base/beast_parser.hpp>

namespace stepwell::app::service {
namespace {

namespace beast = boost::beast;
using boost::system::error_code;

std::string decode_percent_escapes(std::string_view text, bool plus_is_space) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  if (!encoded) throw Error("bad_request", "the URL has a % that is not followed by two hex digits");
  return encoded->decode(boost::urls::encoding_opts(plus_is_space));
}

/// Removes and returns the prefix of `text` before the first `separator`. The separator is also removed.
std::string_view consume_until(std::string_view& text, char separator) {
  const std::string_view prefix = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(prefix.size() + 1, text.size()));
  return prefix;
}

void parse_target(std::string_view target, Request& request) {
  std::string_view path = consume_until(target, '?');
  // A proxy may send the target in absolute form.
  if (path.starts_with("http://") || path.starts_with("https://")) {
    path.remove_prefix(path.find("//") + 2);
  } else if (!path.starts_with('/')) {
    throw Error("bad_request", "the path must start with /");
  }
  consume_until(path, '/');
  if (!path.empty()) {
    for (auto count = std::ranges::count(path, '/'); count >= 0; --count)
      request.path.push_back(decode_percent_escapes(consume_until(path, '/'), false));
  }
  while (!target.empty()) {
    std::string_view pair = consume_until(target, '&');
    if (pair.empty()) continue;
    const std::string name = decode_percent_escapes(consume_until(pair, '='), true);
    request.query.emplace_back(name, decode_percent_escapes(pair, true));
  }
}

class Parser final : public stepwell::http::BasicParser<true> {
 public:
  explicit Parser(std::size_t max_body_bytes) {
    header_limit(max_head_bytes);
    body_limit(max_body_bytes);
  }

  Request request;
  std::string target;
  bool keeps_body = true;
  bool expects_continue = false;

 private:
  void on_request_impl(beast::http::verb, Text method, Text whole_target, int version, error_code&) override {
    request.method = method;
    request.supports_chunked = version >= 11;
    request.headers.reserve(8);
    target = whole_target;
  }
  void on_field_impl(beast::http::field field, Text name, Text value, error_code& error) override {
    // Trailers are not headers.
    if (is_header_done()) return;
    // Beast would treat any other transfer coding as an empty body, and parse the body as the next request.
    if (field == beast::http::field::transfer_encoding && !beast::iequals(value, "chunked"))
      error = beast::http::error::bad_transfer_encoding;
    if (field == beast::http::field::expect)
      expects_continue = request.supports_chunked && beast::iequals(value, "100-continue");
    request.headers.emplace_back(name, value);
  }
  std::size_t on_body_impl(Text bytes, error_code&) override {
    if (keeps_body) request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
};

}  // namespace

struct RequestParser::State {
  std::size_t max_body_bytes;
  std::function<bool(const Request&)> should_read_body;
  std::string buffer;
  std::size_t consumed_bytes = 0;  // of `buffer`
  std::optional<Parser> parser;
  std::size_t head_bytes = 0;  // consumed by the parser

  /// Parses one part of a request. Returns false if more bytes are needed.
  bool parse_part() {
    const bool had_head = parser->is_header_done();
    error_code error;
    const std::size_t parsed_bytes =
        parser->put(boost::asio::const_buffer(buffer.data() + consumed_bytes, buffer.size() - consumed_bytes), error);
    consumed_bytes += parsed_bytes;
    const bool needs_more = error == beast::http::error::need_more;
    // Beast's limit applies to a single `put`, so it misses split headers, chunk headers and trailers.
    head_bytes = had_head ? 0 : head_bytes + parsed_bytes;
    const std::size_t pending_bytes = needs_more ? buffer.size() - consumed_bytes : 0;
    if (error == beast::http::error::header_limit || head_bytes + pending_bytes > max_head_bytes)
      throw Error("headers_too_large", std::format("the URL and the headers are over {} bytes", max_head_bytes));
    if (error == beast::http::error::body_limit)
      throw Error("body_too_large", std::format("the body is over {} bytes", max_body_bytes));
    if (needs_more) return false;
    if (error) throw Error("bad_request", "this is not an HTTP/1.1 request: " + error.message());
    if (!had_head && parser->is_header_done()) {
      parse_target(parser->target, parser->request);
      parser->keeps_body = parser->is_done() || should_read_body(parser->request);
    }
    return true;
  }
};

RequestParser::RequestParser(std::size_t max_body_bytes, std::function<bool(const Request&)> should_read_body)
    : state_(new State{max_body_bytes, std::move(should_read_body)}) {}

RequestParser::~RequestParser() = default;

void RequestParser::feed(std::string_view bytes) {
  state_->buffer.erase(0, std::exchange(state_->consumed_bytes, 0));
  state_->buffer += bytes;
}

std::optional<Request> RequestParser::read_request() {
  std::optional<Parser>& parser = state_->parser;
  while (state_->consumed_bytes < state_->buffer.size()) {
    if (!parser) parser.emplace(state_->max_body_bytes);
    if (!state_->parse_part()) break;
    if (!parser->is_done()) continue;
    Request request = std::move(parser->request);
    request.keep_alive = parser->keep_alive() && request.supports_chunked;
    parser.reset();
    state_->head_bytes = 0;
    return request;
  }
  return std::nullopt;
}

bool RequestParser::has_partial_request() const { return state_->parser.has_value(); }

bool RequestParser::consume_continue_expectation() {
  return has_partial_request() && state_->parser->is_header_done() &&
         std::exchange(state_->parser->expects_continue, false);
}

std::string format_response_head(const Response& response, bool keep_alive, bool supports_chunked) {
  const std::string_view reason = beast::http::obsolete_reason(beast::http::int_to_status(response.status));
  std::string head =
      std::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n", response.status, reason, response.content_type);
  for (const auto& [name, value] : response.headers) head.append(name).append(": ").append(value).append("\r\n");
  if (!response.stream) head += std::format("Content-Length: {}\r\n", response.body.size());
  if (response.stream && supports_chunked) head += "Transfer-Encoding: chunked\r\n";
  if (response.stream || !keep_alive) head += "Connection: close\r\n";
  return head += "\r\n";
}

std::string encode_chunk(std::string_view bytes) { return std::format("{:x}\r\n{}\r\n", bytes.size(), bytes); }

}  // namespace stepwell::app::service
