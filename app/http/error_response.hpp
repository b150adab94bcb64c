#pragma once

#include "http/server/http_message.hpp"

namespace stepwell::app::service {

/// Returns the response for `error`. It includes `error.what()` only for errors in the client's own request.
Response make_error_response(const Error& error, const std::string& request_id);

}  // namespace stepwell::app::service
