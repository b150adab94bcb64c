// The official JSON Schema Test Suite (github.com/json-schema-org/JSON-Schema-Test-Suite).
#include <map>

#include <stepwell/base/file.hpp>
#include <stepwell/base/schema.hpp>

#include "support/matchers.hpp"
#include "support/skip.hpp"
#include "support/temporary_directory.hpp"

using namespace stepwell;
namespace fs = std::filesystem;

namespace {

const fs::path suite = test::find_external_data("json-schema-suite");

/// The 2020-12 metaschemas by `$id`, from the Python package jsonschema-specifications if the build found it.
std::map<std::string, Json> load_metaschemas() {
  std::map<std::string, Json> schemas;
  if (!fs::is_directory(STEPWELL_METASCHEMAS)) return schemas;
  for (const auto& file : fs::recursive_directory_iterator(STEPWELL_METASCHEMAS)) {
    if (!file.is_regular_file()) continue;
    const Json schema = Json::parse(read_file(file.path()));
    schemas.emplace(schema["$id"].as_string(), schema);
  }
  return schemas;
}

struct NoMetaschema {};

std::optional<Json> resolve(const std::string& uri) {
  static const auto metaschemas = load_metaschemas();
  if (const std::string remote = "http://localhost:1234/"; uri.starts_with(remote)) {
    return Json::parse(read_file(suite / "remotes" / uri.substr(remote.size())));
  }
  if (metaschemas.empty()) throw NoMetaschema();
  return metaschemas.at(uri);
}

struct TestCounts {
  std::size_t passed = 0;
  std::size_t skipped = 0;
};

void run_group(const Json& group, bool enforce_formats, TestCounts& counts) {
  CAPTURE(group["description"]);
  Schema schema;
  try {
    schema = Schema(group["schema"], {.resolve = resolve, .enforce_formats = enforce_formats});
  } catch (const NoMetaschema&) {
    counts.skipped += group["tests"].size();
    return;
  }
  for (const Json& test : group["tests"].items()) {
    CAPTURE(test["description"], test["data"]);
    const bool valid = test["valid"].as_bool();
    const Conformed conformed = schema.conform(test["data"]);
    const Conformed read = schema.conform_text(test["data"]);
    const bool is_correct = schema.accepts(test["data"]) == valid && conformed.faults.empty() == valid &&
                            schema.accepts(conformed.value) == valid &&
                            read.faults.empty() == schema.accepts(read.value);
    CHECK(is_correct);
    counts.passed += is_correct ? 1 : 0;
  }
}

Json load_groups(const fs::path& file) { return Json::parse(read_file(suite / "tests/draft2020-12" / file)); }

TestCounts run_optional(std::initializer_list<const char*> names) {
  TestCounts counts;
  for (const std::string name : names) {
    CAPTURE(name);
    const Json groups = load_groups("optional/" + name + ".json");
    for (const Json& group : groups.items()) {
      // Validating `xn--` labels needs the IDNA 2008 tables, which Stepwell does not include.
      if (group["description"] == "validation of A-label (punycode) host names") {
        counts.skipped += group["tests"].size();
      } else {
        run_group(group, true, counts);
      }
    }
  }
  return counts;
}

bool require_suite() {
  if (suite.empty()) test::skip_test("STEPWELL_TEST_DATA has no json-schema-suite");
  return !suite.empty();
}

}  // namespace

TEST_CASE("every required test of the 2020-12 suite passes") {
  if (!require_suite()) return;
  TestCounts counts;
  for (const auto& file : fs::directory_iterator(suite / "tests/draft2020-12")) {
    if (!file.is_regular_file()) continue;
    CAPTURE(file.path());
    const Json groups = load_groups(file.path().filename());
    for (const Json& group : groups.items()) run_group(group, false, counts);
  }
  if (counts.skipped > 0) test::skip_test("the metaschema tests need `pip install jsonschema-specifications`");
  CHECK(counts.skipped == (load_metaschemas().empty() ? 4 : 0));
  CHECK(counts.passed + counts.skipped == 1299);
}

TEST_CASE("the optional tests of the enforced formats pass") {
  if (!require_suite()) return;
  const TestCounts counts =
      run_optional({"format/date", "format/time", "format/date-time", "format/duration", "format/email", "format/uri",
                    "format/uuid", "format/ipv4", "format/ipv6", "format/hostname"});
  CHECK(counts.passed == 423);
  CHECK(counts.skipped == 38);
}

TEST_CASE("the optional tests of patterns, references and dependencies pass") {
  if (!require_suite()) return;
  const TestCounts counts =
      run_optional({"ecmascript-regex", "non-bmp-regex", "anchor", "id", "dynamicRef", "no-schema", "unknownKeyword",
                    "refOfUnknownKeyword", "dependencies-compatibility", "float-overflow"});
  CHECK(counts.passed == 148);
  CHECK(counts.skipped == 0);
}

TEST_CASE("nesting a schema of the suite, even twice, changes none of its results") {
  if (!require_suite()) return;
  std::size_t checked = 0;
  for (const char* file : {"ref.json", "anchor.json", "dynamicRef.json", "items.json", "unevaluatedProperties.json"}) {
    const Json groups = load_groups(file);
    for (const Json& group : groups.items()) {
      CAPTURE(file, group["description"]);
      try {
        const Schema self_contained(group["schema"]);
      } catch (const SchemaError&) {
        continue;
      }
      Json::Members definitions;
      const Json item = nest_schema(group["schema"], definitions);
      const std::size_t added = definitions.size();
      CHECK(nest_schema(group["schema"], definitions) == item);
      CHECK(definitions.size() == added);
      const Schema list(Json::object({{"items", item}, {"$defs", Json::object(definitions)}}));
      for (const Json& test : group["tests"].items()) {
        CHECK(list.accepts(Json::array({test["data"]})) == test["valid"].as_bool());
        ++checked;
      }
    }
  }
  CHECK(checked > 250);
}
