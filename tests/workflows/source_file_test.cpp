// File encodings, YAML syntax and size limits.

#include <format>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;
using workflows::read_data;

namespace {

std::string encode_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

}  // namespace

TEST_CASE("scalars follow YAML 1.2's core schema") {
  CHECK(read_data("[no, on, y, 1_000, 1:30, 2024-01-02, nan, inf, 0x, -, +-1, 1e, '1', !!str 2]", "a.yaml") ==
        R"(["no", "on", "y", "1_000", "1:30", "2024-01-02", "nan", "inf", "0x", "-", "+-1", "1e", "1", "2"])"_json);
  CHECK(read_data("[~, Null, TRUE, 010, 0o10, 0xff, -5, +5, 1.50, .5, 1e3, 18446744073709551615, !!int '3']", "a.yaml")
            .dump() == "[null,null,true,10,8,255,-5,5,1.5,0.5,1000.0,18446744073709551615,3]");
  for (const char* number : {".inf", "-.inf", ".nan", "1e999", "18446744073709551616", "-9223372036854775809"}) {
    CHECK_THROWS_WITH(read_data(std::string("a: ") + number, "a.yaml"), Has("a.yaml:1:4") && Has("out of range"));
  }
}

TEST_CASE("a plain scalar is its text where the schema expects a string") {
  const Schema schema = load_workflow(
                            "input: {zip: string, codes: 'string[]', n: number, either: {type: [string, integer]}, "
                            "note: string?}\nresult: 1")
                            ->root()
                            .input;
  CHECK(
      read_data("{zip: 01234, codes: [1.10, true, 123456789012345678901234], n: 010, either: 7, note: null}", "in",
                schema) ==
      R"({"zip": "01234", "codes": ["1.10", "true", "123456789012345678901234"], "n": 10, "either": 7, "note": null})"_json);
  CHECK(read_data(R"({"zip": 1234})", "in", schema) == R"({"zip": 1234})"_json);
}

TEST_CASE("a merge key is overridden by the map's own keys, and by earlier merges") {
  const Json merged =
      read_data("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {'<<': 1}", "a.yaml");
  CHECK(merged["c"] == R"({"x": 3, "y": 1, "z": 2})"_json);
  CHECK(merged["d"] == R"({"<<": 1})"_json);
  CHECK_THROWS_WITH(read_data("&a [*a]", "a.yaml"), Has("no anchor 'a'"));
}

TEST_CASE("UTF-16 and a byte order mark are read, in YAML and in JSON") {
  for (const bool big_endian : {false, true}) {
    CHECK(read_data(encode_utf16(u"a: é😀\r\n", big_endian), "a.yaml") == R"({"a": "é😀"})"_json);
    CHECK(read_data(encode_utf16(u"[\"é\"]\r\n", big_endian), "a.json") == R"(["é"])"_json);
    CHECK_THAT(get_load_errors(encode_utf16(u"name: 😀\r\nresult: é ${{ x }}\r\n", big_endian)),
               Has("flow.yaml:2:15: error: unknown name"));
  }
  CHECK(read_data("\xEF\xBB\xBF{\"a\": 1}", "a.json") == R"({"a": 1})"_json);
}

TEST_CASE("invalid data is rejected at its line and column") {
  CHECK_THROWS_WITH(read_data("a: 1\nb: caf\xE9\n", "in.yaml"), Has("in.yaml:2:7: error: the file is not valid UTF-8"));
  CHECK_THROWS_WITH(read_data("{\n  a: 1}", "in.json"), Has("in.json:2:3: error: this is not JSON"));
  CHECK_THROWS_WITH(read_data("{\"a\": 1,\n \"a\": 2}", "in.json"),
                    Has("in.json:2:2: error: the key 'a' appears twice"));
  CHECK_THROWS_WITH(read_data("a: \x1b[31m", "in.yaml"), Has("in.yaml:1:4") && !Has("\x1b"));
  CHECK_THROWS_WITH(read_data("", "in.yaml"), Has("empty"));
  try {
    read_data("[", "in.yaml");
    FAIL("it was read");
  } catch (const workflows::LoadError& error) {
    CHECK(error.code() == "invalid_input");
  }
}

TEST_CASE("validation errors are located in the data file") {
  const Schema schema =
      load_workflow("input: {lines: {type: array, items: {sku: string, unit price: number}}}\nresult: 1")->root().input;
  const std::string bytes = "lines:\n  - {sku: a, unit price: 1}\n  - {sku: [b], unit price: free}\n";
  const auto error =
      workflows::locate_validation_errors(bytes, "in.yaml", schema.conform(read_data(bytes, "in.yaml")).faults);
  CHECK_THAT(error.what(), Has("in.yaml:3:6: error: lines[1].sku") && Has("in.yaml:3:28: error: lines[1]"));
}

TEST_CASE("an error on a very long line is shown in a short excerpt") {
  const std::string errors =
      get_load_errors("result: " + repeat_text("é", 5000) + " ${{ x }} " + repeat_text("é", 5000));
  CHECK_THAT(errors, Has("flow.yaml:1:5014: error"));
  CHECK(errors.size() < 600);
}

TEST_CASE("files over a limit are rejected") {
  CHECK_THAT(get_load_errors("#" + std::string(workflows::max_source_bytes, ' ')), Has("over 8 MiB"));
  CHECK_THAT(get_load_errors("result: " + repeat_text("[", 100'000)), Has("nested more than 128"));
  CHECK_THAT(get_load_errors_in({{"a.json", repeat_text("[", 100'000)}}, "a.json"), Has("nested more than 128"));
  CHECK_THAT(get_load_errors(repeat_text("a: 1\n", 500)), Has("stopped after 100 errors"));

  const auto chain = [](const std::string& first, const char* line, int count) {
    std::string text = first;
    for (int i = 1, previous = 0; i <= count; previous = i++)
      text += std::vformat(line, std::make_format_args(i, previous));
    return text;
  };
  CHECK_THAT(get_load_errors(chain("x-0: &a0 x\n", "x-{0}: &a{0} [*a{1}, *a{1}]\n", 60)),
             Has("more than 1000000 keys"));
  CHECK_THAT(get_load_errors(chain("x-0: &a0 x\n", "x-{0}: &a{0} [*a{1}]\n", 200)), Has("nested more than 128"));
  CHECK_THAT(get_load_errors(chain("x-0: &a0 " + repeat_text("x", 100'000) + "\n", "x-{0}: *a0\n", 200)),
             Has("more than 16 MiB"));
  CHECK_THAT(get_load_errors(chain("result: 1\ntypes:\n  T0: string\n", "  T{0}: {{a: T{1}}}\n", 100)),
             Has("nested more than 48"));
  CHECK_THAT(
      get_load_errors(chain("result: 1\ntypes:\n  T0: {type: string, description: " + repeat_text("x", 50'000) + "}\n",
                            "  T{0}: {{a: T{1}, b: T{1}}}\n", 20)),
      Has("over 2 MiB"));

  Files files;
  for (int i = 0; i < 20; ++i) files[std::to_string(i)] = std::format("steps: {{a: {{workflow: '{}'}}}}", i + 1);
  CHECK_THAT(get_load_errors_in(files, "0"), Has("nested 16 deep"));
}

TEST_CASE("a long chain of steps, written backwards, and deeply nested loops load") {
  std::string chain = "steps:\n";
  for (int i = 5000; i > 0; --i) chain += std::format("  s{}: {{result: [\"${{{{ steps.s{} }}}}\"]}}\n", i, i - 1);
  CHECK(load_workflow(chain + "  s0: {result: 1}\n")->root().block.steps.size() == 5001);
  CHECK_THAT(get_load_errors(chain + "  s0: {needs: [s5000], result: 1}\n"),
             Has("s0 -> s5000 -> s4999") && Has("… -> s0"));
  CHECK(get_load_errors("steps: " + repeat_text("{a: {repeat: {max: 2}, steps: ", 55) + "{a: {prompt: x}}" +
                        repeat_text("}}", 55))
            .empty());
}
