"""Starting, reading and deciding runs."""

import json
from concurrent.futures import ThreadPoolExecutor

from polling import wait_until
from server_fixture import get_error, read_events


def test_a_run_reads_as_it_does_on_the_command_line(server, project):
    root = server.make_client("root")
    response = root.post("/v1/runs", json={"workflow": "ask", "id": "r1"})
    assert (response.status_code, response.headers["Location"]) == (202, "/v1/runs/r1")
    assert root.get_json("/v1/runs/r1", wait=60) == project.run_json("show", "r1")
    assert root.start_run("chat", id="r2", input={"message": "hi"}) == root.get_json("/v1/runs/r2")
    assert root.get_json("/v1/runs/r2/history") == project.run_json("history", "r2") != []


def test_the_same_id_starts_one_run(server, ann, project):
    def start(_):
        return server.make_client("ann").start_run("pay", id="r1", input={"order": "A"})["result"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(start, range(16))) == {"receipt A"}
    assert (project.read_lines("ledger"), ann.list_run_ids()) == (["paid A"], ["r1"])
    other = ann.post("/v1/runs", json={"workflow": "pay", "id": "r1", "input": {"order": "B"}})
    assert get_error(other) == (409, "id_taken")


def test_an_invalid_start_reports_its_cause_and_stores_nothing(ann):
    for body, status, code, expected_text in [
        ('{"workflow": "nope"}', 404, "unknown_workflow", "nope"),
        ('{"workflow": "pay", "input": {"order": 7}}', 422, "invalid_input", "order"),
        ('{"workflow": "echo", "inptu": {}}', 400, "bad_request", "input"),
        ('{"workflow": "echo", "id": "a/b"}', 400, "bad_request", "id"),
        ('{"workflow": "echo", "id": "a\\n"}', 400, "bad_request", "id"),
        ('{"workflow": ', 400, "invalid_json", ""),
        ("[" * 100_000, 400, "invalid_json", ""),
    ]:
        response = ann.post("/v1/runs", data=body)
        assert get_error(response) == (status, code)
        assert expected_text in response.json()["error"]["message"]
    assert ann.list_run_ids() == []


def test_a_list_pages_and_filters(ann):
    for n in range(5):
        ann.start_run("echo", id=f"e+{n}")
    ann.start_run("ask", id="a")
    pages, cursor = [], ""
    while cursor is not None:
        page = ann.get_json("/v1/runs", limit=2, before=cursor, status="")
        pages.append([run["id"] for run in page["runs"]])
        cursor = page["next"]
    assert pages == [["a", "e+4"], ["e+3", "e+2"], ["e+1", "e+0"]]
    assert (
        ann.list_run_ids(status="waiting") == ann.list_run_ids(workflow="ask") == ann.list_run_ids(prefix="a") == ["a"]
    )
    for query in ["staus=failed", "status=done", "limit=0", "limit=1&limit=2", "prefix=%00", "prefix=%ff"]:
        assert get_error(ann.get(f"/v1/runs?{query}")) == (400, "bad_request")


def test_an_approval_is_accepted_once_and_names_its_user(server, ann, project):
    [wait] = ann.start_run("pay", id="r1", input={"order": "A", "approve": True})["waiting"]
    assert (wait["kind"], project.read_lines("ledger")) == ("approval", [])
    assert get_error(ann.post("/v1/runs/r1/approve", json={"path": "other"})) == (409, "not_waiting")
    assert get_error(ann.post("/v1/runs/r1/approve", json={"path": "charge", "args": {}})) == (422, "invalid_input")
    assert (
        server.make_client("al").post_json("/v1/runs/r1/approve", path="charge", args={"order": "B"})["result"]
        == "receipt B"
    )
    assert get_error(ann.post("/v1/runs/r1/deny", json={"path": "charge"})) == (409, "already_decided")
    [effect] = ann.get_json("/v1/runs/r1/effects")
    assert (effect["run"], effect["user"], effect["approver"], project.read_lines("ledger")) == (
        "r1",
        "ann",
        "al",
        ["paid B"],
    )


def test_a_denied_call_does_not_run(ann, project):
    ann.start_run("pay", id="r1", input={"order": "A", "approve": True})
    run = ann.post_json("/v1/runs/r1/deny", path="charge", reason="too expensive")
    assert (run["status"], project.read_lines("ledger")) == ("failed", [])
    assert "too expensive" in run["error"]["message"]


def test_an_answer_is_checked_and_the_graph_is_the_runs_own(start_server, project):
    first = start_server()
    first.make_client("ann").start_run("ask", id="r1")
    first.stop()
    (project.directory / "ask.yaml").unlink()
    ann = start_server().make_client("ann")
    inner = [{"name": "score", "kind": "ask", "needs": []}]
    assert ann.get_json("/v1/runs/r1/graph")["steps"] == [
        {"name": "first", "kind": "block", "needs": []},
        {"name": "review", "kind": "block", "needs": ["first"], "steps": inner},
    ]
    assert {step["path"]: step["status"] for step in ann.get_json("/v1/runs/r1/steps")}["review/score"] == "waiting"
    invalid = ann.post("/v1/runs/r1/answer", json={"path": "review/score", "value": "many"})
    assert get_error(invalid) == (422, "invalid_input")
    assert ann.post_json("/v1/runs/r1/answer", path="review/score", value=4)["result"] == 4


def test_a_cancel_lets_the_effect_finish_and_a_rollback_undoes_it(ann, project):
    (project.directory / "hold").touch()
    ann.start_run("pay", wait=0, id="r1", input={"order": "A"})
    wait_until(lambda: project.read_lines("ledger"))
    assert ann.post_json("/v1/runs/r1/cancel", wait=0)["status"] == "running"
    (project.directory / "hold").unlink()
    assert ann.get_json("/v1/runs/r1", wait=60)["status"] == "cancelled"
    assert project.read_lines("ledger") == ["paid A"]
    ann.post_json("/v1/runs/r1/rollback")
    assert project.read_lines("ledger") == ["paid A", "refunded A"]


def test_only_a_resume_retries_a_failed_run(ann, project):
    assert ann.start_run("lookup", id="r1")["status"] == "failed"
    project.write_file("fact", "fixed")
    assert ann.start_run("lookup", id="r1")["status"] == "failed"
    assert ann.post_json("/v1/runs/r1/resume")["result"] == "fixed"
    assert get_error(ann.post("/v1/runs/r1/cancel")) == (409, "already_finished")


def test_events_stream_live_and_resume(ann, server):
    ann.start_run("ask", id="r1")
    stored = ann.get_json("/v1/runs/r1/events")["events"]
    stream = read_events(ann.get("/v1/runs/r1/events", stream=True))
    assert [json.loads(next(stream)["data"]) for _ in stored] == stored
    server.make_client("al").post_json("/v1/runs/r1/answer", path="review/score", value=4)
    *rest, end = stream
    assert end["event"] == "end"
    assert [json.loads(event["data"]) for event in rest] == ann.get_json("/v1/runs/r1/events", **{"from": len(stored)})[
        "events"
    ]

    def read_events_after(seq):
        return list(read_events(ann.get("/v1/runs/r1/events?from=1", headers={"Last-Event-ID": seq}, stream=True)))

    assert read_events_after(rest[0]["id"]) == [*rest[1:], end]
    assert read_events_after(rest[-1]["id"]) == read_events_after("9999") == [end]


def test_events_follow_a_run_that_another_process_owns(server, project):
    root = server.make_client("root")
    project.run("run", "sleep.yaml", "--id", "r2", "--set", "time=1h", exit_code=3)
    stream = read_events(root.get("/v1/runs/r2/events", stream=True))
    next(stream)
    project.run("cancel", "r2", exit_code=None)
    *_, last, end = stream
    assert (json.loads(last["data"])["data"]["status"], end["event"]) == ("cancelled", "end")


def test_a_traceparent_is_propagated(ann, mock):
    trace = "0af7651916cd43dd8448eb211c80319c"
    headers = {"traceparent": f"00-{trace}-b7ad6b7169203331-01"}
    ann.post("/v1/runs?wait=60", json={"workflow": "chat", "input": {"message": "hi"}}, headers=headers)
    assert [request.headers["traceparent"].split("-")[1] for request in mock.requests] == [trace]


def test_an_internal_error_is_detailed_only_in_the_log(start_server, project, mock):
    project.write_file("paid.yaml", "model: openai:gpt\nsteps: {a: {prompt: hi}}")
    server = start_server(OPENAI_API_KEY="", OPENAI_BASE_URL=mock.url)
    response = server.make_client("ann").post("/v1/runs", json={"workflow": "paid"})
    assert get_error(response) == (500, "missing_key")
    assert "OPENAI_API_KEY" not in response.text
    [line] = [line for line in server.log.read_text().splitlines() if response.headers["X-Request-Id"] in line]
    assert "OPENAI_API_KEY" in line
