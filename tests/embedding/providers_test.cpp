// C++ functions as model providers.
#include <atomic>
#include <format>
#include <future>
#include <thread>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/base/text.hpp>
#include <stepwell/stepwell.hpp>
#include <stepwell/testing.hpp>

#include "support/engine_fixture.hpp"
#include "support/scoped_env_var.hpp"
#include "support/sqlite_query.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

/// A workflow whose only step, `a`, prompts `local:tiny`. `policy` is the provider's.
std::string make_local_workflow(const std::string& policy = "") {
  return std::format(
      "providers: {{local: {{{}}}}}\nmodel: local:tiny\nsteps: {{a: {{prompt: Hi.}}}}\nresult: ${{{{ steps.a }}}}",
      policy);
}

RunState run_source(EngineFixture& fixture, const std::string& source, const std::string& id = "r") {
  return fixture.engine().run(fixture.engine().load_source(source), {}, RunOptions().id(id));
}

std::string reply_hello(const ModelRequest& /*request*/) { return "Hello."; }

TEST_CASE("a provider function gets the conversation, calls tools and reports usage") {
  EngineFixture fixture;
  SynchronizedVector<ModelRequest> requests;
  fixture.tools.add({.name = "get_time", .description = "The time", .effect = Effect::none}, [] { return 12; });
  fixture.options.providers.add("local", [&](const ModelRequest& request) -> ModelReply {
    requests.add(request);
    if (request.turn > 0) return {.text = "It is " + request.messages.back().text, .tokens = {30, 4}};
    return {.calls = {{.name = "get_time", .arguments = "{}"}}, .tokens = {10, 2}, .opaque = "state"};
  });
  const RunState state = run_source(fixture, R"(
providers: {local: {prices: {"tiny:q4": {input: 1000, output: 0}}}}
limits: {cost: 1}
steps: {a: {model: "local:tiny:q4", instructions: Be brief., prompt: When?, tools: [get_time]}})");

  CHECK(get_result(state) == R"({"a": "It is 12"})"_json);
  CHECK(state.usage.input_tokens == 40);
  CHECK(state.usage.cost == 0.04);
  const ModelRequest request = requests[1];
  CHECK(request.model == "tiny:q4");
  CHECK(request.instructions == "Be brief.");
  CHECK(request.tools.at(0).description == "The time");
  CHECK(request.messages.at(1).opaque == "state");
  CHECK(request.messages.at(2).call_id == request.messages.at(1).calls.at(0).id);
}

TEST_CASE("a provider that only returns text can give a typed answer") {
  EngineFixture fixture;
  fixture.options.providers.add("local", [](const ModelRequest&) { return R"({"n": 1})"; });
  CHECK(get_result(run_source(fixture, "steps: {a: {model: local:m, prompt: Count., output: {n: integer}}}")) ==
        R"({"a": {"n": 1}})"_json);
}

TEST_CASE("blocking provider calls run concurrently, up to the provider's concurrency") {
  const auto [policy, expected_count] = GENERATE(std::pair("", 4), std::pair("concurrency: 2", 2));
  EngineFixture fixture;
  std::atomic<int> running_count = 0;
  std::atomic<int> arrival_count = 0;
  std::atomic<bool> has_exceeded_limit = false;
  fixture.options.providers.add("local", [&](const ModelRequest&) {
    if (++running_count > expected_count) has_exceeded_limit = true;
    ++arrival_count;
    const bool has_overlapped = wait_until([&] { return arrival_count >= expected_count; });
    --running_count;
    return has_overlapped ? "concurrent" : "serial";
  });
  const RunState state = run_source(fixture, std::format("providers: {{local: {{{}}}}}\n", policy) +
                                                 "steps: {a: {for_each: [1, 2, 3, 4], model: local:m, prompt: Hi.}}");
  CHECK(get_result(state)["a"] == Json::array(Json::Items(4, "concurrent")));
  CHECK_FALSE(has_exceeded_limit);
}

TEST_CASE("streamed text arrives before the reply, as whole characters and without secrets") {
  const ScopedEnvVar key("OPENAI_API_KEY", "sk-0123456789abcdefghijklmnop");
  EngineFixture fixture;
  SynchronizedVector<std::string> deltas;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view text) {
    deltas.add(std::string(text));
  };
  fixture.options.providers.add("local", [&](const ModelRequest&, ModelCall& call) {
    call.stream_text("Gr\xC3");
    wait_until([&] { return deltas.size() == 1; });
    call.stream_text("\xBC\xC3\x9F sk-0123456789");
    wait_until([&] { return deltas.size() == 2; });
    call.stream_text("abcdefghijklmnop!");
    return "Grüß sk-0123456789abcdefghijklmnop!";
  });
  CHECK(get_result(run_source(fixture, make_local_workflow())) == "Grüß ***!");
  CHECK(deltas.all() == std::vector<std::string>{"Gr", "üß ", "***!"});
}

TEST_CASE("a coroutine provider runs on the engine's executor, and its whole reply is one delta") {
  EngineFixture fixture;
  SynchronizedVector<std::string> deltas;
  std::thread::id provider_thread;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view text) {
    deltas.add(std::format("{} {}", text, std::this_thread::get_id() == provider_thread));
  };
  fixture.options.providers.add("local", [&](const ModelRequest& request) -> Task<std::string> {
    boost::asio::steady_timer timer(co_await boost::asio::this_coro::executor, 1ms);
    co_await timer.async_wait(boost::asio::use_awaitable);
    provider_thread = std::this_thread::get_id();
    co_return request.messages.back().text;
  });
  CHECK(get_result(run_source(fixture, make_local_workflow())) == "Hi.");
  CHECK(deltas.all() == std::vector<std::string>{"Hi. true"});
}

TEST_CASE("a provider's exceptions map to the usual error codes") {
  using enum ProviderError::Kind;
  struct Case {
    std::exception_ptr exception;
    std::string code;
    std::size_t request_count;
  };
  const Case cases[] = {{std::make_exception_ptr(std::runtime_error("the\ncause")), "model_error", 3},
                        {std::make_exception_ptr(Transient("the cause")), "model_error", 3},
                        {std::make_exception_ptr(Refusal("the cause")), "model_refused", 1},
                        {std::make_exception_ptr(ProviderError(rejected, "the cause")), "model_error", 1},
                        {std::make_exception_ptr(ProviderError(quota, "the cause")), "quota_exhausted", 1},
                        {std::make_exception_ptr(ProviderError(context_overflow, "the cause")), "context_overflow", 1}};
  const bool is_coroutine = GENERATE(false, true);
  for (const Case& each : cases) {
    CAPTURE(each.code, is_coroutine);
    TestEngine test;
    const auto throw_error = [&each](const ModelRequest&) -> ModelReply { std::rethrow_exception(each.exception); };
    if (is_coroutine) {
      test.options.providers.add(
          "local", [&](const ModelRequest& request) -> Task<ModelReply> { co_return throw_error(request); });
    } else {
      test.options.providers.add("local", throw_error);
    }
    const RunState state = test.run(test.load_source(make_local_workflow()));
    REQUIRE(get_error_code(state) == each.code);
    CHECK_THAT(state.error->message, Has("the cause"));
    CHECK(test.get_requests().size() == each.request_count);
  }
}

TEST_CASE("a rate-limited provider is asked again after its retry_after") {
  const Duration retry_after = GENERATE(Duration(5s), Duration(10min));
  TestEngine test;
  SynchronizedVector<Time> request_times;
  test.options.providers.add("local", [&](const ModelRequest&) {
    request_times.add(test.now());
    if (request_times.size() == 1) throw ProviderError(ProviderError::Kind::rate_limited, "busy", retry_after);
    return "Hello.";
  });
  CHECK(get_result(test.run(test.load_source(make_local_workflow()))) == "Hello.");
  CHECK(request_times[1] - request_times[0] >= retry_after);
}

TEST_CASE("a rate limit spends none of a provider's attempts") {
  TestEngine test;
  std::atomic<int> request_count = 0;
  test.options.providers.add("local", [&](const ModelRequest&) {
    if (++request_count <= 4) throw ProviderError(ProviderError::Kind::rate_limited, "busy");
    return "Hello.";
  });
  CHECK(get_result(test.run(test.load_source(make_local_workflow("attempts: 1")))) == "Hello.");
}

TEST_CASE("a blocking provider that outlasts its timeout falls back, and its later text is dropped") {
  EngineFixture fixture;
  std::atomic<bool> is_released = false;
  std::promise<ModelCall> timed_out_call;
  SynchronizedVector<std::string> deltas;
  fixture.options.on_text = [&](const RunInfo&, const std::string&, std::string_view text) {
    deltas.add(std::string(text));
  };
  fixture.options.providers.add("backup", reply_hello).add("local", [&](const ModelRequest& request, ModelCall& call) {
    wait_until([&] { return is_released.load(); });
    call.stream_text(request.messages.back().text);
    timed_out_call.set_value(call);
    return "late";
  });
  const RunState state = run_source(fixture, R"(
providers: {local: {timeout: 300ms, attempts: 1}}
steps: {a: {model: [local:m, backup:m], prompt: Hi.}})");
  CHECK(get_result(state)["a"] == "Hello.");
  CHECK(fixture.engine().has_timed_out_tools());

  is_released = true;
  fixture.restart();
  const ModelCall call = timed_out_call.get_future().get();
  CHECK(call.stop_token().stop_requested());
  call.stream_text("after the engine");
  CHECK(deltas.all() == std::vector<std::string>{"Hello."});
}

TEST_CASE("a coroutine provider is cancelled at its timeout") {
  EngineFixture fixture;
  fixture.options.providers.add("local", [](const ModelRequest&) -> Task<std::string> {
    boost::asio::steady_timer timer(co_await boost::asio::this_coro::executor, 1h);
    co_await timer.async_wait(boost::asio::use_awaitable);
    co_return "late";
  });
  const RunState state = run_source(fixture, make_local_workflow("timeout: 20ms, attempts: 1"));
  REQUIRE(get_error_code(state) == "model_error");
  CHECK_THAT(state.error->message, Has("timed out after 20ms"));
  CHECK(wait_until([&] { return !fixture.engine().has_timed_out_tools(); }));
}

TEST_CASE("an interrupt stops a provider, and discards its partial reply") {
  EngineFixture fixture;
  std::atomic<int> request_count = 0;
  fixture.options.providers.add("local", [&](const ModelRequest&, ModelCall& call) {
    if (++request_count > 1) return "whole";
    fixture.engine().interrupt();
    wait_until([&] { return call.stop_token().stop_requested(); });
    return "partial";
  });
  CHECK(run_source(fixture, make_local_workflow()).status == Status::interrupted);
  fixture.restart();
  CHECK(get_result(fixture.resume()) == "whole");
}

TEST_CASE("a call with invalid UTF-8 in a provider's reply is not run") {
  EngineFixture fixture;
  fixture.options.providers.add("local", [](const ModelRequest&) {
    return ModelReply{.calls = {{.name = "pay", .arguments = "{\"to\": \"\xff\"}"}}};
  });
  const RunState state = run_source(fixture, make_local_workflow("attempts: 1"));
  REQUIRE(get_error_code(state) == "model_error");
  CHECK_THAT(state.error->message, Has("not valid UTF-8"));
}

TEST_CASE("a stored run needs its provider to resume, but not to be shown or decided") {
  const std::string model = GENERATE("local:m", "[local:m]", R"("${{ steps.q == 'x' ? 'local:m' : 'local:n' }}")");
  EngineFixture fixture;
  fixture.options.providers.add("local", reply_hello);
  const std::string source = "steps:\n  q: {ask: Go?}\n  a: {needs: [q], prompt: Hi., model: " + model + "}";
  CHECK(format_waits(run_source(fixture, source)) == "answer at q");

  const Providers providers = std::exchange(fixture.options.providers, {});
  fixture.options.model = nullptr;
  fixture.restart();
  CHECK(fixture.engine().get_workflow("r").name() == "workflow");
  fixture.decide("q", Decision::answer("x"));
  CHECK(get_thrown_error_code([&] { fixture.resume(); }) == "missing_provider");
  CHECK(fixture.engine().show("r").status == Status::waiting);

  fixture.options.providers = providers;
  fixture.restart();
  CHECK(get_result(fixture.resume())["a"] == "Hello.");
}

TEST_CASE("a worker without the provider leaves a queued run to one that has it") {
  const bool is_override = GENERATE(false, true);
  EngineFixture fixture;
  SynchronizedVector<std::string> errors;
  EngineOptions plain_options = fixture.options;
  plain_options.on_error = [&](const std::string&, const Error& error) { errors.add(error.what()); };
  fixture.options.providers.add("local", reply_hello);
  const Workflow workflow =
      fixture.engine().load_source(is_override ? "steps: {a: {prompt: Hi.}}" : make_local_workflow());
  fixture.engine().run(workflow, {}, RunOptions().id("r").model(is_override ? "local:m" : "").detach());

  const auto work_until = [](Engine& engine, const std::function<bool()>& condition) {
    const std::jthread worker([&engine] { engine.work(1); });
    CHECK(wait_until(condition));
    engine.interrupt();
  };
  Engine plain_engine({}, plain_options);
  work_until(plain_engine, [&] { return errors.size() > 0; });
  CHECK_THAT(errors[0], Has("provider 'local'"));
  CHECK(fixture.engine().show("r").status == Status::queued);
  work_until(fixture.engine(), [&] { return fixture.engine().show("r").status == Status::succeeded; });
}

TEST_CASE("a provider that only an unused agent or another file names is stored too") {
  EngineFixture fixture;
  fixture.options.providers.add("local", reply_hello).add("spare", reply_hello);
  fixture.directory.write("inner.yaml", "steps: {a: {model: local:m, prompt: Hi.}}");
  const Workflow workflow = fixture.engine().load_source(
      "agents: {unused: {model: spare:m}}\nsteps: {b: {workflow: inner.yaml}}", fixture.directory / "outer.yaml");
  fixture.engine().run(workflow, {}, RunOptions().id("r").detach());
  fixture.restart();
  CHECK(get_result(fixture.resume())["b"]["a"] == "Hello.");
}

TEST_CASE("registering a provider does not change a definition that does not use it") {
  const std::string source = GENERATE("steps: {a: {result: 'local:m'}}",
                                      "providers: {local: {api: openai-chat, base_url: 'http://127.0.0.1:1'}}\nmodel: "
                                      "local:m\nsteps: {a: {result: 1}}");
  EngineFixture fixture;
  run_source(fixture, source, "without");
  fixture.restart();
  fixture.options.providers.add("local", reply_hello);
  run_source(fixture, source, "with");
  CHECK(run_sqlite_query(fixture.options.db, "SELECT count(*) || ' ' || count(DISTINCT definition) FROM runs") ==
        "2 1");
}

TEST_CASE("invalid providers are refused") {
  EngineFixture fixture;
  Providers& providers = fixture.options.providers.add("local", reply_hello);
  CHECK_THROWS_WITH(providers.add("local", reply_hello), Has("registered twice"));
  for (const char* name : {"openai", "script"}) CHECK_THROWS_WITH(providers.add(name, reply_hello), Has("built in"));
  for (const char* name : {"", "a:b", "1a"}) CHECK_THROWS_WITH(providers.add(name, reply_hello), Has("invalid name"));
  CHECK_THROWS_WITH(providers.add("empty", ProviderFunction()), Has("exactly one"));
  CHECK_THROWS_WITH(run_source(fixture, make_local_workflow("key_env: KEY")), Has("is a C++ function"));
  CHECK_THROWS_WITH(run_source(fixture, make_local_workflow("models: [large]")), Has("not among the models"));
}

}  // namespace
}  // namespace stepwell::test
