#pragma once

#include "http/openapi_router.hpp"
#include "http/request_context.hpp"

namespace stepwell::app::service {

/// Maps a request to a response, for the HTTP API and the inspector's files. It uses no socket. Construct, use and
/// destroy it on the engine's executor.
class Api final : public RequestHandler {
 public:
  /// `options.attach` must have been called on the `EngineOptions` of `engine`.
  Api(Engine& engine, ApiOptions options);

  bool should_read_body(const Request& head) override;
  Task<Response> handle_request(const Request& request, std::stop_token stop) override;
  Response handle_error(const Error& error) override;

  /// Completes when no background operation remains. Await it before destruction.
  Task<> drain_operations();

 private:
  Task<Response> route_request(const Request& request, std::stop_token stop);
  Principal& authorize_request(const Request& request);
  std::string list_allowed_methods(const Request& request) const;

  ServiceState service_;
  std::vector<Operation> operations_;
  RouteHandlers handlers_;
};

}  // namespace stepwell::app::service
