"""Order, fairness, tenants' limits and their metrics through the API; large requests; clock steps; a full disk."""

import json
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from polling import wait_until
from prometheus_client.parser import text_string_to_metric_families
from server_fixture import TOKENS, get_error


def send_message(client, message, wait=0, **body):
    return client.start_run("chat", wait=wait, input={"message": message}, **body)


def get_prompts(mock):
    return [json.loads(request.body)["messages"][-1]["content"] for request in mock.requests]


def wait_for_waits(client, run_id):
    return wait_until(lambda: client.get_json(f"/v1/runs/{run_id}")["waiting"])


def read_gauge(client, name, **labels):
    """Returns None if there is no such series."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next((each.value for each in samples if (each.name, each.labels) == (f"stepwell_{name}", labels)), None)


def write_limits(project, **limits):
    project.write_file("tokens.json", [each | {"limits": limits} if each["user"] == "ann" else each for each in TOKENS])


def test_a_session_keeps_arrival_order_and_its_waiters_hold_no_slot(start_server, project):
    """The first message waits in a tool, so the session stays taken while the model is free."""
    chat = (project.directory / "chat.yaml").read_text().replace("result: ${{ steps.reply }}", "")
    project.write_file(
        "chat.yaml",
        chat + "  block: {needs: [reply], tool: block}\n"
        "tools: {block: {command: [sh, -c, 'while test -e hold; do sleep 0.02; done']}}\nresult: ${{ steps.reply }}",
    )
    (project.directory / "hold").touch()
    server = start_server("--concurrency", "2")
    ann, bob = server.make_client("ann"), server.make_client("bob")
    for n in range(8):
        send_message(ann, str(n), id=f"m{n}", session="s")
    (wait,) = wait_for_waits(ann, "m7")
    assert (wait["kind"], wait["holder"]["run"]) == ("key", "m0")
    assert 'waits for the session "s", behind run acme/m0' in project.run("show", "acme/m7").stdout
    assert bob.start_run("echo")["status"] == "succeeded"

    with ThreadPoolExecutor(1) as pool:
        last_reply = pool.submit(send_message, server.make_client("al"), "8", wait=60, id="m8", session="s")
        wait_until(lambda: ann.get("/v1/runs/m8").ok and wait_for_waits(ann, "m8"))
        (project.directory / "hold").unlink()
        assert last_reply.result()["result"] == "0 1 2 3 4 5 6 7 8"


def test_priority_and_turns_order_the_queue_that_metrics_report(start_server, mock):
    server = start_server("--concurrency", "1")
    ann, bob, root = map(server.make_client, ["ann", "bob", "root"])
    assert read_gauge(ann, "queue_depth", tenant="acme") == read_gauge(root, "queue_depth", tenant="") == 0
    mock.responding.clear()
    for message in "a0", "a1", "a2":
        send_message(ann, message, id=message)
    send_message(ann, "urgent", priority="1h")
    send_message(bob, "b0")
    assert [read_gauge(root, "queue_depth", tenant=tenant) for tenant in ("acme", "acme2")] == [3, 1]
    assert [read_gauge(bob, "queue_depth", tenant=tenant) for tenant in ("acme", "acme2")] == [None, 1]
    assert 0 < wait_until(lambda: read_gauge(ann, "queue_oldest_age_seconds", tenant="acme")) < 3600
    mock.responding.set()
    ann.get_json("/v1/runs/a2", wait=60)
    prompts = get_prompts(mock)
    assert [prompt for prompt in prompts if prompt != "b0"] == ["a0", "urgent", "a1", "a2"]
    assert prompts.index("b0") <= 2


@pytest.mark.parametrize("priority", ["high", "", "-5s", "999999d", 30])
def test_a_priority_that_is_no_duration_is_refused(ann, priority):
    assert get_error(ann.post("/v1/runs", json={"workflow": "echo", "priority": priority})) == (400, "bad_request")
    assert ann.list_run_ids() == []


def test_an_open_circuit_is_reported_and_stops_only_its_tenant(server, ann, bob, mock):
    respond_normally, root = mock.respond, server.make_client("root")
    mock.respond = lambda request: (500, b"") if b"malformed" in request.body else respond_normally(request)
    ids = [send_message(ann, "malformed")["id"] for _ in range(10)]
    wait_until(lambda: read_gauge(root, "circuit_state", model="mock:mock", state="open") == 1)
    wait_until(lambda: read_gauge(root, "waiting_calls", model="mock:mock") >= 1)
    assert read_gauge(root, "circuit_state", model="mock:mock", state="closed") == 0
    assert "circuit" not in ann.get("/metrics").text
    (wait,) = wait_for_waits(ann, ids[-1])
    assert (wait["kind"], wait["model"]) == ("outage", "mock:mock")
    assert send_message(bob, "valid", wait=60)["result"] == "valid"

    mock.respond = respond_normally
    assert {ann.get_json(f"/v1/runs/{each}", wait=60)["status"] for each in ids} == {"succeeded"}
    assert read_gauge(root, "circuit_state", model="mock:mock", state="closed") == 1


def test_inputs_that_crash_a_tool_fail_no_other_run(start_server, project):
    tool = {"input": {"n": "integer"}, "effect": "none", "command": ["sh", "-c", "grep 1 || kill -KILL $$"]}
    step = {"tool": "parse", "with": {"n": "${{ input.n }}"}}
    project.write_file("parse.yaml", {"input": {"n": "integer"}, "tools": {"parse": tool}, "steps": {"parse": step}})
    server = start_server()
    ann, bob = server.make_client("ann"), server.make_client("bob")
    ids = [ann.start_run("parse", wait=0, input={"n": 0})["id"] for _ in range(8)]
    assert {ann.get_json(f"/v1/runs/{each}", wait=60)["status"] for each in ids} == {"failed"}
    assert [client.start_run("parse", input={"n": 1})["status"] for client in (bob, ann)] == ["succeeded"] * 2


def test_a_resume_is_queued_under_the_tenants_concurrency(start_server, project, mock):
    write_limits(project, concurrency=1)
    server = start_server()
    al = server.make_client("al")
    assert al.start_run("lookup", id="failed")["status"] == "failed"
    project.write_file("fact", "found")
    mock.responding.clear()
    send_message(al, "blocked")
    wait_until(lambda: mock.requests)
    assert al.post_json("/v1/runs/failed/resume", wait=0)["status"] == "queued"
    assert al.start_run("echo", wait=0)["status"] == "queued"
    assert server.make_client("bob").start_run("echo")["status"] == "succeeded"
    assert len(al.list_run_ids(status="queued")) == 2
    mock.responding.set()
    assert al.get_json("/v1/runs/failed", wait=60)["result"] == "found"


def test_past_its_cost_per_day_a_tenants_requests_wait_for_the_next_day(start_server, project, mock):
    write_limits(project, cost_per_day=1)
    chat = (project.directory / "chat.yaml").read_text()
    project.write_file("chat.yaml", chat.replace("stream:", "prices: {mock: {input: 1000000, output: 0}}, stream:"))
    server = start_server()
    ann = server.make_client("ann")
    assert send_message(ann, "first", wait=60)["usage"]["cost"] == 3
    (wait,) = send_message(ann, "second", wait=60)["waiting"]
    assert wait["kind"] == "timer" and "cost_per_day" in wait["reason"] and "T00:00:00" in wait["until"]
    assert send_message(server.make_client("bob"), "other", wait=60)["status"] == "succeeded"
    assert get_prompts(mock) == ["first", "other"]


def test_decisions_have_bounded_responses_and_store_linearly(start_server, project):
    tool = {"input": {"n": "integer"}, "approve": True, "http": {"url": "${{ env.MOCK_URL }}/effect"}}
    step = {"for_each": "input.items", "tool": "ship", "with": {"n": "${{ item }}"}}
    project.write_file("ship.yaml", {"input": {"items": "integer[]"}, "tools": {"ship": tool}, "steps": {"each": step}})
    ann = start_server().make_client("ann")

    def measure_journal_bytes(count):
        path = "/v1/runs/" + ann.start_run("ship", input={"items": list(range(count))})["id"]
        assert len(ann.get_json(path)["waiting"]) == count
        for n in range(count):
            run = ann.post_json(f"{path}/approve", wait=0, path=f"each/{n}")
            assert len(run["waiting"]) == min(count - n - 1, 20)
            assert len(run["waiting"]) + run.get("waiting_omitted", 0) == count - n - 1
            wait_until(lambda: ann.get_json(path)["status"] in ("waiting", "succeeded"), interval=0.002)
        assert ann.get_json(path, wait=60)["status"] == "succeeded"
        return len(json.dumps(ann.get_json(f"{path}/events")))

    assert measure_journal_bytes(90) < 4 * measure_journal_bytes(30)


def test_a_large_request_and_its_large_response_are_intact(start_server, project):
    project.write_file("copy.yaml", {"input": "any", "result": "${{ input }}"})
    ann = start_server("--max-body", "10000000").make_client("ann")
    items = [{"n": n, "text": "é"} for n in range(20_000)]
    assert ann.start_run("copy", input=items)["result"] == items
    assert get_error(ann.post("/v1/runs", data="[" + " " * 100_000)) == (400, "invalid_json")
    too_many_values = ann.post("/v1/runs", data='{"workflow": "copy", "input": [' + "0," * 4_000_000 + "0]}")
    assert get_error(too_many_values) == (400, "invalid_json")
    assert "more than 4000000 JSON values" in too_many_values.json()["error"]["message"]


def test_steps_of_the_wall_clock_end_no_effect_wait_or_connection(start_server, project):
    (project.directory / "hold").touch()
    server = start_server("--rate", "100", **project.make_preload_env("clock_step"))
    ann = server.make_client("ann")
    with ThreadPoolExecutor(1) as pool, server.connect() as idle_connection:
        payment = pool.submit(server.make_client("al").start_run, "pay", input={"order": "A"})
        wait_until(lambda: project.read_lines("ledger"))
        project.step_wall_clock(90)
        # This timer makes the engine check its deadlines, and outlasts the poll interval of a held response.
        ann.start_run("sleep", id="timer", input={"time": "600ms"})
        wait_until(lambda: ann.get_json("/v1/runs/timer")["status"] == "succeeded")
        (project.directory / "hold").unlink()
        assert payment.result()["result"] == "receipt A"
        idle_connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle_connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_health_is_503_while_the_store_takes_no_writes(server, ann):
    ann.start_run("echo")
    anonymous = server.make_client()
    assert anonymous.get("/health").json() == {"status": "ok"}
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert get_error(ann.post("/v1/runs", json={"workflow": "echo"})) == (503, "store_error")
    assert get_error(anonymous.get("/health")) == (503, "store_error")
    assert "stepwell_runs_started_total" in ann.get("/metrics").text
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    wait_until(lambda: anonymous.get("/health").ok)
    assert ann.start_run("echo")["status"] == "succeeded"
