#include <stepwell/base/encoding.hpp>
#include <stepwell/base/reflect.hpp>

#include "support/matchers.hpp"

namespace stepwell::test {
namespace {

std::string decode_or_describe(std::string_view bytes, std::string_view encoding = {}) {
  const auto text = decode_text(bytes, encoding);
  return text ? *text : "error: " + text.error();
}

TEST_CASE("text is decoded by its byte order mark, or else by its declared encoding") {
  using namespace std::string_view_literals;
  CHECK(decode_or_describe("\xA4", "ISO-8859-15") == "€");
  CHECK(decode_or_describe("\xEF\xBB\xBFü", "windows-1252") == "ü");
  CHECK(decode_or_describe("\xFF\xFE\xFC\0"sv) == "ü");
  CHECK(decode_or_describe("\xFE\xFF\0\xFC"sv) == "ü");
  CHECK(decode_or_describe("\xFF\xFE\0\0\xFC\0\0\0"sv) == "ü");
  CHECK(decode_or_describe("", "UTF-16").empty());
  CHECK(decode_or_describe("a", "CP1258") == "a");  // glibc buffers it, in case an accent follows
  CHECK(decode_or_describe(std::string(50'000, '\x80'), "windows-1252").size() == 150'000);
}

TEST_CASE("invalid bytes are reported with their offset") {
  CHECK(decode_or_describe("M\xFCller") == "error: invalid UTF-8 at byte offset 1 (0xFC)");
  CHECK(decode_or_describe("ab\x81", "windows-1252") == "error: invalid windows-1252 at byte offset 2 (0x81)");
  CHECK(decode_or_describe("\xFF\xFEx") == "error: invalid UTF-16LE at byte offset 2 (0x78)");
  CHECK_THAT(decode_or_describe("\xFC", "ASCII//IGNORE"), Has("error: the unsupported encoding"));
  CHECK(decode_diagnostic("M\xFCller ü") == R"(M\xFCller ü)");
}

TEST_CASE("a charset label has its meaning in the WHATWG Encoding Standard") {
  const auto [label, bytes, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"Shift_JIS", "\\n~\x87\x40", "\\n~①"},
      {"ISO-8859-1", "\x80\xFC", "€ü"},
      {"latin1", "\x93", "“"},
      {"us-ascii", "\xFC", "ü"},
      {"iso-8859-9", "\x80\xF0", "€ğ"},
      {"tis-620", "\x80", "€"},
      {"gb2312", "\x81\x40", "丂"},
      {"euc-kr", "\x81\x41", "갂"},
      {"euc-jp", "\xAD\xA1", "①"},
      {"big5", "\xA4\x40", "一"},
      {"iso-2022-jp", "\x1B(I1\x1B(B", "ｱ"},
      {"x-mac-cyrillic", "\x80", "А"},
      {"utf8", "ü", "ü"},
      {"UTF8MB4", "😀", "😀"},
      {"IBM437", "\x81", "ü"},
  }));
  CAPTURE(label);
  CHECK(decode_or_describe(bytes, resolve_charset_label(label)) == expected);
}

TEST_CASE("an encoding name has iconv's meaning, except for Shift_JIS") {
  CHECK(decode_or_describe("\\n~", "Shift_JIS") == "\\n~");
  CHECK(decode_or_describe("\x80", "ISO-8859-1") == "\xC2\x80");
}

TEST_CASE("the charset parameter is parsed from a Content-Type") {
  CHECK(parse_charset("text/plain;charset=latin1") == "latin1");
  CHECK(parse_charset(R"(text/plain; note="a\"; charset=no"; CharSet="ISO-8859-15"; x=1)") == "ISO-8859-15");
  CHECK(parse_charset("application/json").empty());
}

struct Contacts {
  std::vector<std::string> names;
  std::map<std::string, int> ages;
};
BOOST_DESCRIBE_STRUCT(Contacts, (), (names, ages))

TEST_CASE("to_json throws on a string or key that is not UTF-8") {
  CHECK(to_json(Contacts{{"Müller"}, {}})["names"][0] == "Müller");
  CHECK_THROWS_WITH(to_json(Contacts{{"M\xFCller"}, {}}), Has("a string has invalid UTF-8 at byte offset 1"));
  CHECK_THROWS_WITH(to_json(Contacts{{}, {{"M\xFCller", 1}}}), Has("a map key has invalid UTF-8"));
}

}  // namespace
}  // namespace stepwell::test
