"""Outages, order, fairness, shared limits and crash isolation in workers."""

import json
import time
from pathlib import Path

from deployment import on_both_stores, on_sqlite
from polling import wait_until

WORKFLOW_DIRECTORY = Path(__file__).with_name("workflows")


def get_fetched_numbers(ledger):
    return [entry.body["n"] for entry in ledger.get_entries("fetch")]


def add_short_lease(deployment):
    return deployment.db + "?lease=1s" if deployment.db.startswith("postgres") else deployment.db


def start_server(deployment, **limits_by_tenant):
    """Starts a server whose tokens file has `limits_by_tenant`."""
    tokens = [
        {"token": tenant, "user": "u", "tenant": tenant} | ({"limits": limits} if limits else {})
        for tenant, limits in limits_by_tenant.items()
    ]
    deployment.project.write_file("tokens.json", tokens)
    arguments = ["serve", "--port", 0, "--tokens", "tokens.json"]
    server = deployment.project.start(*arguments, **deployment.make_env("server", None))
    assert server.stdout.readline().startswith("http://")
    return server


@on_both_stores
def test_queued_runs_wait_out_an_outage_of_the_provider(deployment, ledger):
    ledger.respond = lambda _: (503, b"overloaded")
    deployment.queue_runs("keyed", range(100))
    deployment.queue_runs("fetch", [0])
    deployment.start_worker(TEST_MODEL_KEY="not-a-real-key")
    # These are more than the worker has slots.
    wait_until(lambda: deployment.count_waits("outage") == 101)
    ledger.respond = ledger.make_response
    deployment.wait_for_statuses(succeeded=101)


@on_both_stores
def test_a_session_keeps_its_order_when_its_worker_is_killed(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("chat", range(4), "--session", "ann")
    first_worker = deployment.start_worker(db=add_short_lease(deployment))
    deployment.wait_for_statuses(running=1, waiting=3)
    first_worker.kill()
    deployment.queue_runs("chat", range(4, 8), "--session", "ann", "--priority", "1h")
    ledger.responding.set()
    deployment.start_worker()
    deployment.start_worker()
    deployment.wait_for_statuses(succeeded=8)
    prompts = [each["content"] for each in ledger.entries[-1].body["messages"] if each["role"] == "user"]
    assert prompts == [f"Message {n}" for n in range(8)]


@on_both_stores
def test_tenants_take_turns_and_priority_orders_the_runs_of_one(deployment, ledger):
    deployment.queue_runs("fetch", range(10), "--concurrency", 1, tenant="large")
    deployment.queue_runs("fetch", [50], "--priority", "1h", tenant="large")
    deployment.queue_runs("fetch", [100, 101], "--concurrency", 1, tenant="small")
    deployment.start_worker(1)
    deployment.wait_for_statuses(succeeded=13)
    assert get_fetched_numbers(ledger) == [50, 100, 0, 101, *range(1, 10)]


@on_both_stores
def test_a_rate_holds_across_processes(deployment, ledger):
    deployment.run("run", WORKFLOW_DIRECTORY / "hourly.yaml", "--set", "n=0")
    deployment.queue_runs("hourly", [1, 2])
    deployment.start_worker()
    wait_until(lambda: all(run["waiting"] or run["status"] == "succeeded" for run in deployment.list_runs()))
    assert get_fetched_numbers(ledger) == [0]


@on_both_stores
def test_concurrency_holds_across_processes_and_a_killed_process_frees_its_permits(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("limited", range(2))
    first_worker = deployment.start_worker(2, db=add_short_lease(deployment))
    wait_until(lambda: len(ledger.entries) == 2)
    deployment.queue_runs("limited", range(2, 5))
    second_worker = deployment.start_worker()
    wait_until(lambda: deployment.count_waits("permit") == 3)
    assert len(ledger.entries) == 2

    first_worker.kill()
    wait_until(lambda: len(ledger.entries) >= 4 and deployment.count_waits("permit") == 3)
    assert [entry.worker for entry in ledger.entries[2:]] == [second_worker.name] * 2
    ledger.responding.set()
    deployment.wait_for_statuses(succeeded=5)


@on_both_stores
def test_a_tenants_concurrency_holds_across_workers_until_a_server_removes_it(deployment, ledger):
    server = start_server(deployment, limited={"concurrency": 2}, free=None)
    server.terminate()
    assert server.wait(60) == 0
    ledger.responding.clear()
    deployment.queue_runs("fetch", range(6), "--concurrency", 1, tenant="limited")
    for _ in range(2):
        deployment.start_worker()
    deployment.wait_for_statuses(running=2, queued=4)
    deployment.queue_runs("fetch", range(10, 13), tenant="free")
    deployment.wait_for_statuses(running=5, queued=4)
    wait_until(lambda: sorted(get_fetched_numbers(ledger)) == [0, 1, 10, 11, 12])

    start_server(deployment, limited=None)
    deployment.wait_for_statuses(running=9)


@on_sqlite
def test_only_the_run_that_kills_its_worker_fails_as_a_crash_loop(deployment, ledger):
    def kill_worker_or_respond_slowly(request):
        if json.loads(request.body)["n"] == 0:
            next(each for each in deployment.workers if request.path.startswith(f"/{each.name}/")).process.kill()
        time.sleep(0.1)  # so that the other runs are in flight at the crash
        return ledger.make_response(request)

    ledger.respond = kill_worker_or_respond_slowly
    crashing_id, *_ = deployment.queue_runs("fetch", range(6))

    def restart_worker_until_finished():
        if not deployment.workers or deployment.workers[-1].process.poll() is not None:
            deployment.start_worker(8)
        return deployment.count_statuses().keys() <= {"succeeded", "failed"}

    wait_until(restart_worker_until_finished)
    assert [(run["id"], run["error"]["code"]) for run in deployment.list_runs("failed")] == [
        (crashing_id, "crash_loop")
    ]


@on_both_stores
def test_a_worker_whose_clock_steps_back_takes_queued_runs(deployment, project):
    deployment.start_worker(**project.make_preload_env("clock_step"))
    deployment.queue_runs("fetch", [0])
    deployment.wait_for_statuses(succeeded=1)
    project.step_wall_clock(-3600)
    deployment.queue_runs("fetch", [1, 2])
    deployment.wait_for_statuses(succeeded=3)
