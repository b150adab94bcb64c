// Validation of a model's output before any step uses it.
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using models::Format;
using models::ToolChoice;

/// An agent with the additional `keys`, whose structured answer names the payee of the next step.
std::string make_validated_workflow(const std::string& keys) {
  return R"(
version: v7
context: {tenant: string?}
steps:
  a:
    prompt: Go
    output:
      to: {type: string, maxLength: 10}
      kind: {enum: [gift, loan]}
      cents: {type: integer, default: 5}
)" + (keys.empty() ? "" : "    " + keys) +
         R"(
  b: {tool: pay, with: {to: "${{ steps.a.to }}"}}
result: ${{ steps.a }})";
}

std::string make_text_turn(const std::string& text) { return "- text: " + Json(text).dump() + '\n'; }

const std::string valid_answer = R"({"to": "ann", "kind": "gift"})";
const Json valid_result = R"({"to": "ann", "kind": "gift", "cents": 5})"_json;

TEST_CASE("invalid output is rejected in every mode, triggers no action, and is not logged") {
  const std::string mode = GENERATE("tool", "native", "prompted");
  const auto [reply, layer] = GENERATE(table<std::string, std::string>({
      {R"([{"to": "canary", "kind": "gift"}])", "schema"},
      {R"({"to": "ann", "kind": "canary"})", "schema"},
      {R"({"to": "ann", "kind": "gift", "canary": true})", "schema"},
      {R"({"to": "canary-canary", "kind": "gift"})", "schema"},
      {R"({"to": "canary\ud83d", "kind": "gift"})", "parse"},
      {R"({"to": "ann", "to": "canary", "kind": "gift"})", "parse"},
      {R"(canary: {"to": "ann", "kind": "gift"})", "parse"},
      {"```json\n{\"to\": \"ann\", \"kind\": \"gift\"}\n```\n```json\n{\"canary\": 1}\n```", "parse"},
      {"", "parse"},
      {R"({"to": "canary/ann", "kind": "gift"})", "checks"},
  }));
  CAPTURE(mode, reply);
  PaymentFixture fixture;
  fixture.options.log = {.level = "debug", .json = true, .file = fixture.directory / "log"};
  fixture.script(make_text_turn(reply) + make_text_turn(reply) + make_text_turn(reply) + make_text_turn(valid_answer));
  const RunState state = fixture.run(
      make_validated_workflow(
          "output_mode: " + mode +
          "\n    checks: [{that: \"!output.to.contains('/') || output.to.startsWith(context.tenant ?? '')\"}]"),
      Json(), RunOptions().context(R"({"tenant": "acme"})"_json));

  REQUIRE(get_error_code(state) == "invalid_model_output");
  CHECK(state.error->details["layer"] == layer);
  CHECK(state.error->details["version"] == "v7");
  CHECK(state.error->details["reply_length"] == reply.size());
  CHECK(fixture.requests.size() == 3);
  CHECK(fixture.attempts.size() == 0);
  CHECK_THAT(read_text(fixture.directory / "log"),
             Has("invalid_model_output") && Has(R"("run":"r")") && !Has("canary"));
  CHECK_THAT(state.to_json().dump(), !Has("canary"));
}

TEST_CASE("an answer is parsed from every unambiguous format") {
  const std::string reply =
      GENERATE(as<std::string>(), valid_answer, "```json\n" + valid_answer + "\n```",
               "Here it is:\n```\n" + valid_answer + "\n```\nAnything else?",
               "<think>{\"to\": \"bob\"}</think>\n" + valid_answer, R"({"to": "ann", "kind": "gift", "cents": "5"})");
  CAPTURE(reply);
  PaymentFixture fixture;
  fixture.script(make_text_turn(reply));
  CHECK(get_result(fixture.run(make_validated_workflow(""))) == valid_result);
}

TEST_CASE("a call is not run under tool_choice none, even if the server returns one") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- Done.");
  CHECK(get_result(fixture.run("steps: {a: {prompt: Go, tools: [pay], settings: {tool_choice: none}}}"))["a"] ==
        "Done.");
  CHECK(fixture.format_ledger().empty());
}

TEST_CASE("all validation errors are returned together, with their paths and the allowed values") {
  PaymentFixture fixture;
  fixture.script("- answer: {to: 7, kind: bribe}\n" + make_text_turn(valid_answer));
  CHECK(get_result(fixture.run(make_validated_workflow(""))) == valid_result);
  CHECK_THAT(fixture.requests[1].last(), Has("to") && Has("string") && Has("kind") && Has("gift") && Has("loan"));
}

TEST_CASE("each output mode requests its format, and no schema is sent while tools may be called") {
  PaymentFixture fixture;
  fixture.script(make_text_turn(valid_answer));
  SECTION("tool") {
    fixture.run(make_validated_workflow(""));
    CHECK(fixture.requests[0].tools == std::vector<std::string>{"final_answer"});
    CHECK(fixture.requests[0].tool_choice == ToolChoice::required);
  }
  SECTION("native") {
    fixture.run(make_validated_workflow("output_mode: native"));
    CHECK(fixture.requests[0].format == Format::schema);
    CHECK(fixture.requests[0].tools.empty());
  }
  SECTION("prompted") {
    fixture.run(make_validated_workflow("output_mode: prompted"));
    CHECK(fixture.requests[0].format == Format::json);
    CHECK_THAT(fixture.requests[0].instructions, Has("\"loan\""));
  }
  SECTION("native with tools") {
    fixture.script(make_call_turn("look", "ann") + make_text_turn("It is Ann.") + make_text_turn(valid_answer));
    CHECK(get_result(fixture.run(make_validated_workflow("output_mode: native\n    tools: [look]\n    retries: 0"))) ==
          valid_result);
    CHECK(fixture.requests[0].format == Format::text);
    CHECK(fixture.requests[1].format == Format::text);
    CHECK(fixture.requests[2].format == Format::schema);
    CHECK(fixture.requests[2].tool_choice == ToolChoice::none);
  }
  SECTION("a forced tool choice applies only until the call is made") {
    fixture.script(make_call_turn("look", "ann") + make_text_turn(valid_answer));
    fixture.run(make_validated_workflow("tools: [look]\n    settings: {tool_choice: look}"));
    CHECK(fixture.requests[0].named_tool == "look");
    CHECK(fixture.requests[1].named_tool.empty());
  }
}

TEST_CASE("an output that is not an object is answered through a wrapper") {
  PaymentFixture fixture;
  fixture.script("- answer: [1, 2]");
  CHECK(get_result(fixture.run("steps:\n  a: {prompt: Go, output: 'integer[]'}")) == R"({"a": [1, 2]})"_json);
}

TEST_CASE("a check that is a tool may refuse an answer, or replace it") {
  PaymentFixture fixture;
  fixture.script("- answer: {to: nobody}\n- answer: {to: ann}");
  fixture.tools.add({"shout", "", Effect::none}, [](Payment payment) { return Payment{payment.to + '!', 1}; });
  CHECK(get_result(fixture.run(R"(
steps:
  a:
    prompt: Go
    output: {to: string, cents: integer?}
    checks: [{tool: look}, {tool: shout, replace: true}]
result: ${{ steps.a }})")) == R"({"to": "ann!", "cents": 1})"_json);
  CHECK_THAT(fixture.requests[1].last(), Has("no such account"));
}

TEST_CASE("a check whose tool returns false refuses the answer") {
  PaymentFixture fixture;
  fixture.tools.add({"is_known", "", Effect::none}, [](const Payment& payment) { return payment.to == "ann"; });
  fixture.script("- answer: {to: eve}\n- answer: {to: ann}");
  CHECK(get_result(fixture.run(
            "steps:\n  a: {prompt: Go, output: {to: string}, checks: [{tool: is_known}]}"))["a"]["to"] == "ann");
}

TEST_CASE("a check whose tool keeps failing fails the step, and does not accept the answer") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook(9);
  fixture.script(make_text_turn(valid_answer));
  CHECK(get_error_code(fixture.run(
            "tools: {look: {attempts: 1}}" +
            make_validated_workflow("checks: [{tool: look, with: {to: \"${{ output.to }}\"}}]"))) == "tool_error");
  CHECK(fixture.format_ledger().empty());
}

TEST_CASE("arguments are checked too, so a model cannot use another tenant's id") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "other/ann") + make_call_turn("pay", "acme/ann") + "- done");
  fixture.run(R"(
context: {tenant: string}
tools:
  pay:
    checks: [{that: args.to.startsWith(context.tenant + '/'), else: That is not your account.}]
steps:
  a: {prompt: Go, tools: [pay]})",
              Json(), RunOptions().context(R"({"tenant": "acme"})"_json));
  CHECK_THAT(fixture.requests[1].last(), Has("not your account"));
  CHECK(fixture.format_ledger() == "pay acme/ann");
}

TEST_CASE("an answer is not accepted until a required tool has succeeded") {
  PaymentFixture fixture;
  fixture.script("- Paid!\n" + make_call_turn("pay", "nobody") + "- Paid!\n" + make_call_turn("pay", "ann") +
                 "- Paid now.");
  CHECK(get_result(fixture.run("steps:\n  a: {prompt: Go, tools: [pay], require: [pay]}"))["a"] == "Paid now.");
  CHECK_THAT(fixture.requests[1].last(), Has("must call pay"));
}

TEST_CASE("a model that writes text instead of a required call gets feedback, within its retry limit") {
  PaymentFixture fixture;
  fixture.script("[Hm., Hm., Hm., Hm.]");
  CHECK(get_error_code(fixture.run(make_validated_workflow(
            "output_mode: native\n    tools: [look]\n    require: [look]"))) == "invalid_model_output");
  CHECK(fixture.requests.size() == 3);
  CHECK_THAT(fixture.requests[1].last(), Has("Call look first"));
}

TEST_CASE("answers and calls have separate limits on consecutive retries") {
  PaymentFixture fixture;
  const std::string invalid_call = "- calls: [{tool: look, args: {}}]\n";
  const std::string keys = "tools: [look]\n    retries: {output: 0, tools: 1}";
  SECTION("a valid turn resets the count") {
    fixture.script(invalid_call + make_call_turn("look", "a") + invalid_call + make_text_turn(valid_answer));
    CHECK(get_result(fixture.run(make_validated_workflow(keys))) == valid_result);
  }
  SECTION("calls") {
    fixture.script(invalid_call + invalid_call + make_text_turn(valid_answer));
    CHECK(get_error_code(fixture.run(make_validated_workflow(keys))) == "invalid_model_output");
  }
  SECTION("answers, until a resume gives the same conversation another turn") {
    fixture.script(make_call_turn("look", "a") + make_text_turn("no") + make_text_turn(valid_answer));
    CHECK(get_error_code(fixture.run(make_validated_workflow(keys))) == "invalid_model_output");
    CHECK(get_result(fixture.resume()) == valid_result);
    CHECK(fixture.requests.size() == 3);
  }
}

TEST_CASE("a retry continues the conversation, so the model sees the effect that it has had") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "bob") + make_text_turn("wrong") + make_text_turn(valid_answer));
  fixture.run(make_validated_workflow("tools: [pay]"));
  CHECK_THAT(fixture.requests[2].text(), Has("paid bob"));
  CHECK(fixture.format_ledger() == "pay bob, pay ann");
}

TEST_CASE("a call with truncated arguments never runs, whatever the finish reason") {
  const std::string turn = GENERATE(R"({calls: [{tool: pay, args: '{"to": "an'}]})",
                                    R"({calls: [{tool: pay, args: {to: an}}], finish: truncated})");
  PaymentFixture fixture;
  fixture.script("[" + turn + ", " + turn + ", " + turn + "]");
  CHECK(get_error_code(fixture.run(make_validated_workflow("tools: [pay]"))) == "invalid_model_output");
  CHECK(fixture.attempts.size() == 0);
}

TEST_CASE("an answer in the same turn as other calls is not accepted") {
  PaymentFixture fixture;
  fixture.script("- calls: [{tool: final_answer, args: {to: bob, kind: loan}}, {tool: look, args: {to: x}}]\n" +
                 make_text_turn(valid_answer));
  CHECK(get_result(fixture.run(make_validated_workflow("tools: [look]"))) == valid_result);
  CHECK_THAT(fixture.requests[1].text(), Has("not taken") && Has("saw x"));
}

TEST_CASE("a refusal has its own error code") {
  PaymentFixture fixture;
  fixture.script("- {text: I cannot., finish: refused}");
  CHECK(get_error_code(fixture.run(make_validated_workflow(""))) == "model_refused");
}

}  // namespace
}  // namespace stepwell::test
