// `Tools::add` without reflection.
#include <chrono>
#include <expected>
#include <memory>
#include <system_error>

#include "reflection/tool_fixture.hpp"

using namespace stepwell;
using test::ToolFixture;

namespace crm {

struct Query {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Query, (), (id))

struct Directory {
  std::size_t count_contacts() const noexcept { return contact_count; }
  std::size_t contact_count = 2;
};

struct Crm : Directory {
  std::string find(const std::string& id, std::chrono::year_month_day since) const {
    return id + " since " + std::to_string(static_cast<int>(since.year()));
  }
  void add_contacts(Call& call, unsigned count) & {
    contact_count += count;
    last_key = call.idempotency_key();
  }
  std::string query(const Query& query) const { return query.id + '/' + last_key; }

  std::string last_key;
};

enum class Fault { declined };
BOOST_DESCRIBE_ENUM(Fault, declined)

struct BankError {
  bool is_busy;
};
std::variant<Refusal, Transient> to_tool_error(const BankError& error) {
  if (error.is_busy) return Transient("busy");
  return Refusal("closed");
}

}  // namespace crm

TEST_CASE_METHOD(ToolFixture, "a member function takes its arguments by the given names") {
  crm::Crm crm;
  tools.add({.name = "find"}, &crm::Crm::find, &crm, {"id", "since"});
  tools.add({.name = "add"}, &crm::Crm::add_contacts, &crm, {"count"});
  tools.add({.name = "count"}, &crm::Crm::count_contacts, &crm);
  tools.add({.name = "query"}, &crm::Crm::query, &crm);

  CHECK(get_signature("find").input == R"({
    "type": "object", "properties": {"id": {"type": "string"}, "since": {"type": "string", "format": "date"}},
    "required": ["id", "since"], "additionalProperties": false})"_json);
  CHECK(call_tool("find", R"({"since": "2024-02-29", "id": "c1"})") == "c1 since 2024");
  CHECK(call_tool("add", R"({"count": 3})").is_null());
  CHECK(call_tool("count") == 5);
  CHECK(call_tool("query", R"({"id": "c1"})") == "c1/key-1");
  CHECK_THAT(get_failure("find", R"({"id": "c1", "since": "2023-02-29"})"),
             Has("refusal") && Has("since: expected a date"));
  CHECK_THAT(get_failure("add", R"({"count": -1})"), Has("refusal") && Has("count: expected at least 0"));
}

TEST_CASE_METHOD(ToolFixture, "a smart pointer keeps the object of a member function alive") {
  tools.add({.name = "shared"}, &crm::Crm::count_contacts, std::make_shared<const crm::Crm>());
  tools.add({.name = "unique"}, &crm::Crm::count_contacts, std::make_unique<crm::Crm>());
  CHECK(call_tool("shared") == 2);
  CHECK(call_tool("unique") == 2);
}

TEST_CASE_METHOD(ToolFixture, "a parameter has a description, constraints and a default") {
  const auto search = [](std::string_view text, int limit, std::optional<std::string_view> tag) {
    return std::tuple(text, limit, tag);
  };
  tools.add({.name = "search"}, search,
            {{"text", "What to find"}, {"limit", "", R"({"maximum": 50, "default": 10})"_json}, "tag"});
  CHECK(get_signature("search").input["properties"]["text"] ==
        R"({"type": "string", "description": "What to find"})"_json);
  CHECK(get_signature("search").input["required"] == R"(["text"])"_json);
  CHECK(call_tool("search", R"({"text": "a"})") == R"(["a", 10, null])"_json);
  CHECK(call_tool("search", R"({"text": "a", "limit": 1, "tag": "b"})") == R"(["a", 1, "b"])"_json);
  CHECK_THAT(get_failure("search", R"({"text": "a", "limit": 51})"), Has("at most 50"));
}

TEST_CASE_METHOD(ToolFixture, "invalid registrations throw and register nothing") {
  const auto add = [](int a, int b) { return a + b; };
  CHECK_THROWS_WITH(tools.add({.name = "f"}, add, {"a", "a"}),
                    Has("the tool 'f'") && Has("the name 'a' is used twice"));
  CHECK_THROWS_WITH(tools.add({.name = "f"}, add, {"a", ""}), Has("its name is empty"));
  CHECK_THROWS_WITH(tools.add({.name = "f"}, add, {"a", {"b", "", R"({"default": "x"})"_json}}),
                    Has("b: expected an integer"));
  CHECK_THROWS_WITH(tools.add({.name = "f"}, add, {"a", {"b", "", R"({"minimum": "x"})"_json}}), Has("/properties/b"));
  CHECK_THROWS_WITH(tools.add({.name = "f"}, &crm::Crm::query, static_cast<crm::Crm*>(nullptr)), Has("null pointer"));
  CHECK(tools.functions().empty());
}

TEST_CASE_METHOD(ToolFixture, "an unnamed parameter receives the whole arguments") {
  tools.add({.name = "none"}, [](const Call& call) { return call.run_id(); });
  tools.add({.name = "struct"}, [](crm::Query&& query, Call) { return std::move(query); });
  tools.add({.name = "optional"}, [count = 0](std::optional<bool> flag) mutable { return count += flag ? 10 : 1; });
  CHECK(get_signature("none").input.dump() == R"({"type":"object","properties":{}})");
  CHECK(get_signature("struct").input.dump() == schema_of<crm::Query>().dump());
  CHECK(get_signature("optional").input.dump() == schema_of<std::optional<bool>>().dump());
  CHECK(call_tool("none", R"({"ignored": 1})") == "run-1");
  CHECK(call_tool("struct", R"({"id": "a"})") == R"({"id": "a"})"_json);
  CHECK(call_tool("optional", "null") == 1);
  CHECK(call_tool("optional", "false") == 11);
}

TEST_CASE_METHOD(ToolFixture, "references and views stay valid while a coroutine is suspended") {
  const auto join = [](const std::string_view& view, const std::string& text,
                       std::span<const int> numbers) -> Task<std::tuple<std::string_view, std::string_view, int>> {
    co_await test::suspend_once();
    co_return std::tuple(view, std::string_view(text), numbers.back());
  };
  tools.add({.name = "join"}, join, {"view", "text", "numbers"});
  const std::string text(100, 'x');
  const Json args = Json().with("view", text).with("text", text + 'y').with("numbers", "[1, 2]"_json);
  CHECK(call_tool("join", args.dump()) == Json::array({text, text + 'y', 2}));
  CHECK_THAT(get_failure("join"), Has("refusal") && Has("view: is missing"));
}

TEST_CASE_METHOD(ToolFixture, "a value that passes its schema but not its codec is refused before the call") {
  tools.add({.name = "sleep"}, [](std::vector<std::chrono::seconds>) { FAIL("the tool was called"); }, {"delays"});
  CHECK_THAT(get_failure("sleep", R"({"delays": ["1s", "1500ms"]})"),
             Has("refusal") && Has("delays[1]: '1500ms' is not a multiple of 1s"));
}

TEST_CASE_METHOD(ToolFixture, "std::expected gives its value, or the outcome that its error states") {
  tools.add({.name = "value"}, [](bool ok) -> std::expected<int, Refusal> {
    if (!ok) return std::unexpected(Refusal("no"));
    return 7;
  });
  tools.add({.name = "void"}, [](bool ok) -> Task<std::expected<void, Transient>> {
    if (!ok) co_return std::unexpected(Transient("later"));
    co_return std::expected<void, Transient>();
  });
  tools.add({.name = "custom"}, [](bool is_busy) -> std::expected<int, crm::BankError> {
    return std::unexpected(crm::BankError{is_busy});
  });
  CHECK(get_signature("value").output == schema_of<int>());
  CHECK(get_signature("void").output == R"({"type": "null"})"_json);
  CHECK(call_tool("value", "true") == 7);
  CHECK(call_tool("void", "true").is_null());
  CHECK(get_failure("value", "false") == "refusal: no");
  CHECK(get_failure("void", "false") == "transient: later");
  CHECK(get_failure("custom", "true") == "transient: busy");
  CHECK(get_failure("custom", "false") == "refusal: closed");
}

TEST_CASE_METHOD(ToolFixture, "any other error is a refusal only if the tool has no effect") {
  const auto check_error = [this]<class E>(const E& error, const std::string& message) {
    tools = {};
    const auto fail = [error] { return std::expected<int, E>(std::unexpect, error); };
    tools.add({.name = "read", .effect = Effect::none}, fail).add({.name = "write"}, fail);
    CHECK(get_failure("read") == "refusal: " + message);
    CHECK(get_failure("write") == "unknown: std::unexpected(" + message + ")");
  };
  check_error(std::string("no row"), "no row");
  check_error(std::out_of_range("no index"), "no index");
  check_error(std::make_error_code(std::errc::timed_out), "Connection timed out");
  check_error(std::errc::timed_out, "Connection timed out");
  check_error(crm::Fault::declined, "declined");
}
