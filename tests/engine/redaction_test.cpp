// Redaction keeps secrets out of the store, and leaves ordinary data intact.
#include <format>

#include "common/secret_redactor.hpp"
#include "payment_fixture.hpp"
#include "support/http_test_server.hpp"
#include "support/scoped_env_var.hpp"

namespace stepwell::test {
namespace {

const std::string high_entropy_secret = "Zq7vKx2mWj9Rt4pLn8yHs3dB";

/// The tools `given` and `other` are effects that print `output`. Only `given` gets the secret.
std::string make_echo_workflow(PaymentFixture& fixture, const std::string& output, std::string_view tool_keys,
                               std::string_view steps) {
  fixture.directory.write("output.txt", output);
  return std::format(R"(
tools:
  given: {{command: [cat, output.txt], env: {{PIN: "${{{{ secrets.TEST_PIN }}}}"}}, {0}}}
  other: {{command: [cat, output.txt], {0}}}
steps:
{1}
result: ${{{{ steps.a }}}})",
                     tool_keys, steps);
}

std::string dump_events(PaymentFixture& fixture) {
  std::string text;
  for (const Event& event : fixture.engine().events("r")) text += event.to_json().dump();
  return text;
}

TEST_CASE("redaction ignores a placeholder key in replies, arguments and results") {
  const std::string key =
      GENERATE(as<std::string>(), "anything", "password", "not-needed", "lm-studio", "sk-no-key-required");
  const ScopedEnvVar variable("OPENAI_API_KEY", key);
  const std::string text = std::format("Tell us if you need {} else.", key);
  PaymentFixture fixture;
  std::string streamed;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view piece) { streamed += piece; };
  fixture.script(make_call_turn("pay", text) + "- " + text);
  CHECK(get_result(fixture.run("steps: {a: {prompt: Go, tools: [pay]}}"))["a"] == text);
  CHECK(fixture.format_ledger() == "pay " + text);
  CHECK(fixture.requests[1].last() == "paid " + text);
  CHECK(streamed == text);
}

TEST_CASE("redaction of a short secret needs a whole token from the tool that was given it") {
  const ScopedEnvVar variable("TEST_PIN", "2027");
  const auto [tool, output, keys, expected] = GENERATE(table<std::string, std::string, std::string, Json>({
      {"other", "due 2027-01-31", "", "due 2027-01-31"},
      {"other", "in 2027", "", "in 2027"},
      {"other", R"({"receipt": 9202714})", "output: {receipt: integer}", R"({"receipt": 9202714})"_json},
      {"given", R"({"receipt": 9202714})", "output: {receipt: integer}", R"({"receipt": 9202714})"_json},
      {"given", "PIN=2027, due 2027-01-31", "", "PIN=***, due 2027-01-31"},
      {"given", R"({"pin": 2027, "2027": -2027})", "output: {type: object}", R"({"pin": "***", "2027": -2027})"_json},
      {"given", R"({"year": 2027, "plan": "2027", "note": "pin 2027"})",
       "output: {year: integer, plan: {enum: ['2027']}, note: string}",
       R"({"year": 2027, "plan": "2027", "note": "pin ***"})"_json},
  }));
  CAPTURE(tool, output);
  PaymentFixture fixture;
  CHECK(get_result(fixture.run(make_echo_workflow(fixture, output, keys, "  a: {tool: " + tool + "}"))) == expected);
}

TEST_CASE("redaction of a high-entropy secret applies to any tool, and never puts a call in doubt") {
  const ScopedEnvVar variable("TEST_PIN", high_entropy_secret);
  PaymentFixture fixture;
  const std::string yaml = make_echo_workflow(fixture, Json().with("token", "x" + high_entropy_secret).dump(),
                                              "output: {token: {type: string, minLength: 20}}", "  a: {tool: other}");
  CHECK(get_result(fixture.run(yaml)) == R"({"token": "x***"})"_json);
  CHECK_THAT(dump_events(fixture), !Has(high_entropy_secret));
}

TEST_CASE("redaction applies to a result that does not fit its output") {
  const ScopedEnvVar variable("TEST_PIN", GENERATE(as<std::string>(), high_entropy_secret, "hunter2"));
  const std::string secret = std::getenv("TEST_PIN");
  PaymentFixture fixture;
  const std::string yaml =
      make_echo_workflow(fixture, Json().with("n", secret).dump(), "output: {n: integer}", "  a: {tool: given}");
  CHECK(format_waits(fixture.run(yaml)) == "in_doubt at a");
  CHECK_THAT(dump_events(fixture), Has("***") && !Has(secret));
}

TEST_CASE("redaction stops a later effect whose arguments hold the marker, also after a restart") {
  const auto [secret, output, expected_ledger] = GENERATE(table<std::string, std::string, std::string>({
      {"2027", "room 2027", ""},
      {"2027", "***important***", "pay ***important***"},
      {high_entropy_secret, high_entropy_secret, ""},
      {high_entropy_secret, "log: " + high_entropy_secret, "pay log: ***"},
  }));
  CAPTURE(output);
  const ScopedEnvVar variable("TEST_PIN", secret);
  PaymentFixture fixture;
  const std::string steps = R"(  a: {tool: given}
  nap: {sleep: 1h, needs: [a]}
  b: {tool: pay, with: {to: "${{ steps.a }}"}, needs: [nap]})";
  CHECK(format_waits(fixture.run(make_echo_workflow(fixture, output, "", steps))) == "timer at nap");
  fixture.restart();
  fixture.advance_clock(std::chrono::hours(2));
  const RunState state = fixture.resume();
  CHECK(fixture.format_ledger() == expected_ledger);
  if (expected_ledger.empty()) CHECK_THAT(state.error.value().message, Has("a secret was redacted"));
}

TEST_CASE("redaction of a model's arguments makes its effect an invalid call") {
  const ScopedEnvVar variable("OPENAI_API_KEY", high_entropy_secret);
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "key " + high_entropy_secret) + make_call_turn("pay", "ann") + "- Done.");
  CHECK(fixture.run("steps: {a: {prompt: Go, tools: [pay]}}").status == Status::succeeded);
  CHECK(fixture.format_ledger() == "pay ann");
  CHECK_THAT(fixture.requests[1].last(), Has("contained a secret"));
  CHECK_THAT(dump_events(fixture), !Has(high_entropy_secret));
}

TEST_CASE("redaction of a provider's error covers its short key and secrets, as whole tokens") {
  const ScopedEnvVar key("TEST_KEY", "anything");
  const ScopedEnvVar pin("TEST_PIN", "2027");
  const HttpTestServer server([](const ReceivedRequest&, Responder& out) {
    out.reply(401, R"({"error": {"message": "anything, /2027/, anythings, 2027-01-31"}})");
  });
  PaymentFixture fixture;
  const RunState state = fixture.run("providers: {p: {api: openai-chat, key_env: TEST_KEY, base_url: '" + server.url() +
                                     "/${{ secrets.TEST_PIN }}'}}\nsteps: {a: {prompt: Go, model: 'p:m'}}");
  CHECK_THAT(state.error.value().message, Has("***, /***/, anythings, 2027-01-31"));
}

TEST_CASE("redaction of a tool list leaves names and schemas intact") {
  const ScopedEnvVar variable("TEST_PIN", "password");
  const engine::SecretRedactor mask = engine::SecretRedactor::from_source("secrets.TEST_PIN");
  const Json tools =
      R"([{"name": "password", "description": "Uses password", "input": {"required": ["password"]}}])"_json;
  CHECK(mask.apply_to_tool_list(tools, {}) == tools);
  CHECK(mask.apply_to_tool_list(tools, std::vector<std::string>{"TEST_PIN"})[0] ==
        tools[0].with("description", "Uses ***"));
}

TEST_CASE("redaction does not stop an effect whose marker is in the workflow's own text") {
  const ScopedEnvVar variable("TEST_PIN", "2027");
  PaymentFixture fixture;
  fixture.run(make_echo_workflow(fixture, "room 2027", "",
                                 "  a: {tool: given}\n  b: {tool: pay, with: {to: '*** urgent ***'}, needs: [a]}"));
  CHECK(fixture.format_ledger() == "pay *** urgent ***");
}

}  // namespace
}  // namespace stepwell::test
