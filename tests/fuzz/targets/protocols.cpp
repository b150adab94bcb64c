// Fuzz targets for network protocols.
#include <boost/asio/io_context.hpp>

#include <stepwell/base/text.hpp>

#include "catalog.hpp"
#include "common/event_listener.hpp"
#include "fuzz/targets.hpp"
#include "http/api.hpp"
#include "http/server/http_codec.hpp"
#include "mcp/messages.hpp"
#include "reader.hpp"
#include "support/temporary_directory.hpp"
#include "telemetry/metrics/metrics_registry.hpp"

namespace stepwell::fuzz {
namespace {

/// Returns the chunk size for the second, incremental parse.
std::size_t get_chunk_size(std::string_view bytes) { return bytes.size() % 7 + 1; }

void fuzz_sse(std::string_view bytes) {
  const auto parse_events = [bytes](std::size_t chunk_size) {
    std::vector<std::pair<std::string, std::string>> events;
    http::SseReader reader(
        [&events](std::string_view name, std::string_view data) { events.emplace_back(name, data); });
    for (std::size_t offset = 0; offset < bytes.size(); offset += chunk_size)
      reader.feed(bytes.substr(offset, chunk_size));
    reader.finish();
    return events;
  };
  check_invariant(parse_events(bytes.size()) == parse_events(get_chunk_size(bytes)),
                  "SSE events do not depend on the chunk size");
}

models::AttemptResult decode_response(const models::Route& route, int status, std::string_view bytes,
                                      std::size_t chunk_size) {
  const std::function<void(std::string_view)> on_text = [](std::string_view) {};
  models::ReplyReader reader(*route.dialect, on_text);
  for (std::size_t offset = 0; offset < bytes.size() && reader.feed(status, bytes.substr(offset, chunk_size));)
    offset += chunk_size;
  return reader.finish({.status = status}, route.target.origin);
}

void fuzz_dialect(const models::Route& route, std::string_view bytes) {
  decode_response(route, bytes.size() % 2 == 0 ? 400 : 429, bytes, bytes.size());
  const models::AttemptResult whole = decode_response(route, 200, bytes, bytes.size());
  const models::AttemptResult split = decode_response(route, 200, bytes, get_chunk_size(bytes));
  check_invariant(whole.index() == split.index(), "the result type does not depend on the chunk size");
  const auto* reply = std::get_if<models::Reply>(&whole);
  if (reply == nullptr) return;
  check_invariant(reply->message.text == std::get<models::Reply>(split).message.text,
                  "the reply text does not depend on the chunk size");

  const models::ToolDeclarations declarations;
  models::Request request{.declarations = &declarations};
  const auto add_message = [&request](models::Message message) {
    request.messages.push_back(std::make_shared<models::Message>(std::move(message)));
  };
  add_message({.text = "Go"});
  add_message(reply->message);
  for (const auto& call : reply->message.calls)
    add_message({.role = models::Role::tool, .call_id = call.id, .tool = call.name});
  Json::parse(route.dialect->encode(route.target, request, false), 4 * Json::max_depth);
}

void fuzz_mcp(std::string_view bytes) {
  using namespace tools::mcp;
  const auto message = Json::try_parse(bytes);
  if (!message) return;
  answer_to(*message);
  for (const bool flag : {false, true}) {
    if (is_response(*message)) read_call_response(*message, {.json_output = flag, .has_effect = flag});
  }
  for (const Json& tool : (*message)["result"]["tools"].items()) {
    if (!tool["name"].is_string() || !has_valid_header_marks(tool["inputSchema"])) continue;
    http::Headers headers;
    add_call_headers(headers, {read_signature(tool).name, tool["args"], tool["inputSchema"]});
    for (const auto& [name, value] : headers) {
      check_invariant((name + value).find_first_of("\r\n") == std::string::npos, "an argument cannot add a header");
    }
  }
}

/// The HTTP API on a SQLite store, without a socket.
class ApiFixture {
 public:
  ApiFixture() {
    app::service::ApiOptions options{
        .tokens = app::service::TokenRegistry::parse("[{token: t, user: u, tenant: a}]", "tokens"),
        .requests_per_second = 1'000'000};
    options.workflows.emplace("ask", Workflow::load(directory_.write("ask.yaml", "steps: {a: {ask: Well?}}")));
    EngineOptions engine_options{.db = directory_ / "store.db"};
    // `serve` creates its store before it accepts a request.
    Engine(Tools(), engine_options).run(options.workflows.at("ask"), Json());
    options.attach(engine_options);
    app::add_event_listener(engine_options,
                            [this](const RunInfo& run, const Event& event) { metrics_.handle_event(run, event); });
    options.render_metrics = [this](const auto& tenant) {
      return app::service::Response{.content_type = telemetry::MetricsRegistry::prometheus_content_type,
                                    .body = metrics_.format_prometheus(tenant)};
    };
    engine_.emplace(context_.get_executor(), Tools(), engine_options);
    api_.emplace(*engine_, options);
  }

  void handle_bytes(std::string_view bytes) {
    spawn(context_.get_executor(), run_on(engine_->executor(), serve_requests(bytes)));
    context_.restart();
    context_.run();
  }

 private:
  Task<> serve_requests(std::string_view bytes) {
    app::service::RequestParser reader(4096, [this](const auto& head) { return api_->should_read_body(head); });
    reader.feed(bytes);
    std::stop_source stop_source;
    stop_source.request_stop();
    while (const auto request = try_read_request(reader)) {
      const app::service::Response response = co_await api_->handle_request(*request, stop_source.get_token());
      check_invariant(response.status < 500, "no request causes a 5xx status");
      check_invariant(response.stream || response.content_type != "application/json" || Json::try_parse(response.body),
                      "an application/json body is valid JSON");
      app::service::format_response_head(response, request->keep_alive, request->supports_chunked);
    }
    co_await api_->drain_operations();
  }

  std::optional<app::service::Request> try_read_request(app::service::RequestParser& reader) try {
    return reader.read_request();
  } catch (const Error& error) {
    check_invariant(api_->handle_error(error).status < 500, "a malformed request causes a 4xx status");
    return std::nullopt;
  }

  test::TemporaryDirectory directory_;
  telemetry::MetricsRegistry metrics_;
  boost::asio::io_context context_{1};
  std::optional<Engine> engine_;
  std::optional<app::service::Api> api_;
};

void fuzz_api(std::string_view bytes) {
  static ApiFixture fixture;
  fixture.handle_bytes(bytes);
}

}  // namespace

Targets make_protocol_targets() {
  Targets targets{{"sse", fuzz_sse}, {"mcp", fuzz_mcp}, {"api", fuzz_api}};
  for (const char* name : {"openai-chat", "openai-responses", "anthropic", "gemini"}) {
    const models::Route route = models::find_route({"local", name, "http://localhost"}, "m");
    targets[name] = [route](std::string_view bytes) { fuzz_dialect(route, bytes); };
  }
  return targets;
}

}  // namespace stepwell::fuzz
