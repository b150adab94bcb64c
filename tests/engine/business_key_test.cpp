// Business keys: deduplication of effects across turns, runs and engines.
#include <format>

#include <stepwell/base/digest.hpp>

#include "payment_fixture.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a business key deduplicates across turns, runs and prunes, within a tenant") {
  PaymentFixture fixture;
  const auto run_payment = [&fixture](const char* id, const std::string& args, const char* tenant = "acme") {
    return fixture.run(make_single_call_workflow("pay", payee_key_policy, args), Json(),
                       RunOptions().id(id).context(Json().with("tenant", tenant)));
  };
  run_payment("first", "to: ann, cents: 5");
  CHECK(get_result(run_payment("same", "cents: 5, to: ann")) == "paid ann");
  CHECK_THAT(run_payment("other", "to: ann, cents: 6").error.value().message, Has("other arguments"));
  CHECK(fixture.engine().prune(0ms) == 3);
  CHECK(get_result(run_payment("later", "to: ann, cents: 5")) == "paid ann");
  CHECK(fixture.format_ledger() == "pay ann");

  run_payment("other_tenant", "to: ann, cents: 5", "globex");
  CHECK(fixture.effects[1].key != fixture.effects[0].key);

  fixture.script(make_call_turn("pay", "bob") + make_call_turn("pay", "bob") + "- done");
  fixture.run("tools: {pay: {" + payee_key_policy + "}}\nsteps:\n  a: {prompt: Go, tools: [pay]}");
  CHECK(fixture.format_ledger() == "pay ann, pay ann, pay bob");
}

TEST_CASE("a refusal releases a business key") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook<Refusal>(1);
  CHECK(get_error_code(fixture.run(make_single_call_workflow("put", payee_key_policy))) == "tool_error");
  CHECK(get_result(fixture.run(make_single_call_workflow("put", payee_key_policy, "to: ann, cents: 1"), Json(),
                               RunOptions().id("s"))) == "paid ann");
  CHECK(fixture.attempts[1].key != fixture.attempts[0].key);
}

TEST_CASE("callers that race for a business key, in one run or in several engines, have one effect") {
  PaymentFixture fixture;
  fixture.before_effect = [](const Payment&, Call&) { std::this_thread::sleep_for(20ms); };
  const Workflow workflow = fixture.load("tools: {pay: {" + payee_key_policy + R"(}}
steps:
  a: {for_each: "[1, 2, 3]", tool: pay, with: {to: ann}})");
  std::vector<std::future<RunState>> runs(4);
  for (auto& run : runs) run = std::async([&] { return Engine(fixture.tools, fixture.options).run(workflow, Json()); });
  for (auto& run : runs) CHECK(get_result(run.get())["a"] == R"(["paid ann", "paid ann", "paid ann"])"_json);
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a caller that waits for a business key leaves the tool's only permit to the key's holder") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  const std::string yaml = make_single_call_workflow("put", payee_key_policy + ", concurrency: 1");
  auto holder = fixture.run_in_background(yaml);
  REQUIRE(wait_until([&] { return fixture.effects.size() == 1; }));
  CHECK(get_result(fixture.run(yaml, Json(), RunOptions().id("s"))) == "paid ann");
  CHECK(get_result(holder.get()) == "paid ann");
}

TEST_CASE("a business key that is in doubt blocks a second caller") {
  PaymentFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  fixture.run(make_single_call_workflow("pay", payee_key_policy));
  CHECK(format_waits(fixture.run(make_single_call_workflow("pay", payee_key_policy), Json(), RunOptions().id("s"))) ==
        "key at a");
  fixture.decide("a", Decision::happened("receipt 9"));
  fixture.resume();
  CHECK(get_result(fixture.engine().resume("s")) == "receipt 9");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a business key survives editing or sharing its tool, and detects a tool name collision") {
  PaymentFixture fixture;
  const auto run_send_tool = [&fixture](const char* workflow, const char* channel) {
    const std::string yaml = std::format(
        "name: {}\ntools: {{send: {{command: [echo, {}], key: A7}}}}\nsteps: {{a: {{tool: send}}}}", workflow, channel);
    return fixture.engine().run(fixture.load(yaml), Json());
  };
  run_send_tool("mail", "email");
  CHECK(get_result(run_send_tool("mail", "edited"))["a"] == "email");
  CHECK(get_result(run_send_tool("other", "email"))["a"] == "email");
  CHECK_THAT(run_send_tool("texts", "sms").error.value().message, Has("a different tool"));
}

TEST_CASE("a number has one business key however the model formats it, and an integer argument stays an integer") {
  PaymentFixture fixture;
  fixture.script(R"([{calls: [{tool: send, args: '{"n": 7.0, "x": 2.0}'}, {tool: send, args: {n: 7, x: 2}}]}, done])");
  fixture.run(R"(
tools:
  send: {input: {n: integer, x: number}, command: [tee, -a, ledger], key: "${{ args.n }}-${{ args.x }}"}
steps:
  a: {prompt: Go, tools: [send]})");
  CHECK(read_text(fixture.directory / "ledger") == "{\"n\":7,\"x\":2.0}\n");
}

TEST_CASE("a business key keeps the exponent form of a number, which other text does not have") {
  PaymentFixture fixture;
  fixture.run(R"(
input: {amount: number}
tools: {pay: {key: "k${{ input.amount }}"}}
steps: {a: {tool: pay, with: {to: "n${{ input.amount }}"}}})",
              Json().with("amount", 100000.0));
  CHECK(fixture.format_ledger() == "pay n100000.0");
  CHECK(run_sqlite_query(fixture.options.db,
                         "SELECT data ->> '$.business.value' FROM events WHERE kind = 'call_started'") == "k1e+05");
}

TEST_CASE("a format 1 business key of a workflow without a name is reused only by the same file") {
  PaymentFixture fixture;
  const auto run_file = [&fixture](const std::string& directory) {
    std::filesystem::create_directory(fixture.directory / directory);
    fixture.directory.write(directory + "/workflow.yaml",
                            "tools: {send: {command: [pwd], key: A7}}\nsteps: {a: {tool: send}}");
    return fixture.engine().run(fixture.engine().load(fixture.directory / (directory + "/workflow.yaml")), Json());
  };
  const Json result = get_result(run_file("invoices"));
  fixture.restart();
  run_sqlite_query(
      fixture.options.db,
      std::format(
          "UPDATE keys SET value = json_set(json_remove(value, '$.declaration', '$.target'), '$.makings', '{}')",
          compute_digest({R"("pwd")"})));
  REQUIRE(run_sqlite_query(fixture.options.db, "SELECT count(*) FROM keys WHERE value LIKE '%makings%'") == "1");
  CHECK_THAT(run_file("refunds").error.value().message, Has("a different tool"));
  CHECK(get_result(run_file("invoices")) == result);
}

}  // namespace
}  // namespace stepwell::test
