"""Starting and stopping the server, and the runs that outlive it."""

import signal

import pytest
import requests
from polling import wait_until
from server_fixture import get_error, read_events


def start_blocked_payment(server, project):
    (project.directory / "hold").touch()
    server.make_client("ann").start_run("pay", wait=0, id="r1", input={"order": "A"})
    wait_until(lambda: project.read_lines("ledger"))


def test_sigterm_lets_the_effect_finish_and_closes_open_connections(start_server, project):
    server = start_server()
    start_blocked_payment(server, project)
    stream = read_events(server.make_client("ann").get("/v1/runs/r1/events", stream=True))
    with server.connect() as idle:
        assert server.make_client().get("/health").ok
        server.process.terminate()
        assert idle.recv(1) == b""
    assert all("event" not in event for event in stream)
    with pytest.raises(requests.ConnectionError):
        server.make_client().get("/health")
    assert server.process.poll() is None
    (project.directory / "hold").unlink()
    assert server.process.wait(60) == 0
    assert start_server().make_client("ann").get_json("/v1/runs/r1", wait=60)["result"] == "receipt A"
    assert project.read_lines("ledger") == ["paid A"]


@pytest.mark.parametrize(
    ("resolution", "result", "payment_count"),
    [({"happened": True, "result": "by hand"}, "by hand", 1), ({"happened": False}, "receipt A", 2)],
)
def test_after_a_kill_an_effect_waits_to_be_resolved(start_server, project, resolution, result, payment_count):
    server = start_server()
    start_blocked_payment(server, project)
    server.stop(signal.SIGKILL)
    (project.directory / "hold").unlink()
    ann = start_server().make_client("ann")
    assert [wait["kind"] for wait in ann.get_json("/v1/runs/r1", wait=60)["waiting"]] == ["in_doubt"]
    contradictory = ann.post("/v1/runs/r1/resolve", json={"path": "charge", "happened": False, "result": "x"})
    assert get_error(contradictory) == (422, "invalid_usage")
    assert ann.post_json("/v1/runs/r1/resolve", path="charge", **resolution)["result"] == result
    assert project.read_lines("ledger") == ["paid A"] * payment_count


def test_accepted_runs_survive_a_kill(start_server, mock):
    server = start_server("--concurrency", "2")
    mock.responding.clear()
    states = [server.make_client("ann").start_run("chat", wait=0, input={"message": str(n)}) for n in range(5)]
    assert [state["status"] for state in states] == ["running"] * 2 + ["queued"] * 3
    server.stop(signal.SIGKILL)
    mock.responding.set()
    ann = start_server().make_client("ann")
    assert [ann.get_json(f"/v1/runs/{state['id']}", wait=60)["result"] for state in states] == list("01234")


def test_it_fires_timers_and_applies_decisions_from_other_processes(start_server, project):
    first = start_server()
    first.make_client("root").start_run("sleep", wait=0, id="r1", input={"time": "500ms"})
    first.stop()
    project.run("run", "pay.yaml", "--id", "r2", "--set", "order=A", "--set", "approve=true", exit_code=3)
    root = start_server().make_client("root")
    wait_until(lambda: root.get_json("/v1/runs/r1")["result"] == "awake")
    project.run("approve", "r2", "charge")
    wait_until(lambda: root.get_json("/v1/runs/r2")["result"] == "receipt A")


def test_any_server_of_a_store_answers_for_any_run(start_server, project):
    owner, other = start_server(), start_server()
    start_blocked_payment(owner, project)
    ann = other.make_client("ann")
    assert ann.start_run("pay", wait=0, id="r1", input={"order": "A"})["status"] == "running"
    assert ann.post_json("/v1/runs/r1/resume", wait=0)["status"] == "running"
    (project.directory / "hold").unlink()
    assert (ann.get_json("/v1/runs/r1", wait=60)["result"], project.read_lines("ledger")) == ("receipt A", ["paid A"])


def test_a_pruned_run_keeps_its_id(ann, project):
    ann.start_run("echo", id="r1")
    wait_until(lambda: project.run_json("prune", "--older-than", "1ms")["pruned"])
    assert get_error(ann.get("/v1/runs/r1")) == (410, "pruned")
    assert get_error(ann.post("/v1/runs", json={"workflow": "echo", "id": "r1"})) == (410, "pruned")


def test_an_invalid_start_reports_its_cause(server, project):
    for arguments, env, expected_text in [
        (["--port", server.url.rpartition(":")[2]], {}, "cannot listen"),
        (["--port", "70000"], {}, "--port"),
        (["--host", "not an address"], {}, "not an IP address"),
        (["--port", "0", "--db", "echo.yaml"], {}, "not a Stepwell store"),
        (["--port", "0", "--db", "missing/stepwell.db"], {}, "cannot create"),
        (["--port", "0", "echo.yaml", "echo.yaml"], {}, "two workflows"),
        (["--port", "0"], {"STEPWELL_TOKEN": ""}, "STEPWELL_TOKEN"),
        (["--port", "0", "--host", "0.0.0.0"], {"STEPWELL_TOKEN": "short"}, "at least 16"),
    ]:
        completed = project.run("serve", *arguments, exit_code=None, **env)
        assert (completed.returncode, completed.stdout) == (2, "") and expected_text in completed.stderr
