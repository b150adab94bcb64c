#include "http/api.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/offload.hpp>

#include "common/exception_conversion.hpp"
#include "http/error_response.hpp"
#include "http/handlers/static_files.hpp"

namespace stepwell::app::service {
namespace {

Task<Response> encode_json_body(Response response) {
  if (!response.json) co_return response;
  co_await offload_call_if(is_large_value(*response.json), [&response] {
    response.body = response.json->dump();
    response.json.reset();
  });
  co_return response;
}

bool is_read_only(const Request& request) { return request.method == "GET" || request.method == "HEAD"; }

Response add_common_headers(Response response, const std::string& request_id) {
  response.headers.emplace_back("X-Request-Id", request_id);
  response.headers.emplace_back("Cache-Control", "no-store");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace

Api::Api(Engine& engine, ApiOptions options)
    : service_{engine, std::move(options), make_real_clock(engine.executor())},
      operations_(parse_operations(Json::parse(get_openapi_text()))) {
  register_query_handlers(handlers_);
  register_command_handlers(handlers_);
  register_event_stream_handler(handlers_);
}

bool Api::should_read_body(const Request& head) {
  return service_.options.tokens.find_principal(head.get_header("Authorization")) != nullptr;
}

Task<Response> Api::handle_request(const Request& request, std::stop_token stop) {
  Response response;
  try {
    response = co_await route_request(request, std::move(stop));
    response = co_await encode_json_body(std::move(response));
    co_return add_common_headers(std::move(response), generate_random_hex(8));
  } catch (const Error& error) {
    response = handle_error(error);
  } catch (const std::exception& error) {
    response = handle_error(make_internal_error(error));
  }
  if (response.status == 405) response.headers.emplace_back("Allow", list_allowed_methods(request));
  co_return response;
}

Response Api::handle_error(const Error& error) {
  const std::string request_id = generate_random_hex(8);
  Response response = make_error_response(error, request_id);
  if (response.status >= 500 && service_.options.on_error)
    service_.options.on_error("", Error(error.code(), std::format("request {}: {}", request_id, error.what())));
  return add_common_headers(std::move(response), request_id);
}

Task<Response> Api::route_request(const Request& request, std::stop_token stop) {
  if (std::optional<Response> response = find_public_resource(request); response && is_read_only(request)) {
    if (is_health_path(request)) co_await service_.engine.async_check_health();
    co_return std::move(*response);
  }

  const std::string_view method = is_read_only(request) ? "GET" : std::string_view(request.method);
  const auto operation = std::ranges::find_if(operations_, [&](const Operation& candidate) {
    return candidate.method == method && candidate.matches_path(request);
  });
  if (operation == operations_.end()) {
    const std::string allowed = list_allowed_methods(request);
    if (allowed.empty()) throw Error("not_found", "no resource exists at this path; see /openapi.json");
    throw Error("method_not_allowed", "this path takes " + allowed);
  }

  Principal& principal = authorize_request(request);
  RequestContext context{service_, request, principal, Json(), std::move(stop)};
  co_await offload_call_if(request.body.size() > max_inline_bytes,
                           [&] { context.arguments = operation->parse_arguments(request); });
  // Acquired before the handler runs, so that a rejected request has no side effect.
  std::optional<LongPollPermit> permit;
  if (context.arguments["wait"].int_or(0) > 0) permit.emplace(context);
  co_return co_await handlers_.at(operation->id)(context);
}

Principal& Api::authorize_request(const Request& request) {
  ApiOptions& options = service_.options;
  Principal* principal = options.tokens.find_principal(request.get_header("Authorization"));
  if (principal == nullptr) throw Error("unauthorized", "send a valid token, as `Authorization: Bearer TOKEN`");
  if (!principal->try_acquire_request(options.requests_per_second, service_.clock->get_monotonic_time()))
    throw Error("rate_limited", std::format("a token may make {} requests a second", options.requests_per_second));
  if (principal->read_only && !is_read_only(request)) throw Error("forbidden", "this token may only read");
  return *principal;
}

std::string Api::list_allowed_methods(const Request& request) const {
  if (find_public_resource(request)) return "GET";
  std::string methods;
  for (const Operation& operation : operations_) {
    if (operation.matches_path(request)) methods.append(methods.empty() ? "" : ", ").append(operation.method);
  }
  return methods;
}

Task<> Api::drain_operations() {
  while (service_.background_operation_count > 0) co_await service_.background_operation_ended.wait();
}

}  // namespace stepwell::app::service
