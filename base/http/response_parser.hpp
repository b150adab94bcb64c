#pragma once

#include <optional>
#include <utility>

#include <stepwell/base/beast_parser.hpp>
#include <stepwell/base/http.hpp>

#include "http/content_decoder.hpp"

namespace stepwell::http {

constexpr std::size_t max_header_bytes = std::size_t{64} << 10;

/// Turns the bytes of one response into a `Response`, and into calls of `on_body`.
class ResponseParser final : public BasicParser<false> {
 public:
  ResponseParser(const Request& request, bool skips_body) : request_(request) {
    eager(true);
    skip(skips_body);
    header_limit(max_header_bytes);
    body_limit(request.max_response_bytes);
  }

  Response response;
  bool is_body_abandoned = false;  ///< `on_body` returned false, or the body cannot be decoded

  /// Call it once, when the parser is done or `is_body_abandoned`.
  Result take_result() {
    if (decoder_ && !is_body_abandoned) decode_status_ = decoder_->finish();
    if (decode_status_) return std::move(response);
    Failure failure = decode_status_.error();
    failure.message = "the response from " + request_.url->origin + " " + failure.message;
    if (response.status / 100 == 2) return failure;
    // The status of an error response decides whether the request is retried, so it must reach the caller.
    response.body.clear();
    is_body_abandoned = false;
    deliver_body(failure.message);
    return std::move(response);
  }

 private:
  void on_response_impl(int status, Text, int, ErrorCode&) override {
    response.status = status;
    response.headers.reserve(8);
  }
  void on_field_impl(boost::beast::http::field, Text name, Text value, ErrorCode&) override {
    response.headers.emplace_back(name, value);
  }
  void deliver_body(std::string_view bytes) {
    if (!request_.on_body) {
      response.body += bytes;
    } else if (!is_body_abandoned) {
      is_body_abandoned = !request_.on_body(response, bytes);
    }
  }
  std::size_t on_body_impl(Text bytes, ErrorCode&) override {
    if (is_body_abandoned || bytes.empty()) return bytes.size();
    if (!decoder_) {
      decoder_.emplace(response.headers, request_.max_response_bytes,
                       [this](std::string_view decoded) { deliver_body(decoded); });
    }
    ContentDecoder::Status status = decoder_->write(bytes);
    if (!status && !std::exchange(is_body_abandoned, true)) decode_status_ = std::move(status);
    return bytes.size();
  }

  const Request& request_;
  std::optional<ContentDecoder> decoder_;
  ContentDecoder::Status decode_status_;
};

}  // namespace stepwell::http
