"""Workers on PostgreSQL: the throughput of one, and how it scales with their number.

    scripts/with-postgres python3 bench/workers.py
    python3 bench/workers.py --db postgresql://…

Each measurement queues its runs in a schema of its own, starts the workers, and lasts from then until the last run has
ended. A run is a 10-turn agent with a 1 KB in-process tool. It needs psql.
"""

import argparse
import os
import resource
import secrets
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from harness import (
    AGENT,
    WORKFLOW,
    make_mock_env,
    make_temp_directory,
    print_heading,
    print_row,
    start_mock,
    time_process,
    write_rows,
)

TURNS = 10


@dataclass
class Measurements:
    turns_per_second: float
    cpu_us_per_turn: float  # of the workers
    bytes_per_turn: float  # of tables and indexes


def run_sql(url: str, statement: str) -> str:
    return subprocess.check_output(["psql", "-XAtq", "-c", statement, url], text=True).strip()


@contextmanager
def create_empty_store(cluster: str) -> Iterator[str]:
    schema = "bench_" + secrets.token_hex(6)
    run_sql(cluster, f"CREATE SCHEMA {schema}")
    try:
        yield f"{cluster}{'&' if '?' in cluster else '?'}options=-csearch_path%3D{schema}"
    finally:
        run_sql(cluster, f"SET client_min_messages = error; DROP SCHEMA {schema} CASCADE")


def wait_for_runs(db: str, workers: list[subprocess.Popen[bytes]]) -> None:
    while run_sql(db, "SELECT EXISTS (SELECT FROM runs WHERE status IN ('queued', 'running', 'interrupted'))") == "t":
        if any(worker.poll() is not None for worker in workers):
            raise SystemExit("a worker has ended")
        time.sleep(1)


def stop_workers(workers: list[subprocess.Popen[bytes]]) -> float:
    """Terminates `workers`, and returns the CPU seconds that they used."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for worker in workers:
        worker.terminate()
        worker.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_workers(
    cluster: str, run_count: int, worker_count: int, concurrency: int, delay_ms: int = 0, effect: str = "none"
) -> Measurements:
    with (
        make_temp_directory() as directory,
        create_empty_store(cluster) as db,
        start_mock(TURNS, delay_ms) as port,
        ExitStack() as stack,
    ):
        env = {**os.environ, **make_mock_env(port), "STEPWELL_DB": db, "BENCH_EFFECT": effect}
        rows = write_rows(directory / "rows.jsonl", run_count)
        time_process(
            [AGENT, "run", WORKFLOW, "--each", rows, "--id", "b", "--concurrency", 256, "--detach"], directory, env
        )

        processes: list[subprocess.Popen[bytes]] = []
        stack.callback(stop_workers, processes)
        start = time.time()
        arguments = [str(AGENT), "worker", "--concurrency", str(concurrency)]
        processes += [subprocess.Popen(arguments, env=env, stderr=subprocess.DEVNULL) for _ in range(worker_count)]
        wait_for_runs(db, processes)
        cpu_seconds = stop_workers(processes)

        turns = int(run_sql(db, "SELECT count(*) FROM events WHERE kind = 'model_replied'"))
        if turns != run_count * TURNS or run_sql(db, "SELECT count(*) FROM runs WHERE status = 'succeeded'") != str(
            run_count
        ):
            raise SystemExit(f"not every run succeeded in {TURNS} turns")
        seconds = int(run_sql(db, "SELECT max(updated_at) FROM runs")) / 1000 - start
        size = int(run_sql(db, "SELECT pg_total_relation_size('events') + pg_total_relation_size('runs')"))
        return Measurements(turns / seconds, cpu_seconds / turns * 1e6, size / turns)


def select_median(trials: list[Measurements]) -> Measurements:
    middle = statistics.median_low(trial.turns_per_second for trial in trials)
    return next(trial for trial in trials if trial.turns_per_second == middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--db", default=os.environ.get("STEPWELL_TEST_POSTGRES"), help="the cluster's URL")
    parser.add_argument("--runs", type=int, default=5000, help="for one worker and a model that answers at once")
    parser.add_argument("--concurrency", type=int, default=50, help="of each worker, with the 200 ms model")
    parser.add_argument("--rounds", type=int, default=8, help="runs for each slot, with the 200 ms model")
    parser.add_argument("--times", type=int, default=3, help="the median of so many is shown")
    options = parser.parse_args()
    if not options.db:
        parser.error("give --db, or run this under scripts/with-postgres")
    times = range(options.times)

    print_heading(
        "One worker, concurrency", "Tool's effect", "Turns/s", "Worker's CPU, µs a turn", "Stored bytes a turn"
    )
    for concurrency, effect in (64, "none"), (256, "none"), (256, "once"):
        one = select_median([measure_workers(options.db, options.runs, 1, concurrency, effect=effect) for _ in times])
        print_row(
            concurrency, effect, *(f"{x:,.0f}" for x in (one.turns_per_second, one.cpu_us_per_turn, one.bytes_per_turn))
        )

    print_heading(f"Workers of concurrency {options.concurrency}, 200 ms model", "Turns/s", "Against one")
    rates: list[float] = []
    for workers in 1, 2, 4:
        run_count = workers * options.concurrency * options.rounds
        many = select_median(
            [measure_workers(options.db, run_count, workers, options.concurrency, delay_ms=200) for _ in times]
        )
        rates.append(many.turns_per_second)
        print_row(workers, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}")


if __name__ == "__main__":
    main()
