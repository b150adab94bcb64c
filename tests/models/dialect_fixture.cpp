#include "dialect_fixture.hpp"

#include <algorithm>
#include <sstream>

#include <stepwell/base/file.hpp>

#include "reader.hpp"
#include "support/skip.hpp"
#include "support/temporary_directory.hpp"

namespace stepwell::test {

using namespace models;

Route make_route(const std::string& name, const std::string& api) {
  setenv("STEPWELL_TEST_KEY", "test-key", 1);
  const std::size_t colon = name.find(':');
  const Endpoint endpoint{name.substr(0, colon), api, "http://127.0.0.1:1", "STEPWELL_TEST_KEY"};
  return find_route(endpoint, name.substr(colon + 1));
}

AttemptResult decode_response(const Route& route, const http::Response& response, std::size_t chunk_bytes,
                              std::string* streamed_text) {
  std::function<void(std::string_view)> on_text;
  if (streamed_text != nullptr) on_text = [streamed_text](std::string_view text) { *streamed_text += text; };
  ReplyReader reader(*route.dialect, on_text);
  std::string_view remaining = response.body;
  while (!remaining.empty() && reader.feed(response.status, remaining.substr(0, chunk_bytes))) {
    remaining.remove_prefix(std::min(chunk_bytes, remaining.size()));
  }
  return reader.finish(response, route.target.origin);
}

AttemptResult decode_response(const std::string& api, const std::string& body) {
  return decode_response(make_route("local:m", api), {.status = 200, .body = body});
}

Reply require_reply(const AttemptResult& attempt) {
  if (const auto* model_error = std::get_if<ModelError>(&attempt)) FAIL(model_error->message);
  return std::get<Reply>(attempt);
}

ModelError require_error(const AttemptResult& attempt) {
  REQUIRE(std::holds_alternative<ModelError>(attempt));
  return std::get<ModelError>(attempt);
}

std::string make_event_stream(const std::string& lines) {
  std::istringstream input(lines);
  std::string stream;
  for (std::string line; std::getline(input >> std::ws, line);) stream += "data: " + line + "\n\n";
  return stream;
}

Json encode_request(const Route& route, const Request& request, bool stream) {
  return Json::parse(route.dialect->encode(route.target, request, stream));
}

MessagePtr make_user_message(const std::string& text) { return std::make_shared<Message>(Message{.text = text}); }

Request make_next_request(const Message& reply) {
  const auto stored = std::make_shared<Message>(reply);
  stored->opaque = Json::parse(reply.opaque.dump());
  Request request{.messages = {make_user_message("Question"), stored}};
  for (ToolCall& call : stored->calls) {
    call.id = "id" + std::to_string(request.messages.size() - 2);
    request.messages.push_back(std::make_shared<Message>(
        Message{.role = Role::tool, .text = "Result", .call_id = call.id, .tool = call.name}));
  }
  if (stored->calls.empty()) request.messages.push_back(make_user_message("Go on"));
  return request;
}

const std::vector<Recording>& load_recordings() {
  static std::vector<Recording> recordings;
  const auto directory = find_external_data("recordings");
  if (directory.empty()) skip_test("STEPWELL_TEST_DATA has no recordings");
  if (directory.empty() || !recordings.empty()) return recordings;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.path().extension() != ".json") continue;
    const Json data = Json::parse(read_file(entry.path()));
    recordings.push_back({entry.path().lexically_relative(directory).string(),
                          data,
                          {.status = static_cast<int>(data["status"].as_int()), .body = data["body"].text()}});
  }
  std::ranges::sort(recordings, {}, &Recording::name);
  REQUIRE(recordings.size() == 252);
  return recordings;
}

}  // namespace stepwell::test
