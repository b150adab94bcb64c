// Whole workflows from valid_workflows.txt and invalid_workflows.txt. STEPWELL_UPDATE_GOLDEN=1 rewrites the errors in
// invalid_workflows.txt.
#include <cstdlib>
#include <fstream>
#include <random>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

TEST_CASE("each invalid workflow gets the diagnostics in the golden file") {
  std::vector<GoldenCase> cases = read_golden_cases("invalid_workflows.txt");
  if (std::getenv("STEPWELL_UPDATE_GOLDEN") != nullptr) {
    std::ofstream out(get_golden_path("invalid_workflows.txt"));
    for (GoldenCase& each : cases) {
      each.errors = get_load_errors_in(each.files, each.entry);
      out << each.input_text << "--- errors\n" << each.errors << (&each == &cases.back() ? "\n" : "\n\n");
    }
  }
  REQUIRE(cases.size() >= 70);
  for (const GoldenCase& each : cases) {
    INFO(each.name);
    CHECK(!each.errors.empty());
    CHECK(get_load_errors_in(each.files, each.entry) == each.errors);
  }
}

TEST_CASE("valid workflows load, also with CRLF and a byte order mark, and conform to the editors' schema") {
  const Schema format(workflows::get_format_schema());
  for (GoldenCase& each : read_golden_cases("valid_workflows.txt")) {
    INFO(each.name);
    CHECK_THAT(get_load_errors_in(each.files, each.entry), Catch::Matchers::Equals(""));
    std::string crlf_text = "\xEF\xBB\xBF";
    for (const char c : each.files[each.entry]) crlf_text += c == '\n' ? "\r\n" : std::string(1, c);
    each.files[each.entry] = crlf_text;
    CHECK_THAT(get_load_errors_in(each.files, each.entry), Catch::Matchers::Equals(""));
    CHECK_THAT(describe(format.conform(workflows::read_data(crlf_text, each.entry)).faults),
               Catch::Matchers::Equals(""));
  }
}

TEST_CASE("the editors' schema rejects the keys that the compiler rejects") {
  const Schema format(workflows::get_format_schema());
  CHECK(format.accepts(R"({"steps": {"a": {"prompt": "x", "limits": {"turns": 2}, "x-note": 1}}})"_json));
  CHECK(!format.accepts(R"({"steps": {"a": {"promt": "x"}}})"_json));
  CHECK(!format.accepts(R"({"steps": {"a": {"prompt": "x", "limits": {"turn": 2}}}})"_json));
  CHECK(!format.accepts(R"({"tools": {"a": {"effect": "twice"}}})"_json));
}

namespace {

/// Deletes, duplicates or inserts a random fragment, or replaces the value on a line.
void mutate_text(std::string& text, std::mt19937& random) {
  static const std::vector<std::string> fragments = {
      "${{", "}}", "{",    "}",     "[",     "]",    ":",      "- ",   "\n",   "  ",   "\t",
      "'",   "\"", "\\",   "?",     "??",    "!",    "&a ",    "*a",   "<<: ", "#",    "|",
      ">",   ",",  ".",    "(",     ")",     "-",    "null",   "0",    "é",    "\xFF", "[]",
      "{}",  "~",  "true", "1e999", "---\n", "$ref", "steps.", "type", "''",   "a.*",  "${{ 1 }}"};
  const auto random_below = [&random](std::size_t bound) { return random() % std::max<std::size_t>(bound, 1); };
  const std::size_t offset = random_below(text.size());
  const std::size_t line_end = std::min(text.find('\n', offset), text.size());
  const std::size_t line_start = text.substr(0, offset).rfind('\n') + 1;
  const std::size_t value = std::min(text.find(": ", line_start), line_end);
  switch (random_below(6)) {
    case 0:
      text.erase(offset, 1 + random_below(6));
      break;
    case 1:
      text.insert(offset, fragments[random_below(fragments.size())]);
      break;
    case 2:
      text.insert(offset, text.substr(random_below(text.size()), random_below(30)));
      break;
    case 3:
      text.erase(line_start, line_end - line_start);
      break;
    case 4:
      text.replace(value, line_end - value, ": " + fragments[random_below(fragments.size())]);
      break;
    default: {
      const std::size_t other = std::min(text.find(": ", random_below(text.size())), text.size());
      text.replace(value, line_end - value, text.substr(other, text.find('\n', other) - other));
    }
  }
}

}  // namespace

TEST_CASE("no mutation of a valid workflow crashes, or throws anything but a LoadError") {
  const char* round_count_text = std::getenv("STEPWELL_MUTATIONS");
  const int rounds = round_count_text != nullptr ? std::stoi(round_count_text) : 40;
  std::mt19937 random(20'260'102);
  int loaded_count = 0;
  int rejected_count = 0;
  for (const GoldenCase& each : read_golden_cases("valid_workflows.txt")) {
    for (int round = 0; round < rounds; ++round) {
      Files files = each.files;
      std::string& text = std::next(files.begin(), static_cast<int>(random() % files.size()))->second;
      for (int edit = 0; edit <= round % 3; ++edit) mutate_text(text, random);
      INFO(text);
      try {
        const auto plan = load_files(files, each.entry);
        REQUIRE_THAT(workflows::render_mermaid(*plan), Has("flowchart"));
        REQUIRE_NOTHROW(Schema(plan->root().result_schema));
        ++loaded_count;
      } catch (const workflows::LoadError& error) {
        REQUIRE(!error.diagnostics().empty());
        ++rejected_count;
      }
    }
  }
  CHECK(loaded_count > 0);
  CHECK(rejected_count > loaded_count);
}
