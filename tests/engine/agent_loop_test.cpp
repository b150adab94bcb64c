// The agent loop: tool calls, limits, loop detection and sub-agents.
#include <boost/asio/io_context.hpp>

#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

/// One agent, `a`, with the additional `keys`.
std::string make_single_agent_workflow(const std::string& keys) {
  return "steps:\n  a: {prompt: Go, " + keys + "}\nresult: ${{ steps.a }}";
}

TEST_CASE("an agent calls a tool, receives its result, and answers") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("look", "ann") + "- answer: {ok: true}");
  const RunState state =
      fixture.run(make_single_agent_workflow("instructions: Be brief, tools: [look], output: {ok: boolean}"));

  CHECK(get_result(state) == R"({"ok": true})"_json);
  CHECK(state.usage.turns == 2);
  CHECK(state.usage.tool_calls == 1);
  CHECK_THAT(fixture.requests[0].instructions, Has("Be brief"));
  CHECK(fixture.requests[0].tools == std::vector<std::string>{"look", "final_answer"});
  CHECK(fixture.requests[1].last() == "saw ann");
  CHECK(fixture.get_history()[2]["calls"] == R"([{"path": "a/call1", "tool": "look", "args": {"to": "ann"}}])"_json);
}

TEST_CASE("the default prompt is the arguments as JSON, and an expression's value is not evaluated again") {
  PaymentFixture fixture;
  fixture.script("- Fine");
  fixture.run("input: {text: string}\nsteps:\n  a:\n    with:\n      text: ${{ input.text }}",
              R"({"text": "${{ run.id }}"})"_json);
  CHECK(fixture.requests[0].last() == R"({"text":"${{ run.id }}"})");
}

TEST_CASE("adjacent reads run concurrently, and their results are in call order") {
  PaymentFixture fixture;
  ToolLatch latch;
  fixture.before_effect = latch.make_hook();
  fixture.script(
      "- calls: [{tool: look, args: {to: a}}, {tool: look, args: {to: b}}, {tool: look, args: {to: c}}]\n- ok");
  auto run = fixture.run_in_background(make_single_agent_workflow("tools: [look]"));
  CHECK(latch.wait_for_arrivals(3));
  latch.release();
  CHECK(get_result(run.get()) == "ok");
  CHECK_THAT(fixture.requests[1].text(), Has("saw a\nsaw b\nsaw c"));
}

TEST_CASE("a function that was fast and then blocks delays no other call") {
  PaymentFixture fixture;
  ToolLatch latch;
  fixture.tools.add({"sometimes_slow", "", Effect::none},
                    [block = latch.make_hook()](const Payment& payment, Call& call) {
                      if (payment.cents) block(payment, call);
                    });
  auto run = fixture.run_in_background(R"(
steps:
  quick: {repeat: {max: 20}, tool: sometimes_slow, with: {to: a}}
  slow: {needs: [quick], for_each: "[1, 2, 3]", tool: sometimes_slow, with: {to: a, cents: 1}})");
  CHECK(latch.wait_for_arrivals(3));
  latch.release();
  CHECK(run.get().status == Status::succeeded);
}

TEST_CASE("calls with effects run sequentially, in order") {
  PaymentFixture fixture;
  SynchronizedVector<std::string> order;
  fixture.before_effect = [&](const Payment& payment, Call&) {
    order.add("+" + payment.to);
    std::this_thread::sleep_for(Duration(10));
  };
  fixture.after_effect = [&](const Payment& payment, Call&) { order.add("-" + payment.to); };
  fixture.script(
      "- calls: [{tool: look, args: {to: a}}, {tool: pay, args: {to: b}}, {tool: put, args: {to: c}}]\n- ok");
  fixture.run(make_single_agent_workflow("tools: [look, pay, put]"));
  CHECK(order.all() == std::vector<std::string>{"+a", "-a", "+b", "-b", "+c", "-c"});
}

TEST_CASE("the model gets feedback on an unknown tool, invalid arguments and a refusal, and can fix them") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("lok", "ann") + "- calls: [{tool: pay, args: {to: 5, extra: 1}}]\n" +
                 make_call_turn("pay", "nobody") + make_call_turn("pay", "ann") + "- done");
  CHECK(get_result(fixture.run(make_single_agent_workflow("tools: [look, pay]"))) == "done");
  CHECK_THAT(fixture.requests[1].last(), Has("no tool 'lok'") && Has("look, pay"));
  CHECK_THAT(fixture.requests[2].last(), Has("to") && Has("string") && Has("extra"));
  CHECK(fixture.requests[3].last() == "there is no such account");
  CHECK(fixture.format_ledger() == "pay ann");
}

TEST_CASE("an exception's text never reaches the model") {
  PaymentFixture fixture;
  fixture.before_effect = make_failing_hook(9, "password=hunter2");
  fixture.script(make_call_turn("look", "ann") + "- sorry");
  CHECK(get_result(fixture.run("tools: {look: {attempts: 2}}\n" + make_single_agent_workflow("tools: [look]"))) ==
        "sorry");
  CHECK(fixture.attempts.size() == 2);
  CHECK_THAT(fixture.requests[1].text(), Has("failed") && !Has("hunter2"));
}

TEST_CASE("a tool with no parameters takes empty arguments") {
  PaymentFixture fixture;
  fixture.script("- calls: [{tool: find, args: ''}]\n- ok");
  fixture.run(make_single_agent_workflow("tools: [find]"));
  CHECK(fixture.requests[1].last() == "null");
}

TEST_CASE("the turn limit stops an agent, and the calls of its last turn do not run") {
  PaymentFixture fixture;
  fixture.script(make_read_turns(2) + make_call_turn("pay", "ann") + "- done");
  const RunState state = fixture.run(make_single_agent_workflow("tools: [look, pay], limits: {turns: 3}"));
  CHECK(get_error_code(state) == "limit_exceeded");
  CHECK(state.usage.turns == 3);
  CHECK(fixture.format_ledger().empty());

  SECTION("a resume does not reset it") {
    fixture.restart();
    CHECK(get_error_code(fixture.resume()) == "limit_exceeded");
    CHECK(fixture.requests.size() == 3);
  }
  SECTION("a resume with a higher limit continues the conversation") {
    const RunState resumed = fixture.resume(RunOptions().limits({.turns = 30}));
    CHECK(get_result(resumed) == "done");
    CHECK(resumed.usage.turns == 4);
    CHECK(fixture.format_ledger() == "pay ann");
  }
}

TEST_CASE("an agent's default turn limit is 15") {
  PaymentFixture fixture;
  fixture.script(make_read_turns(20));
  CHECK(fixture.run(make_single_agent_workflow("tools: [look]")).usage.turns == 15);
}

TEST_CASE("with on_limit answer, the last turn may only answer") {
  PaymentFixture fixture;
  fixture.script(make_read_turns(2) + "- answer: {n: 2}");
  const std::string limit = GENERATE("turns: 3", "tool_calls: 2");
  CHECK(get_result(fixture.run(make_single_agent_workflow(
            "tools: [look], output: {n: integer}, on_limit: answer, limits: {" + limit + "}"))) == R"({"n": 2})"_json);
  CHECK(fixture.requests[1].named_tool.empty());
  CHECK(fixture.requests[2].named_tool == "final_answer");
  CHECK_THAT(fixture.requests[2].last(), Has("no more calls"));
}

TEST_CASE("the tool call and token limits are enforced") {
  PaymentFixture fixture;
  fixture.script(R"(
- {calls: [{tool: pay, args: {to: a}}], tokens: {input: 60, output: 0}}
- {calls: [{tool: pay, args: {to: b}}], tokens: {input: 60, output: 0}}
- done)");
  const std::string limit = GENERATE("tool_calls: 1", "tokens: 100");
  CHECK(get_error_code(fixture.run(make_single_agent_workflow("tools: [pay], limits: {" + limit + "}"))) ==
        "limit_exceeded");
  CHECK(fixture.format_ledger() == "pay a");
  CHECK(fixture.requests.size() == 2);
}

TEST_CASE("a workflow's turn limit is exact across parallel steps, and on_error cannot suppress it") {
  PaymentFixture fixture;
  fixture.script("- {text: ok, delay: 20ms}");
  const RunState state = fixture.run(R"(
limits: {turns: 5}
steps:
  many: {for_each: "[1, 2, 3, 4, 5, 6, 7, 8]", prompt: Go, on_error: continue, on_item_error: continue})");
  CHECK(get_error_code(state) == "limit_exceeded");
  CHECK(fixture.requests.size() == 5);
  CHECK(state.usage.turns == 5);
}

TEST_CASE("repeated calls with identical results get one warning, and then fail the step") {
  PaymentFixture fixture;
  const int cycle_length = GENERATE(1, 2);
  std::string script;
  for (int i = 0; i < 6; ++i) script += make_read_turns(cycle_length);
  fixture.script(script + "- done");

  SECTION("by default") {
    CHECK(get_error_code(fixture.run(make_single_agent_workflow("tools: [look]"))) == "loop_detected");
    CHECK(std::ssize(fixture.requests.all()) == 3 * cycle_length + 1);
    CHECK_THAT(fixture.requests[3 * cycle_length].last(), Has("same calls"));
  }
  SECTION("but not for a tool that polls") {
    CHECK(get_result(fixture.run("tools: {look: {poll: true}}\n" + make_single_agent_workflow("tools: [look]"))) ==
          "done");
  }
}

TEST_CASE("a sub-agent uses the same journal, and its turns count against its parent's limit") {
  PaymentFixture fixture;
  fixture.script(R"(
a: [{calls: [{tool: clerk, args: {task: Pay Ann}}]}, all done]
a/call1: [{calls: [{tool: pay, args: {to: ann}}]}, paid her])");
  const std::string clerk_definition = "agents:\n  clerk: {description: Pays, tools: [pay]}\n";

  SECTION("within the limit") {
    const RunState state = fixture.run(clerk_definition + make_single_agent_workflow("tools: [clerk]"));
    CHECK(get_result(state) == "all done");
    CHECK(state.usage.turns == 4);
    CHECK(fixture.effects[0].path == "a/call1/call1");
    CHECK(fixture.requests[3].last() == "paid her");
  }
  SECTION("over the limit") {
    CHECK(get_error_code(
              fixture.run(clerk_definition + make_single_agent_workflow("tools: [clerk], limits: {turns: 2}"))) ==
          "limit_exceeded");
    CHECK(fixture.format_ledger().empty());
  }
  SECTION("a call of the sub-agent waits for approval") {
    CHECK(format_waits(fixture.run("tools: {pay: {approve: true}}\n" + clerk_definition +
                                   make_single_agent_workflow("tools: [clerk]"))) == "approval at a/call1/call1");
    fixture.decide("a/call1/call1", Decision::approve());
    CHECK(get_result(fixture.resume()) == "all done");
    CHECK(fixture.format_ledger() == "pay ann");
  }
}

TEST_CASE("a sub-agent that fails is reported to its parent, unless it has had an effect") {
  PaymentFixture fixture;
  const std::string tool = GENERATE("look", "pay");
  fixture.script("a: [{calls: [{tool: clerk, args: {task: x}}]}, gave up]\na/call1: [{calls: [{tool: " + tool +
                 ", args: {to: ann}}]}, {error: rejected}]");
  const RunState state = fixture.run("agents:\n  clerk: {description: Pays, tools: [look, pay]}\n" +
                                     make_single_agent_workflow("tools: [clerk]"));
  if (tool == "look") {
    CHECK(get_result(state) == "gave up");
  } else {
    CHECK(get_error_code(state) == "model_error");
  }
}

TEST_CASE("a recursive agent is stopped at a fixed depth") {
  PaymentFixture fixture;
  fixture.script("'*': [{calls: [{tool: echo, args: {task: x}}]}, bottom]");
  const RunState state = fixture.run("agents:\n  echo: {description: Asks, tools: [echo], limits: {turns: 99}}\n" +
                                     make_single_agent_workflow("tools: [echo], limits: {turns: 99}"));
  CHECK(get_result(state) == "bottom");
  CHECK(state.usage.turns == 18);
}

TEST_CASE("a large result is stored in full, and the model pages through it at character boundaries") {
  PaymentFixture fixture;
  std::string large_result = "x";
  while (large_result.size() < 300'000) large_result += "😀";
  fixture.tools.add({"dump", "", Effect::none}, [&large_result] { return large_result; });
  fixture.script("- calls: [{tool: dump}]\n- looked");
  fixture.run(make_single_agent_workflow("tools: [dump]"));
  const RecordedRequest second_request = fixture.requests[1];
  CHECK(second_request.last().size() < 10'000);
  CHECK_THAT(second_request.last(), Has("read_result") && !Has("\xEF\xBF\xBD"));
  CHECK(fixture.get_history()[2]["text"] == large_result);

  fixture.script("- calls: [{tool: dump}]\n- calls: [{tool: read_result, args: {result: " +
                 second_request.messages.back().call_id + ", offset: 299998}}]\n- looked");
  const RunState second_run =
      fixture.run(make_single_agent_workflow("tools: [dump]"), Json(), RunOptions().id("again"));
  CHECK(get_result(second_run) == "looked");
  CHECK_THAT(fixture.requests[4].last(), Has("😀") && Has("the end of the result"));
}

struct CallerContext {
  std::string tenant;
  std::vector<std::string> roles;
};
BOOST_DESCRIBE_STRUCT(CallerContext, (), (tenant, roles))

Task<Payment> append_tenant(Payment payment, Call& call) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  const auto clock = make_real_clock(executor);
  co_await clock->sleep_until(clock->now() + Duration(1), call.stop_token());
  payment.to += '@' + call.context<CallerContext>().tenant;
  co_return payment;
}

Task<> run_embedded(Engine& engine, Workflow workflow, std::optional<Payment>& result) {
  const CallerContext caller{"acme", {}};
  const RunState state = co_await engine.async_run(workflow, Json(), RunOptions().context(caller));
  result = state.result_as<Payment>();
}

TEST_CASE("an application embeds the engine on its own executor, with a coroutine tool and a typed result") {
  PaymentFixture fixture;
  fixture.tools.add({"address", "", Effect::none}, append_tenant);
  std::vector<Event::Kind> kinds;
  fixture.options.on_event = [&kinds](const RunInfo&, const Event& event) { kinds.push_back(event.kind); };
  boost::asio::io_context context;
  std::optional<Payment> result;
  {
    Engine engine(context.get_executor(), fixture.tools, fixture.options);
    spawn(context.get_executor(),
          run_embedded(engine, fixture.load("steps:\n  a: {tool: address, with: {to: ann}}\nresult: ${{ steps.a }}"),
                       result));
    context.run();
  }
  CHECK(result.value().to == "ann@acme");
  CHECK(kinds.front() == Event::Kind::run_created);
  CHECK(kinds.back() == Event::Kind::run_stopped);
}

}  // namespace
}  // namespace stepwell::test
