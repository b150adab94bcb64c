"""What docs/deployment.md tells an operator to do."""

import os
import re
import subprocess
from pathlib import Path

from build_paths import SOURCE_DIRECTORY
from deployment import on_sqlite
from polling import wait_until
from psql import run_sql


@on_sqlite
def test_waiting_runs_resume_after_a_copy(deployment, ledger, create_database):
    deployment.queue_runs("timer", range(4))
    decided, undecided = deployment.queue_runs("approval", [1, 2])
    deployment.queue_runs("refund", [0])
    deployment.queue_runs("chat", [0], "--session", "ann")
    old_worker = deployment.start_worker(8)
    deployment.wait_for_statuses(waiting=6, succeeded=2)
    old_worker.stop()
    deployment.run("approve", decided, "ship")
    deployment.queue_runs("order", [3])
    before = deployment.list_runs()

    file, deployment.db = deployment.db, create_database()
    assert deployment.run("copy", file, deployment.db).stdout == "Copied 9 runs.\n"
    assert deployment.list_runs() == deployment.list_runs(db=file) == before
    stale_worker = deployment.start_worker(db=file)
    assert stale_worker.process.wait(120) == 1
    assert "copied to" in stale_worker.log.read_text()

    for _ in range(3):
        deployment.start_worker()
    deployment.run("approve", undecided, "ship")
    deployment.queue_runs("refund", [3])
    deployment.queue_runs("chat", [1], "--session", "ann")
    deployment.wait_for_statuses(succeeded=11)
    assert sorted(entry.body["n"] for entry in ledger.get_entries("remind")) == [0, 1, 2, 3]
    assert sorted(entry.body["n"] for entry in ledger.get_entries("ship")) == [1, 2, 3]
    assert len(ledger.get_entries("refund")) == 1
    assert "Message 0" in str(ledger.get_entries("chat/completions")[1].body)


def test_the_documented_roles_can_do_their_jobs_and_no_more(deployment, postgres):
    roles = re.search(r"```sql\n(CREATE ROLE.*?)```", (SOURCE_DIRECTORY / "docs/deployment.md").read_text(), re.DOTALL)[
        1
    ]
    run_sql(postgres.url, re.sub(r"\\password (\w+)", r"ALTER ROLE \1 PASSWORD 'secret';", roles))
    deployment.db = postgres.make_url("agents", "agents:secret")
    reader = postgres.make_url("agents", "agents_reader:secret")

    deployment.queue_runs("chat", [1], "--session", "ann")
    (run,) = deployment.queue_runs("approval", [1])
    deployment.start_worker()
    deployment.wait_for_statuses(succeeded=1, waiting=1)
    assert deployment.list_runs(db=reader) == deployment.list_runs()
    assert run_sql(reader, "SELECT text FROM messages WHERE role = 'assistant'") == "Noted."
    stderr = deployment.run("approve", run, "ship", db=reader, exit_code=1).stderr
    assert "permission denied" in stderr
    assert "secret" not in stderr
    assert deployment.run("prune", "--older-than", "0s").stdout == "Pruned 1 run.\n"


def test_tls_checks_the_server(deployment, postgres):
    data_directory = Path(run_sql(postgres.url, "SHOW data_directory"))
    for directory in (data_directory, deployment.project.directory):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=127.0.0.1"
        arguments = [*request.split(), "-keyout", "server.key", "-out", "server.crt"]
        subprocess.run(arguments, cwd=directory, check=True, capture_output=True, timeout=240)
    for file in data_directory.glob("server.*"):
        os.chown(file, data_directory.stat().st_uid, -1)
    run_sql(postgres.url, "ALTER SYSTEM SET ssl = on")
    postgres.run_pg_ctl("restart")
    try:
        url_prefix = deployment.db + "?sslmode=verify-full&sslrootcert="
        assert (
            "certificate"
            in deployment.run("list", db=f"{url_prefix}{deployment.project.directory}/server.crt", exit_code=2).stderr
        )
        deployment.db = f"{url_prefix}{data_directory}/server.crt"
        deployment.queue_runs("order", range(50))
        deployment.start_worker(50)
        deployment.wait_for_statuses(succeeded=50)
    finally:
        run_sql(postgres.url, "ALTER SYSTEM RESET ssl; SELECT pg_reload_conf()")


def test_a_restore_stops_old_workers_and_repeats_later_effects_under_their_keys(deployment, ledger):
    deployment.queue_runs("order", [1])
    dump = deployment.project.directory / "agents.dump"
    subprocess.run(["pg_dump", "--format=custom", "--file", dump, deployment.db], check=True)
    old_worker = deployment.start_worker(db=deployment.db + "?lease=1h")
    deployment.wait_for_statuses(succeeded=1)

    subprocess.run(["pg_restore", "--clean", "--single-transaction", "--dbname", deployment.db, dump], check=True)
    assert old_worker.process.wait(120) == 1
    assert "has lost commits" in old_worker.log.read_text()
    assert deployment.count_statuses() == {"queued": 1}

    deployment.start_worker()
    deployment.wait_for_statuses(succeeded=1)
    first, retry = ledger.get_entries("ship")
    assert first.key == retry.key


@on_sqlite
def test_a_backup_of_a_file_in_use_is_a_store(deployment, ledger):
    deployment.queue_runs("approval", [1])
    deployment.start_worker()
    deployment.wait_for_statuses(waiting=1)
    ledger.responding.clear()
    deployment.queue_runs("order", [2])
    wait_until(lambda: ledger.entries)
    subprocess.run(["sqlite3", deployment.db, ".backup backup.db"], cwd=deployment.project.directory, check=True)
    assert [run["status"] for run in deployment.list_runs(db="backup.db")] == ["interrupted", "waiting"]
