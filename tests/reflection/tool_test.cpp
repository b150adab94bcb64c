// Functions that are registered by reflection.
#include <chrono>
#include <memory>
#include <ranges>

#include <stepwell/reflection.hpp>

#include "reflection/tool_fixture.hpp"
#include "support/temporary_directory.hpp"

using namespace stepwell;
using test::ToolFixture;

namespace annotated {

struct Receipt {
  [[= stepwell::description("The bank's reference")]] std::string id;
  std::chrono::year_month_day paid_on;
};

class Bank {
 public:
  [[= stepwell::tool("Refund an order", stepwell::Effect::idempotent)]] std::expected<Receipt, stepwell::Refusal>
  refund(std::string order_id, [[= stepwell::minimum(1)]] std::int64_t cents, stepwell::Call& call);
};

std::expected<Receipt, Refusal> Bank::refund(std::string order_id, std::int64_t cents, Call& call) {
  if (cents > 5000) return std::unexpected(Refusal("too much for " + order_id));
  return Receipt{call.idempotency_key(), std::chrono::year(2025) / 1 / 31};
}

[[= stepwell::tool("Convert euros to cents", stepwell::Effect::none)]] std::int64_t to_cents(double euros) {
  return std::llround(euros * 100);
}

int subtract(int minuend, int subtrahend) { return minuend - subtrahend; }

struct Base {
  virtual ~Base() = default;
  [[= tool("Inherited")]] int get_count() const noexcept { return count; }
  [[= tool("Virtual")]] virtual std::string get_kind() const { return "base"; }
  [[= tool("Hidden")]] int get_level() const { return 1; }
  int count = 0;
};

struct Counter : Base {
  std::string get_kind() const override { return "counter"; }
  [[= tool("Hides")]] int get_level() const { return 2; }
  [[= tool()]] void add(int amount) & { count += amount; }
  [[= tool()]][[= stepwell::rename("add_text")]] void add(std::string_view text) {
    count += static_cast<int>(text.size());
  }
  [[= tool()]] static int get_version() { return 3; }
  [[= tool()]] int scale(this const Counter& self, int factor = 2) { return self.count * factor; }
  void reset_count() { count = 0; }
};

namespace library {

[[= tool()]] std::string search(const std::string& text, Call&, int limit = 10, std::optional<int> page = 1) {
  return std::format("{} {} {}", text, limit, page.value_or(-1));
}
[[= tool()]] std::string_view echo(const std::string& text = std::string(40, 'd')) { return text; }
[[= tool()]] Task<std::string_view> echo_later(const std::string& text = std::string(40, 'd')) {
  co_await test::suspend_once();
  co_return text;
}
[[= tool()]] std::tuple<int, std::string, double> list_rows([[= default_value(20)]] int limit = 5,
                                                            [[= default_value("id")]] std::string order = "",
                                                            [[= default_value(1)]] std::optional<double> weight = {}) {
  return {limit, order, weight.value_or(0)};
}
[[= tool()]] bool negate([[= stepwell::rename("value")]][[= description("Any flag")]] bool) { return false; }

}  // namespace library

template <class T>
struct Repository {
  [[= tool()]] auto get_row([[= minimum(0)]] int index) const { return T(index); }
};

struct Mailer {
  [[= tool()]] Task<std::string> send(const std::string& to, std::string_view body) const {
    co_await test::suspend_once();
    co_return sender + ' ' + to + ' ' + std::string(body);
  }
  [[= tool()]] Task<> flush(int attempts = 1) {
    co_await test::suspend_once();
    flush_count += attempts;
  }
  std::string sender = "shop";
  int flush_count = 0;
};

struct OrderId {
  std::string order_id;
};
BOOST_DESCRIBE_STRUCT(OrderId, (), (order_id))
void describe_fields(Fields<OrderId>& fields) { fields(&OrderId::order_id).description("The order").pattern("^A"); }

void cancel([[= description("The order")]][[= pattern("^A")]] std::string order_id) { static_cast<void>(order_id); }

int reject_default([[= minimum(1)]][[= default_value(0)]] int count) { return count; }
int reject_pattern([[= pattern("(")]] std::string text) { return static_cast<int>(text.size()); }

}  // namespace annotated

TEST_CASE_METHOD(ToolFixture, "a tool's signature comes from its function") {
  annotated::Bank bank;
  tools.add<^^annotated::to_cents>().add<^^annotated::subtract>().add_methods(bank);

  const Signature& refund = get_signature("refund");
  CHECK(refund.description == "Refund an order");
  CHECK(refund.effect == Effect::idempotent);
  CHECK(refund.input == R"({
    "type": "object", "properties": {"order_id": {"type": "string"}, "cents": {"type": "integer", "minimum": 1}},
    "required": ["order_id", "cents"], "additionalProperties": false})"_json);
  CHECK(refund.output == schema_of<annotated::Receipt>());
  CHECK(call_tool("refund", R"({"order_id": "A7", "cents": 1})") == R"({"id": "key-1", "paid_on": "2025-01-31"})"_json);
  CHECK(get_failure("refund", R"({"order_id": "A7", "cents": 5001})") == "refusal: too much for A7");
  CHECK_THAT(get_failure("refund", R"({"order_id": "A7", "cents": 0})"),
             Has("refusal") && Has("cents: expected at least 1"));
  CHECK(call_tool("to_cents", R"({"euros": 1.25})") == 125);

  CHECK(get_signature("subtract").effect == Effect::once);
  CHECK(call_tool("subtract", R"({"subtrahend": 1, "minuend": 3})") == 2);
}

TEST_CASE_METHOD(ToolFixture, "named parameters have the same schema text as a described struct") {
  tools.add<^^annotated::cancel>().add({.name = "described"}, [](const annotated::OrderId&) {});
  CHECK(get_signature("cancel").input.dump() == get_signature("described").input.dump());
  CHECK(get_signature("cancel").output.dump() == get_signature("described").output.dump());
}

TEST_CASE_METHOD(ToolFixture, "add_methods registers inherited, virtual, static and overloaded functions") {
  annotated::Counter counter;
  tools.add_methods(counter);
  CHECK(std::ranges::to<std::vector>(std::views::keys(tools.functions())) ==
        std::vector<std::string>{"add", "add_text", "get_count", "get_kind", "get_level", "get_version", "scale"});
  CHECK(call_tool("add", R"({"amount": 4})").is_null());
  call_tool("add_text", R"({"text": "ab"})");
  CHECK(call_tool("get_count", R"({"ignored": true})") == 6);
  CHECK(call_tool("get_kind") == "counter");
  CHECK(call_tool("get_level") == 2);
  CHECK(call_tool("get_version") == 3);
  CHECK(call_tool("scale") == 12);
  CHECK(call_tool("scale", R"({"factor": 3})") == 18);

  const annotated::Repository<long> repository;
  CHECK(tools.add_methods(repository).functions().contains("get_row"));

  tools.add<^^annotated::Counter::reset_count>(counter);
  call_tool("reset_count");
  CHECK(counter.count == 0);
}

TEST_CASE_METHOD(ToolFixture, "an object is passed by reference or by any pointer, under a prefix") {
  const annotated::Base base;
  const auto borrowed = std::make_unique<annotated::Base>();
  tools.add_methods(base).add_methods(&base, "raw_").add_methods(borrowed, "borrowed_");
  tools.add_methods(std::make_shared<annotated::Base>(), "shared_")
      .add_methods(std::make_unique<annotated::Base>(), "owned_");
  for (const std::string prefix : {"", "raw_", "borrowed_", "shared_", "owned_"})
    CHECK(call_tool(prefix + "get_kind") == "base");
  CHECK_THROWS_WITH(tools.add_methods(base), Has("'get_count' is registered twice"));
  CHECK_THROWS_WITH(tools.add_methods(std::shared_ptr<annotated::Base>(), "null_"),
                    Has("'null_get_count' is a null pointer"));
}

TEST_CASE_METHOD(ToolFixture, "an absent argument takes its default argument") {
  tools.add<^^annotated::library>();
  const Json& input = get_signature("search").input;
  CHECK(input["required"] == R"(["text"])"_json);
  CHECK(input["dependentRequired"] == R"({"page": ["limit"]})"_json);
  CHECK(input["properties"]["page"].find("default") == nullptr);
  CHECK(call_tool("search", R"({"text": "a"})") == "a 10 1");
  CHECK(call_tool("search", R"({"text": "a", "limit": 2})") == "a 2 1");
  CHECK(call_tool("search", R"({"text": "a", "limit": 2, "page": null})") == "a 2 -1");
  CHECK_THAT(get_failure("search", R"({"text": "a", "page": 2})"), Has("refusal") && Has("limit"));

  for (const char* name : {"echo", "echo_later"}) {
    CHECK(call_tool(name) == Json(std::string(40, 'd')));
    CHECK(call_tool(name, R"({"text": "given"})") == "given");
  }
}

void add_second_unit_tools(Tools& tools);

TEST_CASE_METHOD(ToolFixture, "each translation unit registers the functions of a namespace that it declares") {
  tools.add<^^annotated::library>();
  add_second_unit_tools(tools);
  CHECK(call_tool("get_unit_number") == 2);
  CHECK(call_tool("echo", R"({"text": "a"})") == "a");
}

TEST_CASE_METHOD(ToolFixture, "default_value and rename apply to a parameter") {
  tools.add<^^annotated::library>();
  CHECK(get_signature("list_rows").input["properties"]["limit"]["default"] == 20);
  CHECK(call_tool("list_rows") == R"([20, "id", 1])"_json);
  CHECK(call_tool("list_rows", R"({"order": "name"})") == R"([20, "name", 1])"_json);
  CHECK(get_signature("negate").input["properties"] ==
        R"({"value": {"type": "boolean", "description": "Any flag"}})"_json);
  CHECK_THROWS_WITH(tools.add<^^annotated::reject_default>(),
                    Has("'reject_default'") && Has("count: expected at least 1"));
  CHECK_THROWS_WITH(tools.add<^^annotated::reject_pattern>(),
                    Has("'reject_pattern'") && Has("/properties/text/pattern"));
}

TEST_CASE_METHOD(ToolFixture, "a member function can be a coroutine") {
  annotated::Mailer mailer;
  tools.add_methods(mailer);
  const std::string body(100, 'b');
  CHECK(call_tool("send", Json().with("to", "di").with("body", body).dump()) == Json("shop di " + body));
  CHECK(call_tool("flush").is_null());
  call_tool("flush", R"({"attempts": 2})");
  CHECK(mailer.flush_count == 3);
}

TEST_CASE("a workflow calls annotated tools, and its result is a plain struct") {
  annotated::Bank bank;
  Tools tools;
  tools.add<^^annotated::to_cents>().add<^^annotated::library>().add_methods(bank);
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("flow.yaml", R"(
steps:
  cents: {tool: to_cents, with: {euros: 12.5}}
  order: {tool: search, with: {text: A7}}
  paid: {tool: refund, with: {order_id: "${{ steps.order }}", cents: "${{ steps.cents }}"}}
result: ${{ steps.paid }}
)");
  Engine engine(std::move(tools), {.db = ":memory:"});
  const auto receipt = engine.run(engine.load(file), Json::object()).result_as<annotated::Receipt>();
  CHECK(receipt.paid_on == std::chrono::year(2025) / 1 / 31);
}
