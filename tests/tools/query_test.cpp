// The arguments of an HTTP tool that has no body.
#include <format>

#include "project.hpp"

namespace stepwell::test {
namespace {

/// Returns the state of a run whose result is the request's target.
std::string get_request_target(const std::string& http_keys, const std::string& path, const std::string& arguments) {
  const HttpTestServer server(
      [](const ReceivedRequest& request, Responder& responder) { responder.reply(200, request.target); });
  Project project;
  project.substitutions = {{"KEYS", http_keys}, {"URL", server.url(path)}, {"ARGUMENTS", arguments}};
  return format_state(project.run(R"(
tools:
  call: {input: {type: object, additionalProperties: true}, http: {$KEYS, url: "$URL"}}
steps:
  call: {tool: call, with: $ARGUMENTS}
result: ${{ steps.call }}
)"));
}

TEST_CASE("arguments that the URL does not name go in the query") {
  const std::string method = GENERATE("method: GET", "method: DELETE");
  CHECK(get_request_target(method, "/orders", "{order: A7}") == "succeeded: /orders?order=A7");
  CHECK(get_request_target(method, "/users/${{ args.user }}?v=2#top", "{user: u1, order: 'a&b=ü #'}") ==
        "succeeded: /users/u1?v=2&order=a%26b%3D%C3%BC%20%23");
  CHECK(get_request_target(method, "/?", "{tag: [a, null, 2], none: null, all: true, 'a&b': {x: [1]}}") ==
        "succeeded: /?tag=a&tag=2&all=true&a%26b=%7B%22x%22%3A%5B1%5D%7D");
  CHECK(get_request_target(method, "/orders", "{none: null}") == "succeeded: /orders");
}

TEST_CASE("an empty list refuses a request with an effect, and is omitted from a read") {
  const HttpTestServer server(
      [](const ReceivedRequest& request, Responder& responder) { responder.reply(200, request.target); });
  Project project;
  project.substitutions = {{"URL", server.url("/orders")}, {"IDS", GENERATE("[]", "[null]")}};
  const std::string workflow = R"(
tools:
  call: {input: {type: object, additionalProperties: true}, effect: $EFFECT, http: {method: DELETE, url: "$URL"}}
steps:
  call: {tool: call, with: {ids: $IDS}}
result: ${{ steps.call }}
)";
  project.substitutions["EFFECT"] = GENERATE("once", "idempotent");
  CHECK_THAT(format_state(project.run(workflow)), Has("'ids' is an empty list"));
  CHECK(server.requests().empty());
  project.substitutions["EFFECT"] = "none";
  CHECK(format_state(project.run(workflow)) == "succeeded: /orders");
}

TEST_CASE("a request with a body gets no arguments in its query") {
  CHECK(get_request_target("method: POST", "/orders", "{order: A7}") == "succeeded: /orders");
  CHECK(get_request_target("method: DELETE, body: '${{ args }}'", "/orders", "{order: A7}") == "succeeded: /orders");
}

TEST_CASE("an argument cannot override a query parameter of the URL") {
  const std::string name = GENERATE("tenant_id", "TENANT_ID", "tenant.id", "tenant_id[]", "filter");
  CHECK_THAT(
      get_request_target("method: GET", "/?tenant%5Fid=1&filter%5Bowner%5D=me", std::format("{{'{}': 2}}", name)),
      Has("already sets that query parameter"));
}

TEST_CASE("a cached request is reused only for the same query") {
  const HttpTestServer server(
      [](const ReceivedRequest& request, Responder& responder) { responder.reply(200, request.target); });
  Project project;
  project.substitutions = {{"URL", server.url("/")}};
  CHECK(format_state(project.run(R"(
tools:
  find: {input: {id: integer}, effect: none, cache: 1h, http: {url: "$URL"}}
steps:
  all: {for_each: [1, 2, 1], concurrency: 1, tool: find, with: {id: "${{ item }}"}}
result: ${{ steps.all.join(' ') }}
)")) == "succeeded: /?id=1 /?id=2 /?id=1");
  CHECK(server.requests().size() == 2);
}

}  // namespace
}  // namespace stepwell::test
