// Sends model requests over HTTP.
#include <algorithm>
#include <map>

#include <stepwell/base/text.hpp>
#include <stepwell/models/providers.hpp>
#include <stepwell/models/secrets.hpp>

#include "catalog.hpp"
#include "reader.hpp"

namespace stepwell::models {
namespace {

ModelError::Kind classify_http_failure(http::Failure::Kind failure) {
  switch (failure) {
    case http::Failure::Kind::invalid:
    case http::Failure::Kind::certificate:
      return ModelError::Kind::rejected;
    case http::Failure::Kind::too_large:
      return ModelError::Kind::too_large;
    case http::Failure::Kind::stopped:
      return ModelError::Kind::stopped;
    default:
      return ModelError::Kind::unavailable;
  }
}

class RemoteModel final : public Model {
 public:
  RemoteModel(std::shared_ptr<http::Client> client, Route route, std::optional<bool> stream)
      : client_(std::move(client)),
        route_(std::move(route)),
        stream_(stream),
        secrets_(route_.secrets.begin(), route_.secrets.end()) {}

  bool has_configuration(const Route& route, std::optional<bool> stream) const {
    return route_ == route && stream_ == stream;
  }

  Task<AttemptResult> attempt(const Request& request, std::stop_token stop) override {
    Exchange exchange{request};
    const http::Request http_request = build_http_request(exchange);
    const http::Result result = co_await client_->send(http_request, std::move(stop));
    co_return read_result(result, exchange);
  }

 private:
  struct Exchange {
    const Request& request;
    bool stream = false;
    std::unique_ptr<ReplyReader> reader;
  };

  /// Creates the reader lazily, as a run spends most of its time waiting for the first byte.
  ReplyReader& get_reader(Exchange& exchange) const {
    if (!exchange.reader) exchange.reader = std::make_unique<ReplyReader>(*route_.dialect, exchange.request.on_text);
    return *exchange.reader;
  }

  http::Request build_http_request(Exchange& exchange) const {
    const Request& request = exchange.request;
    const auto requires_stream = route_.dialect->requires_stream;
    exchange.stream =
        stream_.value_or(request.on_text || (requires_stream != nullptr && requires_stream(route_.target, request)));
    http::Request http_request{
        .method = "POST",
        .url = exchange.stream ? route_.stream_url : route_.url,
        .headers = route_.headers,
        .make_body = [this,
                      &exchange] { return route_.dialect->encode(route_.target, exchange.request, exchange.stream); },
        .timeout = request.timeout,
        .max_response_bytes = max_stream_bytes,
        .is_repeatable = true,
        .on_body = [this, &exchange](const http::Response& head,
                                     std::string_view bytes) { return get_reader(exchange).feed(head.status, bytes); }};
    if (!request.traceparent.empty()) http_request.headers.emplace_back("traceparent", request.traceparent);
    return http_request;
  }

  AttemptResult read_result(const http::Result& result, Exchange& exchange) const {
    const auto* failure = std::get_if<http::Failure>(&result);
    AttemptResult attempt = failure != nullptr
                                ? ModelError{.kind = classify_http_failure(failure->kind),
                                             .message = failure->message,
                                             .out_of_file_descriptors = failure->out_of_file_descriptors}
                                : get_reader(exchange).finish(std::get<http::Response>(result), route_.target.origin);
    if (auto* error = std::get_if<ModelError>(&attempt)) {
      // A refusal is final even if the rest of the response is lost or malformed.
      if (exchange.reader && exchange.reader->has_refusal() && error->kind != ModelError::Kind::stopped) {
        *error = {.kind = ModelError::Kind::filtered,
                  .message = "the model declined to answer",
                  .request_id = error->request_id};
      }
      sanitize_server_text(error->message, 500);
    }
    std::visit([this](auto& outcome) { sanitize_server_text(outcome.request_id, 200); }, attempt);
    return attempt;
  }

  /// Reduces `text` to one printable line of `max_bytes`. Redacts first, so that truncation leaves no part of a secret.
  void sanitize_server_text(std::string& text, std::size_t max_bytes) const {
    for (const SecretMatcher& secret : secrets_) secret.redact(text);
    std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
    text = escape_control_characters(truncate_with_ellipsis(text, max_bytes));
  }

  std::shared_ptr<http::Client> client_;
  Route route_;
  std::optional<bool> stream_;
  std::vector<SecretMatcher> secrets_;
};

}  // namespace

struct ModelFactory::State {
  http::Client client;
  /// Runs with the same route share one model. The key is `Target::origin`.
  std::map<std::string, std::weak_ptr<RemoteModel>> models_by_origin;
};

ModelFactory::ModelFactory(Executor executor)
    : state_(std::make_shared<State>(State{http::Client(std::move(executor))})) {}

ModelFactory::~ModelFactory() = default;

std::shared_ptr<Model> ModelFactory::connect(const Endpoint& endpoint, const std::string& model) {
  Route route = find_route(endpoint, model);
  std::erase_if(state_->models_by_origin, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<RemoteModel>& cached_model = state_->models_by_origin[route.target.origin];
  if (auto existing = cached_model.lock(); existing && existing->has_configuration(route, endpoint.stream))
    return existing;
  auto created = std::make_shared<RemoteModel>(std::shared_ptr<http::Client>(state_, &state_->client), std::move(route),
                                               endpoint.stream);
  cached_model = created;
  return created;
}

}  // namespace stepwell::models
