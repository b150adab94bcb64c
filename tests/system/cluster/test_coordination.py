"""Invariants across workers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from build_paths import BIN_DIRECTORY, SOURCE_DIRECTORY
from deployment import on_both_stores
from polling import wait_until


def start_workers(deployment, concurrency):
    return [deployment.start_worker(concurrency) for _ in range(3)]


@on_both_stores
def test_workers_share_the_runs_and_respect_their_concurrency(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("order", range(30))
    workers = start_workers(deployment, 2)
    wait_until(lambda: len(ledger.entries) == 6)
    deployment.wait_for_statuses(running=6, queued=24)
    assert sorted(entry.worker for entry in ledger.entries) == sorted(2 * [worker.name for worker in workers])

    ledger.responding.set()
    deployment.wait_for_statuses(succeeded=30)
    assert len(ledger.get_entries("charge")) == len(ledger.get_entries("ship")) == 30


@on_both_stores
@pytest.mark.skipif(not (BIN_DIRECTORY / "support").exists(), reason="the examples are not built")
def test_a_worker_claims_only_runs_whose_cpp_tools_it_has(deployment):
    example = SOURCE_DIRECTORY / "examples/support"
    arguments = ["run", example / "workflow.yaml", "--input", example / "input.json", "--detach"]
    deployment.run(*arguments, program="support")
    deployment.queue_runs("order", range(3))
    plain_worker = deployment.start_worker(1)
    deployment.wait_for_statuses(queued=1, succeeded=3)
    assert plain_worker.log.read_text().count("C++ tool") == 1

    deployment.start_worker(program="support")
    deployment.wait_for_statuses(succeeded=4)


@on_both_stores
def test_a_worker_claims_no_run_whose_api_key_it_lacks_and_logs_why_once(deployment, ledger):
    deployment.queue_runs("keyed", range(10))
    deployment.queue_runs("order", range(3))
    keyless_worker = deployment.start_worker(1)
    deployment.wait_for_statuses(queued=10, succeeded=3)
    keyed_worker = deployment.start_worker(TEST_MODEL_KEY="not-a-real-key")
    deployment.wait_for_statuses(succeeded=13)
    assert {entry.worker for entry in ledger.get_entries("chat/completions")} == {keyed_worker.name}
    assert sum("TEST_MODEL_KEY" in line for line in keyless_worker.log.read_text().splitlines()) == 1


@on_both_stores
def test_a_business_key_holds_across_workers(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("refund", range(24))
    start_workers(deployment, 4)
    deployment.wait_for_statuses(running=3, waiting=21)
    ledger.responding.set()
    deployment.wait_for_statuses(succeeded=24)
    assert sorted(entry.body["order"] for entry in ledger.entries) == [0, 1, 2]
    assert sorted(run["result"]["key"] for run in deployment.list_runs()) == sorted(
        8 * [entry.key for entry in ledger.entries]
    )


@on_both_stores
def test_a_session_has_one_run_at_a_time_in_arrival_order_across_workers(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("chat", range(9), "--session", "ann")
    start_workers(deployment, 2)
    deployment.wait_for_statuses(running=1, waiting=8)
    ledger.responding.set()
    deployment.wait_for_statuses(succeeded=9)
    prompts = [
        [each["content"] for each in entry.body["messages"] if each["role"] == "user"] for entry in ledger.entries
    ]
    assert prompts[-1] == [f"Message {n}" for n in range(9)]
    assert prompts == [prompts[-1][:count] for count in range(1, 10)]


@on_both_stores
def test_one_of_two_concurrent_decisions_is_accepted_and_another_worker_acts_on_it(deployment, ledger):
    ids = deployment.queue_runs("approval", range(6))
    first_worker = deployment.start_worker()
    deployment.wait_for_statuses(waiting=6)
    first_worker.kill()
    start_workers(deployment, 2)

    def try_decision(decision, run):
        return deployment.run(decision, run, "ship", exit_code=None).returncode == 0

    approved = []
    with ThreadPoolExecutor(2) as pool:
        for n, run in enumerate(ids[1:], 1):
            is_approved, is_denied = pool.map(try_decision, ["approve", "deny"], [run, run])
            assert is_approved != is_denied
            approved += [n] * is_approved
    deployment.run("approve", ids[0], "ship")
    deployment.wait_for_statuses(succeeded=1 + len(approved), failed=5 - len(approved))
    assert sorted(entry.body["n"] for entry in ledger.entries) == [0, *approved]


@on_both_stores
def test_a_cancel_reaches_the_worker_that_has_the_run(deployment, ledger):
    ledger.responding.clear()
    (run,) = deployment.queue_runs("chat", [1], "--session", "ann")
    deployment.start_worker()
    wait_until(lambda: ledger.entries)
    assert json.loads(deployment.run("cancel", run, "--json", exit_code=None).stdout)["status"] == "cancelled"
    deployment.wait_for_statuses(cancelled=1)
