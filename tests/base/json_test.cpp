#include <bit>
#include <cmath>
#include <random>

#include <stepwell/base/json.hpp>

#include "support/matchers.hpp"

using stepwell::Json;

TEST_CASE("JSON keeps member order, 64-bit integers and the difference between 1 and 1.0") {
  const std::string text = R"({"z":1,"a":[1.0,-9223372036854775808,18446744073709551615,null,true],"s":"é\n\"\u0000"})";
  CHECK(Json::parse(text).dump() == text);
  CHECK("1"_json == "1.0"_json);
  CHECK("9007199254740993"_json != "9007199254740992.0"_json);
  CHECK(R"({"b":1.0,"a":2})"_json.canonical() == R"({"a":2,"b":1})");
  CHECK(R"({"a":[1,"x"]})"_json.pretty() == "{\n  \"a\": [\n    1,\n    \"x\"\n  ]\n}");
}

TEST_CASE("every double survives a round trip") {
  std::mt19937_64 random(7);
  for (int i = 0; i < 20000; ++i) {
    const auto value = std::bit_cast<double>(random());
    if (std::isfinite(value) && Json::parse(Json(value).dump()).as_number() != value) FAIL(Json(value).dump());
  }
  CHECK("1.00000000000000000001e-330"_json.as_number() == 0);
}

TEST_CASE("text that is not strictly JSON is refused with its cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {R"({"a":1,"a":2})", "appears twice"},
      {R"("\udc00")", "surrogate"},
      {R"("\ud800")", "surrogate"},
      {"\"\xff\"", "UTF-8"},
      {std::string("1\0 2", 4), "NUL"},
      {"18446744073709551616", "64 bits"},
      {"1e999", "number"},
      {"[1,]", "invalid value"},
      {"", "empty"},
      {std::string(100000, '['), "nested"},
  }));
  CHECK_THROWS_WITH(Json::parse(text), Has(cause));
  CHECK_FALSE(Json::try_parse(text));
}

TEST_CASE("a large object finds its members and its duplicates") {
  Json::Members members;
  members.reserve(101);
  for (int i = 0; i < 100; ++i) members.push_back({"key" + std::to_string(i), i});
  const Json object = Json::object(members);
  for (int i = 0; i < 100; ++i) CHECK(object["key" + std::to_string(i)] == i);
  CHECK(object.find("key100") == nullptr);
  members.push_back({"key7", 0});
  CHECK_THROWS_WITH(Json::object(members), Has("'key7' appears twice"));
}

TEST_CASE("a value is always writable") {
  CHECK(Json("a\xff").dump() == "\"a\uFFFD\"");
  CHECK_THROWS(Json(std::nan("")));
}

TEST_CASE("spans cover each key and value") {
  const std::string text = R"( {"a\"": [12, "]"], "b" : {}})";
  std::vector<Json::Span> spans;
  Json::parse(text, spans);
  std::vector<std::string> found;
  found.reserve(spans.size());
  for (const auto& span : spans) found.push_back(text.substr(span.begin, span.end - span.begin));
  CHECK(found == std::vector<std::string>{text.substr(1), R"("a\"")", R"([12, "]"])", "12", R"("]")", R"("b")", "{}"});
}

TEST_CASE("the text of a number has no exponent from 1e-6 to below 1e21, and dump and canonical keep theirs") {
  const auto [number, text, dump, canonical] = GENERATE(table<double, std::string, std::string, std::string>({
      {100000.0, "100000.0", "1e+05", "100000"},
      {-2.5e7, "-25000000.0", "-2.5e+07", "-25000000"},
      {1e20, "100000000000000000000.0", "1e+20", "1e+20"},
      {9.99e20, "999000000000000000000.0", "9.99e+20", "9.99e+20"},
      {1e21, "1e+21", "1e+21", "1e+21"},
      {0.0001, "0.0001", "1e-04", "1e-04"},
      {1e-6, "0.000001", "1e-06", "1e-06"},
      {-1.2345678901234567e-6, "-0.0000012345678901234567", "-1.2345678901234567e-06", "-1.2345678901234567e-06"},
      {9.9e-7, "9.9e-07", "9.9e-07", "9.9e-07"},
      {0.0, "0.0", "0.0", "0"},
      {19.99, "19.99", "19.99", "19.99"},
  }));
  CHECK(Json(number).text() == text);
  CHECK(Json(number).dump() == dump);
  CHECK(Json(number).canonical() == canonical);
  CHECK(Json::parse(text).as_number() == number);
  CHECK(Json(100000).text() == "100000");
}
