// Agents and workflows without a file.
#include <atomic>
#include <format>

#include <stepwell/stepwell.hpp>

#include "support/engine_fixture.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

struct Invoice {
  std::string vendor;
  std::int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Invoice, (), (vendor, cents))

void add_echo_provider(EngineOptions& options) {
  options.providers.add(
      "echo", [](const ModelRequest& request) { return request.instructions + '|' + request.messages.back().text; });
}

TEST_CASE("run_agent calls tools, retries an invalid answer and returns a typed one") {
  EngineFixture fixture;
  fixture.tools.add({.name = "find_vendor", .effect = Effect::none}, [] { return std::string("Acme"); });
  fixture.script("[{calls: [{tool: find_vendor}]}, {answer: {vendor: Acme}}, {answer: {vendor: Acme, cents: 4900}}]",
                 "openai:m");

  const Invoice invoice = fixture.engine().run_agent<Invoice>(
      {.model = "openai:m", .instructions = "Extract.", .prompt = "Acme, 49.00", .tools = {"find_vendor"}});

  CHECK(to_json(invoice) == R"({"vendor": "Acme", "cents": 4900})"_json);
  REQUIRE(fixture.requests.size() == 3);
  CHECK(fixture.requests[0].instructions == "Extract.");
  CHECK(fixture.requests[0].tools == std::vector<std::string>{"find_vendor", "final_answer"});
  CHECK_THAT(fixture.requests[2].last(), Has("cents"));
}

TEST_CASE("run_agent asks again for an answer that fits the schema but not the C++ type") {
  EngineFixture fixture;
  fixture.script("[{answer: [90s]}, {answer: [2m]}]", "openai:m");
  const auto delays =
      fixture.engine().run_agent<std::vector<std::chrono::minutes>>({.model = "openai:m", .prompt = "How long?"});
  CHECK(delays.at(0).count() == 2);
  CHECK(fixture.requests.size() == 2);
}

TEST_CASE("async_run_agent returns a result that is not an object") {
  EngineFixture fixture;
  fixture.script("[{answer: [2, 3]}]", "openai:m");
  const auto list_primes = [](Engine& engine) -> Task<std::vector<int>> {
    co_return co_await engine.async_run_agent<std::vector<int>>({.model = "openai:m", .prompt = "List two primes."});
  };
  CHECK(fixture.engine().sync_wait(list_primes(fixture.engine())) == std::vector{2, 3});
}

TEST_CASE("a prompt and instructions are text, and all of them share one stored definition") {
  EngineFixture fixture;
  add_echo_provider(fixture.options);
  for (const std::string text : {"${{ secrets.HOME }}", "${{ 1 +", "./prompts/a.md", "a: [b\n\"c\" #d", "null"}) {
    CHECK(fixture.engine().run_agent({.model = "echo:m", .instructions = text, .prompt = text}) ==
          std::format("{0}|{0}", text));
    fixture.restart();
  }
  CHECK(run_sqlite_query(fixture.options.db, "SELECT count(*) FROM runs") == "5");
  CHECK(run_sqlite_query(fixture.options.db, "SELECT count(*) FROM definitions") == "1");
}

TEST_CASE("run_agent with an id resumes in another engine, and then returns the stored answer") {
  EngineFixture fixture;
  std::atomic<int> payment_count = 0;
  fixture.tools.add({.name = "pay"}, [&] { return ++payment_count; });
  AgentSpec spec{.model = "openai:m", .prompt = "Pay.", .tools = {"pay"}};
  const auto run_agent = [&] { return fixture.engine().run_agent<Invoice>(spec, RunOptions().id("r")); };

  fixture.script("[{calls: [{tool: pay}]}, {error: rejected}]", "openai:m");
  CHECK(get_thrown_error_code(run_agent) == "model_error");
  fixture.restart();
  fixture.script("[unused, {answer: {vendor: Acme, cents: 1}}]", "openai:m");
  CHECK(run_agent().vendor == "Acme");
  CHECK(run_agent().vendor == "Acme");
  CHECK(payment_count == 1);
  CHECK(fixture.requests.size() == 3);

  spec.prompt = "Pay twice.";
  CHECK(get_thrown_error_code(run_agent) == "id_taken");
}

TEST_CASE("a detached agent resumes from its stored definition alone") {
  EngineFixture fixture;
  fixture.script("[{answer: {vendor: Acme, cents: 1}}]", "openai:m");
  const AgentSpec spec{.model = "openai:m", .prompt = "Read.", .name = "read-invoice"};
  fixture.engine().run(fixture.engine().load_agent<Invoice>(spec), spec.make_input(), RunOptions().id("r").detach());
  fixture.restart();
  const RunState state = fixture.resume();
  CHECK(state.workflow == "read-invoice");
  CHECK(state.result_as<Invoice>().cents == 1);
}

TEST_CASE("run_agent applies settings, limits, the output mode and a session") {
  EngineFixture fixture;
  SynchronizedVector<ModelRequest> requests;
  fixture.options.providers.add("local", [&](const ModelRequest& request) {
    requests.add(request);
    return R"({"vendor": "Acme", "cents": 1})";
  });
  const AgentSpec spec{.prompt = "Read.",
                       .output_mode = workflows::OutputMode::native,
                       .settings = {.temperature = 0.5, .extra = R"({"seed": "${{ 1 }}"})"_json}};
  for (int i = 0; i < 2; ++i) fixture.engine().run_agent<Invoice>(spec, RunOptions().model("local:m").session("s"));
  CHECK(requests[0].temperature == 0.5);
  CHECK(requests[0].extra["seed"] == "${{ 1 }}");
  CHECK(requests[0].format == models::Format::schema);
  CHECK(requests[0].answer_schema["properties"].find("vendor") != nullptr);
  CHECK(requests[1].messages.size() == 3);

  CHECK(get_thrown_error_code([&] {
          fixture.engine().run_agent<bool>({.model = "local:m", .prompt = "Read.", .limits = {.turns = 1}});
        }) == "limit_exceeded");
}

TEST_CASE("an invalid AgentSpec is refused before a run is stored") {
  EngineFixture fixture;
  add_echo_provider(fixture.options);
  fixture.tools.add({.name = "refund"}, [] {});
  Engine& engine = fixture.engine();
  CHECK_THROWS_WITH(engine.run_agent({.model = "echo:m", .tools = {"refnud"}}), Has("did you mean 'refund'"));
  CHECK_THROWS_WITH(engine.run_agent({.model = "ecko:m"}), Has("unknown provider 'ecko'") && Has("'echo'"));
  CHECK_THROWS_WITH(engine.run_agent({.model = "echo:m", .name = "a b"}), Has("cannot be a name"));
  CHECK(get_thrown_error_code([&] { engine.run_agent({.model = "echo:${{ env.HOME }}"}); }) == "invalid_usage");
  CHECK(get_thrown_error_code([&] { engine.run_agent({.prompt = "Hello."}); }) == "no_model");
  CHECK(get_thrown_error_code([&] { engine.run_agent({.model = "echo:m", .prompt = "\xff"}); }) == "invalid_input");
  CHECK_FALSE(std::filesystem::exists(fixture.options.db));
}

TEST_CASE("a workflow from load_source waits and resumes in another engine") {
  EngineFixture fixture;
  const Workflow workflow = fixture.engine().load_source("steps: {name: {ask: Who?}}\nresult: Hello ${{ steps.name }}");
  CHECK(workflow.name() == "workflow");
  CHECK(format_waits(fixture.engine().run(workflow, {}, RunOptions().id("r"))) == "answer at name");
  fixture.restart();
  fixture.decide("name", Decision::answer("Ann"));
  CHECK(get_result(fixture.resume()) == "Hello Ann");
}

TEST_CASE("the file of load_source locates diagnostics and other files, and is not read") {
  EngineFixture fixture;
  fixture.directory.write("inner.yaml", "steps: {a: {result: 7}}");
  const std::string file = fixture.directory / "outer.yaml";
  const Workflow workflow = fixture.engine().load_source("steps: {b: {workflow: inner.yaml}}", file);
  CHECK(get_result(fixture.engine().run(workflow, {})) == R"({"b": {"a": 7}})"_json);
  CHECK_THROWS_WITH(fixture.engine().load_source("steps:\n  a: {tool: missing}", file), Has("outer.yaml:2:13"));
  CHECK(get_thrown_error_code([&] { fixture.engine().load_source("steps: {}", ""); }) == "invalid_usage");
}

}  // namespace
}  // namespace stepwell::test
