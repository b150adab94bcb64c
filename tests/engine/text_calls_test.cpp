// Tool calls that a model writes as text, and other chat-template residue.
#include "agent/text_calls.hpp"

#include <format>

#include "agent/template_residue.hpp"
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

bool detect_call(std::string_view text, bool has_tools = true, bool is_answer_typed = false) {
  const auto is_tool = [has_tools](std::string_view name) {
    return has_tools ? name == "pay" : name == "final_answer";
  };
  return engine::contains_text_call(text, {is_tool, has_tools, is_answer_typed});
}

std::string_view strip_residue(std::string_view text) {
  return engine::strip_turn_tokens(engine::strip_reasoning(text));
}

std::string make_text_reply(std::string_view text) { return std::format("- text: {}\n", Json(text).dump()); }

std::string make_agent_workflow(std::string_view keys) {
  return "steps:\n  a: {prompt: Go, " + std::string(keys) + "}\nresult: ${{ steps.a }}";
}

const std::string json_call = R"({"name": "pay", "arguments": {"to": "ann"}})";
const std::string hermes_call = "<tool_call>\n" + json_call + "\n</tool_call>";

const std::vector<std::string> text_call_examples = {
    hermes_call,
    R"(<tool_call>{"name": "invented", "arguments": {}}</tool_call>)",
    R"({"name": "invented", "arguments": {}}</tool_call>)",
    "<tool_call>\n<function=pay>\n<parameter=to>\nann\n</parameter>\n</function>\n</tool_call>",
    "<function=pay>\n<parameter=to>ann</parameter>\n</function>",
    R"(<function=pay>{"to": "ann"}</function>)",
    "<function=pay></function>",
    R"(<|python_tag|>{"name": "pay", "parameters": {"to": "ann"}}<|eom_id|>)",
    R"(<|python_tag|>brave_search.call(query="ann"))",
    R"({"type": "function", "name": "pay", "parameters": {"to": "ann"}})",
    R"([pay(to="ann"), pay(to="bob")])",
    "[pay()]",
    R"(pay(to="ann"))",
    R"(<|python_start|>[pay(to="ann")]<|python_end|>)",
    R"([TOOL_CALLS] [{"name": "pay", "arguments": {"to": "ann"}, "id": "abcdefghi"}])",
    R"([TOOL_CALLS]pay[ARGS]{"to": "ann"})",
    R"(pay{"to": "ann"})",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>pay\n```json\n{}\n```<｜tool▁call▁end｜>",
    R"(<｜tool▁call▁begin｜>pay<｜tool▁sep｜>{"to": "ann"}<｜tool▁call▁end｜>)",
    "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"pay\">\n</｜DSML｜invoke>",
    R"(<|tool_calls_section_begin|><|tool_call_begin|>functions.pay:0<|tool_call_argument_begin|>{"to": "ann"})",
    R"(functions.pay:0{"to": "ann"})",
    "<tool_call>pay\n<arg_key>to</arg_key>\n<arg_value>ann</arg_value>\n</tool_call>",
    "pay\n{\"to\": \"ann\"}",
    "<|tool_call|>[" + json_call + "]",
    "<function_call> " + json_call,
    R"(functools[{"name": "invented", "arguments": {}}])",
    "```tool_code\nprint(default_api.pay(to='ann'))\n```",
    R"(<|tool_call>call:pay{to:<|"|>ann<|"|>}<tool_call|>)",
    "<start_function_call>call:pay{to:<escape>ann<escape>}<end_function_call>",
    R"(<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{"to": "ann"}<|call|>)",
    R"(<|start|>assistant to=functions.pay<|channel|>commentary json<|message|>{"to": "ann"})",
    R"(assistantcommentary to=functions.pay json{"to": "ann"})",
    "<minimax:tool_call>\n<invoke name=\"pay\">\n<parameter name=\"to\">ann</parameter>\n</invoke>",
    R"(<invoke name="pay"><parameter name="to">ann</parameter></invoke>)",
    R"(<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "pay", "parameters": {"to": "ann"}}]<|END_ACTION|>)",
    "Action: ```json\n[{\"tool_name\": \"pay\", \"parameters\": {}}]\n```",
    "Action: pay\nAction Input: ann",
    R"(<|tools_prefix|>[{"pay": {"to": "ann"}}]<|tools_suffix|>)",
    R"(]<]minimax[>[<tool_call>]<]minimax[>[<invoke name="invented">)",
    R"(<|open|>tools<|sep|><|open|>call tool="pay" index="1"<|sep|>)",
    json_call,
    "[" + json_call + ", " + json_call + "]",
    "```json\n" + json_call + "\n```",
    "```xml\n" + hermes_call + "\n```",
    "```python\npay(to=\"ann\")\n```",
    R"({"arguments": {"to": "ann"}, "name": "pay"})",
    "{'name': 'pay', 'arguments': {'to': 'ann'}}",
    R"({"function": {"name": "pay", "arguments": "{\"to\": \"ann\"}"}})",
    R"({"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "pay"}}]})",
    R"({"type": "tool_use", "id": "1", "name": "pay", "input": {"to": "ann"}})",
    R"({"tool": "pay", "args": {"to": "ann"}})",
};

TEST_CASE("text calls are detected in each model's format, with prose around them") {
  for (const std::string& call : text_call_examples) {
    for (const std::string& text : {call, "I'll pay for the 5\" pipe {now.\n" + call, call + "\nThat's done."}) {
      CAPTURE(text);
      CHECK(detect_call(text));
      CHECK(detect_call(text, true, true));
    }
  }
}

TEST_CASE("text calls are detected when truncated or inline") {
  const std::string text = GENERATE(
      as<std::string>(), "<tool_call>", "Sure. <tool_call", "<tool_call>\n{\"na", "<function=pa", "[TOOL_CALLS]",
      R"({"name": "pay", "argu)", R"({"name": "pay", "arguments": {"to": "a)", "```json\n{\"name\": \"pay\",",
      R"([pay(to="a)", R"(I will call [pay(to="ann")] now.)", "I will call " + json_call + " now.",
      "`" + json_call + "`", R"({"name": "pay"})", R"({"action": "pay", "action_input": "ann"})");
  CAPTURE(text);
  CHECK(detect_call(text));
}

TEST_CASE("text calls are not detected in mentions and data") {
  const std::string text = GENERATE(
      as<std::string>(), "Paid ann.", "pay (if you can) by Friday", "Hermes wraps a call in `<tool_call>` tags.",
      "It looks like `<tool_call>" + json_call + "</tool_call>`.",
      "Hermes uses <tool_call> and </tool_call>, and Mistral uses [TOOL_CALLS].",
      "Use <tool_call>...</tool_call> or <tool_call></tool_call> tags.", "See [tool calls](https://example.com).",
      Json().with("note", hermes_call).dump(), R"({"name": "Ann", "arguments": ["price"]})",
      R"({"name": "pay", "amount": 5})", R"([{"id": 1, "name": "pay"}])",
      R"({"name": "pay", "description": "Pays.", "parameters": {"type": "object"}})",
      R"({"summary": "done", "history": [{"name": "pay", "arguments": {}}]})",
      "For example:\n```\n<tool_call>{\"name\": \"get_weather\", \"arguments\": {}}</tool_call>\n```",
      "```python\nimport bank\npay(to=\"ann\")\n```", R"(pay(to="ann") returned a receipt.)", "[max(a=1)]",
      R"(<function name="main"><line>1</line></function>)", "pay(ment) is due");
  CAPTURE(text);
  CHECK_FALSE(detect_call(text));
}

TEST_CASE("text calls of an agent without tools must name the answer tool") {
  for (const std::string& call : text_call_examples) {
    CAPTURE(call);
    CHECK_FALSE(detect_call(call, false));
  }
  CHECK(detect_call("<function=final_answer><parameter=value>x</parameter></function>", false));
}

TEST_CASE("residue is stripped from the start and the end of an answer") {
  const std::string text = GENERATE(
      as<std::string>(), "<think>a</think>Paid.", "Let me see.\n</think>\n\nPaid.", "Hmm </think> Paid.",
      "</think>Paid.", "a</think>b</think>Paid.", "A 5\" pipe, and `code.\n```\nx\n</think>Paid.",
      "<thinking>a</thinking>Paid.", "<reasoning>a</reasoning>Paid.", "[THINK]a[/THINK]Paid.", "a[/THINK]Paid.",
      "◁think▷a◁/think▷Paid.", "a</seed:think>Paid.", "<|channel>thought\na<channel|>Paid.<turn|>",
      "<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>Paid.<|END_RESPONSE|>",
      "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Paid.<|return|>",
      "a<|end|><|start|>assistant<|channel|>final<|message|>Paid.", "analysisThe user asks.assistantfinalPaid.",
      "Steps\n[BEGIN FINAL RESPONSE]\nPaid.\n[END FINAL RESPONSE]<|end|>", "Paid.<|im_end|>\n", "Paid. </s>",
      "Paid.<|eot_id|><|end_of_text|>", "Paid.<end_of_turn>", "Paid.<｜end▁of▁sentence｜>", "Paid.<|user|>",
      "a<|close|>think<|sep|><|open|>response<|sep|>Paid.<|close|>response<|sep|><|close|>message<|sep|>",
      "Paid.<|endoftext|>Human: hi", "Paid.\n<|im_end|>\n<|endoftext|>",
      "<|im_start|>assistant\nPaid.<|im_end|>\n<|im_start|>user\nThanks");
  CAPTURE(text);
  CHECK(strip_residue(text) == "Paid.");
}

TEST_CASE("residue is not stripped from mentions and deliberate markup") {
  const std::string text =
      GENERATE(as<std::string>(), " Paid.\n", "Tokens:\n- <|im_end|> ends a turn\n- </think>: ends reasoning",
               "Append <eos>\nto each line.", "It ends with `</think>`, then `<|im_end|>`.",
               "It ends with </think> and then answers.", "ChatML ends a turn with <|im_end|>.",
               "Reasoning is in <think>\n...\n</think>\nblocks.", "```\na\n</think>\nb<|im_end|>\n```",
               R"({"tag": "a</think>b<|im_end|>"})", "Was <s>$10</s>", "analysis of the data",
               "<|im_start|>user\nHi<|im_end|>", "<reasoning>a</reasoning>\n<score>5</score>",
               "<review><reasoning lang='en'>a</reasoning><score>5</score></review>");
  CAPTURE(text);
  CHECK(strip_residue(text) == text);
}

TEST_CASE("residue and text calls are scanned in linear time") {
  const std::string unit = GENERATE(as<std::string>(), "<", "[", "{", "` ``", "\\\"", "{'", "\n", " ", "[pay(x",
                                    "to=", "<tool_call> a ", "</think>", "pay(a=1) x\n", "x </tool_call>", "```a");
  std::string text;
  while (text.size() < 500'000) text += unit;
  CAPTURE(unit);
  const std::clock_t start = std::clock();
  detect_call(strip_residue(text));
  CHECK(std::clock() - start < 10 * CLOCKS_PER_SEC);
}

TEST_CASE("a text call is an invalid turn, and is not run") {
  const std::string text = GENERATE(
      as<std::string>(), hermes_call, json_call, "Let me see.</think>" + hermes_call, "Sure.<|im_end|>" + hermes_call,
      std::string("<|channel|>commentary to=functions.pay<|message|>{}<|call|><|channel|>final<|message|>Paid."));
  const std::string keys =
      GENERATE(as<std::string>(), "", ", output: string", ", output: string, output_mode: prompted",
               ", output: {name: string, arguments: {type: object}}, output_mode: native");
  CAPTURE(text, keys);
  PaymentFixture fixture;
  fixture.script(make_text_reply(text) + make_text_reply(text));
  const RunState state = fixture.run(make_agent_workflow("tools: [pay], retries: 1" + keys));
  REQUIRE(get_error_code(state) == "invalid_model_output");
  CHECK_THAT(state.error->message, Has("tool call as text"));
  CHECK(fixture.attempts.size() == 0);
  REQUIRE(fixture.requests.size() == 2);
  CHECK_THAT(fixture.requests[1].last(), Has("written as text"));
  CHECK(fixture.requests[1].tool_choice != models::ToolChoice::none);
}

TEST_CASE("a text call can be corrected, also after a restart") {
  PaymentFixture fixture;
  fixture.script(make_text_reply(hermes_call) + make_call_turn("pay", "ann") +
                 make_text_reply("It worked.\n</think>\n\nPaid."));
  CHECK(get_error_code(fixture.run(make_agent_workflow("tools: [pay], retries: 0"))) == "invalid_model_output");
  fixture.restart();
  CHECK(get_result(fixture.resume()) == "Paid.");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("a text call is invalid as a string answer, or beside an answer") {
  const std::string reply = GENERATE(make_text_reply(Json().with("value", hermes_call).dump()),
                                     std::format("- answer: {}\n", Json(hermes_call).dump()),
                                     make_text_reply(hermes_call) + "  answer: Paid.\n");
  PaymentFixture fixture;
  fixture.script(reply);
  CHECK(get_error_code(fixture.run(make_agent_workflow("tools: [pay], output: string, retries: 0"))) ==
        "invalid_model_output");
}

TEST_CASE("a text call is a valid answer of an agent without tools") {
  PaymentFixture fixture;
  fixture.script(make_text_reply(hermes_call));
  const std::string keys = GENERATE(as<std::string>(), "retries: 0", "retries: 0, output: string");
  CHECK(get_result(fixture.run(make_agent_workflow(keys))) == hermes_call);
}

TEST_CASE("residue is stripped from a typed answer, which may name a tool") {
  PaymentFixture fixture;
  fixture.script(make_text_reply("Which one?</think>{\"name\": \"pay\"}<|im_end|>"));
  CHECK(get_result(fixture.run(make_agent_workflow("tools: [pay], output: {name: string}, retries: 0"))) ==
        R"({"name": "pay"})"_json);
}

TEST_CASE("residue and text calls are kept out of a summary") {
  const auto [summary, is_used] = GENERATE(table<std::string, bool>(
      {{"Hmm, marker.</think>Looked.<|im_end|>", true}, {"<tool_call>{\"name\": \"marker\"}</tool_call>", false}}));
  PaymentFixture fixture;
  std::string summaries;
  for (int index = 0; index < 4; ++index) summaries += make_text_reply(summary);
  fixture.script("a:\n" + make_read_turns(4) + "- Done.\na/summary:\n" + summaries);
  CHECK(get_result(fixture.run(make_agent_workflow("tools: [look], history: {turns: 2, summarize: true}"))) == "Done.");
  const std::string last_request = fixture.requests.all().back().text();
  CHECK_THAT(last_request, !Has("marker") && !Has("im_end"));
  CHECK(last_request.contains("Looked.") == is_used);
}

}  // namespace
}  // namespace stepwell::test
