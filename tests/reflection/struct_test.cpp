// Structs and enums with no macro.
#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include <stepwell/reflection.hpp>

#include "support/matchers.hpp"

using namespace stepwell;

namespace plain {

enum class[[= description("Why it came back")]] Reason {
  duplicate,
  damaged[[= stepwell::rename("broken-item")]],
  count[[= skip]]
};

struct Request {
  [[= pattern("^A[0-9]+$")]][[= max_length(8)]] std::string order_id;
};

struct[[= description("A refund")]] Refund : Request {
  [[= minimum(1)]][[= maximum(500)]] std::uint16_t cents = 100;
  [[= stepwell::rename("why")]] Reason reason;
  [[= description("For the customer")]][[= min_length(3)]] std::optional<std::string> note;
  [[= min_items(1)]][[= max_items(2)]] std::set<std::string> tags{"new"};
  [[= skip]] std::shared_ptr<std::mutex> lock = std::make_shared<std::mutex>();
};

int next_serial = 0;

struct Initialized {
  [[= minimum(1)]] int rejected = 0;
  std::chrono::year_month_day invalid{};
  int serial = ++next_serial;
  std::optional<std::chrono::sys_days> today = std::chrono::sys_days(std::chrono::days(1));
  std::vector<std::chrono::sys_days> days{std::chrono::sys_days(std::chrono::days(1))};
  std::optional<bool> flag = true;
  [[= default_value(Reason::damaged)]] Reason reason = Reason::duplicate;
};

struct Misspelled {
  [[= default_value("damagd")]] Reason reason;
};

struct Node {
  std::string name;
  std::vector<Node> children = {};
  std::unique_ptr<Node> next;
};

struct Described {
  int listed = 1;
  int secret = 2;
};
BOOST_DESCRIBE_STRUCT(Described, (), (listed))
void describe_fields(Fields<Described>& fields) { fields(&Described::listed).maximum(9); }

struct Left : virtual Request {};
struct Right : virtual Request {};
struct Mixed : Described, Left, Right {
  std::string kind;
};
void describe_fields(Fields<Mixed>& fields) { fields(&Mixed::kind).constant("mixed"); }

template <class T>
struct Page {
  const int total;
  std::vector<T> rows;
};

struct[[= 42]] Empty {};

}  // namespace plain

TEST_CASE("a plain struct has the schema that its annotations and initializers state") {
  CHECK(schema_of<plain::Refund>() == R"({
    "type": "object", "description": "A refund",
    "properties": {
      "order_id": {"type": "string", "pattern": "^A[0-9]+$", "maxLength": 8},
      "cents": {"type": "integer", "minimum": 1, "maximum": 500, "default": 100},
      "why": {"type": "string", "enum": ["duplicate", "broken-item"], "description": "Why it came back"},
      "note": {"anyOf": [{"type": "string", "minLength": 3}, {"type": "null"}], "default": null,
               "description": "For the customer"},
      "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 1, "maxItems": 2,
               "default": ["new"]}},
    "required": ["order_id", "why"], "additionalProperties": false})"_json);
  CHECK(schema_of<plain::Empty>() == R"({"type": "object", "properties": {}, "additionalProperties": false})"_json);
}

TEST_CASE("a plain struct is read and written under its JSON names") {
  const auto refund = from_json<plain::Refund>(R"({"order_id": "A7", "why": "broken-item"})"_json);
  CHECK(refund.reason == plain::Reason::damaged);
  CHECK(refund.lock != nullptr);
  CHECK(to_json(refund).dump() == R"({"order_id":"A7","cents":100,"why":"broken-item","note":null,"tags":["new"]})");
  CHECK_THROWS_WITH(from_json<plain::Refund>(R"({"order_id": "A7", "why": "count", "cents": 0})"_json),
                    Has("why: expected") && Has("cents: expected at least 1"));
  CHECK_THROWS_WITH(to_json(plain::Reason::count), Has("Reason has no name for the value 2"));
  CHECK(to_json(plain::Page<plain::Request>{1, {{"A1"}}}).dump() == R"({"total":1,"rows":[{"order_id":"A1"}]})");
}

TEST_CASE("an initializer is in the schema only if it is valid and constant") {
  const Json schema = schema_of<plain::Initialized>();
  CHECK(schema["required"] == R"(["rejected", "invalid"])"_json);
  CHECK(schema["properties"]["serial"].find("default") == nullptr);
  CHECK(schema["properties"]["today"].find("default") == nullptr);
  CHECK(schema["properties"]["days"].find("default") == nullptr);
  CHECK(schema["properties"]["flag"]["default"] == true);

  const Json required = R"({"rejected": 1, "invalid": "2025-01-31"})"_json;
  const auto value = from_json<plain::Initialized>(required);
  CHECK(from_json<plain::Initialized>(required).serial == value.serial + 1);
  CHECK(to_json(value.today) == "1970-01-02");
  CHECK(value.flag == true);
  CHECK(value.reason == plain::Reason::damaged);
  CHECK(from_json<plain::Initialized>(required.with("flag", nullptr)).flag == std::nullopt);
  CHECK_THROWS_WITH(schema_of<plain::Misspelled>(), Has("damagd"));
}

TEST_CASE("a plain struct can contain itself") {
  CHECK(schema_of<plain::Node>()["properties"]["children"] ==
        R"({"type": "array", "items": {"$ref": "#/$defs/Node"}, "default": []})"_json);
  const auto node = from_json<plain::Node>(R"({"name": "a", "children": [{"name": "b", "next": {"name": "c"}}]})"_json);
  CHECK(node.children.at(0).next->name == "c");
}

TEST_CASE("a Boost.Describe struct keeps its schema, also as a base") {
  CHECK(schema_of<plain::Described>()["required"] == R"(["listed"])"_json);
  const Json mixed = R"({"listed": 3, "order_id": "A1", "kind": "mixed"})"_json;
  CHECK(to_json(from_json<plain::Mixed>(mixed)).dump() == mixed.dump());
  CHECK_THROWS_WITH(from_json<plain::Mixed>(mixed.with("listed", 10).with("kind", "x")),
                    Has("listed: expected") && Has("kind: expected"));
  CHECK(from_json<std::variant<std::map<std::string, Json>, plain::Request>>(R"({"order_id": "A1"})"_json).index() ==
        1);
}
