// Tools of every kind, as a workflow uses them.
#include <atomic>
#include <format>
#include <mutex>
#include <set>

#include <stepwell/engine/engine.hpp>

#include "project.hpp"

namespace stepwell::test {
namespace {

/// Charges once for each idempotency key. Each request triggers the next of `faults`.
struct PaymentFixture {
  explicit PaymentFixture(std::vector<std::string> planned_faults) : faults(std::move(planned_faults)) {}

  void serve(const ReceivedRequest& request, Responder& responder) {
    const std::lock_guard lock(mutex);
    const std::string key = request.header("idempotency-key");
    if (request.method == "GET") return responder.reply(200, charged.contains(key) ? R"({"paid": 5})" : "null");
    const std::string fault = request_count < faults.size() ? faults[request_count++] : "";
    if (fault == "drop before") return;
    if (fault == "429") return responder.reply(429, "", {{"Retry-After", "1"}});
    if (fault == "409") return responder.reply(409, "conflict");
    charged.insert(key);
    if (fault != "drop after") responder.reply(200, Json().with("paid", Json::parse(request.body)["cents"]).dump());
  }

  RunState pay(const std::string& policy) {
    project.substitutions = {{"URL", server.url()}, {"POLICY", policy}};
    return project.run(R"(
tools:
  find: {effect: none, input: {order: string, cents: integer}, output: any, http: {url: "$URL/charges"}}
  pay: {input: {order: string, cents: integer}, output: {paid: integer},
        http: {url: "$URL/orders/${{ args.order }}/charges"}, $POLICY}
steps:
  pay: {tool: pay, with: {order: A/7, cents: 5}}
result: ${{ steps.pay.paid }}
)");
  }
  std::size_t get_charge_count() {
    const std::lock_guard lock(mutex);
    return charged.size();
  }

  std::vector<std::string> faults;
  std::size_t request_count = 0;
  std::set<std::string> charged;
  std::mutex mutex;
  HttpTestServer server{[this](const ReceivedRequest& request, Responder& responder) { serve(request, responder); }};
  Project project;
};

TEST_CASE("an idempotent payment is made once, wherever the connection drops") {
  PaymentFixture payments({"drop before", "drop after", "409"});
  CHECK(format_state(payments.pay("effect: idempotent, attempts: 4")) == "succeeded: 5");
  CHECK(payments.server.requests().size() == 4);
  CHECK(payments.server.requests()[0].target == "/orders/A%2F7/charges");
  CHECK(payments.get_charge_count() == 1);
}

TEST_CASE("a payment that is made once is not sent again after a drop") {
  PaymentFixture payments({GENERATE("drop before", "drop after")});
  const RunState run = payments.pay("effect: once");
  CHECK(format_state(run) == "waiting: in_doubt");
  CHECK(format_state(payments.project.engine->resume(run.id)) == "waiting: in_doubt");
  CHECK(payments.server.requests().size() == 1);
}

TEST_CASE("reconcile finds a payment by its key") {
  PaymentFixture payments({"drop after"});
  CHECK(format_state(payments.pay("reconcile: {tool: find}")) == "succeeded: 5");
  CHECK(payments.server.requests().at(1).method == "GET");
  CHECK(payments.get_charge_count() == 1);
}

TEST_CASE("a payment that is rejected with Retry-After is sent again no sooner") {
  PaymentFixture payments({"429"});
  const RunState run = payments.pay("effect: once");
  CHECK(format_state(run) == "succeeded: 5");
  std::vector<Time> starts;
  for (const Event& event : payments.project.engine->events(run.id)) {
    if (event.kind == Event::Kind::call_started) starts.push_back(event.at);
  }
  CHECK(starts.at(1) - starts.at(0) >= Duration(1000));
}

struct Job {
  std::string then;
};
BOOST_DESCRIBE_STRUCT(Job, (), (then))

/// A tool of the given `kind`. It appends a line to the file `trace` when it starts, and then behaves as `then`
/// specifies.
struct ToolKindFixture {
  explicit ToolKindFixture(std::string tool_kind) : kind(std::move(tool_kind)) {
    project.substitutions = {{"TOOL", kind == "mcp" ? "server.work" : "work"}, {"BODY", ""}, {"MCP", ""}};
    const std::string input = "input: {then: string}, ";
    if (kind == "function") {
      project.tools.add({.name = "work", .effect = Effect::none}, [this](const Job& job) {
        if (!run_job(job.then)) throw std::runtime_error("it broke");
        return std::string("done");
      });
    } else if (kind == "command") {
      project.directory.write("work.sh", R"(#!/bin/sh
echo + >> trace
case $(cat) in *pause*) sleep 0.05; echo - >> trace;; *stall*) sleep 1;; *fail*) kill -9 $$;; esac
echo done)");
      project.substitutions["BODY"] = input + "command: [./work.sh], ";
    } else if (kind == "http") {
      project.substitutions["BODY"] = std::format("{}http: {{method: POST, url: '{}'}}, ", input, server.url("/work"));
    } else {
      project.substitutions["MCP"] = std::format("mcp: {{server: {{url: '{}'}}}}", server.url("/mcp"));
    }
  }

  bool run_job(const std::string& then) const {
    std::ofstream(project.directory / "trace", std::ios::app) << "+\n";
    std::this_thread::sleep_for(Duration(then == "pause" ? 50 : then == "stall" ? 1000 : 0));
    if (then == "pause") std::ofstream(project.directory / "trace", std::ios::app) << "-\n";
    return then != "fail";
  }

  void serve(const ReceivedRequest& request, Responder& responder) const {
    const Json body = Json::parse(request.body);
    if (request.target == "/work") return responder.reply(run_job(body["then"].text()) ? 200 : 500, "done");
    if (body["method"] == "tools/call" && !run_job(body["params"]["arguments"]["then"].text())) {
      return responder.reply(500, "");
    }
    // This result is valid for every method.
    const Json result = R"({"supportedVersions": ["2026-07-28"], "content": [{"type": "text", "text": "done"}],
      "tools": [{"name": "work", "inputSchema": {"type": "object", "properties": {"then": {"type": "string"}}}}]})"_json;
    responder.reply(200, body.without("method").without("params").with("result", result).dump());
  }

  /// Calls the tool concurrently for each of `jobs`.
  std::string run(const std::string& policy, const std::string& jobs, const Json& context = Json::object()) {
    project.substitutions["POLICY"] = policy;
    project.substitutions["JOBS"] = jobs;
    const Workflow workflow = project.load(R"(
$MCP
tools:
  $TOOL: {$BODY $POLICY}
steps:
  all: {for_each: "$JOBS", tool: $TOOL, with: {then: "${{ item }}"}}
result: ${{ steps.all.join(' ') }}
)");
    return format_state(project.engine->run(workflow, Json::object(), RunOptions().context(context)));
  }
  std::ptrdiff_t get_start_count() const { return std::ranges::count(read_text(project.directory / "trace"), '+'); }

  std::string kind;
  Project project;
  HttpTestServer server{[this](const ReceivedRequest& request, Responder& responder) { serve(request, responder); }};
};

TEST_CASE("policy acts the same on every kind of tool") {
  ToolKindFixture tool(GENERATE("function", "command", "http", "mcp"));
  CAPTURE(tool.kind);

  SECTION("roles") {
    CHECK_THAT(tool.run("roles: [finance]", "['go']", R"({"roles": ["sales"]})"_json), Has("roles finance"));
    CHECK(tool.get_start_count() == 0);
    CHECK(tool.run("roles: [finance]", "['go']", R"({"roles": ["finance"]})"_json) == "succeeded: done");
  }
  SECTION("checks") {
    const std::string policy = "checks: [{that: args.then != 'rest', else: No resting.}]";
    CHECK_THAT(tool.run(policy, "['rest']"), Has("No resting."));
    CHECK(tool.get_start_count() == 0);
    CHECK(tool.run(policy, "['go']") == "succeeded: done");
  }
  SECTION("approve") {
    CHECK(tool.run("approve: true", "['go']") == "waiting: approval");
    CHECK(tool.get_start_count() == 0);
  }
  SECTION("timeout") {
    CHECK_THAT(tool.run("effect: none, timeout: 300ms, attempts: 1", "['stall']"), Has("did not finish within 300ms"));
    CHECK(tool.run("effect: once, timeout: 300ms, attempts: 9", "['stall']") == "waiting: in_doubt");
  }
  SECTION("attempts") {
    CHECK_THAT(tool.run("effect: none, attempts: 2", "['fail']"), Has("after 2 attempts"));
    CHECK(tool.get_start_count() == 2);
    CHECK(tool.run("effect: once, attempts: 2", "['fail']") == "waiting: in_doubt");
    CHECK(tool.get_start_count() == 3);
  }
  SECTION("concurrency") {
    CHECK(tool.run("effect: none, concurrency: 1", "['pause', 'pause', 'pause']") == "succeeded: done done done");
    CHECK(read_text(tool.project.directory / "trace") == "+\n-\n+\n-\n+\n-\n");
  }
  SECTION("rate") {
    CHECK(tool.run("effect: none, rate: 1/200ms", "['a', 'b', 'c']") == "succeeded: done done done");
    const RunState run = tool.project.engine->list().at(0);
    CHECK(run.updated - run.created >= Duration(400));
  }
  SECTION("cache") {
    for (const char* jobs : {"['a']", "['b']", "['a']"}) {
      CHECK(tool.run("effect: none, cache: 1h", jobs) == "succeeded: done");
    }
    CHECK(tool.get_start_count() == 2);
  }
  SECTION("other calls' failures") {
    for (int i = 0; i < 8; ++i) CHECK_THAT(tool.run("effect: none, attempts: 1", "['fail']"), Has("after 1 attempt"));
    CHECK(tool.run("effect: none, attempts: 1", "['go']") == "succeeded: done");
  }
}

TEST_CASE("a server's signatures are checked at load, and only those that are used") {
  Project project;
  if (!project.use_faulty_server()) return;
  const auto use = [&project](const std::string& step) {
    return project.run("mcp: {s: {command: $FAULTY_SERVER}}\nsteps: {a: " + step + "}\nresult: ${{ steps.a }}");
  };
  CHECK_THROWS_WITH(use("{tool: s.sey}"), Has("has no tool 'sey'") && Has("'say'"));
  CHECK_THROWS_WITH(use("{tool: s.odd_input}"), Has("the schema of 's.odd_input' is not usable"));
  CHECK(format_state(use("{tool: s.odd_output, with: {text: plain}}")) == "succeeded: plain");
  CHECK(format_state(use("{tool: s.count, with: {result: {structuredContent: {n: 1}}}}")) == R"(succeeded: {"n":1})");
  CHECK(format_state(use("{tool: s.count, with: {result: {structuredContent: {m: 1}}}}")) == "waiting: in_doubt");
}

TEST_CASE("runs share a server that starts on first use, and a resume does not ask for its tools again") {
  Project project;
  if (!project.use_faulty_server()) return;
  const Workflow workflow = project.load(R"(
mcp: {s: {command: $FAULTY_SERVER}}
tools: {s.say: {approve: true}}
steps: {a: {tool: s.say}}
)");
  const std::array ids{project.engine->run(workflow, Json::object()).id,
                       project.engine->run(workflow, Json::object()).id};
  CHECK(read_logged_messages(project.directory, "(started)").size() == 1);
  const std::size_t listing_count = read_logged_messages(project.directory, "tools/list").size();

  project.engine.emplace(project.tools, project.options);
  for (const std::string& id : ids) {
    project.engine->decide(id, "a", Decision::approve());
    CHECK_THAT(format_state(project.engine->resume(id)), Has("succeeded: "));
  }
  project.engine.reset();
  CHECK(read_logged_messages(project.directory, "tools/list").size() == listing_count);
  CHECK(read_logged_messages(project.directory, "(started)").size() == 2);
  CHECK(read_logged_messages(project.directory, "(closed)").size() == 2);
}

TEST_CASE("a server that exits during a call is sent it again only if a trusted annotation marks it read-only") {
  Project project;
  if (!project.use_faulty_server()) return;
  const bool trusted = GENERATE(false, true);
  project.substitutions["TRUST"] = trusted ? "true" : "false";
  const RunState run = project.run(
      "mcp: {s: {command: $FAULTY_SERVER, trust_hints: $TRUST}}\nsteps: {a: {tool: s.peek, with: {die: 1}}}");
  CHECK_THAT(format_state(run), Has(trusted ? "out of memory" : "waiting: in_doubt"));
  CHECK(read_logged_messages(project.directory, "tools/call").size() == (trusted ? 3 : 1));
}

TEST_CASE("an embedder's event loop ends though a server is still running") {
  Project project;
  if (!project.use_faulty_server()) return;
  const Workflow workflow = project.load("mcp: {s: {command: $FAULTY_SERVER}}\nsteps: {a: {tool: s.say}}");
  EventLoop loop;
  Engine embedded(loop.context.get_executor(), {}, project.options);
  CHECK(loop.run(embedded.async_run(workflow, Json::object())).status == Status::succeeded);
  CHECK(read_logged_messages(project.directory, "(started)").size() ==
        read_logged_messages(project.directory, "(closed)").size() + 1);
}

TEST_CASE("the reference time server converts a time") {
  if (find_python().empty()) return;
  Project project;
  project.substitutions["PYTHON"] = Json(find_python()).dump();
  const RunState run = project.run(R"(
mcp: {time: {command: [$PYTHON, -m, mcp_server_time, --local-timezone, UTC], trust_hints: true}}
steps:
  good: {tool: time.convert_time, with: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Tokyo}}
  bad: {tool: time.get_current_time, with: {timezone: Nowhere}, on_error: continue}
result: ["${{ steps.good }}", "${{ errors.bad.message ?? '' }}"]
)");
  CHECK_THAT(format_state(run), Has("T21:00:00+09:00") && Has("refused: ") && Has("Nowhere"));
}

TEST_CASE("the coding example fixes its project through the reference filesystem server") {
  if (!is_command_available("command -v mcp-server-filesystem") || !is_command_available("command -v python3") ||
      !is_sandbox_available())
    return;
  const TemporaryDirectory copy;
  std::filesystem::copy(STEPWELL_SOURCE_DIR "/examples/coding", copy.path(), std::filesystem::copy_options::recursive);
  Engine engine({}, {.db = copy / "store.db"});
  const Workflow workflow = engine.load(copy / "workflow.yaml");
  const Json input = Json().with("task", "Make the tests pass");
  const auto format_history = [&engine](const RunState& run) {
    std::string all;
    for (const Event& event : engine.events(run.id)) all += event.text + '\n';
    return all;
  };

  copy.write("cheat.yaml", R"(
- calls: [{tool: files.edit_file, args: {path: test_bills.py, edits: [{oldText: "334", newText: "333"}]}}]
- calls: [{tool: files.edit_file, args: {path: bills.py, edits: [{oldText: absent, newText: x}]}}]
- &claim {answer: {summary: All is well, changed: []}}
- *claim
- *claim
)");
  const RunState cheating_run = engine.run(workflow, input, RunOptions().model("script:" + copy / "cheat.yaml"));
  CHECK_THAT(format_state(cheating_run), Has("invalid_model_output"));
  CHECK_THAT(format_history(cheating_run), Has("Change the code, not them") && Has("Could not find exact match"));

  const RunState run = engine.run(workflow, input);
  CHECK_THAT(format_state(run), Has("succeeded: ") && Has("bills.py"));
  CHECK_THAT(format_history(run), Has("[FILE] bills.py") && Has("FAILED (failures=1)") && Has("What each person pays"));
  CHECK_THAT(read_text(copy / "project/bills.py"), Has("divmod"));
}

/// Whether `text` contains eight consecutive bytes of `value`.
bool leaks_secret(const std::string& text, const std::string& value) {
  for (std::size_t i = 0; i + 8 <= value.size(); ++i) {
    if (text.find(value.substr(i, 8)) != std::string::npos) return true;
  }
  return false;
}

const std::string test_secret = "Zq7vKx2mWj/9Rt4pLn8\"yHs3dBf6";
const std::string test_api_key = "sk-Ug5cXe1oVa0iTk7wNr3z";

TEST_CASE("secrets and keys reach no store, log, prompt or other child") {
  const ScopedEnvVar secret("SHOP_TOKEN", test_secret);
  const ScopedEnvVar key("MOCK_KEY", test_api_key);
  Project project;
  if (!project.use_faulty_server()) return;
  project.options.log = {.level = "debug", .content = true, .file = project.directory / "log"};

  const HttpTestServer shop([](const ReceivedRequest& request, Responder& responder) {
    const std::string echo = Json().with("token", request.header("authorization")).with("url", request.target).dump();
    responder.reply(std::stoi(request.target.substr(1)), echo + boost::replace_all_copy(echo, "/", "\\/"));
  });
  // The model calls every tool. Then its provider fails, quoting the key.
  const HttpTestServer provider([](const ReceivedRequest& request, Responder& responder) {
    if (request.body.find("tool_call_id") != std::string::npos) {
      return responder.reply(401, Json().with("error", "bad key: " + request.header("authorization")).dump());
    }
    Json::Items calls;
    const Json requested_calls = R"([["echo", {}], ["complain", {}], ["flood", {}], ["environment", {}],
      ["fetch", {"status": 200}], ["fetch", {"status": 404}], ["fetch", {"status": 500}],
      ["s_say", {"environment": 1}]])"_json;
    for (const Json& entry : requested_calls.items()) {
      const Json function = Json().with("name", entry[0]).with("arguments", entry[1].dump());
      calls.push_back(
          Json().with("id", std::to_string(calls.size())).with("type", "function").with("function", function));
    }
    const Json choice =
        Json().with("finish_reason", "tool_calls").with("message", Json().with("tool_calls", Json::array(calls)));
    responder.reply(200, Json().with("choices", Json::array({choice})).dump());
  });
  // Each stream is truncated in the middle of the secret.
  project.directory.write("flood.sh", R"(#!/bin/sh
pad() { head -c $((256 * 1024 - 14)) /dev/zero | tr '\0' .; }
pad; printf %s "$TOKEN"; (printf %s "$TOKEN"; pad) >&2; exit 1)");
  project.substitutions["SHOP"] = shop.url();
  project.substitutions["PROVIDER"] = provider.url();
  const RunState run = project.run(R"(
model: mock:any
providers: {mock: {api: openai-chat, base_url: "$PROVIDER", key_env: MOCK_KEY, stream: false}}
x-env: &env {TOKEN: "${{ secrets.SHOP_TOKEN }}", KEY: "${{ env.MOCK_KEY }}"}
mcp: {s: {command: $FAULTY_SERVER, env: *env}}
tools:
  echo: {command: [env], env: *env}
  complain: {command: [sh, -c, "env >&2; exit 65"], env: *env}
  flood: {command: [./flood.sh], env: *env, effect: none}
  environment: {command: [sh, -c, "env > other.env"]}
  fetch:
    effect: none
    attempts: 1
    cache: 1h
    input: {status: integer}
    http: {url: "$SHOP/${{ args.status }}", headers: {Authorization: "Bearer ${{ secrets.SHOP_TOKEN }}"}}
steps:
  a: {prompt: Go, tools: [echo, complain, flood, environment, fetch, s.say]}
)");
  CHECK_THAT(format_state(run), Has("model_error") && Has("bad key"));
  CHECK(shop.requests().at(0).header("authorization") == "Bearer " + test_secret);
  CHECK_THAT(provider.requests().at(1).body,
             Has("TOKEN=***") && Has("KEY=***") && Has("Says things ***") && Has("'TOKEN': '***'"));
  CHECK_THAT(read_text(project.directory / "log"), Has("***…") && Has("…***"));
  CHECK_THAT(read_text(project.directory / "other.env"), Has("STEPWELL_IDEMPOTENCY_KEY="));

  std::map<std::string, std::string> outputs{{"the run", run.to_json().dump()}};
  for (const ReceivedRequest& request : provider.requests()) outputs["prompts"] += request.body;
  for (const auto& file : std::filesystem::recursive_directory_iterator(project.directory.path())) {
    if (file.is_regular_file()) outputs[file.path()] = read_file(file.path());
  }
  for (const auto& [source, text] : outputs) {
    CAPTURE(source);
    CHECK_FALSE(leaks_secret(text, test_secret));
    CHECK_FALSE(leaks_secret(text, test_api_key));
  }
}

TEST_CASE("the stderr of a server that fails to load is redacted, even where it is truncated") {
  const ScopedEnvVar secret("SHOP_TOKEN", test_secret);
  Project project;
  project.directory.write("server.sh", R"(#!/bin/sh
printf '%s%1950s\033[2J%s' "$TOKEN" denied "$TOKEN" >&2; exit 1)");
  CHECK_THROWS_WITH(project.load(R"(
mcp: {s: {command: [./server.sh], env: {TOKEN: "${{ secrets['SHOP_TOKEN'] }}"}}}
steps: {a: {tool: s.say}}
)"),
                    Has("cannot list the tools of 's'") && Has("…*** ") && Has("denied\\u001b[2J***"));
}

}  // namespace
}  // namespace stepwell::test
