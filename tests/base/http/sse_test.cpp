#include <vector>

#include <stepwell/base/sse.hpp>

#include "support/matchers.hpp"

using stepwell::http::SseReader;

namespace {

struct Collector {
  std::vector<std::string> events;
  SseReader reader{[this](std::string_view name, std::string_view data) {
    events.push_back(std::string(name) + "|" + std::string(data));
  }};
};

}  // namespace

TEST_CASE("events are the same however their bytes are split") {
  const std::string_view stream =
      "\xEF\xBB\xBF"
      "data: one\n\n"
      ": a comment\r\n"
      "event: named\r\ndata:two\r\ndata:  lines\r\n\r\n"
      "event: no data\n\n"
      "data\r\r"
      "data: a: b\n\n\n\n";
  const std::vector<std::string> expected{"|one", "named|two\n lines", "|", "|a: b"};
  for (std::size_t size = 1; size <= stream.size(); ++size) {
    Collector collector;
    for (std::size_t offset = 0; offset < stream.size(); offset += size)
      collector.reader.feed(stream.substr(offset, size));
    CHECK(collector.events == expected);
    CHECK(collector.reader.get_buffered_bytes() == 0);
  }
}

TEST_CASE("an unfinished event is buffered until finish is called") {
  Collector collector;
  collector.reader.feed(GENERATE("data: last", "data: last\r", "data: last\n"));
  CHECK(collector.events.empty());
  CHECK(collector.reader.get_buffered_bytes() >= 4);
  collector.reader.finish();
  CHECK(collector.events == std::vector<std::string>{"|last"});
}

TEST_CASE("the id of the last complete event, the retry delay and unparsed lines are kept") {
  Collector collector;
  collector.reader.feed("id: 7\nretry: 1500\nretry: soon\n\ndata: x\n\n{\"error\": 1}\nid: 8\ndata: cut");
  CHECK(collector.reader.get_last_id() == "7");
  CHECK(collector.reader.get_retry_delay() == stepwell::Duration(1500));
  CHECK(collector.reader.get_unparsed_lines() == "{\"error\": 1}\n");
}
