#include "http/error_response.hpp"

#include <algorithm>

#include <stepwell/base/json.hpp>

namespace stepwell::app::service {
namespace {

struct ErrorMapping {
  std::string_view code;
  int status;
  std::string_view message;  ///< if not empty, replaces `Error::what()`
};

constexpr std::string_view misconfiguration_message = "the server is not configured for this run; see its log";

constexpr ErrorMapping error_mappings[] = {
    {"bad_request", 400},
    {"invalid_json", 400},
    {"unauthorized", 401},
    {"forbidden", 403},
    {"not_found", 404},
    {"unknown_workflow", 404},
    {"unknown_run", 404, "there is no such run"},
    {"method_not_allowed", 405},
    {"request_timeout", 408},
    {"id_taken", 409, "a run has this id already, with another workflow, input, context, session or user"},
    {"not_waiting", 409},
    {"already_decided", 409},
    {"stale_decision", 409},
    {"expired", 409},
    {"already_finished", 409, "the run has already succeeded; a rollback would undo it"},
    {"owned", 409, "the run is being run by another process"},
    {"pruned", 410, "the run has finished and been pruned; its id stays taken"},
    {"body_too_large", 413},
    {"invalid_input", 422},
    {"invalid_usage", 422},
    {"rate_limited", 429},
    {"headers_too_large", 431},
    {"missing_key", 500, misconfiguration_message},
    {"missing_provider", 500, misconfiguration_message},
    {"no_model", 500, misconfiguration_message},
    {"no_price", 500, misconfiguration_message},
    {"unknown_provider", 500, misconfiguration_message},
    {"model_not_allowed", 500, misconfiguration_message},
    {"tool_mismatch", 500, misconfiguration_message},
    {"store_error", 503, "the store has failed; send the same request again"},
    {"internal_error", 500, "internal server error; see the server log"},  // last: the default
};

}  // namespace

Response make_error_response(const Error& error, const std::string& request_id) {
  const ErrorMapping& mapping =
      *std::ranges::find(error_mappings, std::end(error_mappings) - 1, error.code(), &ErrorMapping::code);
  const Json body = Json()
                        .with("code", mapping.code)
                        .with("message", mapping.message.empty() ? error.what() : mapping.message)
                        .with("request_id", request_id);
  Response response{.status = mapping.status, .body = Json().with("error", body).dump()};
  if (mapping.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (mapping.status == 429 || mapping.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace stepwell::app::service
