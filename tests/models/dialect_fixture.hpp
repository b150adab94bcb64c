// Runs the dialects without a network.
#pragma once

#include <string>
#include <vector>

#include "catalog.hpp"
#include "support/matchers.hpp"

namespace stepwell::test {

inline const std::vector<std::string> apis{"openai-chat", "openai-responses", "anthropic", "gemini"};

/// Returns the route to `name`, a `provider:model`, with its quirks and a key. `local` is a declared provider of `api`.
models::Route make_route(const std::string& name, const std::string& api = "");

/// Decodes `response` in chunks of `chunk_bytes`, and appends the text passed to `on_text` to `streamed_text`.
models::AttemptResult decode_response(const models::Route& route, const http::Response& response,
                                      std::size_t chunk_bytes = SIZE_MAX, std::string* streamed_text = nullptr);
/// Decodes `body` as a status 200 response of a declared provider.
models::AttemptResult decode_response(const std::string& api, const std::string& body);

/// Both fail the test if `attempt` holds the other alternative.
models::Reply require_reply(const models::AttemptResult& attempt);
models::ModelError require_error(const models::AttemptResult& attempt);

/// Returns one server-sent event for each of `lines`.
std::string make_event_stream(const std::string& lines);

Json encode_request(const models::Route& route, const models::Request& request, bool stream = false);

models::MessagePtr make_user_message(const std::string& text);
/// Returns a user message, `reply` as read from a store, and a result for each call. Call ids become `id0`, `id1` and
/// so on.
models::Request make_next_request(const models::Message& reply);

struct Recording {
  std::string name;
  Json data;
  http::Response response;
};
/// Returns recorded provider responses. Without the external data, reports a skip and returns none.
const std::vector<Recording>& load_recordings();

}  // namespace stepwell::test
