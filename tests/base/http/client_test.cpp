#include <atomic>
#include <latch>
#include <list>

#include <stepwell/base/http.hpp>

#include "support/event_loop.hpp"
#include "support/http_test_server.hpp"
#include "support/matchers.hpp"
#include "support/temporary_directory.hpp"

using namespace stepwell;
using namespace stepwell::test;
using namespace std::chrono_literals;
using http::Url;
using Kind = http::Failure::Kind;

namespace {

/// A client that trusts the test servers' authority, and knows of no proxy.
struct Fixture : EventLoop {
  Fixture() {
    for (const char* name : {"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
      cleared.emplace_back(name, std::nullopt);
    }
  }

  http::Response expect_response(const http::Request& request) {
    const auto result = run(client.send(request, stop.get_token()));
    if (const auto* failure = std::get_if<http::Failure>(&result)) FAIL(failure->message);
    return std::get<http::Response>(result);
  }

  http::Failure expect_failure(const http::Request& request, std::optional<Duration> stop_after = std::nullopt) {
    const auto result = run(client.send(request, stop.get_token()), stop_after);
    REQUIRE(std::holds_alternative<http::Failure>(result));
    return std::get<http::Failure>(result);
  }

  std::list<ScopedEnvVar> cleared;
  TemporaryDirectory directory;
  ScopedEnvVar trust{"SSL_CERT_FILE", directory.write("authority.pem", HttpTestServer::authority())};
  http::Client client{context.get_executor()};
};

void echo_request(const ReceivedRequest& request, Responder& out) {
  out.reply(200, request.body, {{"X-Seen", request.method}});
}
void hang_forever(const ReceivedRequest& /*request*/, Responder& out) { out.hang(); }

HttpTestServer::Handler make_raw_handler(const std::string& bytes) {
  return [bytes](const ReceivedRequest&, Responder& out) {
    out.raw(bytes);
    out.drop();
  };
}

}  // namespace

TEST_CASE("a URL is split into what a request needs") {
  const Url url("HTTPS://ann:p%40ss@Example.TEST:8443/a%20b?k=v#part");
  CHECK(url->host == "example.test");
  CHECK(url->port == 8443);
  CHECK(url->origin == "https://example.test:8443");
  CHECK(url->target == "/a%20b?k=v");
  CHECK(url->credentials == "Basic YW5uOnBAc3M=");
  CHECK(Url("http://[::1]")->host == "::1");
  CHECK(Url("http://[::1]")->target == "/");
  CHECK(Url("https://a.test")->port == 443);
  CHECK(Url("http://u@10.0.0.1.a.test:81/x")->origin == "http://10.0.0.1.a.test:81");
  for (const char* bad : {"", "a.test/x", "ftp://a.test", "http://", "http://a.test:99999", "http://a.test:0",
                          "http://a.test:80x/y", "http://a.test/a b", "http://a.test/\r\nX: y", "http://a%00.test"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(Url(bad), Error);
  }
}

TEST_CASE_METHOD(Fixture, "requests of any size share one connection, plain or over TLS") {
  const HttpTestServer server(echo_request, GENERATE(Certificate::none, Certificate::good));
  for (const std::string& body : {std::string("small"), std::string(3'000'000, 'x'), std::string()}) {
    const auto response =
        expect_response({.method = "POST", .url = Url(server.url("/p?q=1")), .headers = {{"X-A", "b"}}, .body = body});
    CHECK(response.status == 200);
    CHECK((response.body == body));
    CHECK(response.header("x-seen") == "POST");
  }
  CHECK(server.connections() == 1);
  const ReceivedRequest last = server.requests().back();
  CHECK(last.target == "/p?q=1");
  CHECK(last.header("host") == "127.0.0.1:" + std::to_string(server.port()));
  CHECK(last.header("x-a") == "b");
  CHECK(last.header("content-length") == "0");
}

TEST_CASE_METHOD(Fixture, "connections in use have no limit") {
  constexpr int count = 300;
  std::latch all_arrived(count);
  const HttpTestServer server([&](const ReceivedRequest&, Responder& out) {
    all_arrived.arrive_and_wait();
    out.reply(200, "");
  });
  const http::Request request{.url = Url(server.url())};
  std::vector<std::optional<http::Result>> results(count);
  for (auto& result : results) start(client.send(request, {}), result);
  context.run();
  CHECK(std::ranges::count_if(results, [](const auto& result) { return result->index() == 0; }) == count);
}

TEST_CASE_METHOD(Fixture, "every way of framing a response is read, whole or byte by byte") {
  const std::string bytes = GENERATE(
      "HTTP/1.0 200 OK\r\n\r\nhello", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: "
      "5\r\n\r\nhello",
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n");
  const std::size_t size = GENERATE(1, 1000);
  const HttpTestServer server([&](const ReceivedRequest&, Responder& out) {
    for (std::size_t offset = 0; offset < bytes.size(); offset += size) {
      out.raw(bytes.substr(offset, size));
      out.pause(1ms);
    }
    out.drop();
  });
  const auto response = expect_response({.url = Url(server.url())});
  CHECK(response.status == 200);
  CHECK(response.body == "hello");
}

TEST_CASE_METHOD(Fixture, "a response to HEAD has no body") {
  const HttpTestServer server(
      [](const ReceivedRequest&, Responder& out) { out.raw("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"); });
  CHECK(expect_response({.method = "HEAD", .url = Url(server.url())}).body.empty());
}

TEST_CASE_METHOD(Fixture, "a redirect is a response like any other") {
  const HttpTestServer server(
      [](const ReceivedRequest&, Responder& out) { out.reply(307, "", {{"Location", "/elsewhere"}}); });
  CHECK(expect_response({.url = Url(server.url())}).status == 307);
  CHECK(server.requests().size() == 1);
}

TEST_CASE_METHOD(Fixture, "a response that is truncated or is not HTTP is broken") {
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  const HttpTestServer server(make_raw_handler(GENERATE_COPY(
      as<std::string>(), "", "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nX: y",
      "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", chunked + "2\r\nhe\r\n", chunked + "zz\r\n",
      chunked + "1;" + std::string(100'000, 'a'), "HTTP/1.1 200 OK\r\nX: " + std::string(200'000, 'a') + "\r\n\r\n")));
  const auto failure = expect_failure({.url = Url(server.url("/path?token=hush")), .is_repeatable = true});
  CHECK(failure.kind == Kind::broken);
  CHECK(failure.sent);
  CHECK_THAT(failure.message, Has(server.url()) && !Has("hush"));
  CHECK(server.requests().size() == 1);
}

TEST_CASE_METHOD(Fixture, "a response over max_response_bytes is rejected, however it is framed") {
  const std::string body(2000, 'x');
  const HttpTestServer server(make_raw_handler(
      GENERATE_COPY("HTTP/1.1 200 OK\r\n\r\n" + body, "HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n" + body,
                    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n7d0\r\n" + body + "\r\n0\r\n\r\n")));
  CHECK(expect_failure({.url = Url(server.url()), .max_response_bytes = 1999}).kind == Kind::too_large);
  CHECK(expect_response({.url = Url(server.url()), .max_response_bytes = 2000}).body == body);
}

TEST_CASE_METHOD(Fixture, "a refused connection sent nothing, and its message has no credentials") {
  const std::string authority = "127.0.0.1:" + std::to_string(HttpTestServer(echo_request).port());
  const auto failure = expect_failure({.url = Url("http://ann:hush@" + authority + "/?key=hush")});
  CHECK(failure.kind == Kind::no_connection);
  CHECK_FALSE(failure.sent);
  CHECK_THAT(failure.message, Has(authority) && Has("refused") && !Has("hush"));
}

TEST_CASE_METHOD(Fixture, "a connection that the server closed while idle is not written to") {
  HttpTestServer server(echo_request, GENERATE(Certificate::none, Certificate::good));
  const http::Request request{.method = "POST", .url = Url(server.url())};
  expect_response(request);
  server.drop_connections();
  CHECK(expect_response(request).status == 200);
  CHECK(server.requests().size() == 2);
}

TEST_CASE_METHOD(Fixture, "only a repeatable request is resent when a pooled connection fails, and only once") {
  std::atomic<int> drops = 0;
  const HttpTestServer server([&](const ReceivedRequest&, Responder& out) {
    if (drops-- <= 0) out.reply(200, "");
  });
  http::Request request{.method = "POST", .url = Url(server.url())};
  expect_response(request);

  SECTION("not repeatable") {
    drops = 1;
    CHECK(expect_failure(request).sent);
    CHECK(server.requests().size() == 2);
  }
  request.is_repeatable = true;
  SECTION("repeatable") {
    drops = 1;
    CHECK(expect_response(request).status == 200);
    CHECK(server.requests().size() == 3);
  }
  SECTION("repeatable, and broken again") {
    drops = 5;
    CHECK(expect_failure(request).kind == Kind::broken);
    CHECK(server.requests().size() == 3);
  }
}

TEST_CASE_METHOD(Fixture, "bytes after a response are never taken for the next one") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) {
    out.raw("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 500 Extra\r\nContent-Length: 0\r\n\r\n");
  });
  CHECK(expect_response({.url = Url(server.url())}).status == 200);
  CHECK(expect_response({.url = Url(server.url())}).status == 200);
  CHECK(server.connections() == 2);
}

TEST_CASE_METHOD(Fixture, "the deadline covers a slowly streamed body") {
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) {
    out.start(200);
    while (out.chunk("x")) out.pause(5ms);
  });
  const auto failure = expect_failure({.url = Url(server.url()), .timeout = 300ms});
  CHECK(failure.kind == Kind::timed_out);
  CHECK(failure.sent);
}

TEST_CASE_METHOD(Fixture, "a stop ends a request, before or after it is sent") {
  const HttpTestServer server(hang_forever);
  const http::Request request{.url = Url(server.url()), .timeout = 1h};
  CHECK(expect_failure(request, 50ms).kind == Kind::stopped);
  const auto again = expect_failure(request);
  CHECK(again.kind == Kind::stopped);
  CHECK_FALSE(again.sent);
}

TEST_CASE_METHOD(Fixture, "a body is streamed to a callback, which can end the exchange") {
  const bool server_ends = GENERATE(true, false);
  const HttpTestServer server([&](const ReceivedRequest&, Responder& out) {
    out.start(201);
    out.chunk("one ");
    out.chunk("two");
    out.chunk(" unwanted");
    if (!server_ends) out.hang();
  });
  std::string received;
  const auto response =
      expect_response({.url = Url(server.url()), .timeout = 1h, .on_body = [&](const auto& head, auto bytes) {
                         CHECK(head.status == 201);
                         return !received.append(bytes).ends_with("two");
                       }});
  CHECK(received == "one two");
  CHECK(response.status == 201);
  CHECK(response.body.empty());
}

TEST_CASE_METHOD(Fixture, "what a callback throws reaches the caller, and leaves nothing pending") {
  const HttpTestServer server(echo_request);
  const http::Request request{
      .method = "POST", .url = Url(server.url()), .body = "x", .timeout = 1h, .on_body = [](const auto&, auto) -> bool {
        throw std::logic_error("mine");
      }};
  CHECK_THROWS_WITH(expect_response(request), "mine");
  CHECK(expect_response({.url = Url(server.url())}).status == 200);
}

TEST_CASE_METHOD(Fixture, "a header or method that could smuggle another is refused before connecting") {
  const HttpTestServer server(echo_request);
  for (const auto& header : http::Headers{{"X", "hush\r\nY: 1"},
                                          {"X", "hush\n"},
                                          {"X", std::string("hush\0", 5)},
                                          {"X: hush", ""},
                                          {"", "hush"},
                                          {"content-length", "1"},
                                          {"Transfer-Encoding", "chunked"}}) {
    const auto failure = expect_failure({.url = Url(server.url()), .headers = {header}});
    CHECK(failure.kind == Kind::invalid);
    CHECK_THAT(failure.message, !Has("hush"));
  }
  CHECK(expect_failure({.method = "GET / HTTP/1.1\r\n", .url = Url(server.url())}).kind == Kind::invalid);
  CHECK(server.connections() == 0);
}

TEST_CASE_METHOD(Fixture, "TLS names a host, and not an address") {
  const HttpTestServer server(echo_request, Certificate::good);
  expect_response({.url = Url("https://localhost:" + std::to_string(server.port()))});
  expect_response({.url = Url(server.url())});
  CHECK(server.requests().at(0).server_name == "localhost");
  CHECK(server.requests().at(1).server_name.empty());
}

TEST_CASE_METHOD(Fixture, "nothing is sent to a server with a bad certificate") {
  const auto [certificate, expected_message] =
      GENERATE(table<Certificate, std::string>({{Certificate::wrong_host, "mismatch"},
                                                {Certificate::unknown_authority, "issuer"},
                                                {Certificate::expired, "expired"}}));
  const HttpTestServer server(echo_request, certificate);
  for (const std::string host : {"127.0.0.1", "localhost"}) {
    const auto failure = expect_failure({.url = Url("https://" + host + ":" + std::to_string(server.port()))});
    CHECK(failure.kind == Kind::certificate);
    CHECK_FALSE(failure.sent);
    CHECK_THAT(failure.message, Has(expected_message));
  }
  CHECK(server.requests().empty());
}

TEST_CASE_METHOD(Fixture, "an authority is trusted only if it is named") {
  trust.set(std::nullopt);
  const HttpTestServer server(echo_request, Certificate::good);
  CHECK(expect_failure({.url = Url(server.url())}).kind == Kind::certificate);
}

TEST_CASE_METHOD(Fixture, "a handshake that gets no response ends at the connect timeout") {
  const HttpTestServer plain(hang_forever);
  const auto failure = expect_failure(
      {.url = Url("https://127.0.0.1:" + std::to_string(plain.port())), .timeout = 1h, .connect_timeout = 50ms});
  CHECK(failure.kind == Kind::no_connection);
  CHECK_FALSE(failure.sent);
}

TEST_CASE_METHOD(Fixture, "the variables choose a proxy") {
  const auto get_proxy_origin = [](const char* url) {
    const auto proxy = http::find_proxy(Url(url));
    return proxy ? (*proxy)->origin : "";
  };
  const ScopedEnvVar secure("HTTPS_PROXY", "secure.test:3128");
  const ScopedEnvVar plain("http_proxy", "http://plain.test");
  const ScopedEnvVar overridden("HTTP_PROXY", "http://outranked.test");
  const ScopedEnvVar exempt("NO_PROXY", "Inner.test, .dotted.test,ported.test:8443,10.0.0.0/9,192.0.2.1,fd00::/8");
  CHECK(get_proxy_origin("http://a.test") == "http://plain.test");
  for (const char* url : {"https://a.test", "https://winner.test", "https://ported.test", "https://10.128.0.1",
                          "https://192.0.2.11", "https://127.0.0.1.a.test"}) {
    CHECK(get_proxy_origin(url) == "http://secure.test:3128");
  }
  for (const char* url : {"https://inner.test", "https://a.inner.test", "https://dotted.test",
                          "https://ported.test:8443", "https://10.127.0.1", "https://192.0.2.1", "https://[fd00::1]",
                          "https://localhost", "http://127.0.0.2", "http://[::1]:1"}) {
    CAPTURE(url);
    CHECK(get_proxy_origin(url).empty());
  }
  secure.set("socks5://ann:hush@secure.test");
  CHECK_THROWS_WITH(get_proxy_origin("https://a.test"), Has("HTTPS_PROXY") && !Has("hush"));
  exempt.set("*");
  CHECK(get_proxy_origin("https://a.test").empty());
}

TEST_CASE_METHOD(Fixture, "HTTPS goes through a proxy's tunnel, and only the proxy sees its credentials") {
  const HttpTestServer proxy(echo_request, Certificate::good);
  const ScopedEnvVar variable("https_proxy", "http://ann:hush@127.0.0.1:" + std::to_string(proxy.port()));
  const http::Request request{
      .method = "POST", .url = Url("https://service.test/x"), .headers = {{"Authorization", "mine"}}, .body = "hi"};
  CHECK(expect_response(request).body == "hi");
  CHECK(expect_response(request).body == "hi");

  const auto received = proxy.requests();
  REQUIRE(received.size() == 3);
  CHECK(received[0].method + " " + received[0].target == "CONNECT service.test:443");
  CHECK(received[0].header("proxy-authorization") == "Basic YW5uOmh1c2g=");
  CHECK(received[0].header("authorization").empty());
  CHECK(received[1].target == "/x");
  CHECK(received[1].server_name == "service.test");
  CHECK(received[1].header("proxy-authorization").empty());
  CHECK(expect_failure({.url = Url("https://another.test")}).kind == Kind::certificate);
}

TEST_CASE_METHOD(Fixture, "a proxy is given plain requests whole, and its refusal of a tunnel sent nothing") {
  const HttpTestServer proxy([](const ReceivedRequest&, Responder& out) { out.reply(407, "who are you?"); });
  const std::string address = "http://ann:hush@127.0.0.1:" + std::to_string(proxy.port());
  const ScopedEnvVar plain("HTTP_PROXY", address);
  const ScopedEnvVar secure("HTTPS_PROXY", address);
  CHECK(expect_response({.url = Url("http://service.test/x?y")}).status == 407);
  CHECK(proxy.requests().at(0).target == "http://service.test/x?y");
  CHECK(proxy.requests().at(0).header("proxy-authorization") == "Basic YW5uOmh1c2g=");

  const auto failure = expect_failure({.url = Url("https://service.test")});
  CHECK(failure.kind == Kind::no_connection);
  CHECK_FALSE(failure.sent);
  CHECK_THAT(failure.message, Has("407") && !Has("hush"));
}
