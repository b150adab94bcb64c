// Functions that both OpenAI dialects use.
#pragma once

#include <string>
#include <string_view>

#include "dialect.hpp"

namespace stepwell::models::openai {

http::Headers make_bearer_headers(const Target& target, const std::string& key);

void write_user(std::string& out, const Message& message);

/// Returns `{name, description, parameters, strict}`.
Json make_function(const Target& target, const ToolDeclaration& tool);
/// Returns `{name, schema, strict}`.
Json make_named_schema(const Target& target, const Json& schema);
/// Returns null if `target` rejects a temperature at this `effort`.
Json get_temperature(const Target& target, const Request& request, std::string_view effort);

/// `input` and `output` are the keys of the detail objects in `usage`: the key of a token count, plus `_details`.
TokenUsage read_usage(const Json& usage, std::string_view input, std::string_view output);
/// Returns JSON text. `arguments` is usually a string, but some servers send the value itself or null.
std::string read_arguments(const Json& arguments);

}  // namespace stepwell::models::openai
