// Recognises policy and safety refusals, in every dialect.
#pragma once

#include <string_view>

#include <stepwell/base/json.hpp>

namespace stepwell::models {

/// Whether `code`, an error code or a finish reason, denotes a refusal. Ignores case, separators and any suffix that
/// starts with a colon.
bool is_refusal_code(std::string_view code);

/// Whether the error object `error` is a refusal. `lowercase_message` is its message, in which a gateway may have
/// embedded the upstream error.
bool is_refusal_error(const Json& error, std::string_view lowercase_message);

}  // namespace stepwell::models
