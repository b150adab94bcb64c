"""Scheduling under pressure: outages, rate limits, competing tenants, and runs with many waits or items.

    python3 bench/scheduling.py [SCENARIO…]
    scripts/with-postgres python3 bench/scheduling.py [SCENARIO…]

outage     queued runs through an outage of the provider
window     queued runs through a provider that limits requests in each second, with no `rate` configured
bucket     the same, with a token bucket
fairness   one tenant's runs beside another's flood
rate       several workers under one `rate`
approvals  open approvals in one run, decided one by one, at one size and at ten times that
turns      uncontended turns a second
health     the latency of /health beside a large `for_each`

The store is PostgreSQL if --db or STEPWELL_TEST_POSTGRES names a cluster, which needs psql, and otherwise SQLite.
"""

import argparse
import http.client
import json
import os
import resource
import sqlite3
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import (
    AGENT,
    WORKFLOW,
    Argument,
    MockCounts,
    control_mock,
    make_mock_env,
    make_temp_directory,
    print_heading,
    print_row,
    start_mock,
    time_process,
    write_rows,
)
from workers import create_empty_store, run_sql

TOKENS = [{"token": tenant, "user": tenant, "tenant": tenant} for tenant in ("large", "small")]


@dataclass
class Deployment:
    """An empty store, the mock, and the processes that use them."""

    directory: Path
    db: str
    is_postgres: bool
    mock_port: int
    program: Path

    def make_env(self) -> dict[str, str]:
        return {**os.environ, **make_mock_env(self.mock_port), "STEPWELL_DB": self.db}

    def write_workflow(self, workflow: dict[str, Any]) -> Path:
        (self.directory / "flow.json").write_text(json.dumps({"name": "flow"} | workflow))
        return self.directory / "flow.json"

    def write_agent(self, **policy: str) -> Path:
        """Writes a workflow that makes one request to the mock, whose provider has `policy`."""
        provider = {"api": "openai-chat", "base_url": "${{ env.MOCK_URL }}"} | policy
        workflow = {"model": "mock:mock", "providers": {"mock": provider}, "input": {"n": "integer"}}
        return self.write_workflow(workflow | {"steps": {"reply": {"prompt": "Count."}}})

    def run_batch(self, workflow: Path, run_count: int, *arguments: Argument) -> float:
        """Returns the seconds that `run --each` took."""
        rows = write_rows(self.directory / "rows.jsonl", run_count)
        command = [self.program, "run", workflow, "--each", rows, "--id", "b", *arguments]
        return time_process(command, self.directory, self.make_env()).seconds

    def queue_runs(self, workflow: Path, run_count: int, tenant: str = "large") -> None:
        (self.directory / "context.json").write_text(json.dumps({"tenant": tenant}))
        self.run_batch(workflow, run_count, "--context", "context.json", "--concurrency", 256, "--detach")

    @contextmanager
    def start_process(self, *arguments: Argument) -> Iterator[subprocess.Popen[str]]:
        command = [str(word) for word in (self.program, *arguments, "--log-format", "json", "--log-level", "off")]
        with (
            (self.directory / "log").open("a") as log,
            subprocess.Popen(
                command, cwd=self.directory, env=self.make_env(), stdout=subprocess.PIPE, stderr=log, text=True
            ) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def start_server(self, workflow: Path, *arguments: Argument) -> Iterator[str]:
        """Yields its host and port."""
        (self.directory / "tokens.json").write_text(json.dumps(TOKENS))
        limits = ["--rate", "10000000", "--max-body", "100000000"]
        with self.start_process(
            "serve", workflow, "--port", 0, "--tokens", "tokens.json", *limits, *arguments
        ) as server:
            assert server.stdout
            yield server.stdout.readline().strip().removeprefix("http://")

    def query_rows(self, statement: str) -> list[list[str]]:
        if self.is_postgres:
            return [line.split("|") for line in run_sql(self.db, statement).splitlines()]
        with closing(sqlite3.connect(self.db)) as connection:
            return [[str(value) for value in row] for row in connection.execute(statement)]

    def count_statuses(self) -> Counter[str]:
        rows = self.query_rows("SELECT status, count(*) FROM runs GROUP BY status")
        return Counter({status: int(count) for status, count in rows})

    def measure_stored_bytes(self) -> int:
        """Of tables and indexes."""
        postgres_query = (
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
            "WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
        )
        sqlite_query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self.query_rows(postgres_query if self.is_postgres else sqlite_query)[0][0])

    def drain_queue(self, worker_count: int, concurrency: int) -> Counter[str]:
        """Runs workers until every run has finished, and returns the number of runs with each status."""
        with ExitStack() as stack:
            arguments = ("worker", "--concurrency", concurrency)
            workers = [stack.enter_context(self.start_process(*arguments)) for _ in range(worker_count)]
            while (statuses := self.count_statuses()).keys() - {"succeeded", "failed"}:
                if any(worker.poll() is not None for worker in workers):
                    raise SystemExit("a worker has ended:\n" + (self.directory / "log").read_text()[-2000:])
                time.sleep(0.5)
            return statuses


@contextmanager
def create_deployment(
    cluster: str | None, turns: int = 1, delay_ms: int = 0, program: Path = AGENT
) -> Iterator[Deployment]:
    with make_temp_directory() as directory, start_mock(turns, delay_ms) as port, ExitStack() as stack:
        db = stack.enter_context(create_empty_store(cluster)) if cluster else str(directory / "stepwell.db")
        yield Deployment(directory, db, bool(cluster), port, program)


def call_api(address: str, token: str, path: str, body: object = None) -> Any:
    with closing(http.client.HTTPConnection(address)) as connection:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise SystemExit(f"{path} answered {response.status}: {response.read().decode()}")
        return json.load(response)


def wait_for_status(address: str, run_id: str, status: str) -> None:
    while (run := call_api(address, "large", f"/v1/runs/{run_id}?wait=60"))["status"] != status:
        if run["error"]:
            raise SystemExit(f"run {run_id} failed: {run['error']}")


def compute_limited_rate(counts: MockCounts) -> float:
    """A limit admits a second's worth of requests at once, at the start, so that second is counted too."""
    return counts.accepted / (counts.last_accepted + 1)


def run_against_provider(options: argparse.Namespace, command: str) -> tuple[int, MockCounts]:
    """Returns the number of failed runs, and the counts of a mock that was sent `command`."""
    with create_deployment(options.db, delay_ms=options.delay) as deployment:
        deployment.queue_runs(deployment.write_agent(), options.runs)
        control_mock(deployment.mock_port, command)
        statuses = deployment.drain_queue(options.workers, options.concurrency)
        return statuses["failed"], control_mock(deployment.mock_port)


def measure_outage(options: argparse.Namespace) -> None:
    print_heading("Runs", "Outage", "Failed", "Requests during it", "First reply after it", "Last reply after it")
    failed_count, counts = run_against_provider(options, f"outage/{options.outage}")
    delays = (f"{seconds - options.outage:.1f} s" for seconds in (counts.first_accepted, counts.last_accepted))
    print_row(f"{options.runs:,}", f"{options.outage} s", failed_count, f"{counts.rejected:,}", *delays)


def measure_provider_limit(options: argparse.Namespace, algorithm: str) -> None:
    print_heading("Runs", "Provider's limit", "Failed", "Replies/s", "Of the limit", "Requests that got a 429")
    failed_count, counts = run_against_provider(options, f"{algorithm}/{options.limit}")
    rate = compute_limited_rate(counts)
    shares = rate / options.limit, counts.rejected / (counts.accepted + counts.rejected)
    limit = f"{options.limit}/s, {algorithm}"
    print_row(f"{options.runs:,}", limit, failed_count, f"{rate:.1f}", *(f"{share:.1%}" for share in shares))


def measure_fairness(options: argparse.Namespace) -> None:
    print_heading("Flood", "A run takes", "Another tenant's run is queued for: median", "Longest", "Flood still queued")
    delay_ms, probe_count, concurrency = 200, 9, 8
    with create_deployment(options.db, delay_ms=delay_ms) as deployment:
        workflow = deployment.write_agent()
        deployment.queue_runs(workflow, options.runs)
        delays_ms = []
        with deployment.start_server(workflow, "--concurrency", concurrency) as address:
            for n in range(probe_count):
                time.sleep(delay_ms / 1000 * (1 + n / probe_count))  # each arrives at another phase of the flood's runs
                run = call_api(address, "small", "/v1/runs?wait=60", {"workflow": "flow", "input": {"n": n}})
                events = call_api(address, "small", f"/v1/runs/{run['id']}/events")["events"]
                started = next(event for event in events if event["kind"] == "message_added")
                delay = datetime.fromisoformat(started["at"]) - datetime.fromisoformat(run["created"])
                delays_ms.append(delay.total_seconds() * 1000)
            queued_count = deployment.count_statuses()["queued"]
    cells = (f"{ms:.0f} ms" for ms in (delay_ms, statistics.median(delays_ms), max(delays_ms)))
    print_row(f"{options.runs:,}", *cells, f"{queued_count:,}")


def measure_shared_rate(options: argparse.Namespace) -> None:
    print_heading("Workers", "`rate`", "Runs", "Failed", "Requests/s in all")
    run_count = options.rate * options.rate_seconds
    with create_deployment(options.db, delay_ms=options.delay) as deployment:
        deployment.queue_runs(deployment.write_agent(rate=f"{options.rate}/s"), run_count)
        statuses = deployment.drain_queue(options.rate_workers, options.concurrency)
        rate = compute_limited_rate(control_mock(deployment.mock_port))
    print_row(options.rate_workers, f"{options.rate}/s", f"{run_count:,}", statuses["failed"], f"{rate:.1f}")


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def decide_approvals(cluster: str | None, count: int) -> tuple[float, int]:
    """Returns the server's CPU seconds, and the bytes of the store, for one run with `count` approvals."""
    tool = {"input": {"n": "integer"}, "approve": True, "http": {"url": "${{ env.MOCK_URL }}/ship"}}
    step = {"for_each": "input.items", "tool": "ship", "with": {"n": "${{ item }}"}}
    with create_deployment(cluster) as deployment:
        workflow = {"input": {"items": "integer[]"}, "tools": {"ship": tool}, "steps": {"each": step}}
        cpu_seconds = -get_children_cpu_seconds()
        with deployment.start_server(deployment.write_workflow(workflow)) as address:
            body = {"workflow": "flow", "id": "r", "input": {"items": list(range(count))}}
            call_api(address, "large", "/v1/runs", body)
            wait_for_status(address, "r", "waiting" if count else "succeeded")
            for n in range(count):
                call_api(address, "large", "/v1/runs/r/approve", {"path": f"each/{n}"})
                while control_mock(deployment.mock_port).accepted <= n:
                    time.sleep(0.001)
                time.sleep(0.01)  # for the run to be released, so that no two decisions share a resume
            wait_for_status(address, "r", "succeeded")
        return cpu_seconds + get_children_cpu_seconds(), deployment.measure_stored_bytes()


def measure_approvals(options: argparse.Namespace) -> None:
    print_heading("Open approvals", "Server's CPU", "Stored bytes")
    base_seconds, base_bytes = decide_approvals(options.db, 0)
    costs = []
    for count in options.approvals, 10 * options.approvals:
        cpu_seconds, stored_bytes = decide_approvals(options.db, count)
        costs.append((cpu_seconds - base_seconds, stored_bytes - base_bytes))
        print_row(f"{count:,}", f"{costs[-1][0]:.2f} s", f"{costs[-1][1]:,}")
    print_row("Ratio", *(f"{large / small:.1f}" for small, large in zip(*costs, strict=True)))


def measure_turns(options: argparse.Namespace) -> None:
    turns = 10

    def measure_once(program: Path, uses_worker: bool) -> float:
        with create_deployment(options.db, turns, program=program) as deployment:
            if not uses_worker:
                seconds = deployment.run_batch(WORKFLOW, options.runs, "--concurrency", options.concurrency)
                return int(options.runs) * turns / seconds
            deployment.queue_runs(WORKFLOW, options.runs)
            if deployment.drain_queue(1, options.concurrency)["failed"]:
                raise SystemExit("a run has failed")
            counts = control_mock(deployment.mock_port)
            return counts.accepted / counts.last_accepted

    programs = [AGENT, *([options.baseline.resolve() / AGENT.name] if options.baseline else [])]
    print_heading("Through", "Turns/s", *(["Baseline"] if options.baseline else []))
    for name, uses_worker in ("`run --each`", False), ("`worker`", True):
        trials = [[measure_once(program, uses_worker) for program in programs] for _ in range(options.times)]
        print_row(name, *(f"{statistics.median(rates):,.0f}" for rates in zip(*trials, strict=True)))


def sample_health_latency(address: str, is_done: Callable[[], bool]) -> list[float]:
    latencies_ms: list[float] = []
    while not (latencies_ms and is_done()):
        start = time.perf_counter()
        call_api(address, "", "/health")
        latencies_ms.append((time.perf_counter() - start) * 1000)
        time.sleep(0.005)
    return latencies_ms


def measure_health(options: argparse.Namespace) -> None:
    print_heading(f"Beside a `for_each` of {options.items:,} items", "Takes", "/health: median", "Longest")
    step = {"for_each": "input.items", "result": "${{ item }}"}
    with create_deployment(options.db) as deployment, ThreadPoolExecutor(1) as pool:
        workflow = deployment.write_workflow({"input": {"items": "any[]"}, "steps": {"each": step}})
        items = [{"n": n, "name": f"item {n}"} for n in range(options.items)]
        body = json.dumps({"workflow": "flow", "id": "r", "input": {"items": items}}).encode()
        with deployment.start_server(workflow) as address:

            def send_request(path: str, request_body: bytes | None = None) -> None:
                """Does not parse the response, which would block the sampling thread."""
                with closing(http.client.HTTPConnection(address)) as connection:
                    headers = {"Authorization": "Bearer large", "Accept": "application/json"}
                    connection.request("POST" if request_body else "GET", path, request_body, headers)
                    response = connection.getresponse()
                    if response.status >= 300:
                        raise SystemExit(f"{path} answered {response.status}")
                    response.read()

            def execute_run() -> None:
                send_request("/v1/runs", body)
                while not (statuses := deployment.count_statuses())["succeeded"]:
                    if statuses["failed"]:
                        raise SystemExit("the run has failed")
                    time.sleep(0.1)

            def measure_phase[**P](name: str, work: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
                start = time.perf_counter()
                future = pool.submit(work, *args, **kwargs)
                latencies_ms = sample_health_latency(address, future.done)
                future.result()
                cells = (f"{ms:.1f} ms" for ms in (statistics.median(latencies_ms), max(latencies_ms)))
                print_row(name, f"{time.perf_counter() - start:.1f} s", *cells)

            measure_phase("starting and running it", execute_run)
            for suffix in "", "/steps", "/events":
                measure_phase(f"`GET /v1/runs/ID{suffix}`", send_request, "/v1/runs/r" + suffix)


SCENARIOS: dict[str, Callable[[argparse.Namespace], None]] = {
    "outage": measure_outage,
    "window": lambda options: measure_provider_limit(options, "window"),
    "bucket": lambda options: measure_provider_limit(options, "bucket"),
    "fairness": measure_fairness,
    "rate": measure_shared_rate,
    "approvals": measure_approvals,
    "turns": measure_turns,
    "health": measure_health,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, metavar="SCENARIO", help="by default, all")
    parser.add_argument("--db", default=os.environ.get("STEPWELL_TEST_POSTGRES"), help="a PostgreSQL cluster's URL")
    parser.add_argument("--baseline", type=Path, help="turns: the directory of another build's programs")
    for name, default, description in [
        ("runs", 10_000, "outage, window, bucket, fairness, turns: the number of runs"),
        ("workers", 1, "outage, window, bucket: the number of workers"),
        ("concurrency", 64, "of each worker"),
        ("delay", 50, "outage, window, bucket, rate: the milliseconds that a reply takes"),
        ("outage", 60, "outage: its seconds"),
        ("limit", 20, "window, bucket: the requests a second that the provider accepts"),
        ("rate", 50, "rate: the configured requests a second"),
        ("rate-workers", 4, "rate: the number of workers"),
        ("rate-seconds", 40, "rate: the seconds that its runs should take"),
        ("approvals", 200, "approvals: the smaller size"),
        ("times", 3, "turns: the median of so many is shown"),
        ("items", 300_000, "health: the items of the `for_each`"),
    ]:
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"{description} ({default:,})")
    options = parser.parse_args()
    print("On", "PostgreSQL" if options.db else "SQLite")
    for name in options.scenarios or SCENARIOS:
        SCENARIOS[name](options)


if __name__ == "__main__":
    main()
