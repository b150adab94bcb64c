// Puts a tool's arguments in the query of a URL.
#pragma once

#include <string>
#include <string_view>

#include <stepwell/base/json.hpp>

namespace stepwell::tools {

/// Escapes every byte of `text` but the unreserved characters of RFC 3986.
std::string percent_encode(std::string_view text);

/// Returns `url` with the members of `arguments` after its own query, and without its fragment, which is never sent.
/// A list repeats its key, null is omitted, and an object or a nested list is JSON text. Throws `Refusal` if a member
/// could override a parameter of `url`, or if `has_effect` and a list has no value to send, as the request would
/// then lose its filter. Throws `invalid_tool` if `arguments` is not an object.
std::string append_query_arguments(std::string_view url, const Json& arguments, bool has_effect);

}  // namespace stepwell::tools
