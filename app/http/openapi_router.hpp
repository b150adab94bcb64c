// Routes and validates requests by assets/openapi.json, so that the specification cannot diverge from the server.
#pragma once

#include <stepwell/base/schema.hpp>

#include "http/server/http_message.hpp"

namespace stepwell::app::service {

/// One method of one path.
struct Operation {
  struct Parameter {
    std::string name;
    std::string location;  ///< `path`, `query` or `header`
    Schema schema;
  };

  std::string id;      ///< the `operationId`
  std::string method;  ///< upper case
  std::vector<std::string> path;
  std::vector<Parameter> parameters;
  std::optional<Schema> body;

  bool matches_path(const Request& request) const;
  /// Returns the parameters and the body's members as one object, with defaults applied. Throws `bad_request` or
  /// `invalid_json`.
  Json parse_arguments(const Request& request) const;
};

std::vector<Operation> parse_operations(const Json& openapi);

}  // namespace stepwell::app::service
