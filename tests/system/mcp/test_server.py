"""`stepwell mcp`, through the official client in both of its modes, and as raw JSON-RPC lines."""

import asyncio
import json

import pytest
from build_paths import STEPWELL
from mcp import Client, MCPError, StdioServerParameters
from polling import wait_until

WORKFLOW_FILES = ["echo.yaml", "pay.yaml", "ask.yaml", "lookup.yaml"]

pytestmark = pytest.mark.usefixtures("served_workflows")


@pytest.fixture(params=[("auto", "2026-07-28"), ("legacy", "2025-11-25")], ids=["stateless", "handshake"])
def run_with_client(request, project):
    """Runs a coroutine function with a connected client."""
    mode, revision = request.param

    async def connect(exercise_client, arguments):
        server = StdioServerParameters(
            command=str(STEPWELL), args=["mcp", *WORKFLOW_FILES, *arguments], cwd=project.directory
        )
        async with Client(server, mode=mode) as client:
            assert client.protocol_version == revision
            await exercise_client(client)

    return lambda exercise_client, *arguments: asyncio.run(asyncio.wait_for(connect(exercise_client, arguments), 60))


def list_statuses(project):
    return [run["status"] for run in project.run_json("list")]


def test_workflows_are_typed_tools(run_with_client, project):
    project.write_file("sum.yaml", "input: integer[]\nsteps: {a: {result: '${{ sum(input) }}'}}")
    project.write_file("named.yaml", "types: {T: {n: integer, more: 'T?'}}\ninput: T\nsteps: {a: {result: 1}}")
    project.write_file("context.json", '{"user": "ann"}')

    async def exercise_client(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert set(tools) == {"echo", "pay", "ask", "lookup", "sum", "named"}
        assert tools["pay"].input_schema["required"] == ["order"]
        assert tools["named"].input_schema["required"] == ["n"]
        assert tools["echo"].output_schema["properties"]["text"]["type"] == "string"
        assert (tools["lookup"].annotations.read_only_hint, tools["pay"].annotations.read_only_hint) == (True, False)
        # The client checks each result against the tool's output schema.
        echoed = await client.call_tool("echo")
        assert echoed.structured_content == {"text": "hello", "context": {"user": "ann"}}
        assert json.loads(echoed.content[0].text) == echoed.structured_content
        assert (await client.call_tool("pay", {"order": "A"})).structured_content == {"result": "receipt A"}
        assert (await client.call_tool("sum", {"input": [1, 2]})).structured_content == {"a": 3}

    run_with_client(exercise_client, "sum.yaml", "named.yaml", "--context", "context.json")


def test_a_call_without_a_result_reports_its_cause(run_with_client):
    async def exercise_client(client):
        for name, arguments, expected_text in [
            ("pay", {"order": 7}, "order"),
            ("lookup", {}, "tool_error"),
            ("ask", {}, "How many stars?"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and expected_text in result.content[0].text
        assert result.meta["stepwell/run"]["status"] == "waiting"
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("nope")

    run_with_client(exercise_client)


def test_a_call_with_the_same_key_resumes_its_run(run_with_client, project):
    async def exercise_client(client):
        steps = []

        async def on_progress(_done, _total, message):
            steps.append(message)

        async def call_pay():
            meta = {"stepwell/idempotency-key": "k"}
            return await client.call_tool(
                "pay", {"order": "A", "approve": True}, meta=meta, progress_callback=on_progress
            )

        project.run("approve", (await call_pay()).meta["stepwell/run"]["id"], "charge")
        assert [(await call_pay()).content[0].text for _ in range(2)] == ["receipt A"] * 2
        assert steps == ["charge has ended"]

    run_with_client(exercise_client)
    assert (project.read_lines("ledger"), list_statuses(project)) == (["paid A"], ["succeeded"])


def test_calls_run_concurrently_and_a_cancelled_one_stops_its_run(run_with_client, project):
    async def exercise_client(client):
        sleeping_call = asyncio.create_task(client.call_tool("sleep", {"time": "9s"}))
        assert not (await client.call_tool("echo")).is_error
        await asyncio.to_thread(wait_until, lambda: "running" in list_statuses(project))
        sleeping_call.cancel()
        await asyncio.to_thread(wait_until, lambda: "cancelled" in list_statuses(project))

    run_with_client(exercise_client, "sleep.yaml")


def test_another_workflow_can_call_it(project):
    outer = {
        "mcp": {"inner": {"command": [str(STEPWELL), "mcp", "echo.yaml", "--db", "inner.db"]}},
        "steps": {"a": {"tool": "inner.echo", "with": {"text": "deep"}}},
        "result": "${{ steps.a.text }}",
    }
    project.write_file("outer.json", outer)
    assert project.run("run", "outer.json").stdout == "deep\n"


def test_bad_lines_get_errors_and_the_rest_are_answered_after_the_end_of_input(project):
    def make_request(request_id, method, **params):
        return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}

    messages = [
        make_request(1, "initialize", protocolVersion="2025-03-26"),
        make_request(2, "resources/list"),
        make_request(3, "tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}),
        {"id": 4},
        [make_request(5, "ping"), {"jsonrpc": "2.0", "method": "notifications/initialized"}],
        make_request(6, "tools/call", name="sleep", arguments={"time": "9s"}),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 6}},
        make_request(7, "tools/call", name="sleep", arguments={"time": "50ms"}),
    ]
    lines = "not json\n\n" + "\n".join(map(json.dumps, messages))
    completed = project.run("mcp", "sleep.yaml", input=lines, exit_code=None)
    responses = [json.loads(line) for line in completed.stdout.splitlines()]
    responses.remove([{"jsonrpc": "2.0", "id": 5, "result": {}}])
    codes = {response["id"]: response.get("error", {}).get("code") for response in responses}
    assert codes == {None: -32700, 1: None, 2: -32601, 3: -32022, 4: -32600, 7: None}
    assert responses[1]["result"]["protocolVersion"] == "2025-03-26"
    assert (completed.returncode, sorted(list_statuses(project))) == (0, ["cancelled", "succeeded"])


def test_sigterm_lets_the_effect_finish(project):
    (project.directory / "hold").touch()
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": {"order": "A"}}}
    with project.start("mcp", "pay.yaml") as server:
        print(json.dumps(call), file=server.stdin, flush=True)
        wait_until(lambda: project.read_lines("ledger"))
        server.terminate()
        (project.directory / "hold").unlink()
        assert server.wait(60) == 0
    assert project.run_json("audit")["outcome"] == "happened"
