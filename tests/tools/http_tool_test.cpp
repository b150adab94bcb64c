#include <atomic>

#include <stepwell/tools/request.hpp>

#include "tool_test_helpers.hpp"

namespace stepwell::test {
namespace {

/// `/status/N` answers with that status, and `/redirect/N?URL` with that redirect.
void handle_test_route(const ReceivedRequest& request, Responder& responder) {
  const std::string& target = request.target;
  if (target.starts_with("/status/")) return responder.reply(std::stoi(target.substr(8)), "said so");
  if (target.starts_with("/redirect/")) {
    return responder.reply(std::stoi(target.substr(10)), "", {{"Location", target.substr(target.find('?') + 1)}});
  }
  if (target != "/drop") responder.reply(200, request.method + " " + target);
}

struct HttpToolFixture {
  explicit HttpToolFixture(HttpTestServer::Handler handler = handle_test_route) : server(std::move(handler)) {}

  tools::AttemptResult attempt(std::vector<tools::UrlSegment> path) {
    tool.url = std::move(path);
    tool.url.insert(tool.url.begin(), tools::UrlSegment{server.url()});
    return loop.run(tools::send_request(client, tool, {}));
  }
  std::string send(const std::string& path) { return format_attempt(attempt({{path}})); }
  std::string send(const std::string& path, const std::string& data) {
    return format_attempt(attempt({{path}, {data, true}}));
  }

  HttpTestServer server;
  EventLoop loop;
  http::Client client{loop.context.get_executor()};
  tools::Request tool{.method = "POST", .idempotency_key = "k1"};
};

TEST_CASE("a response's status determines the outcome") {
  HttpToolFixture fixture;
  CHECK(fixture.send("/status/201") == "result: said so");
  CHECK(fixture.server.requests().back().header("idempotency-key") == "k1");
  const std::map<int, std::string> kinds{{400, "refusal"}, {401, "broken"},  {403, "broken"},  {404, "refusal"},
                                         {408, "unknown"}, {409, "refusal"}, {422, "refusal"}, {429, "transient"},
                                         {500, "unknown"}, {503, "unknown"}};
  for (const auto& [status, kind] : kinds) {
    const std::string number = std::to_string(status);
    CHECK(fixture.send("/status/" + number) == std::string(kind).append(": HTTP ").append(number).append(": said so"));
  }
  fixture.tool.json_output = true;
  CHECK_THAT(fixture.send("/status/200"), Has("unknown: its output is not JSON"));
}

TEST_CASE("a conflict over a key that may be in progress is not a refusal") {
  HttpToolFixture repeated;
  repeated.tool.is_repeat = true;
  CHECK_THAT(repeated.send("/status/409"), Has("unknown: "));
  repeated.tool.has_effect = false;
  CHECK_THAT(repeated.send("/status/409"), Has("refusal: "));

  HttpToolFixture first(
      [](const ReceivedRequest&, Responder& responder) { responder.reply(409, "idempotency_key_in_use"); });
  CHECK_THAT(first.send("/"), Has("unknown: "));
}

TEST_CASE("Retry-After is read as seconds or as a date") {
  HttpToolFixture fixture([](const ReceivedRequest& request, Responder& responder) {
    responder.reply(429, "", {{"Retry-After", request.header("wait")}, {"Date", "Sun, 06 Nov 1994 08:49:37 GMT"}});
  });
  const auto get_retry_after_ms = [&fixture](const std::string& text) {
    fixture.tool.headers = {{"Wait", text}};
    return fixture.attempt({}).retry_after.value_or(Duration(-1)).count();
  };
  CHECK(get_retry_after_ms("7") == 7000);
  CHECK(get_retry_after_ms("Sun, 06 Nov 1994 08:50:07 GMT") == 30'000);
  CHECK(get_retry_after_ms("soon") == -1);
}

TEST_CASE("a request with an effect is never resent, even on a reused connection") {
  HttpToolFixture fixture;
  fixture.tool.has_effect = GENERATE(true, false);
  fixture.send("/");
  CHECK_THAT(fixture.send("/drop"), Has("unknown: "));
  CHECK(fixture.server.requests().size() == (fixture.tool.has_effect ? 2 : 3));
}

TEST_CASE("a request that was not sent is transient, unless the tool is misconfigured") {
  HttpToolFixture fixture;
  const auto send_to = [&fixture](const std::string& url) {
    fixture.tool.url = {{url}};
    return format_attempt(fixture.loop.run(tools::send_request(fixture.client, fixture.tool, {})));
  };
  const std::string closed = HttpTestServer(handle_test_route).url();
  CHECK_THAT(send_to(closed), Has("transient: cannot connect"));
  const HttpTestServer untrusted(handle_test_route, Certificate::unknown_authority);
  CHECK_THAT(send_to(untrusted.url()), Has("broken: the certificate"));
  CHECK_THAT(send_to("no url"), Has("broken: "));
  fixture.tool.headers = {{"Tenant", "a\r\nAdmin: yes"}};
  CHECK_THAT(fixture.send("/"), Has("broken: "));
  CHECK(fixture.server.requests().empty());
}

TEST_CASE("arguments cannot change the shape of a URL") {
  HttpToolFixture fixture;
  CHECK(fixture.send("/orders/", "a/b?c#d e%2F@\r\né") == "result: POST /orders/a%2Fb%3Fc%23d%20e%252F%40%0D%0A%C3%A9");
  CHECK(fixture.send("/find?q=", "a&admin=1+") == "result: POST /find?q=a%26admin%3D1%2B");
  CHECK(fixture.send("/find?q=", "..") == "result: POST /find?q=..");
  CHECK(fixture.send("/find?q=", "") == "result: POST /find?q=");
  CHECK(fixture.send("/files/", "a..b") == "result: POST /files/a..b");

  const std::size_t sent = fixture.server.requests().size();
  for (const char* segment : {"", ".", "..", "../admin", "a/../b", "..\\admin"}) {
    CHECK_THAT(fixture.send("/orders/", segment), Has("refusal: ") && Has("cannot stand in the path"));
  }
  CHECK_THAT(fixture.send("/find?q=", std::string(100'000, 'x')), Has("refusal: "));
  CHECK_THAT(fixture.send("", "x"), Has("broken: an argument cannot stand in a URL's host"));
  CHECK(fixture.server.requests().size() == sent);
}

TEST_CASE("a body is encoded according to its Content-Type") {
  HttpToolFixture fixture;
  const auto send_body = [&fixture](const Json& body, const std::string& type) {
    fixture.tool.body = body;
    if (!type.empty()) fixture.tool.headers = {{"content-type", type}};
    fixture.send("/");
    return fixture.server.requests().back().body;
  };
  CHECK(send_body("a \"b\"", "") == R"("a \"b\"")");
  CHECK(fixture.server.requests().back().header("content-type") == "application/json");
  CHECK(send_body("a \"b\"", "text/plain") == "a \"b\"");
  CHECK(send_body(R"({"to": "a&b=c", "no": null, "items": [{"n]": 1}]})"_json, "application/x-www-form-urlencoded") ==
        "to=a%26b%3Dc&items[0][n%5D]=1");
  fixture.tool.body = "to=a&b=c";
  CHECK_THAT(fixture.send("/"), Has("broken: the body of a form must be a map"));
}

TEST_CASE("a request with an effect follows no redirect") {
  HttpToolFixture fixture;
  CHECK(fixture.send("/redirect/303?/done") == "unknown: HTTP 303, a redirect to /done that was not followed");
  CHECK_THAT(fixture.send("/redirect/302?/login"), Has("unknown: "));
  CHECK_THAT(fixture.send("/redirect/307?/elsewhere"), Has("broken: "));
  CHECK(fixture.server.requests().size() == 3);
}

TEST_CASE("a read follows redirects, and sends its headers and body to no other origin") {
  HttpToolFixture fixture;
  const HttpTestServer other(handle_test_route);
  fixture.tool.has_effect = false;
  fixture.tool.headers = {{"Authorization", "Bearer t"}, {"X-Api-Key", "t"}};
  fixture.tool.body = "private";

  CHECK(fixture.send("/redirect/307?../here") == "result: POST /here");
  CHECK(fixture.server.requests().back().header("x-api-key") == "t");
  CHECK_THAT(fixture.send("/redirect/307?" + other.url("/there")), Has("refusal: HTTP 307"));
  CHECK_THAT(fixture.send("/redirect/302?http://localhost:" + std::to_string(other.port())), Has("refusal: HTTP 302"));
  CHECK(other.requests().empty());

  CHECK(fixture.send("/redirect/302?" + other.url("/there")) == "result: GET /there");
  const ReceivedRequest received = other.requests().at(0);
  CHECK_THAT(received.body + received.header("authorization") + received.header("x-api-key") +
                 received.header("idempotency-key"),
             IsBlank());
}

TEST_CASE("a redirect loop ends at the limit") {
  HttpToolFixture fixture(
      [](const ReceivedRequest&, Responder& responder) { responder.reply(302, "", {{"Location", "/"}}); });
  fixture.tool.has_effect = false;
  CHECK_THAT(fixture.send("/"), Has("refusal: HTTP 302"));
  CHECK(fixture.server.requests().size() == 6);
}

}  // namespace
}  // namespace stepwell::test
