#pragma once

#include <stepwell/base/http.hpp>
#include <stepwell/models/model.hpp>

namespace stepwell::models {

/// Returns the error object in `body`, however the provider wraps it.
Json extract_error(const Json& body);

/// Classifies `error`, in any dialect. `response` has status 200 for an error inside a reply. The returned message is
/// the provider's, and is not yet redacted or escaped.
ModelError classify_error(const http::Response& response, const Json& error);

}  // namespace stepwell::models
