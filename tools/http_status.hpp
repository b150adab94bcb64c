// Maps an HTTP response or failure to the outcome of an attempt, for HTTP tools and MCP servers.
#pragma once

#include <stepwell/base/http.hpp>
#include <stepwell/tools/attempt.hpp>

namespace stepwell::tools {

AttemptResult classify_failure(const http::Failure& failure);
/// Returns `tool_encoding` if it is not empty, and otherwise the encoding that the `charset` of `response` denotes.
std::string get_body_encoding(const http::Response& response, std::string_view tool_encoding = {});
/// `response` must not be 2xx. `tool_encoding` is as for `get_body_encoding`.
AttemptResult classify_response(const http::Response& response, std::string_view tool_encoding = {});

}  // namespace stepwell::tools
