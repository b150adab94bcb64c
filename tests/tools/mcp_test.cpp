// Every call runs an event loop until nothing is pending, which also checks that an idle client has no pending
// operation.
#include <atomic>
#include <csignal>
#include <format>

#include <stepwell/tools/mcp.hpp>

#include "tool_test_helpers.hpp"

namespace stepwell::test {
namespace {

namespace mcp = tools::mcp;

struct McpFixture {
  void use_program(std::vector<std::string> arguments) {
    config.program = {.arguments = std::move(arguments), .base_directory = directory.path(), .cwd = directory.path()};
  }
  /// False if there is no Python.
  bool use_faulty_server(const std::string& mode) {
    const std::string interpreter = find_python();
    use_program({interpreter, test_source_directory + "faulty_mcp_server.py", mode});
    return !interpreter.empty();
  }

  /// The call is stopped after `timeout`.
  std::string call(const std::string& tool, const Json& args = Json::object(), std::optional<Duration> timeout = {}) {
    tool_call.tool = tool;
    tool_call.args = args;
    loop.stop = {};
    return format_attempt(loop.run(client->call(config, tool_call, loop.stop.get_token()), timeout));
  }
  std::string call_say_tool(std::string_view args, std::optional<Duration> timeout = {}) {
    return call("say", Json::parse(args), timeout);
  }
  std::size_t count_messages(std::string_view method) const { return read_logged_messages(directory, method).size(); }

  TemporaryDirectory directory;
  EventLoop loop;
  std::optional<mcp::Client> client{std::in_place, loop.context.get_executor()};
  mcp::ServerConfig config{.name = "test"};
  mcp::ToolCall tool_call{.idempotency_key = "k1"};
};

pid_t parse_pid(const std::string& result) { return std::stoi(result.substr(result.find(' '))); }

const Signature& find_tool(const std::vector<Signature>& tools, const std::string& name) {
  const auto found = std::ranges::find(tools, name, &Signature::name);
  REQUIRE(found != tools.end());
  return *found;
}

TEST_CASE("a stdio server's revision is negotiated, however it handles discovery") {
  const std::string mode = GENERATE("stateless", "slow", "old", "silent", "fragile");
  CAPTURE(mode);
  McpFixture fixture;
  if (!fixture.use_faulty_server(mode)) return;
  CHECK(fixture.call_say_tool(R"({"text": "hello"})") == "result: hello");
  const bool is_stateless = mode == "stateless" || mode == "slow";
  const Json meta = read_logged_messages(fixture.directory, "tools/call").at(0)["params"]["_meta"];
  CHECK(meta[mcp::key_member] == "k1");
  CHECK(meta["io.modelcontextprotocol/protocolVersion"] == (is_stateless ? Json("2026-07-28") : Json()));
  CHECK(fixture.count_messages("notifications/initialized") == (is_stateless ? 0 : 1));
  CHECK(fixture.count_messages("(started)") == (mode == "fragile" ? 2 : 1));
}

TEST_CASE("tools are listed over every page, with effects from their annotations") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("old")) return;
  const std::vector<Signature> tools = mcp::list_tools(fixture.config);
  CHECK(tools.size() == 5);
  CHECK(find_tool(tools, "say").effect == Effect::once);
  CHECK(find_tool(tools, "peek").effect == Effect::none);
  CHECK(find_tool(tools, "count").output["required"][0] == "n");
  CHECK(find_tool(tools, "odd_output").output.is_null());
  CHECK(fixture.count_messages("(closed)") == 1);
}

TEST_CASE("a server that does not start is reported with the cause, and its calls were not sent") {
  McpFixture fixture;
  fixture.use_program({"sh", "-c", "echo no such module >&2; exit 4"});
  CHECK(fixture.call_say_tool("{}") == "transient: it ended (exit 4). Its stderr: no such module");
  CHECK_THROWS_WITH(mcp::list_tools(fixture.config), Has("no such module"));
  fixture.use_program({"./absent"});
  CHECK_THAT(fixture.call_say_tool("{}"), Has("broken: cannot start './absent'"));
  fixture.use_program({"sleep", "600"});
  CHECK_THROWS_WITH(mcp::list_tools(fixture.config, Duration(50)), Has("did not answer in time"));
}

TEST_CASE("a server that is slow to start is kept for the next attempt") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("slow")) return;
  CHECK_THAT(fixture.call_say_tool("{}", Duration(100)), Has("transient: "));
  CHECK(fixture.call_say_tool(R"({"text": "up"})") == "result: up");
  CHECK(fixture.count_messages("(started)") == 1);
  CHECK(fixture.count_messages("tools/call") == 1);
}

TEST_CASE("results are read as text or as structure") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("stateless")) return;
  CHECK(fixture.call_say_tool(R"({"result": {"content": [{"type": "text", "text": "a"},
    {"type": "image", "mimeType": "image/png", "data": "AA=="}, {"type": "resource_link", "uri": "file:///b"},
    {"type": "resource", "resource": {"uri": "file:///c", "text": "c"}}]}})") ==
        "result: a\n[image/png, not shown]\n[file:///b]\nc");
  CHECK(fixture.call_say_tool(R"({"state": "round two"})") == "result: round two");
  CHECK_THAT(fixture.call_say_tool(R"({"half_a_character": 1})"), Has("unknown: its response is not valid JSON"));
  const std::string large(3 << 20, 'x');
  CHECK(fixture.call("say", Json().with("text", large)).size() == large.size() + 8);

  fixture.tool_call.json_output = true;
  CHECK(fixture.call_say_tool(R"({"result": {"content": [{"text": "two"}], "structuredContent": [2]}})") ==
        "result: [2]");
  CHECK(fixture.call_say_tool(R"({"text": "{\"n\": 2}"})") == R"(result: {"n":2})");
}

TEST_CASE("an error that a tool reports does not prove that its effect did not happen") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("stateless")) return;
  const char* is_error = R"({"result": {"isError": true, "content": [{"type": "text", "text": "no funds"}]}})";
  const char* input_required = R"({"result": {"resultType": "input_required", "inputRequests": {"name": {}}}})";
  CHECK_THAT(fixture.call_say_tool(is_error), Has("unknown: ") && Has("no funds"));
  CHECK_THAT(fixture.call_say_tool(R"({"error": -32602})"), Has("unknown: "));
  CHECK_THAT(fixture.call_say_tool(input_required), Has("unknown: "));
  CHECK_THAT(fixture.call_say_tool(R"({"error": -32022})"), Has("broken: "));

  fixture.tool_call.trusts_errors = GENERATE(false, true);
  fixture.tool_call.has_effect = fixture.tool_call.trusts_errors;
  CHECK(fixture.call_say_tool(is_error) == "refusal: no funds");
  CHECK(fixture.call_say_tool(R"({"error": -32602})") == "refusal: it went wrong (MCP error -32602)");
  CHECK_THAT(fixture.call_say_tool(R"({"error": -32603})"), Has("unknown: "));
}

TEST_CASE("log output is ignored, and a ping is answered") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("old")) return;
  CHECK(fixture.call_say_tool(R"({"noise": 1, "text": "heard"})") == "result: heard");
  CHECK_THAT(fixture.call_say_tool(R"({"flood": 1})"), Has("unknown: it wrote more than 64 MiB"));
}

TEST_CASE("concurrent calls share one process, and each gets its own result") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("stateless")) return;
  std::vector<mcp::ToolCall> calls(50);
  std::vector<std::optional<tools::AttemptResult>> attempts(calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    calls[i] = {"say", Json().with("text", i).with("sleep", 0.01 * static_cast<double>(i % 7))};
    fixture.loop.start(fixture.client->call(fixture.config, calls[i], {}), attempts[i]);
  }
  fixture.loop.context.run();
  for (std::size_t i = 0; i < calls.size(); ++i) CHECK(attempts[i].value().value == std::to_string(i));
  CHECK(fixture.count_messages("(started)") == 1);
}

TEST_CASE("a server that exits is restarted, and gets no call twice") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("old")) return;
  CHECK(fixture.call_say_tool(R"({"die": 1})") == "unknown: it ended (exit 3). Its stderr: out of memory");
  CHECK(fixture.count_messages("tools/call") == 1);

  // A call that the server never read is resent, whether the server exited before the write or after.
  const pid_t first = parse_pid(fixture.call_say_tool("{}"));
  kill(first, SIGKILL);
  const pid_t second = parse_pid(fixture.call_say_tool("{}"));
  CHECK(second != first);
  kill(second, SIGSTOP);
  REQUIRE(wait_until(
      [second] { return read_file(std::format("/proc/{}/stat", second)).find(") T") != std::string::npos; }));
  std::optional<tools::AttemptResult> attempt;
  fixture.loop.context.restart();
  fixture.loop.start(fixture.client->call(fixture.config, fixture.tool_call, {}), attempt);
  fixture.loop.context.poll();
  kill(second, SIGKILL);
  fixture.loop.context.run();
  CHECK(parse_pid(format_attempt(attempt.value())) != second);
  CHECK(fixture.count_messages("tools/call") == 4);
}

TEST_CASE("a call that is stopped is cancelled, and only a server that has hung is replaced") {
  McpFixture fixture;
  if (!fixture.use_faulty_server(GENERATE("old", "stateless"))) return;
  const pid_t first = parse_pid(fixture.call_say_tool("{}"));
  CHECK_THAT(fixture.call_say_tool(R"({"sleep": 600})", Duration(100)), Has("unknown: "));
  CHECK(read_logged_messages(fixture.directory, "notifications/cancelled").at(0)["params"]["requestId"] ==
        read_logged_messages(fixture.directory, "tools/call").at(1)["id"]);
  CHECK(parse_pid(fixture.call_say_tool("{}")) == first);

  CHECK_THAT(fixture.call_say_tool(R"({"block": 600})", Duration(100)), Has("unknown: "));
  CHECK(kill(first, 0) != 0);
  CHECK(parse_pid(fixture.call_say_tool("{}")) != first);
}

TEST_CASE("a call that a hung server never read is transient, and is not delivered later") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("stateless")) return;
  kill(parse_pid(fixture.call_say_tool("{}")), SIGSTOP);
  const Json large = Json().with("text", std::string(1 << 20, 'x'));
  CHECK(fixture.call("say", large, Duration(100)) == "transient: it had stopped answering");
  CHECK(fixture.call_say_tool(R"({"text": "next"})") == "result: next");
  CHECK(fixture.count_messages("tools/call") == 2);
}

TEST_CASE("a server is shut down by closing stdin, then SIGTERM, then SIGKILL") {
  McpFixture fixture;
  if (!fixture.use_faulty_server("stubborn")) return;
  const pid_t server = parse_pid(fixture.call_say_tool("{}"));
  fixture.client.reset();
  CHECK(fixture.count_messages("(closed)") == 1);
  CHECK(fixture.count_messages("(terminated)") == 1);
  CHECK(kill(server, 0) != 0);
}

TEST_CASE("a stdio server runs in a sandbox, or not at all") {
  McpFixture fixture;
  if (find_python().empty() || !is_sandbox_available()) return;
  fixture.use_program({find_python(),
                       fixture.directory.write("server.py", read_file(test_source_directory + "faulty_mcp_server.py")),
                       "stateless"});
  fixture.config.program->sandbox = true;
  CHECK_THAT(fixture.call_say_tool("{}"), Has("transient: ") && Has("Read-only file system"));
  fixture.config.program->writable = {fixture.directory.path()};
  CHECK(fixture.call_say_tool("{}") == "result: 2");
  CHECK_THAT(fixture.call_say_tool(R"({"network": 1})"), Has("'lo'") && !Has("'e"));
  fixture.config.program->writable = {fixture.directory / "absent"};
  CHECK_THAT(fixture.call_say_tool("{}"), Has("broken: it could not be started in a sandbox"));
}

/// A server of 2025-11-25 over HTTP. It leaves tool calls, and GETs, to a handler.
struct SessionServer {
  explicit SessionServer(HttpTestServer::Handler handler) : on_call(std::move(handler)) {}

  static std::string make_response(const ReceivedRequest& request, const std::string& result) {
    return std::format(R"({{"jsonrpc": "2.0", "id": {}, "result": {}}})", Json::parse(request.body)["id"].dump(),
                       result);
  }

  void serve(const ReceivedRequest& request, Responder& responder) {
    const Json method = Json::try_parse(request.body).value_or(Json())["method"];
    if (method == "initialize") {
      return responder.reply(200, make_response(request, R"({"protocolVersion": "2025-11-25"})"),
                             {{"Mcp-Session-Id", std::to_string(++session)}});
    }
    if (request.header("mcp-protocol-version") != "2025-11-25") return responder.reply(400, "");
    if (request.header("mcp-session-id") != std::to_string(session)) return responder.reply(404, "");
    if (method != "tools/call" && request.method != "GET") return responder.reply(202, "");
    ++calls;
    on_call(request, responder);
  }

  bool has_received(const std::string& text) const {
    return std::ranges::any_of(server.requests(), [&text](const ReceivedRequest& request) {
      return (request.method + request.body).find(text) != std::string::npos;
    });
  }

  HttpTestServer::Handler on_call;
  std::atomic<int> session = 0;
  std::atomic<int> calls = 0;
  HttpTestServer server{[this](const ReceivedRequest& request, Responder& responder) { serve(request, responder); }};
};

constexpr const char* done_result = R"({"content": [{"type": "text", "text": "done"}]})";

TEST_CASE("an expired session is reopened, and the last is closed") {
  SessionServer legacy([](const ReceivedRequest& request, Responder& responder) {
    responder.reply(200, SessionServer::make_response(request, done_result));
  });
  McpFixture fixture;
  fixture.config.url = legacy.server.url("/mcp");
  fixture.config.headers = {{"Authorization", "Bearer t"}};
  CHECK(fixture.call_say_tool("{}") == "result: done");
  ++legacy.session;
  CHECK(fixture.call_say_tool("{}") == "result: done");
  CHECK(legacy.calls == 2);
  fixture.client.reset();
  const ReceivedRequest last = legacy.server.requests().back();
  CHECK(last.method + last.header("mcp-session-id") + last.header("authorization") == "DELETE3Bearer t");
}

TEST_CASE("a stream may carry a ping, and a broken one is resumed without sending the call again") {
  ReceivedRequest call;
  SessionServer legacy([&](const ReceivedRequest& request, Responder& responder) {
    responder.start(200);
    if (request.header("last-event-id") == "e1") {
      responder.chunk("data: " + SessionServer::make_response(call, done_result) + "\n\n");
      return;
    }
    call = request;
    responder.chunk("id: e1\nretry: 20\ndata: {\"jsonrpc\": \"2.0\", \"id\": \"p\", \"method\": \"ping\"}\n\ndata: {");
    wait_until([&legacy] { return legacy.has_received(R"("id":"p","result":{})"); });
    responder.drop();
  });
  McpFixture fixture;
  fixture.config.url = legacy.server.url();
  CHECK(fixture.call_say_tool("{}") == "result: done");
  CHECK(legacy.has_received(R"("id":"p","result":{})"));
  CHECK(legacy.calls == 2);
  CHECK(legacy.has_received("GET"));
}

TEST_CASE("an HTTP server's failures determine whether a call may have happened") {
  SessionServer legacy([](const ReceivedRequest& request, Responder& responder) {
    const auto status = Json::parse(request.body)["params"]["arguments"]["status"].to_int();
    if (status) responder.reply(static_cast<int>(*status), "");
  });
  McpFixture fixture;
  fixture.config.url = legacy.server.url();
  CHECK_THAT(fixture.call_say_tool("{}"), Has("unknown: "));
  CHECK(fixture.call_say_tool(R"({"status": 200})") == "unknown: it sent no response");
  CHECK(fixture.call_say_tool(R"({"status": 500})") == "unknown: HTTP 500");
  CHECK(fixture.call_say_tool(R"({"status": 429})") == "transient: HTTP 429");
  CHECK(fixture.call_say_tool(R"({"status": 401})") == "broken: HTTP 401");
  CHECK(legacy.calls == 5);
  fixture.config.url = HttpTestServer([](const ReceivedRequest&, Responder&) {}).url();
  CHECK_THAT(fixture.call_say_tool("{}"), Has("transient: cannot connect"));
}

TEST_CASE("a tool with invalid header annotations is not listed, and an endless list is refused") {
  const HttpTestServer server([](const ReceivedRequest& request, Responder& responder) {
    responder.reply(200, SessionServer::make_response(request, request.target == "/endless" ? R"({
      "supportedVersions": ["2026-07-28"], "tools": [], "nextCursor": "more"})"
                                                                                            : R"({
      "supportedVersions": ["2026-07-28"], "tools": [
      {"name": "good", "inputSchema": {"properties": {"a": {"properties": {"b": {"x-mcp-header": "B"}}}}}},
      {"name": "name", "inputSchema": {"properties": {"a": {"x-mcp-header": "A: b"}}}},
      {"name": "twice", "inputSchema": {"properties": {"a": {"x-mcp-header": "A"}, "b": {"x-mcp-header": "a"}}}},
      {"name": "place", "inputSchema": {"properties": {"a": {"items": {"x-mcp-header": "A"}}}}}]})"));
  });
  const std::vector<Signature> tools = mcp::list_tools({.url = server.url()});
  REQUIRE(tools.size() == 1);
  CHECK(tools[0].name == "good");
  CHECK_THROWS_WITH(mcp::list_tools({.url = server.url("/endless")}), Has("more than 10000"));
}

void exercise_sdk_server(McpFixture& fixture, const std::string& revision) {
  const std::vector<Signature> tools = mcp::list_tools(fixture.config);
  const Signature facts = find_tool(tools, "facts");
  CHECK(facts.effect == Effect::none);
  fixture.tool_call.input_schema = facts.input;
  fixture.tool_call.json_output = true;
  for (const char* region : {"west", " 世界\r\nX: y", "=?base64?eA==?="}) {
    CHECK(fixture.call("facts", Json().with("region", region)) ==
          "result: " + Json().with("revision", revision).with("key", "k1").with("region", region).dump());
  }
  fixture.tool_call = {.has_effect = false};
  CHECK_THAT(fixture.call("decline"), Has("refusal: ") && Has("not today"));
  CHECK_THAT(fixture.call("linger", Json::object(), Duration(1000)), Has("unknown: "));
  CHECK(fixture.call("await_cancellation") == "result: cancelled");
}

TEST_CASE("the official SDK interoperates on stdio, in both revisions") {
  if (find_python().empty()) return;
  McpFixture fixture;
  // The discovery request is rejected before it reaches the SDK, so that the SDK serves the older revision.
  const std::string reject_script = R"(read -r line; echo '{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601}}'; )";
  const bool is_legacy = GENERATE(false, true);
  fixture.use_program({"sh", "-c", (is_legacy ? reject_script : "") + R"(exec "$0" "$1")", find_python(),
                       test_source_directory + "sdk_mcp_server.py"});
  exercise_sdk_server(fixture, is_legacy ? "2025-11-25" : "2026-07-28");
}

TEST_CASE("the official SDK interoperates over HTTP, in both revisions") {
  if (find_python().empty()) return;
  const TemporaryDirectory directory;
  const tools::Command serve{
      {.arguments = {find_python(), test_source_directory + "sdk_mcp_server.py", "port"}, .cwd = directory.path()}};
  EventLoop host;
  std::optional<tools::AttemptResult> exit_result;
  host.start(tools::run_command(serve, host.stop.get_token()), exit_result);
  REQUIRE(
      wait_until([&] { return host.context.poll(), exit_result || read_text(directory / "port").ends_with('\n'); }));
  REQUIRE_THAT(exit_result ? format_attempt(*exit_result) : "", IsBlank());

  for (const std::string path : {"/sse", "/json", "/old/sse", "/old/json"}) {
    CAPTURE(path);
    McpFixture fixture;
    fixture.config.url = std::format("http://127.0.0.1:{}{}", std::stoi(read_text(directory / "port")), path);
    exercise_sdk_server(fixture, path.starts_with("/old") ? "2025-11-25" : "2026-07-28");
  }
  host.stop.request_stop();
  host.context.run();
}

}  // namespace
}  // namespace stepwell::test
