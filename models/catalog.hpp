#pragma once

#include <string>
#include <vector>

#include <stepwell/base/http.hpp>
#include <stepwell/models/providers.hpp>

#include "dialect.hpp"

namespace stepwell::models {

/// The dialect, URLs and headers of the requests to one model.
struct Route {
  const Dialect* dialect;
  Target target;
  http::Url url;
  http::Url stream_url;
  http::Headers headers;
  std::vector<std::string> secrets;  ///< the key and the values of the endpoint's own headers

  bool operator==(const Route&) const = default;
};

/// Completes `endpoint` from the built-in providers and the environment. Throws as `ModelFactory::connect` does.
Route find_route(const Endpoint& endpoint, const std::string& model);

}  // namespace stepwell::models
