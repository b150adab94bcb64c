// Builds and interprets MCP messages, without I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <stepwell/tools/mcp.hpp>

namespace stepwell::tools::mcp {

inline constexpr std::int64_t unsupported_revision = -32022;

Json make_client_info();
Json make_notification(std::string_view method, Json params = {});
Json make_cancellation(const Json& request);

bool is_response(const Json& message);

struct ParsedMessage {
  Json message;  ///< null if the text is not JSON
  /// Why the message cannot be used, or empty. If it is set, `message` serves only to find the request by its `id`.
  std::string error;

  /// The outcome of the request that this message responds to.
  AttemptResult to_attempt() const;
};

/// Parses one JSON-RPC message. An empty `encoding` means UTF-8.
ParsedMessage parse_message(std::string_view bytes, std::string_view encoding = {});

/// Returns the response if `message` is a request from the server, and otherwise null. Only `ping` is supported.
Json answer_to(const Json& message);
/// Formats the message and code of an error `response`.
std::string describe_error(const Json& response);

/// Returns the outcome of `call`, given its `tools/call` response.
AttemptResult read_call_response(const Json& response, const ToolCall& call);
/// Parses `tool`, an entry of `tools/list`. An invalid output schema is omitted, so that the tool returns text.
Signature read_signature(const Json& tool);

/// Appends the headers that the stateless revision requires: the tool name, and each `x-mcp-header` argument.
void add_call_headers(http::Headers& headers, const ToolCall& call);
/// Whether every `x-mcp-header` annotation in `input_schema` has a valid name, type and position.
bool has_valid_header_marks(const Json& input_schema);

}  // namespace stepwell::tools::mcp
