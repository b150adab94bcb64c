#include <chrono>
#include <deque>
#include <filesystem>
#include <flat_map>
#include <set>
#include <unordered_set>

#include <stepwell/base/reflect.hpp>

#include "support/matchers.hpp"

using namespace stepwell;

namespace shop {

enum class Reason { duplicate, damaged };
BOOST_DESCRIBE_ENUM(Reason, duplicate, damaged)

struct Request {
  std::string order_id;
};
BOOST_DESCRIBE_STRUCT(Request, (), (order_id))

inline void describe_fields(Fields<Request>& fields) {
  fields.description("Any request");
  fields(&Request::order_id).pattern("^A[0-9]+$").max_length(8);
}

struct Refund : Request {
  std::uint16_t cents;
  Reason reason;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Refund, (Request), (cents, reason, note))

inline void describe_fields(Fields<Refund>& fields) {
  fields.description("A refund");
  fields(&Refund::order_id).description("The order");
  fields(&Refund::cents).minimum(1).maximum(1'000'000).default_value(100);
  fields(&Refund::note).description("Why").min_length(3);
}

struct Empty {};
BOOST_DESCRIBE_STRUCT(Empty, (), ())

struct Bag {
  bool open;
  float weight;
  std::vector<bool> flags;
  std::array<int, 2> corner;
  std::map<std::string, Reason> reasons;
  std::unordered_map<std::string, std::uint64_t> counts;
  Json extra;
  std::shared_ptr<const Empty> nothing;
};
BOOST_DESCRIBE_STRUCT(Bag, (), (open, weight, flags, corner, reasons, counts, extra, nothing))

struct Tree {
  std::int64_t value;
  std::vector<Tree> children;
  std::unique_ptr<Tree> next;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (value, children, next))

struct Sum;
using Term = std::variant<double, std::unique_ptr<Sum>>;
struct Sum {
  std::vector<Term> terms;
};
BOOST_DESCRIBE_STRUCT(Sum, (), (terms))

template <Reason Tag>
struct Claim {
  Reason kind = Tag;
  std::string text;
  BOOST_DESCRIBE_CLASS(Claim, (), (kind, text), (), ())
  friend void describe_fields(Fields<Claim>& fields) { fields(&Claim::kind).constant(Tag); }
};

struct Loose {
  std::uint8_t level;
  std::optional<std::string> size;
  std::vector<std::string> tags;
};
BOOST_DESCRIBE_STRUCT(Loose, (), (level, size, tags))

inline void describe_fields(Fields<Loose>& fields) {
  fields(&Loose::level).keyword("type", "number");
  fields(&Loose::size).one_of({"S", "M"}).default_value("M");
  fields(&Loose::tags).max_items(2).unique_items().default_value({"new"});
}

struct Partial {
  int listed, unlisted;
};
BOOST_DESCRIBE_STRUCT(Partial, (), (listed))
inline void describe_fields(Fields<Partial>& fields) { fields(&Partial::unlisted).minimum(1); }

struct Schedule {
  std::map<std::string, std::vector<std::chrono::sys_time<std::chrono::nanoseconds>>> slots;
};
BOOST_DESCRIBE_STRUCT(Schedule, (), (slots))

/// Returns the text of `json` after it is read as a `T` and written.
template <class T>
std::string round_trip(const Json& json) {
  const Json written = to_json(from_json<T>(json));
  CHECK(Schema(schema_of<T>()).accepts(written));
  return written.text();
}

}  // namespace shop

using namespace shop;

static_assert(is_described_struct<Refund> && is_described_struct<const Empty&>);
static_assert(!is_described_struct<Reason> && !is_described_struct<std::string> && !is_described_struct<void>);

TEST_CASE("a struct is a closed object, with its own and its bases' annotations") {
  CHECK(schema_of<Refund>() == R"({
    "type": "object", "description": "A refund",
    "properties": {
      "order_id": {"type": "string", "pattern": "^A[0-9]+$", "maxLength": 8, "description": "The order"},
      "cents": {"type": "integer", "minimum": 1, "maximum": 65535, "default": 100},
      "reason": {"type": "string", "enum": ["duplicate", "damaged"]},
      "note": {"anyOf": [{"type": "string", "minLength": 3}, {"type": "null"}], "default": null, "description": "Why"}},
    "required": ["order_id", "reason"], "additionalProperties": false})"_json);
  CHECK(schema_of<Empty>() == R"({"type": "object", "properties": {}, "additionalProperties": false})"_json);
  CHECK_THROWS_WITH(schema_of<Partial>(), Has("describe_fields of Partial"));
}

TEST_CASE("an integer's schema gives its range where that is narrower than 64 bits") {
  CHECK(schema_of<std::int64_t>() == R"({"type": "integer"})"_json);
  CHECK(schema_of<std::uint64_t>() == R"({"type": "integer", "minimum": 0})"_json);
  CHECK(schema_of<std::int8_t>() == R"({"type": "integer", "minimum": -128, "maximum": 127})"_json);
}

TEST_CASE("absent members take their defaults") {
  CHECK(to_json(from_json<Refund>(R"({"order_id": "A7", "reason": "damaged"})"_json)).dump() ==
        R"({"order_id":"A7","cents":100,"reason":"damaged","note":null})");
  CHECK(to_json(from_json<Loose>(R"({"level": 1})"_json)) == R"({"level": 1, "size": "M", "tags": ["new"]})"_json);
  CHECK(!from_json<Loose>(R"({"level": 1, "size": null})"_json).size);
}

TEST_CASE("containers go to JSON and back unchanged") {
  const std::string text =
      R"({"open":true,"weight":0.1,"flags":[true,false],"corner":[1,-2],"reasons":{"a":"damaged"},)"
      R"("counts":{"a":18446744073709551615,"b":0,"c":3},"extra":[{"x":null}],"nothing":{}})";
  CHECK(to_json(from_json<Bag>(Json::parse(text))).dump() == text);
  CHECK(Schema(schema_of<Bag>()).accepts(Json::parse(text)));
  CHECK(to_json("text") == "text");
  CHECK(to_json(std::string_view("view")) == "view");
}

TEST_CASE("a value that does not fit is refused with its path, never narrowed") {
  CHECK_THROWS_WITH(from_json<std::vector<std::uint8_t>>("[1, 256]"_json),
                    Has("[1]: expected at least 0 and at most 255"));
  CHECK_THROWS_WITH(from_json<std::int64_t>("9223372036854775808"_json), Has("at most 9223372036854775807"));
  CHECK_THROWS_WITH(from_json<std::uint64_t>("-1"_json), Has("at least 0"));
  CHECK_THROWS_WITH(from_json<std::uint64_t>("1e20"_json), Has("at most 18446744073709551615"));
  CHECK_THROWS_WITH(from_json<int>("1.5"_json), Has("an integer"));
  CHECK_THROWS_WITH(from_json<float>("1e39"_json), Has("at most 3.4028235e+38"));
  CHECK_THROWS_WITH((from_json<std::array<int, 2>>("[1]"_json)), Has("exactly 2 items"));
  CHECK_THROWS_WITH(from_json<Loose>(R"({"level": 1.5})"_json), Has("level: expected an integer"));
  CHECK_THROWS_WITH(from_json<Loose>(R"({"level": 1, "size": "XL"})"_json), Has(R"(size: expected "S" or "M")"));
  CHECK_THROWS_WITH(from_json<Refund>(R"({"order_id": "B", "why": 1})"_json),
                    Has("order_id: expected a match") && Has("why: this key is not") && Has("reason: is missing"));
  CHECK(from_json<int>("3.0"_json) == 3);
  try {
    from_json<bool>(1);
    FAIL("1 was read as a boolean");
  } catch (const Error& error) {
    CHECK(error.code() == "wrong_type");
  }
}

TEST_CASE("a value that JSON cannot hold is not written") {
  CHECK_THROWS_WITH(to_json(static_cast<Reason>(7)), Has("Reason has no name for the value 7"));
  CHECK_THROWS_WITH(to_json(std::numeric_limits<float>::infinity()), Has("infinity"));
  CHECK_THROWS_WITH(to_json(static_cast<const char*>(nullptr)), Has("null pointer"));
}

TEST_CASE("a recursive struct refers to itself through $defs") {
  const Json schema = schema_of<Tree>();
  CHECK(schema["type"] == "object");
  CHECK(schema["properties"]["children"]["items"] == R"({"$ref": "#/$defs/Tree"})"_json);
  const Json tree = R"({"value": 1, "children": [{"value": 2, "children": [], "next": null}],
                        "next": {"value": 3, "children": [], "next": null}})"_json;
  CHECK(to_json(from_json<Tree>(tree)) == tree);
  CHECK(Schema(schema_of<std::vector<Tree>>()).accepts(Json::array({tree})));
  CHECK_THROWS_WITH(from_json<Tree>(tree.with("next", tree["next"].with("value", "x"))), Has("next.value"));

  const Json sum = R"({"terms": [1.5, {"terms": [2.5]}]})"_json;
  CHECK(to_json(from_json<Term>(sum)) == sum);
}

TEST_CASE("a variant takes the alternative that fits best") {
  using Scalar = std::variant<Json, std::string, double, std::uint8_t, std::int64_t, Reason, bool, std::monostate>;
  const char* values[] = {"[]", R"("other")", "3.0", "3", "300", R"("damaged")", "true", "null"};
  for (std::size_t i = 0; i < std::size(values); ++i) CHECK(from_json<Scalar>(Json::parse(values[i])).index() == i);

  using Tagged = std::variant<Claim<Reason::duplicate>, Claim<Reason::damaged>>;
  CHECK(from_json<Tagged>(R"({"kind": "duplicate", "text": ""})"_json).index() == 0);
  CHECK(from_json<Tagged>(R"({"kind": "damaged", "text": ""})"_json).index() == 1);
  CHECK_THROWS_WITH(from_json<Tagged>(R"({"kind": "lost", "text": ""})"_json),
                    Has(R"(kind: expected "duplicate" or "damaged")"));
  CHECK(from_json<std::variant<std::map<std::string, std::string>, Request>>(R"({"order_id": "A1"})"_json).index() ==
        1);
}

TEST_CASE("a date is an RFC 3339 date") {
  using namespace std::chrono;
  CHECK(schema_of<year_month_day>() == R"({"type": "string", "format": "date"})"_json);
  CHECK(schema_of<sys_days>() == schema_of<year_month_day>());
  CHECK(from_json<year_month_day>("2024-02-29") == 2024y / 2 / 29);
  CHECK(from_json<sys_days>("1969-12-31") == sys_days(days(-1)));
  for (const char* date : {"0000-01-01", "9999-12-31"}) {
    CHECK(round_trip<year_month_day>(date) == date);
    CHECK(round_trip<sys_days>(date) == date);
  }
  CHECK_THROWS_WITH(from_json<year_month_day>("2023-02-29"), Has("expected a date"));
  CHECK_THROWS_WITH(to_json(2023y / 2 / 29), Has("2023-02-29 is not a valid date"));
  CHECK_THROWS_WITH(to_json(10000y / 1 / 1), Has("years 0000 to 9999"));
  CHECK_THROWS_WITH(to_json(sys_days::max()), Has("years 0000 to 9999"));
  CHECK(from_json<std::variant<std::string, year_month_day>>("2024-02-29").index() == 1);
}

TEST_CASE("a time point is read in any offset, and written in UTC with the precision of its type") {
  using namespace std::chrono;
  CHECK(schema_of<sys_seconds>() == R"({"type": "string", "format": "date-time"})"_json);
  CHECK(from_json<sys_seconds>("2025-01-31T00:30:00+01:30") == sys_days(2025y / 1 / 30) + 23h);
  CHECK(round_trip<sys_seconds>("1969-12-31t23:59:59.999z") == "1969-12-31T23:59:59Z");
  CHECK(round_trip<sys_seconds>("2016-12-31T23:59:60Z") == "2017-01-01T00:00:00Z");
  CHECK(round_trip<sys_time<milliseconds>>("2025-01-31T23:00:00.5-02:00") == "2025-02-01T01:00:00.500Z");
  CHECK(round_trip<system_clock::time_point>("2025-01-31T14:30:00.1234567891Z") == "2025-01-31T14:30:00.123456789Z");
  CHECK(round_trip<sys_time<duration<double>>>("1970-01-01T00:00:01.25Z") == "1970-01-01T00:00:01.250000000Z");
  CHECK_THROWS_WITH(from_json<sys_seconds>("2025-01-31T14:30:00"), Has("with its offset"));
  CHECK_THROWS_WITH(to_json(sys_seconds::min()), Has("years 0000 to 9999"));
  CHECK_THROWS_WITH(from_json<Schedule>(R"({"slots": {"a": ["2025-01-31T00:00:00Z", "2263-01-01T00:00:00Z"]}})"_json),
                    Has("slots.a[1]: '2263-01-01T00:00:00Z' is outside the range of its C++ type"));
}

TEST_CASE("a duration has the notation of workflow files, and is never rounded to its type") {
  using namespace std::chrono;
  CHECK(from_json<seconds>("1.5h") == 90min);
  CHECK(round_trip<minutes>("90m") == "1h30m");
  CHECK(round_trip<milliseconds>("-0.25s") == "-250ms");
  CHECK(round_trip<seconds>("0ms") == "0s");
  CHECK(round_trip<nanoseconds>("1.002003s4ns") == "1s2ms3us4ns");
  CHECK(round_trip<duration<double>>("100ms") == "100ms");
  CHECK(from_json<nanoseconds>(to_json(nanoseconds::min())) == nanoseconds::min());
  CHECK_THROWS_WITH(from_json<seconds>("30"), Has("expected a match"));
  CHECK_THROWS_WITH(from_json<seconds>("1500ms"), Has("'1500ms' is not a multiple of 1s"));
  CHECK_THROWS_WITH(from_json<nanoseconds>("110000d"), Has("outside the range"));
  CHECK_THROWS_WITH(from_json<seconds>("99999999999999999999s"), Has("outside the range"));
  CHECK_THROWS_WITH(from_json<duration<std::uint8_t>>("-1s"), Has("outside the range"));
  CHECK_THROWS_WITH(to_json(hours::max()), Has("does not fit"));
  CHECK_THROWS_WITH(to_json(duration<std::uint64_t>::max()), Has("does not fit"));
  CHECK_THROWS_WITH(to_json(duration<double>(std::numeric_limits<double>::quiet_NaN())), Has("must be finite"));
}

TEST_CASE("a path is UTF-8 text with no NUL") {
  using std::filesystem::path;
  CHECK(round_trip<path>("/tmp/Müller/../a b") == "/tmp/Müller/../a b");
  CHECK_THROWS_WITH(to_json(path("M\xFCller")), Has("a path has invalid UTF-8"));
  CHECK_THROWS_WITH(from_json<path>(R"("a\u0000b")"_json), Has("NUL"));
}

TEST_CASE("a set rejects duplicates, and is written in a deterministic order") {
  CHECK(round_trip<std::unordered_set<int>>("[10, -1, 9, 2]"_json) == "[-1,2,9,10]");
  CHECK(round_trip<std::unordered_set<std::string>>(R"(["b", "c", "a"])"_json) == R"(["a","b","c"])");
  CHECK(round_trip<std::set<int, std::greater<>>>("[1, 2]"_json) == "[2,1]");
  CHECK(round_trip<std::multiset<int>>("[2, 1, 2]"_json) == "[1,2,2]");
  CHECK(schema_of<std::set<bool>>()["uniqueItems"] == true);
  CHECK_THROWS_AS(from_json<std::set<int>>("[1, 1.0]"_json), Error);
  CHECK_THROWS_WITH(from_json<std::set<std::chrono::seconds>>(R"(["60s", "1m"])"_json), Has("[1]: is a duplicate"));
}

TEST_CASE("a tuple is an array with a schema for each position") {
  using Row = std::tuple<std::string, std::pair<bool, std::chrono::seconds>, std::deque<int>>;
  CHECK(round_trip<Row>(R"(["a", [true, "1s"], [1]])"_json) == R"(["a",[true,"1s"],[1]])");
  CHECK(round_trip<std::tuple<>>("[]"_json) == "[]");
  CHECK(round_trip<std::tuple<std::vector<int>>>("[[]]"_json) == "[[]]");
  CHECK_THROWS_WITH(from_json<Row>(R"(["a", [true], []])"_json), Has("[1]: expected exactly 2 items"));
  CHECK_THROWS_WITH(from_json<Row>(R"([1, [true, "1s"], []])"_json), Has("[0]: expected a string"));
  CHECK_THROWS_WITH(from_json<Row>(R"(["a", [true, "1ms"], []])"_json), Has("[1][1]: '1ms' is not a multiple"));
}

TEST_CASE("a map's keys are strings, integers, enumerators or dates") {
  using Levels = std::map<std::int8_t, bool>;
  using Counts = std::unordered_map<Reason, int>;
  CHECK(round_trip<Levels>(R"({"7": true, "-1": false})"_json) == R"({"-1":false,"7":true})");
  CHECK(round_trip<Counts>(R"({"damaged": 1})"_json) == R"({"damaged":1})");
  using Rates = std::flat_map<std::chrono::year_month_day, double>;
  CHECK(round_trip<Rates>(R"({"2025-01-31": 1.5})"_json) == R"({"2025-01-31":1.5})");
  CHECK_THROWS_WITH(from_json<Levels>(R"({"128": true})"_json), Has("at most 127"));
  CHECK_THROWS_AS(from_json<Levels>(R"({"07": true})"_json), Error);
  CHECK_THROWS_WITH(from_json<Counts>(R"({"lost": 1})"_json), Has("lost"));
}
