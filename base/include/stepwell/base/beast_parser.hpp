// Internal, and not installed. Only Beast's parser is used: its streams take far longer to compile.
#pragma once

#include <cstddef>
#include <cstdint>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

namespace stepwell::http {

/// Beast's parser with empty default callbacks. A subclass overrides `on_request_impl` or `on_response_impl`,
/// `on_field_impl`, and `on_body_impl`, which also receives the data of chunks. Not thread-safe.
template <bool IsRequest>
class BasicParser : public boost::beast::http::basic_parser<IsRequest> {
 protected:
  using Text = boost::beast::string_view;
  using ErrorCode = boost::system::error_code;

  void on_request_impl(boost::beast::http::verb, Text, Text, int, ErrorCode&) override {}
  void on_response_impl(int, Text, int, ErrorCode&) override {}
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, ErrorCode&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, ErrorCode&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, ErrorCode& error) override {
    return this->on_body_impl(bytes, error);
  }
  void on_finish_impl(ErrorCode&) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(boost::beast::http::field, Text, Text, ErrorCode&) override {}
#endif
};

}  // namespace stepwell::http
