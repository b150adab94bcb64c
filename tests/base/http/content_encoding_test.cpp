#include <stepwell/base/http.hpp>

#include "support/compress.hpp"
#include "support/event_loop.hpp"
#include "support/http_test_server.hpp"
#include "support/matchers.hpp"

namespace stepwell::test {
namespace {

struct EncodedResponse {
  std::string coding;
  std::string body;
  int status = 200;
  std::size_t chunk_bytes = 1 << 20;
  bool is_streamed = false;
};

/// Returns the status and the decoded body, or the failure's message.
std::string fetch_encoded(const EncodedResponse& response) {
  const HttpTestServer server([&response](const ReceivedRequest&, Responder& responder) {
    responder.start(response.status, {{"Content-Encoding", response.coding}});
    for (std::size_t offset = 0; offset < response.body.size(); offset += response.chunk_bytes) {
      responder.chunk(response.body.substr(offset, response.chunk_bytes));
    }
  });
  EventLoop loop;
  http::Client client(loop.context.get_executor());
  http::Request request{.url = http::Url(server.url()), .max_response_bytes = 100'000};
  std::string streamed;
  if (response.is_streamed) {
    request.on_body = [&streamed](const http::Response&, std::string_view bytes) {
      streamed += bytes;
      return true;
    };
  }
  const http::Result result = loop.run(client.send(request, {}));
  if (const auto* failure = std::get_if<http::Failure>(&result)) return "failure: " + failure->message;
  const auto& received = std::get<http::Response>(result);
  return std::to_string(received.status) + " " + (response.is_streamed ? streamed : received.body);
}

TEST_CASE("a compressed body is decoded, however it is split") {
  const std::string text = std::string(65'536 - 7, 'x') + "Müller";
  EncodedResponse response =
      GENERATE_COPY(EncodedResponse{"gzip", compress_text(text)}, EncodedResponse{"X-GZIP", compress_text(text)},
                    EncodedResponse{"deflate", compress_text(text, Compression::zlib)},
                    EncodedResponse{"deflate", compress_text(text, Compression::raw_deflate)},
                    EncodedResponse{"gzip", compress_text(text.substr(0, 9)) + compress_text(text.substr(9))},
                    EncodedResponse{"deflate, identity, gzip", compress_text(compress_text(text, Compression::zlib))});
  response.chunk_bytes = GENERATE(1, 1 << 20);
  response.is_streamed = GENERATE(false, true);
  CAPTURE(response.coding, response.chunk_bytes, response.is_streamed);
  const std::string actual = fetch_encoded(response);
  CAPTURE(actual.substr(0, 200));
  CHECK((actual == "200 " + text));
}

TEST_CASE("a Content-Encoding that names no compression is ignored") {
  const std::string coding = GENERATE("none", "identity", "UTF-8", "utf8", "ISO-8859-1", "binary");
  CHECK(fetch_encoded({coding, "abc"}) == "200 abc");
  CHECK(fetch_encoded({coding + ", gzip", compress_text("abc")}) == "200 abc");
}

TEST_CASE("a body that cannot be decompressed is a failure") {
  const std::string compressed = compress_text("Müller");
  CHECK_THAT(fetch_encoded({"br", "abc"}), Has("failure: ") && Has("unsupported Content-Encoding 'br'"));
  CHECK_THAT(fetch_encoded({"gzip", "plain text"}), Has("failure: ") && Has("invalid gzip data"));
  CHECK_THAT(fetch_encoded({"gzip", compressed.substr(0, compressed.size() - 1)}), Has("truncated gzip data"));
  CHECK_THAT(fetch_encoded({"gzip", compress_text(std::string(100'001, 'x'))}), Has("over 100000 bytes"));
  CHECK(fetch_encoded({"br", ""}) == "200 ");
}

TEST_CASE("an error response keeps its status when its body cannot be decompressed") {
  CHECK_THAT(fetch_encoded({.coding = "br", .body = "abc", .status = 429, .is_streamed = GENERATE(false, true)}),
             Has("429 the response") && Has("Content-Encoding 'br'"));
}

}  // namespace
}  // namespace stepwell::test
