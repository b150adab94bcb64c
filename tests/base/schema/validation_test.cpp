#include <format>
#include <random>

#include <stepwell/base/schema.hpp>

#include "support/matchers.hpp"

using namespace stepwell;

namespace {

Schema compile_schema(std::string_view text) { return Schema(Json::parse(text)); }

bool accepts(std::string_view schema, std::string_view value) {
  return compile_schema(schema).accepts(Json::parse(value));
}

std::string format_errors(std::string_view schema, std::string_view value) {
  return describe(compile_schema(schema).conform(Json::parse(value)).faults);
}

std::string format_result(const Conformed& result) {
  return result.faults.empty() ? result.value.dump() : describe(result.faults);
}

std::string conform_value(std::string_view schema, std::string_view value) {
  return format_result(compile_schema(schema).conform(Json::parse(value)));
}

std::string conform_text(std::string_view schema, std::string_view value) {
  return format_result(compile_schema(schema).conform_text(Json::parse(value)));
}

std::string get_schema_error(std::string_view schema) {
  try {
    compile_schema(schema);
  } catch (const SchemaError& error) {
    CHECK_THAT(error.what(), Has(error.pointer()));
    return error.what();
  }
  return "accepted";
}

Schema make_pattern_schema(std::string_view pattern) { return Schema(Json::object({{"pattern", pattern}})); }

void check_pattern(std::string_view pattern, std::initializer_list<const char*> matching,
                   std::initializer_list<const char*> non_matching) {
  CAPTURE(pattern);
  const Schema schema = make_pattern_schema(pattern);
  for (const char* text : matching) CHECK(format_result(schema.conform(text)) == Json(text).dump());
  for (const char* text : non_matching) CHECK_THAT(format_result(schema.conform(text)), Has("expected a match"));
}

constexpr std::string_view ticket = R"({
  "type": "object", "additionalProperties": false, "required": ["summary", "category", "severity"],
  "properties": {
    "summary": {"type": "string", "minLength": 5}, "category": {"enum": ["billing", "access", "bug"]},
    "severity": {"type": "integer", "minimum": 1, "maximum": 5},
    "due": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
    "items": {"type": "array", "items": {"properties": {"sku": {"type": "string"}}}}}})";

constexpr std::string_view pets = R"({
  "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}],
  "discriminator": {"propertyName": "kind", "mapping": {"cat": "#/$defs/Cat", "dog": "#/$defs/Dog"}},
  "$defs": {
    "Cat": {"type": "object", "required": ["kind"],
            "properties": {"kind": {"const": "cat"}, "lives": {"type": "integer", "default": 9}}},
    "Dog": {"type": "object", "required": ["kind", "name", "age"],
            "properties": {"kind": {"const": "dog"}, "name": {"type": "string"}, "age": {"type": "integer"},
                           "good": {"type": "boolean", "default": true}}}}})";

/// `next` comes before the member that tells the branches apart, so each level is tried once for each branch above it.
constexpr std::string_view chain = R"({"anyOf": [
  {"type": "object", "properties": {"next": {"$ref": "#"}, "a": {"type": "integer"}}, "required": ["a"]},
  {"type": "object", "properties": {"next": {"$ref": "#"}, "b": {"type": "integer"}, "c": {"default": 0}},
   "required": ["b"]}]})";

Json make_chain(int length, Json last) {
  Json value = Json::object({{"b", std::move(last)}});
  while (--length > 0) value = Json::object({{"next", value}, {"b", 1}});
  return value;
}

/// `levels` definitions, each of which applies the next one twice.
Json make_doubling_schema(const char* keyword, int levels, Json last) {
  Json::Members definitions{{std::format("d{}", levels), std::move(last)}};
  for (int i = 0; i < levels; ++i) {
    const Json next = Json::object({{"$ref", std::format("#/$defs/d{}", i + 1)}});
    definitions.push_back({std::format("d{}", i), Json::object({{keyword, Json::array({next, next})}})});
  }
  return Json::object({{"$ref", "#/$defs/d0"}, {"$defs", Json::object(definitions)}});
}

/// An object whose members `a`, `b`, … have the given schemas.
Json nest_schemas(std::initializer_list<std::string_view> schemas) {
  Json::Members definitions;
  Json::Members properties;
  for (const std::string_view schema : schemas) {
    properties.push_back(
        {std::string(1, static_cast<char>('a' + properties.size())), nest_schema(Json::parse(schema), definitions)});
  }
  return Json::object({{"properties", Json::object(properties)}, {"$defs", Json::object(definitions)}});
}

}  // namespace

TEST_CASE("every error is reported at once, with its path, what was found and what is allowed") {
  CHECK(format_errors(ticket, R"({"summary": "hé", "category": "biling", "severty": 3, "due": "soon",
                           "items": [{}, {"sku": 7}]})") ==
        R"(- summary: expected at least 5 characters, found 2: "hé"
- category: expected one of "billing", "access" or "bug", found the string "biling"; did you mean "billing"?
- severty: this key is not allowed; the keys are "summary", "category", "severity", "due" and "items"; did you mean "severity"?
- due: expected a date such as 2025-01-31, found the string "soon"
- items[1].sku: expected a string, found 7
- severity: is missing; expected an integer (at least 1 and at most 5))");
  CHECK(format_errors(ticket, "[1]") == "- expected an object, found the array [1]");
  CHECK(format_errors(R"({"uniqueItems": true})", "[1, 2, 1.0]") ==
        "- [2]: 1.0 repeats item 0; the items must all differ");
  CHECK(format_errors(R"({"propertyNames": {"maxLength": 2}})", R"({"a b": 1})") ==
        R"(- ["a b"]: this key is not allowed: expected at most 2 characters, found 3: "a b")");
  CHECK(format_errors(R"({"prefixItems": [true], "items": false})", "[1, 2, 3]") ==
        "- expected at most 1 item, found 3");
}

TEST_CASE("errors are limited in number, truncated and safe to print") {
  const Schema schema = compile_schema(R"({"items": {"type": "integer"}})");
  const auto found = schema.conform(Json::array(Json::Items(1000, "\x1b\u009b" + std::string(5000, 'x')))).faults;
  REQUIRE(found.size() == 21);
  CHECK(found.back().message == "and 980 more faults");
  CHECK(found.front().keyword == "type");
  CHECK(found.front().message.size() < 150);
  CHECK_THAT(found.front().message, Has(R"("\u001B\u009bxxx)"));
}

TEST_CASE("a union reports its nearest branch") {
  CHECK(format_errors(pets, R"({"kind": "dog"})") ==
        "- name: is missing; expected a string\n- age: is missing; expected an integer");
  CHECK(format_errors(pets, R"({"kind": "dgo"})") ==
        R"(- kind: expected "cat" or "dog", found the string "dgo"; did you mean "dog"?)");
  CHECK(format_errors(pets, "{}") == R"(- kind: is missing; expected "cat" or "dog")");
  CHECK(format_errors(R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "1") ==
        "- expected a string or null, found 1");
  CHECK(format_errors(R"({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 2}]})", "1") ==
        "- expected at least 2, found 1");
  CHECK(format_errors(R"({"anyOf": [{"required": ["a", "b", "c"]}, {"required": ["x", "y"]}]})", R"({"x": 1})") ==
        "- y: is missing; expected a value");
  CHECK(format_errors(R"({"oneOf": [{"const": 1}, {"const": 2}]})", "3") == "- expected 1 or 2, found 3");
  CHECK_THAT(format_errors(R"({"oneOf": [{"type": "number"}, {"minimum": 0}]})", "3"), Has("exactly one alternative"));
}

TEST_CASE("numbers are exact, and multiples are decimal") {
  CHECK(!accepts(R"({"maximum": 9007199254740992})", "9007199254740993"));
  CHECK(!accepts(R"({"const": 18446744073709551615})", "18446744073709551614"));
  CHECK(!accepts(R"({"multipleOf": 2})", "9007199254740993"));
  CHECK(accepts(R"({"multipleOf": 2})", "-9223372036854775808"));
  const Schema cents = compile_schema(R"({"multipleOf": 0.01})");
  std::mt19937_64 random(1);
  for (int i = 0; i < 500; ++i) {
    const std::string amount = std::format("{}.{:02}", random() % 1'000'000'000, random() % 100);
    CAPTURE(amount);
    REQUIRE(cents.accepts(Json::parse(amount)));
    REQUIRE(!cents.accepts(Json::parse(amount + "1")));
  }
}

TEST_CASE("older spellings keep their meaning") {
  CHECK(!accepts(R"({"$ref": "#/definitions/n", "definitions": {"n": {"type": "integer"}}})", "0.5"));
  CHECK(!accepts(R"({"$ref": "#n", "definitions": {"n": {"$id": "#n", "type": "integer"}}})", "0.5"));
  CHECK(accepts(R"({"items": [{"type": "string"}], "additionalItems": {"type": "null"}})", R"(["a", null])"));
  CHECK(!accepts(R"({"items": [{"type": "string"}], "additionalItems": {"type": "null"}})", R"(["a", "b"])"));
  CHECK(format_errors(R"({"dependencies": {"a": ["b"]}})", R"({"a": 1})") ==
        R"(- b: is missing; it is needed with "a")");
  CHECK(format_errors(R"({"exclusiveMinimum": true, "minimum": 0})", "0") == "- expected more than 0, found 0");
  CHECK(accepts(R"({"allOf": [{"enum": ["a"]}], "nullable": true})", "null"));
  CHECK(!accepts(R"({"type": "string", "nullable": false})", "null"));
}

TEST_CASE("the patterns that Zod and Pydantic write run unchanged") {
  check_pattern(R"(^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$)",
                {"a.b@example.com"}, {".a@example.com", "a..b@example.com", "a@b"});
  check_pattern(R"(^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$)",
                {"P2W", "P1Y2D", "PT0.5S"}, {"P", "PT", "P1YT", "P1Y2W"});
  check_pattern(R"(^[A-Z]{2}(?!00|01|99)\d{2}[A-Z0-9]{11,30}$)", {"DE89370400440532013000"},
                {"DE99370400440532013000"});
  check_pattern(R"(^(\p{Extended_Pictographic}|\p{Emoji_Component})+$)", {"👍🏽", "🇳🇴"}, {"a"});
  check_pattern(R"(^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$)", {"1.5", "-.5"}, {"", "+.", "1e"});
  check_pattern(R"(^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}$|(?=[\d.]{1,4}0*$)\d*\.\d*0*$))", {"123", "1.230", ".123"},
                {"1234", "12.34"});
}

TEST_CASE("ECMA-262 spellings are translated for RE2") {
  check_pattern(R"(^(?<word>\u00e9\u{1F600}\uD83D\uDE00)\/$)", {"é😀😀/"}, {"é😀/"});
  check_pattern(R"(^[\s-x][^\S\n].[^]$)", {"- a\n", "\u00a0\u3000a."}, {"a a.", "x\na.", "x \r."});
  check_pattern(R"(^[\p{Letter}+-\d[]\P{Script=Greek}$)", {"éa", "-a", "[a"}, {",a", "aλ"});
  for (const char* pattern :
       {"(a)\\1", "(?<=a)b", "a(?=b)", "^a*(?=b)", "^(?=a)a|b", "^((?!a).)*$", "(", "[a", "a{1001}"}) {
    CHECK_THROWS_WITH(make_pattern_schema(pattern), Has("/pattern: cannot use the pattern"));
  }
}

TEST_CASE("a malformed schema is refused, with the pointer and the fix") {
  CHECK(get_schema_error(R"({"properties": {"a/b": {"minimum": "3"}}})") ==
        R"(/properties/a~1b/minimum: expected a number, found the string "3")");
  CHECK_THAT(get_schema_error(R"({"type": "strng"})"), Has("/type: ") && Has("did you mean 'string'?"));
  CHECK(get_schema_error(R"({"items": {"$ref": "#/$defs/Itme"}, "$defs": {"Item": {}}})") ==
        "/items/$ref: '#/$defs/Itme' leads nowhere: there is no 'Itme'; did you mean 'Item'?");
  CHECK_THAT(get_schema_error(R"({"$ref": "https://example.com/a.json"})"), Has("nothing is fetched"));
  CHECK_THAT(get_schema_error(R"({"anyOf": [{"type": "null"}, {"$ref": "#"}]})"),
             Has("/anyOf/1/$ref: this reference leads back"));
  CHECK_THAT(get_schema_error(make_doubling_schema("allOf", 200, true).dump()), Has("in a row"));
  for (const char* schema :
       {"3", R"({"required": true})", R"({"required": [1]})", R"({"maxLength": -1})", R"({"enum": "a"})",
        R"({"anyOf": []})", R"({"multipleOf": 0})", R"({"properties": {"a": "string"}})", R"({"type": []})",
        R"({"$id": 1})", R"({"$ref": "#/title", "title": "a"})"}) {
    CHECK_THAT(get_schema_error(schema), Has("expected "));
  }
}

TEST_CASE("a file's references start from its own directory") {
  const auto resolve = [](const std::string& uri) -> std::optional<Json> {
    if (uri == "../types/a.json") return R"({"items": {"$ref": "my b.json#/$defs/Page[int]"}})"_json;
    if (uri == "../types/my b.json") return R"({"$defs": {"Page[int]": {"type": "integer"}}})"_json;
    return std::nullopt;
  };
  const Schema schema(R"({"$ref": "./../types/a.json"})"_json, {.resolve = resolve});
  CHECK(schema.accepts("[1]"_json));
  CHECK(!schema.accepts("[null]"_json));
}

TEST_CASE("defaults are filled in through references, allOf, items and the matching branch") {
  CHECK(conform_value(pets, R"({"kind": "cat"})") == R"({"kind":"cat","lives":9})");
  CHECK(conform_value(
            R"({"items": {"allOf": [{"properties": {"a": {"$ref": "#/$defs/a"}}}]}, "$defs": {"a": {"default": 1}}})",
            R"([{}, {"a": null}])") == R"([{"a":1},{"a":null}])");
  CHECK(conform_value(R"({"properties": {"a": {"default": {}, "properties": {"b": {"default": 2}}}}})", "{}") ==
        R"({"a":{"b":2}})");
  CHECK(conform_value(R"({"properties": {"a": {"$ref": "#", "default": {}}}})", "{}") == R"({"a":{}})");
  CHECK_THAT(conform_value(R"({"properties": {"a": {"default": 1}}, "required": ["a"]})", "{}"), Has("a: is missing"));
}

TEST_CASE("a default that would make the value invalid is left out") {
  CHECK(conform_value(R"({"properties": {"a": {"type": "string", "default": null}, "b": {"default": 1}}})", "{}") ==
        R"({"b":1})");
  CHECK(conform_value(
            R"({"properties": {"a": {"maxProperties": 0, "properties": {"x": {"default": 1}}}, "b": {"default": 1}}})",
            R"({"a": {}})") == R"({"a":{},"b":1})");
}

TEST_CASE("a valid value with nothing to fill is returned without a copy") {
  const Json value = R"({"kind": "cat", "lives": 3})"_json;
  CHECK(compile_schema(pets).conform_text(value).value.members().data() == value.members().data());
  CHECK(Schema().conform(value).value.members().data() == value.members().data());
}

TEST_CASE("a string is read as JSON only where no string is allowed") {
  CHECK(conform_text(R"({"type": "integer"})", R"("3")") == "3");
  CHECK(conform_text(R"({"type": ["integer", "null"]})", R"("null")") == "null");
  CHECK(conform_text(R"({"type": ["string", "null"]})", R"("null")") == R"("null")");
  CHECK(conform_text(R"({"items": {"type": "array"}})", R"(["[1]"])") == "[[1]]");
  CHECK(conform_text(R"({"type": "string"})", R"("01234")") == R"("01234")");
  CHECK(conform_text(pets, R"("{\"kind\": \"cat\"}")") == R"({"kind":"cat","lives":9})");
  CHECK(conform_text(pets, R"({"kind": "dog", "name": "7", "age": "7"})") ==
        R"({"kind":"dog","name":"7","age":7,"good":true})");
  CHECK(conform_text(pets, R"({"kind": "dog", "age": "7"})") == "- name: is missing; expected a string");
  CHECK(conform_text(R"({"type": "integer", "maximum": 5})", R"("7")") == "- expected at most 5, found 7");
  CHECK_THAT(conform_value(R"({"type": "integer"})", R"("3")"), Has("expected an integer"));
}

TEST_CASE("nothing else is repaired") {
  for (const char* text : {R"("01")", R"("3 apples")", R"("3.5")", R"("")", R"("\"3\"")", "true", "[3]"}) {
    CHECK_THAT(conform_text(R"({"type": "integer"})", text), Has("expected an integer"));
  }
  CHECK_THAT(conform_text(R"({"type": "boolean"})", R"("True")"), Has("expected a boolean"));
  CHECK_THAT(conform_text(R"({"type": "string"})", "3"), Has("expected a string"));
  CHECK_THAT(conform_text(R"({"anyOf": [{"type": "string", "minLength": 2}, {"type": "integer"}]})", R"("3")"),
             Has("2 characters"));
}

TEST_CASE("a recursive union is not tried exponentially often") {
  const Schema schema = compile_schema(chain);
  CHECK(schema.accepts(make_chain(100, 1)));
  const Conformed read = schema.conform_text(make_chain(100, "1"));
  CHECK(read.faults.empty());
  CHECK(read.value["next"]["next"]["c"] == 0);
  const auto found = schema.conform_text(make_chain(100, "x")).faults;
  REQUIRE(found.size() == 1);
  CHECK(found[0].path.starts_with("next.next.next."));
  CHECK(Schema(make_doubling_schema("allOf", 100, true)).accepts(1));
  CHECK(describe(Schema(make_doubling_schema("anyOf", 100, R"({"minimum": 2})"_json)).conform(1).faults) ==
        "- expected at least 2, found 1");
}

TEST_CASE("past the limits on depth and work a value is refused, even under not") {
  Json deep = Json::array();
  for (int i = 0; i < 2000; ++i) deep = Json::array({deep});
  const Schema negated =
      compile_schema(R"({"not": {"$ref": "#/$defs/a"}, "$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}})");
  CHECK(!negated.accepts(deep));
  CHECK(describe(negated.conform(deep).faults) == "- the value is nested too deeply to be checked");
  // Results that depend on the dynamic scope cannot be memoized.
  const Schema dynamic(
      make_doubling_schema("allOf", 60, R"({"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}})"_json));
  CHECK(dynamic.conform(1).faults.at(0).keyword == "limit");
}

TEST_CASE("long enums and long unique lists are indexed") {
  Json::Items values;
  for (int i = 0; i < 30'000; ++i) values.emplace_back(i);
  const Json list = Json::array(values);
  const Schema schema(Json::object({{"uniqueItems", true}, {"items", Json::object({{"enum", list}})}}));
  CHECK(schema.accepts(list));
  values.emplace_back(7.0);
  values.emplace_back(-1);
  CHECK_THAT(describe(schema.conform(Json::array(values)).faults),
             Has("28, 29, … (30000 in all), found -1") && Has("[30000]: 7.0 repeats item 7"));
}

TEST_CASE("a nested schema keeps what its references meant") {
  const Json outer =
      nest_schemas({R"({"type": "array", "items": {"$ref": "#"}})",
                    R"({"$ref": "#/definitions/a~1b", "definitions": {"a/b": {"type": "null"}}})",
                    R"({"properties": {"$ref": {"type": "string"}, "y": {"$ref": "#/properties/$ref"}}})",
                    R"({"$id": "https://example.com/a", "items": {"$ref": "b#n"},
                                 "$defs": {"b": {"$id": "b", "$anchor": "n", "type": "integer"}}})",
                    R"({"$schema": "http://json-schema.org/draft-07/schema#", "const": {"$ref": "#"}})",
                    R"({"$dynamicAnchor": "t", "type": "array", "items": {"$dynamicRef": "#t"}})"});
  const Schema schema(outer);
  CHECK(schema.accepts(R"({"a": [[]], "b": null, "c": {"y": ""}, "d": [1], "e": {"$ref": "#"}, "f": [[]]})"_json));
  CHECK(schema.conform(R"({"a": [{}], "b": 1, "c": {"y": 1}, "d": [""], "e": {}, "f": [{}]})"_json).faults.size() == 6);
  CHECK(outer["properties"]["e"].find("$schema") == nullptr);
}

TEST_CASE("nested definitions are shared when they are the same, and renamed when they are not") {
  const auto make_list_schema = [](const char* type) {
    return std::format(R"({{"$ref": "#/$defs/List", "$defs": {{"List": {{"items": {{"$ref": "#/$defs/Item"}}}},
                           "Item": {{"type": "{}", "properties": {{"more": {{"$ref": "#/$defs/List"}}}}}}}}}})",
                       type);
  };
  const Json outer = nest_schemas(
      {make_list_schema("string"), make_list_schema("object"), make_list_schema("string"), make_list_schema("object")});
  CHECK(outer["$defs"].size() == 4);
  CHECK(outer["properties"]["a"] == outer["properties"]["c"]);
  CHECK(outer["properties"]["b"] == outer["properties"]["d"]);
  CHECK(Schema(outer).accepts(R"({"a": [""], "b": [{"more": [{}]}]})"_json));
  CHECK(!Schema(outer).accepts(R"({"b": [{"more": [""]}]})"_json));

  const Json renamed = nest_schemas({R"({"$ref": "#/$defs/Cat", "$defs": {"Cat": true}})", pets})["properties"]["b"];
  CHECK(renamed["oneOf"][0]["$ref"] == "#/$defs/Cat_2");
  CHECK(renamed["discriminator"]["mapping"]["cat"] == "#/$defs/Cat_2");
}
