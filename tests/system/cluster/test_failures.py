"""One failure at a time, at a chosen point."""

import socket
import subprocess
import threading
import time
from pathlib import Path

from deployment import on_both_stores
from polling import wait_until
from psql import run_sql


@on_both_stores
def test_a_dead_workers_runs_move_within_15_seconds(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("order", [1])
    killed_worker = deployment.start_worker()
    wait_until(lambda: ledger.entries)
    successor = deployment.start_worker()
    killed_worker.kill()
    kill_time = time.monotonic()
    ledger.responding.set()
    wait_until(lambda: len(ledger.entries) > 1)
    assert time.monotonic() - kill_time < 15

    deployment.wait_for_statuses(succeeded=1)
    first, retry = ledger.get_entries("charge")
    assert (retry.key, retry.worker) == (first.key, successor.name)


def test_a_worker_that_resumes_from_suspension_starts_no_effect(deployment, ledger):
    deployment.queue_runs("order", [1])
    proxy, suspended = deployment.start_proxy(), threading.Event()

    def suspend_at_intent(request):
        # The intent then commits, and the acknowledgement stays in the worker's socket buffer.
        if b'\\"effect\\":\\"once\\"' in request:
            proxy.on_request = None
            suspended_worker.suspend()
            suspended.set()

    proxy.on_request = suspend_at_intent
    suspended_worker = deployment.start_worker(db=proxy.url + "?lease=2s")
    assert suspended.wait(120)
    deployment.start_worker()
    deployment.wait_for_statuses(waiting=1)
    (run,) = deployment.list_runs()
    deployment.run("resolve", run["id"], "ship", "--did-not-happen")
    deployment.wait_for_statuses(succeeded=1)
    event_count = run_sql(deployment.db, "SELECT count(*) FROM events")

    suspended_worker.resume()
    wait_until(lambda: "taken over" in suspended_worker.log.read_text())
    suspended_worker.stop()
    assert [entry.worker for entry in ledger.get_entries("ship")] == ["worker1"]
    assert run_sql(deployment.db, "SELECT count(*) FROM events") == event_count


def test_results_survive_a_restart_that_is_longer_than_the_lease(deployment, postgres, ledger):
    ids = deployment.queue_runs("approval", range(6))
    workers = [deployment.start_worker(3, db=deployment.db + "?lease=2s") for _ in range(3)]
    deployment.wait_for_statuses(waiting=6)
    ledger.responding.clear()
    for run in ids:
        deployment.run("approve", run, "ship")
    wait_until(lambda: len(ledger.entries) == 6)

    postgres.run_pg_ctl("stop", "--mode", "immediate")
    ledger.responding.set()
    time.sleep(2.5)  # the outage
    postgres.run_pg_ctl("start")
    deployment.wait_for_statuses(succeeded=6)
    assert len(ledger.entries) == 6
    for worker in workers:
        worker.stop()
        assert "error" not in worker.log.read_text()


def test_workers_follow_a_failover_to_a_synchronous_standby(deployment, postgres, ledger):
    primary = Path(run_sql(postgres.url, "SHOW data_directory"))
    standby = primary.with_name("standby")
    copy = ["pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
    subprocess.run([*copy, "--dbname", postgres.url, "--pgdata", standby], check=True)
    subprocess.run(["chown", "-R", "--reference", primary, standby], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    postgres.run_pg_ctl("start", "--pgdata", standby, "-o", f"-p {port}")
    try:
        run_sql(postgres.url, "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
        wait_until(lambda: run_sql(postgres.url, "SELECT sync_state FROM pg_stat_replication") == "sync")
        deployment.db = deployment.db.replace("@", f"@127.0.0.1:{port},") + "?target_session_attrs=read-write"
        ledger.responding.clear()
        deployment.queue_runs("order", range(20))
        for _ in range(2):
            deployment.start_worker()
        wait_until(lambda: len(ledger.entries) == 8)

        postgres.run_pg_ctl("stop", "--mode", "immediate")
        ledger.responding.set()
        postgres.run_pg_ctl("promote", "--pgdata", standby)
        deployment.wait_for_statuses(succeeded=20)
        assert len(ledger.get_entries("charge")) == len(ledger.get_entries("ship")) == 20
    finally:
        postgres.run_pg_ctl("stop", "--mode", "immediate", "--pgdata", standby)
        postgres.run_pg_ctl("restart")
        run_sql(postgres.url, "ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()")


def test_a_worker_outlives_an_outage_that_is_longer_than_its_reconnect_timeout(deployment, postgres, ledger):
    ledger.responding.clear()
    deployment.queue_runs("order", [1])
    worker = deployment.start_worker(db=deployment.db + "?patience=500ms")
    wait_until(lambda: ledger.entries)
    postgres.run_pg_ctl("stop", "--mode", "fast")
    ledger.responding.set()
    try:
        wait_until(lambda: "run order-" in worker.log.read_text())
    finally:
        postgres.run_pg_ctl("start")
    deployment.wait_for_statuses(succeeded=1)
    assert "cannot reach" in worker.log.read_text()
    assert len({entry.key for entry in ledger.get_entries("charge")}) == len(ledger.get_entries("ship")) == 1


@on_both_stores
def test_a_worker_that_gets_sigterm_finishes_its_effect_and_releases_the_run(deployment, ledger):
    ledger.responding.clear()
    deployment.queue_runs("order", [1])
    worker = deployment.start_worker()
    wait_until(lambda: ledger.entries)
    worker.process.terminate()
    ledger.responding.set()
    assert worker.process.wait(120) == 0
    assert "running" not in deployment.count_statuses()

    deployment.start_worker()
    deployment.wait_for_statuses(succeeded=1)
    assert [entry.operation for entry in ledger.entries] == ["charge", "ship"]
