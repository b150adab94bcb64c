// Resources that need no token. None is read from the store.
#pragma once

#include "http/server/http_message.hpp"

namespace stepwell::app::service {

std::string_view get_openapi_text();

bool is_health_path(const Request& request);

/// Returns the response of a passed health check, the OpenAPI document or an inspector file, if `request.path` names
/// one.
std::optional<Response> find_public_resource(const Request& request);

}  // namespace stepwell::app::service
