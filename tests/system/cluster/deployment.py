"""A deployment under test: a store, its workers, and the ledger that records their effects."""

import json
import os
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mock_server import MockServer, make_chat_completion
from polling import wait_until
from tcp_proxy import TcpProxy

on_sqlite = pytest.mark.parametrize("deployment", ["sqlite"], indirect=True)
on_both_stores = pytest.mark.parametrize("deployment", ["sqlite", "postgres"], indirect=True)


@dataclass
class PostgresCluster:
    url: str
    pg_ctl: str

    def run_pg_ctl(self, *arguments):
        subprocess.run([self.pg_ctl, *arguments], check=True, stdout=subprocess.DEVNULL)

    def make_url(self, database, login=None):
        parts = urlsplit(self.url)
        netloc = f"{login}@{parts.hostname}:{parts.port}" if login else parts.netloc
        return parts._replace(netloc=netloc, path="/" + database).geturl()


@dataclass
class LedgerEntry:
    operation: str
    body: dict
    key: str
    worker: str


class Ledger(MockServer):
    """Records each request to /WORKER/OPERATION as an entry. The operation `chat/completions` is a model."""

    def __init__(self):
        self.entries = []
        super().__init__(self.make_response)

    def record_request(self, request):
        _, worker, operation = request.path.split("/", 2)
        self.entries.append(
            LedgerEntry(operation, json.loads(request.body), request.headers["Idempotency-Key"], worker)
        )

    @staticmethod
    def make_response(request):
        is_model = request.path.endswith("/chat/completions")
        return 200, make_chat_completion("Noted.") if is_model else {"key": request.headers["Idempotency-Key"]}

    def get_entries(self, operation):
        return [entry for entry in self.entries if entry.operation == operation]


@dataclass
class Worker:
    name: str
    process: subprocess.Popen
    log: Path

    def suspend(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        wait_until(lambda: "Working on" in self.log.read_text())  # its signal handler is installed by then
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log.read_text()


class Deployment:
    """The commands and workers of `project` that share the store `db`."""

    def __init__(self, project, db, ledger):
        self.project, self.db, self.ledger = project, db, ledger
        self.workers, self.proxies = [], []

    def make_env(self, process_name, db):
        return {"STEPWELL_DB": db or self.db, "LEDGER": f"{self.ledger.url}/{process_name}"}

    def run(self, *arguments, db=None, **options):
        return self.project.run(*arguments, **options, **self.make_env("command", db))

    def start_worker(self, concurrency=4, db=None, program=None, **env):
        name = f"worker{len(self.workers)}"
        log = self.project.directory / f"{name}.log"
        with log.open("w") as stderr:
            options = {"program": program, "stdin": None, "stdout": None, "stderr": stderr} | env
            process = self.project.start("worker", "--concurrency", concurrency, **options, **self.make_env(name, db))
        self.workers.append(Worker(name, process, log))
        return self.workers[-1]

    def start_proxy(self):
        self.proxies.append(TcpProxy(self.db))
        return self.proxies[-1]

    def queue_runs(self, workflow, numbers, *arguments, tenant=None):
        """Queues a run of `workflow` for each of `numbers`, and returns the run ids."""
        if tenant:
            arguments += ("--context", self.project.write_file("context.json", {"tenant": tenant}))
        self.project.write_file("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in numbers))
        file = Path(__file__).parent / "workflows" / f"{workflow}.yaml"
        completed = self.run("run", file, "--each", "rows.jsonl", "--id", workflow, "--detach", *arguments)
        return [json.loads(line)["id"] for line in completed.stdout.splitlines()]

    def list_runs(self, status=None, db=None):
        status_filter = ["--status", status] if status else []
        return json.loads(self.run("list", "--json", "--last", "10000000", *status_filter, db=db).stdout)

    def count_waits(self, kind):
        return sum(wait["kind"] == kind for run in self.list_runs() for wait in run["waiting"])

    def count_statuses(self):
        return Counter(run["status"] for run in self.list_runs())

    def wait_for_statuses(self, **counts):
        """Waits until the store has `counts` runs of each status, and no others."""
        try:
            wait_until(lambda: self.count_statuses() == Counter(counts), interval=0.05)
        except AssertionError:
            assert self.count_statuses() == Counter(counts)

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(f"Log of {worker.name}:", worker.log.read_text()[-2000:])
        for proxy in self.proxies:
            proxy.close()
