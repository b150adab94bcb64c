#pragma once

#include <string>

#include <stepwell/base/error.hpp>
#include <stepwell/base/json.hpp>

namespace stepwell::app {

std::string format_error(const Error& error);
/// Returns `{code, message}`, and the diagnostics of a `LoadError`.
Json error_to_json(const Error& error);
/// Prints `error` on stderr, and as JSON on stdout if `prints_json`. Returns the exit code.
int print_error(const Error& error, bool prints_json);

}  // namespace stepwell::app
