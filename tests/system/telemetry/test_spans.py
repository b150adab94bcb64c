"""Which spans a run makes, and what they hold."""

import json
import shutil
import sys

import pytest
from build_paths import EXAMPLES_DIRECTORY
from mock_server import make_chat_completion
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from otlp import find_span, format_span_tree, get_exported_spans
from shop_workflow import RUN_SHOP, SHOP_WORKFLOW, make_replies

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"
CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
AGENT = "invoke_workflow shop > invoke_agent settle"
CHAT = f"{AGENT} > chat replies.json"


@pytest.fixture
def collector(project, start_mock_server):
    server = start_mock_server()
    project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = server.url
    return server


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_run_is_a_tree_of_genai_spans(shop, collector, protocol):
    shop.run(*RUN_SHOP, "--id", "r1", OTEL_EXPORTER_OTLP_PROTOCOL=protocol)
    spans = get_exported_spans(collector)
    tools = [f"{AGENT} > execute_tool lookup", f"{AGENT} > execute_tool refund"]
    assert format_span_tree(spans) == ["invoke_workflow shop", AGENT, *[CHAT] * 4, *tools]
    assert not any(span.failed for span in spans)
    assert find_span(spans, "invoke_workflow shop").attributes == {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": "shop",
        "stepwell.workflow.version": "7",
        "stepwell.run.id": "r1",
        "stepwell.status": "succeeded",
    }
    assert find_span(spans, "invoke_agent settle").events == [("invalid_output", "schema")]
    assert find_span(spans, "execute_tool refund").attributes["gen_ai.tool.call.id"] == "call_2_1"
    assert spans[0].raw.kind == spans[0].raw.SPAN_KIND_CLIENT
    assert spans[0].attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "script",
        "gen_ai.request.model": "replies.json",
        "gen_ai.response.finish_reasons": ["tool_call"],
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "stepwell.cost": pytest.approx(0.12),
        "stepwell.run.id": "r1",
        "stepwell.path": "settle",
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_names_are_those_of_the_conventions(shop, collector):
    shop.write_file("shop.yaml", SHOP_WORKFLOW.replace("  settle:", "  settle:\n    session: true"))
    shop.run(*RUN_SHOP, "--session", "s", **CONTENT)
    spans = get_exported_spans(collector)
    used = {key for span in spans for key in span.attributes if key.startswith("gen_ai.")}
    assert len(used) > 15
    assert used <= {value for value in vars(gen_ai).values() if isinstance(value, str)}
    for span in spans:
        assert gen_ai.GenAiOperationNameValues(span.attributes["gen_ai.operation.name"]).value == span.name.split()[0]


def test_no_content_by_default(shop, collector):
    shop.write_file(
        "fail.yaml", "{name: f, tools: {t: {command: [sh, -c, 'echo ORDER-A7; exit 65']}}, steps: {s: {tool: t}}}"
    )
    shop.run(*RUN_SHOP)
    assert "ORDER-A7" in shop.run("run", "fail.yaml", exit_code=1).stderr
    sent = b"".join(request.body for request in collector.requests)
    assert b"tool_error" in sent
    for text in (b"ORDER-A7", b"politely", b"Charged twice", b"refunded-in-full", b"maybe"):
        assert text not in sent


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_content_when_enabled(shop, collector, protocol):
    order = 'é "x"\n' * 5000
    shop.write_file("replies.json", make_replies(order="A7"))
    shop.run("run", "shop.yaml", "--set", f"order={order}", OTEL_EXPORTER_OTLP_PROTOCOL=protocol, **CONTENT)
    spans = get_exported_spans(collector)
    first, second, *_ = (span for span in spans if span.name.startswith("chat"))
    assert first.parse_attribute("gen_ai.system_instructions") == [
        {"type": "text", "content": "Settle the order politely."}
    ]
    (prompt,) = first.parse_attribute("gen_ai.input.messages")
    sent = prompt["parts"][0]["content"]
    assert 16_000 < len(sent.encode()) < 16_400 and order.startswith(sent.removesuffix("…"))
    call = {"type": "tool_call", "id": "call_1_1", "name": "lookup", "arguments": {"order": "A7"}}
    assert first.parse_attribute("gen_ai.output.messages") == [
        {"role": "assistant", "parts": [call], "finish_reason": "tool_call"}
    ]
    result = {"type": "tool_call_response", "id": "call_1_1", "response": '{"cents":4242}'}
    assert second.parse_attribute("gen_ai.input.messages") == [{"role": "tool", "parts": [result]}]
    refund = find_span(spans, "execute_tool refund")
    assert refund.parse_attribute("gen_ai.tool.call.arguments") == {"order": "A7", "cents": 4242}
    assert refund.attributes["gen_ai.tool.call.result"] == "refunded-in-full"


@pytest.mark.parametrize("caller", ["", CALLER])
def test_one_trace_across_resumes_and_in_the_logs(shop, collector, caller):
    shop.write_file("replies.json", make_replies(cents=9000))
    log = ("--log-file", "log", "--log-format", "json")
    shop.run(*RUN_SHOP, "--id", "r1", *log, exit_code=3, TRACEPARENT=TRACEPARENT if caller else "00-nonsense")
    root = find_span(get_exported_spans(collector), "invoke_workflow shop")
    assert (root.attributes["stepwell.status"], root.events) == ("waiting", [("wait", "approval")])
    shop.run("approve", "r1", "settle/call2")
    shop.run("resume", "r1", *log)

    spans = get_exported_spans(collector)
    tools = [f"{AGENT} > execute_tool lookup", f"{AGENT} > execute_tool refund"]
    assert format_span_tree(spans, caller) == [*["invoke_workflow shop"] * 2, AGENT, AGENT, *[CHAT] * 4, *tools]
    assert (
        {span.trace for span in spans}
        == {json.loads(line)["trace_id"] for line in shop.read_lines("log")}
        == {root.trace}
    )
    assert (root.trace == TRACE) == bool(caller)


def test_a_worker_continues_the_trace_of_a_queued_run(shop, collector):
    shop.run(*RUN_SHOP, "--detach", TRACEPARENT=TRACEPARENT, OTEL_TRACES_EXPORTER="none")
    with shop.start("worker", "--log-level", "info") as worker:
        next(line for line in worker.stderr if "run_stopped" in line)
        worker.terminate()
        worker.communicate()
    assert len(format_span_tree(get_exported_spans(collector), CALLER)) == 8


def test_loops_sub_agents_and_checks_nest(project, collector):
    project.write_file(
        "replies.json",
        {"ask": [{"calls": [{"tool": "helper", "args": {"task": "Help"}}]}, "done"], "ask/*/call1": ["helped"]},
    )
    project.write_file(
        "nest.yaml",
        """
        name: nest
        model: script:replies.json
        tools:
          vet: {command: ["true"], effect: none}
        agents:
          helper: {description: Helps, instructions: Help}
        steps:
          ask: {prompt: Go, for_each: "[1, 2]", tools: [helper], checks: [{tool: vet, with: {}}]}
          never: {if: 1 > 2, tool: vet}
        """,
    )
    project.run("run", "nest.yaml")
    each = "invoke_workflow nest > step ask > invoke_agent ask"
    chat, helper = " > chat replies.json", " > invoke_agent helper"
    suffixes = ["", chat, chat, " > execute_tool vet", helper, helper + chat]
    expected = ["invoke_workflow nest", "invoke_workflow nest > step ask", *[each + rest for rest in suffixes] * 2]
    assert format_span_tree(get_exported_spans(collector)) == sorted(expected)


def test_a_failure_marks_its_span_and_its_ancestors(project, collector):
    shutil.copytree(EXAMPLES_DIRECTORY / "trip", project.directory / "trip")
    project.run("run", "trip/workflow.yaml", "--set", "city=Venice", exit_code=1)
    spans = get_exported_spans(collector)
    calls = [f"invoke_workflow trip > execute_tool {name}" for name in ["book"] * 3 + ["cancel"] * 2]
    assert format_span_tree(spans) == ["invoke_workflow trip", *calls]
    failed = {span.path: span.attributes["error.type"] for span in spans if span.failed}
    assert failed == {"": "tool_error", "car": "tool_error"}


def test_each_request_is_a_span_and_a_call_s_attempts_are_events(project, collector):
    project.write_file("bad.json", [{"error": "rejected"}])
    project.write_file("good.json", [{"calls": [{"tool": "flaky"}]}, "done"])
    project.write_file(
        "flaky.yaml",
        """
        name: flaky
        model: ["script:bad.json", "script:good.json"]
        tools:
          flaky: {description: Fails once, command: [sh, -c, "test -e tried || { touch tried; exit 75; }"]}
        steps:
          ask: {prompt: Go, tools: [flaky]}
        """,
    )
    project.run("run", "flaky.yaml")
    spans = get_exported_spans(collector)
    assert [(span.name, span.attributes["error.type"]) for span in spans if span.failed] == [
        ("chat bad.json", "rejected")
    ]
    call = find_span(spans, "execute_tool flaky")
    assert (call.events, call.attributes["stepwell.attempts"]) == ([("attempt_failed", "transient")], 2)


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": params.get("_meta", {}).get("traceparent", "none")}]},
    }
    known = request["method"] in results
    reply = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""


@pytest.fixture
def collect_traceparents(project, start_mock_server):
    """Runs a workflow whose every step yields the traceparent that it was sent."""

    def echo(request):
        seen = request.headers.get("traceparent", "none")
        return 200, seen.encode() if request.path == "/tool" else make_chat_completion(seen)

    url = start_mock_server(echo).url
    workflow = {
        "name": "echo",
        "providers": {"local": {"api": "openai-chat", "base_url": url + "/v1"}},
        "mcp": {"server": {"command": [sys.executable, "-S", "server.py"]}},
        "tools": {"web": {"http": {"url": url + "/tool"}}, "sh": {"command": ["sh", "-c", "echo ${TRACEPARENT-none}"]}},
        "steps": {
            "a": {"model": "local:m", "prompt": "Go"},
            "b": {"tool": "web"},
            "c": {"tool": "sh"},
            "d": {"tool": "server.where"},
        },
    }
    project.write_file("server.py", MCP_SERVER)
    project.write_file("echo.json", workflow)
    return lambda **env: project.run_json("run", "echo.json", **env)["result"]


def test_providers_and_tools_are_sent_their_spans(collect_traceparents, collector):
    seen = collect_traceparents(TRACEPARENT=TRACEPARENT)
    spans = [span for span in get_exported_spans(collector) if span.path and span.name != "chat m"]
    assert seen == {span.path: span.format_traceparent() for span in spans}
    assert {span.trace for span in spans} == {TRACE}


def test_without_tracing_only_the_caller_s_header_is_propagated(collect_traceparents):
    assert set(collect_traceparents().values()) == {"none"}
    assert set(collect_traceparents(TRACEPARENT=TRACEPARENT).values()) == {TRACEPARENT}


@pytest.mark.parametrize("env", [{"OTEL_TRACES_SAMPLER": "always_off"}, {"TRACEPARENT": TRACEPARENT[:-1] + "0"}])
def test_a_run_that_is_not_sampled_propagates_that_flag(collect_traceparents, collector, env):
    assert {header[-3:] for header in collect_traceparents(**env).values()} == {"-00"}
    assert collector.requests == []


def test_a_program_that_embeds_the_engine(project, collector):
    project.write_file("own.yaml", "{name: own, steps: {here: {tool: where}}}")
    result = json.loads(project.run("own.yaml", program="traced_program").stdout)
    assert result == {
        "here": find_span(get_exported_spans(collector), "execute_tool where").format_traceparent(),
        "events": 5,
    }


def test_a_wait_for_a_rate_limit_is_an_event_of_the_workflow(project, collector, start_mock_server):
    service = start_mock_server(
        lambda _: (429, b"", {"Retry-After": "1"}) if len(service.requests) == 1 else (200, b"")
    )
    tools = {"fetch": {"effect": "none", "http": {"method": "POST", "url": service.url}}}
    project.write_file("limited.json", {"name": "limited", "tools": tools, "steps": {"fetch": {"tool": "fetch"}}})
    assert "Waiting for the rate limit of the tool fetch" in project.run("run", "limited.json").stderr
    assert find_span(get_exported_spans(collector), "invoke_workflow limited").events == [("wait", "rate_limit")]
