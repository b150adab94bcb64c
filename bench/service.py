"""`serve`: runs started over HTTP against runs started in process, and reading from a large store."""

import argparse
import http.client
import json
import os
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from harness import (
    AGENT,
    BIN,
    WORKFLOW,
    Timing,
    make_mock_env,
    make_temp_directory,
    measure_median,
    print_heading,
    print_row,
    start_mock,
    time_process,
)

CONCURRENCY = 64
BARE_WORKFLOW = "name: bare\ninput: {n: integer}\nsteps: {total: {result: '${{ input.n }}'}}\n"
TOKENS = [
    {"token": "operator", "user": "operator", "operator": True},
    *({"token": name, "user": name, "tenant": name} for name in ("large", "small")),
]


@contextmanager
def start_server(directory: Path, workflow: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Serves the store in `directory`, and yields the URL."""
    (directory / "tokens.json").write_text(json.dumps(TOKENS))
    arguments = [str(AGENT), "serve", str(workflow), "--port", "0", "--tokens", "tokens.json", "--rate", "10000000"]
    arguments += ["--log-format", "json", "--log-level", "error"]
    with subprocess.Popen(
        arguments, cwd=directory, env={**os.environ, **env}, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def start_runs(url: str, token: str, workflow: Path, run_count: int, directory: Path) -> Timing:
    return time_process([BIN / "bench_service", url, token, workflow.stem, run_count, CONCURRENCY], directory)


def compare_rates(name: str, workflow: Path, run_count: int, env: Mapping[str, str]) -> None:
    def time_in_process() -> Timing:
        with make_temp_directory() as directory:
            return time_process([AGENT, "embedded", workflow, "stepwell.db", run_count, CONCURRENCY], directory, env)

    def time_over_http() -> Timing:
        with make_temp_directory() as directory, start_server(directory, workflow, env) as url:
            return start_runs(url, "large", workflow, run_count, directory)

    direct, served = (run_count / measure_median(3, measure).seconds for measure in (time_in_process, time_over_http))
    print_row(name, f"{direct:,.0f}", f"{served:,.0f}", f"{served / direct:.0%}")


def multiply_last_run(store: Path, total_count: int) -> None:
    """Copies the last run and its journal until there are `total_count` runs, which is far faster than running them."""
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        last = db.execute("SELECT max(key) FROM runs").fetchone()[0]
        columns = "workflow, tenant, definition, fingerprint, status, created_at, updated_at"
        db.execute(
            "WITH RECURSIVE copies(n) AS (SELECT :last + 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :total) "
            f"INSERT INTO runs (key, id, {columns}) SELECT n, tenant || '/' || lower(hex(randomblob(8))), {columns} "
            "FROM copies, runs WHERE key = :last",
            {"last": last, "total": total_count},
        )
        db.execute(
            "INSERT INTO events SELECT key, seq, checksum, at, kind, path, role, data, text "
            "FROM runs CROSS JOIN events WHERE key > :last AND run = :last",
            {"last": last},
        )


def time_reads(url: str, name: str, token: str, paths: list[str]) -> None:
    times = []
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        for path in paths:
            start = time.perf_counter()
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}", "Accept": "application/json"})
            response = connection.getresponse()
            body = response.read()
            times.append(1000 * (time.perf_counter() - start))
            if response.status != 200:
                raise SystemExit(f"{path}: {body!r}")
    print_row(name, f"{statistics.median(times):.1f}", f"{max(times):.1f}")


def read_large_store(workflow: Path, total_count: int) -> None:
    with make_temp_directory() as directory:
        store = directory / "stepwell.db"
        with start_server(directory, workflow, {}) as url:
            start_runs(url, "small", workflow, 60, directory)
            start_runs(url, "large", workflow, 1, directory)
        multiply_last_run(store, total_count)
        with closing(sqlite3.connect(store)) as db:
            keys = range(61, total_count, max(total_count // 50, 1))
            ids = [db.execute("SELECT substr(id, 7) FROM runs WHERE key = ?", [key]).fetchone()[0] for key in keys]

        print_heading(f"In a store of {total_count:,} runs", "Median ms", "Slowest ms")
        with start_server(directory, workflow, {}) as url:
            for name, token, path in [
                ("list 50, of all tenants", "operator", ""),
                ("list 50, of the tenant with nearly all", "large", ""),
                ("list 50, of a tenant with only the oldest", "small", ""),
                ("list by a status that none has", "large", "?status=failed"),
                ("list by workflow and status", "large", "?workflow=bare&status=succeeded"),
                ("list by a prefix", "large", "?prefix={id:.4}"),
                ("list a page at any depth", "large", "?before={id}"),
                ("open a run", "large", "/{id}"),
                ("its events", "large", "/{id}/events"),
            ]:
                time_reads(url, name, token, [f"/v1/runs{path.format(id=each)}" for each in ids])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30_000, help="without a model; a tenth as many with one")
    parser.add_argument("--stored", type=int, default=1_000_000, help="runs in the large store, from 100")
    options = parser.parse_args()
    with make_temp_directory() as directory, start_mock() as port:
        bare = directory / "bare.yaml"
        bare.write_text(BARE_WORKFLOW)
        print_heading(f"Runs a second, {CONCURRENCY} at a time", "In process", "Over HTTP", "Share")
        compare_rates("one step, no model", bare, options.runs, {})
        compare_rates("an agent of 10 turns", WORKFLOW, max(options.runs // 10, 1), make_mock_env(port))
        read_large_store(bare, options.stored)


if __name__ == "__main__":
    main()
