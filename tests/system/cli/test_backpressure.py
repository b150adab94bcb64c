"""Rate limits and outages in a batch and in a foreground run."""

import json

import pytest
from polling import wait_until

ROW_COUNT = 40
RUN_BATCH = ["run", "flow.json", "--each", "rows.jsonl", "--id", "b"]


@pytest.fixture
def service(project, start_mock_server):
    """The target of the workflow's tool. It answers 503 until a test replaces its `respond`."""
    server = start_mock_server(lambda _: (503, b"down for maintenance"))
    project.env["URL"] = server.url
    project.write_file("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(ROW_COUNT)))
    write_workflow(project)
    return server


def write_workflow(project, **policy):
    tool = {"input": {"n": "integer"}, "effect": "none", "http": {"method": "POST", "url": "${{ env.URL }}"}} | policy
    step = {"tool": "lookup", "with": {"n": "${{ input.n }}"}}
    project.write_file("flow.json", {"input": {"n": "integer"}, "tools": {"lookup": tool}, "steps": {"find": step}})


def find_waiting_run(project, kind):
    return next((run for run in project.run_json("list") if [w["kind"] for w in run["waiting"]] == [kind]), None)


def finish_batch(child):
    stdout, _ = child.communicate(timeout=120)
    assert [json.loads(line)["status"] for line in stdout.splitlines()] == ["succeeded"] * ROW_COUNT
    assert child.returncode == 0


def test_a_batch_waits_for_a_rate_limit_without_spending_attempts(project, service):
    write_workflow(project, attempts=1)
    service.respond = lambda _: (429, b"", {"Retry-After": "1"})
    child = project.start(*RUN_BATCH)
    assert child.stderr.readline().startswith("Waiting for the rate limit of the tool lookup")
    service.respond = lambda _: (200, b"found")
    finish_batch(child)


def test_a_batch_waits_out_an_outage_and_every_view_says_so(project, service):
    child = project.start(*RUN_BATCH)
    assert child.stderr.readline().startswith("Waiting for the end of an outage of the tool lookup")
    run = wait_until(lambda: find_waiting_run(project, "outage"))
    assert (run["status"], run["waiting"][0]["tool"]) == ("running", "lookup")
    wait_until(
        lambda: "find waits for the end of an outage of the tool lookup" in project.run("show", run["id"]).stdout
    )
    wait_until(lambda: "outage of lookup at find" in project.run("list").stdout)
    service.respond = lambda _: (200, b"found")
    finish_batch(child)


def test_a_single_run_fails_after_three_attempts_and_a_resume_of_several_waits(project, service):
    for n in range(2):
        assert "503" in project.run("run", "flow.json", "--set", f"n={n}", exit_code=1).stderr
    assert len(service.requests) == 6
    child = project.start("resume", "--all")
    wait_until(lambda: len(service.requests) > 12 or child.poll() is not None)
    service.respond = lambda _: (200, b"found")
    assert "Resumed 2 runs: 2 succeeded." in child.communicate(timeout=120)[1]


@pytest.mark.parametrize("policy", [{"attempts": 2}, {"retry_for": "200ms"}])
def test_a_batch_does_not_wait_past_explicit_attempts_or_retry_for(project, service, policy):
    write_workflow(project, **policy)
    project.write_file("rows.jsonl", '{"n": 1}\n')
    assert "503" in project.run_json(*RUN_BATCH, exit_code=1)["error"]["cause"]
    assert "attempts" not in policy or len(service.requests) == 2
