#include <stepwell/base/text.hpp>
#include <stepwell/base/time.hpp>

#include "support/matchers.hpp"

using namespace stepwell;
using namespace std::chrono_literals;

TEST_CASE("truncation never splits a character") {
  CHECK(std::string(truncate_utf8("ab😀", 5)) == "ab");
  CHECK(truncate_with_ellipsis("ab😀", 6) == "ab😀");
  CHECK(count_characters("ab😀") == 3);
}

TEST_CASE("terminal control characters are escaped") {
  CHECK(escape_control_characters("a\x1b[2J\r\u009b\n") == "a\\u001b[2J\\u000d\\u009b\n");
}

TEST_CASE("a typo has a closest match, and an unrelated word has none") {
  const std::vector<std::string> words{"prompt", "output", "tools"};
  CHECK(find_closest_match("promtp", words) == "prompt");
  CHECK(find_closest_match("Tool", words) == "tools");
  CHECK_FALSE(find_closest_match("banana", words));
}

TEST_CASE("durations need a unit") {
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("1.5s") == 1500ms);
  CHECK(format_duration(90min + 5ms) == "1h30m5ms");
  for (const char* text : {"", "5", "-1s", "1w", "infs", "99999999d"}) CHECK_FALSE(parse_duration(text));
  CHECK(format_time(Time(1500ms)) == "1970-01-01T00:00:01.500Z");
}
