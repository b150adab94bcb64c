// The Streamable HTTP transport: each message is a POST, and a response is JSON or a server-sent event.
#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/asio/io_context.hpp>

#include <stepwell/base/sse.hpp>

#include "http_status.hpp"
#include "mcp/messages.hpp"
#include "mcp/transport.hpp"

namespace stepwell::tools::mcp {
namespace {

constexpr Duration default_reconnect_delay{1000};
constexpr Duration min_reconnect_delay{10};
constexpr int max_server_requests = 1000;  // during one request

Task<> send_ignoring_response(http::Client client, http::Request request, std::stop_token stop) {
  request.timeout = control_message_timeout;
  co_await client.send(request, std::move(stop));
}

class StreamableHttpTransport final : public Transport {
 public:
  StreamableHttpTransport(Executor executor, Clock& clock, const ServerConfig& config)
      : executor_(std::move(executor)), clock_(clock), client_(executor_), url_(config.url), headers_(config.headers) {}

  ~StreamableHttpTransport() override {
    if (is_lost || session_id_.empty()) return;
    // The engine's executor may have stopped by now.
    boost::asio::io_context context;
    spawn(context.get_executor(),
          send_ignoring_response(http::Client(context.get_executor()), make_http_request("DELETE"), {}));
    context.run();
  }

  Task<AttemptResult> send_request(Json request, const ToolCall* call, std::stop_token stop) override {
    RequestState state{request};
    http::Request http_request = make_post_request(request);
    http_request.is_repeatable = call == nullptr || !call->has_effect;
    if (call != nullptr && is_stateless()) add_call_headers(http_request.headers, *call);
    http::Result result = co_await receive_response(http_request, state, stop);
    if (const auto* head = std::get_if<http::Response>(&result); head != nullptr && head->status / 100 != 2) {
      co_return classify_rejection(*head, state);
    }
    if (!is_stateless()) co_await resume_stream(state, stop);
    if (state.outcome) co_return std::move(*state.outcome);

    const auto* failure = std::get_if<http::Failure>(&result);
    const AttemptResult attempt = failure != nullptr
                                      ? classify_failure(*failure)
                                      : AttemptResult{.kind = Kind::unknown, .reason = "it sent no response"};
    // In the stateless revision, closing the connection was the cancellation.
    if (call != nullptr && stop.stop_requested() && attempt.kind == Kind::unknown && !is_stateless()) {
      co_await notify(make_cancellation(request), std::stop_token());
    }
    co_return attempt;
  }

  Task<> notify(Json notification, std::stop_token stop) override {
    http::Request request = make_post_request(notification);
    request.is_repeatable = true;
    return send_ignoring_response(client_, std::move(request), std::move(stop));
  }

 private:
  using Kind = AttemptResult::Kind;

  /// The state of one request, across reconnections.
  struct RequestState {
    Json request;
    std::optional<AttemptResult> outcome;
    std::string last_event_id;
    Duration reconnect_delay = default_reconnect_delay;
    int server_request_count = 0;
  };

  http::Request make_http_request(std::string method) const {
    // The caller enforces the timeout through its stop token.
    http::Request request{std::move(method), url_, headers_};
    request.timeout = std::chrono::days(365);
    request.max_response_bytes = max_result_bytes;
    request.headers.emplace_back("Accept", "application/json, text/event-stream");
    if (!revision.empty()) request.headers.emplace_back("MCP-Protocol-Version", revision);
    if (!session_id_.empty()) request.headers.emplace_back("Mcp-Session-Id", session_id_);
    return request;
  }

  http::Request make_post_request(const Json& message) const {
    http::Request request = make_http_request("POST");
    request.headers.emplace_back("Content-Type", "application/json");
    if (is_stateless()) request.headers.emplace_back("Mcp-Method", message["method"].text());
    request.body = message.dump();
    return request;
  }

  Task<http::Result> receive_response(http::Request& request, RequestState& state, std::stop_token stop) {
    std::string body;
    http::SseReader events(
        [&](std::string_view /*name*/, std::string_view data) { handle_message(parse_message(data), state); });
    request.on_body = [&](const http::Response& head, std::string_view bytes) {
      if (state.request["method"] == "initialize") session_id_ = head.header("Mcp-Session-Id");
      if (boost::istarts_with(head.header("Content-Type"), "text/event-stream")) {
        events.feed(bytes);
      } else {
        body += bytes;
      }
      return !state.outcome;
    };
    http::Result result = co_await client_.send(request, std::move(stop));
    if (auto* response = std::get_if<http::Response>(&result)) {
      events.finish();
      if (!body.empty()) handle_message(parse_message(body, get_body_encoding(*response)), state);
      response->body = std::move(body);
    }
    if (!events.get_last_id().empty()) state.last_event_id = events.get_last_id();
    state.reconnect_delay = events.get_retry_delay().value_or(state.reconnect_delay);
    co_return result;
  }

  void handle_message(const ParsedMessage& parsed, RequestState& state) {
    const Json& message = parsed.message;
    if (is_response(message) && message["id"] == state.request["id"]) state.outcome = parsed.to_attempt();
    const Json response = is_stateless() ? Json() : answer_to(message);
    if (!response.is_null() && ++state.server_request_count <= max_server_requests)
      spawn(executor_, notify(response, {}));
  }

  /// A server may close a stream whose events have ids, and send the rest in response to a GET, which repeats no work.
  Task<> resume_stream(RequestState& state, std::stop_token stop) {
    while (!state.outcome && !state.last_event_id.empty()) {
      co_await clock_.sleep_for(std::max(state.reconnect_delay, min_reconnect_delay), stop);
      const std::string previous_event_id = state.last_event_id;
      http::Request request = make_http_request("GET");
      request.headers.emplace_back("Last-Event-ID", previous_event_id);
      request.is_repeatable = true;
      const http::Result result = co_await receive_response(request, state, stop);
      const auto* response = std::get_if<http::Response>(&result);
      if (state.last_event_id == previous_event_id && (response == nullptr || response->status != 200)) break;
    }
  }

  AttemptResult classify_rejection(const http::Response& response, RequestState& state) {
    AttemptResult attempt = classify_response(response);
    // The specification requires 404 for an expired session, but many servers send 400.
    if (!session_id_.empty() && (response.status == 404 || (response.status == 400 && !state.outcome))) {
      is_lost = true;
      attempt.kind = Kind::transient;
    } else if (attempt.kind == Kind::refusal && state.outcome) {
      attempt = std::move(*state.outcome);
    } else if (attempt.kind == Kind::refusal && response.status != 413) {
      attempt.kind = Kind::misconfigured;
    }
    return attempt;
  }

  Executor executor_;
  Clock& clock_;
  http::Client client_;
  http::Url url_;
  http::Headers headers_;
  std::string session_id_;
};

}  // namespace

std::shared_ptr<Transport> open_streamable(const Executor& executor, Clock& clock, const ServerConfig& config) {
  return std::make_shared<StreamableHttpTransport>(executor, clock, config);
}

}  // namespace stepwell::tools::mcp
