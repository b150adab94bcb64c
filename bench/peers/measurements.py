"""The measurements, which are the same for every engine."""

import os
import sys
import time
from dataclasses import dataclass

import probes
from drivers import TIMEOUT_SECONDS, Driver, Program
from engines import Engine
from harness import start_mock
from stores import Store, create_store

TURNS = 10


@dataclass
class Sizes:
    seconds: float = 5
    concurrency: int = 64
    long_run: int = 200
    in_flight: int = 1000
    starts: int = 3


# `in_flight` is large enough to reach the usual limit of a connection pool.
QUICK = Sizes(seconds=0.1, concurrency=4, long_run=20, in_flight=150, starts=2)


@dataclass
class Speed:
    turns_per_second: float
    cpu_us: float
    alone_ms: float
    syncs_alone: float | None
    syncs_concurrent: float | None


@dataclass
class Measurements:
    engine: Engine
    speed: Speed
    start_ms: float
    store_bytes: int
    crash: str | None
    mib: float | None


def run_checked_batch(driver: Driver, run_count: int, concurrency: int, turns: int = TURNS) -> float:
    """Returns the duration of a batch in seconds. Exits unless every run made `turns` turns."""
    turn_count, seconds = driver.run_batch(run_count, concurrency)
    if turn_count != run_count * turns:
        raise SystemExit(f"{run_count} runs of {turns} turns made {turn_count} turns")
    return seconds


@dataclass
class BatchSizer:
    """Sizes each batch by the throughput of the previous one."""

    driver: Driver
    concurrency: int
    runs_per_second: float = 0

    def run_batch(self, seconds: float) -> int:
        """Runs a batch of about `seconds`, and returns its turn count."""
        run_count = max(1, round(self.runs_per_second * seconds / self.concurrency)) * self.concurrency
        self.runs_per_second = run_count / run_checked_batch(self.driver, run_count, self.concurrency)
        return run_count * TURNS

    def warm_up(self, seconds: float) -> int:
        deadline, turns = time.monotonic() + seconds, self.run_batch(0)
        while time.monotonic() < deadline:
            turns += self.run_batch(seconds / 3)
        return turns


def measure_speed(engine: Engine, sizes: Sizes) -> Speed:
    with create_store(engine.postgres) as store, start_mock(TURNS) as port, engine.start(store, port) as driver:

        def list_pids() -> list[int]:
            return driver.list_pids() + store.list_server_pids()

        run_checked_batch(driver, 1, 1)
        concurrent_sizer, serial_sizer = BatchSizer(driver, sizes.concurrency), BatchSizer(driver, 1)
        warm_up_seconds = sizes.seconds if engine.jit else sizes.seconds / 5
        syncs_concurrent = probes.count_syncs_per_turn(list_pids(), lambda: concurrent_sizer.warm_up(warm_up_seconds))
        os.sync()  # dirty pages of earlier measurements must not slow this one
        before = probes.read_cpu_seconds(list_pids())
        turns = concurrent_sizer.run_batch(sizes.seconds)
        cpu_us = (probes.read_cpu_seconds(list_pids()) - before) / turns * 1e6

        serial_sizer.warm_up(sizes.seconds / 20)
        serial_sizer.run_batch(sizes.seconds / 2.5)
        alone_ms = 1000 / (serial_sizer.runs_per_second * TURNS)
        syncs_alone = probes.count_syncs_per_turn(list_pids(), lambda: serial_sizer.run_batch(sizes.seconds / 10))
        return Speed(concurrent_sizer.runs_per_second * TURNS, cpu_us, alone_ms, syncs_alone, syncs_concurrent)


def measure_start_ms(engine: Engine, store: Store) -> float:
    with start_mock(1) as port, engine.start(store, port) as driver:
        return 1000 * run_checked_batch(driver, 1, 1, turns=1)


def measure_store_growth(engine: Engine, store: Store, turns: int) -> int:
    with start_mock(turns) as port, engine.start(store, port) as driver:
        driver.wait_until_up()
        before = store.get_size()
        run_checked_batch(driver, 1, 1, turns)
        return store.get_size() - before


def run_crash_test(engine: Engine, store: Store) -> str:
    """The run calls its tool once, so one line in the ledger is right."""
    ledger = store.directory / "ledger.txt"
    env = {"BENCH_LEDGER": str(ledger), "BENCH_EFFECT": "once"}
    with start_mock(2) as port:
        with engine.start(store, port, **env) as driver:
            driver.crash_in_tool()
        with engine.start(store, port, **env) as driver:
            outcome = driver.resume()
    return f"{len(ledger.read_text().splitlines())}, {outcome}"


def measure_in_flight_mib(engine: Engine, store: Store, run_count: int) -> float | None:
    """The model holds every request until the peak has been read. None if the engine does not send that many."""
    with start_mock(TURNS, 2000 * TIMEOUT_SECONDS) as port, engine.start(store, port) as driver:
        driver.start_batch(run_count, run_count, "held")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while probes.count_connections(port) < run_count:
            if time.monotonic() > deadline or driver.processes[-1].poll() is not None:
                print(driver.make_error(f"did not have {run_count} runs in flight"), file=sys.stderr)
                return None
            time.sleep(0.2)
        time.sleep(0.2)  # for the last connection to get its request
        # PostgreSQL's processes share most of their memory, which Pss counts once.
        server_mib = probes.read_mib(store.list_server_pids(), "smaps_rollup", "Pss")
        return probes.read_mib(driver.list_pids(), "status", "VmHWM") + server_mib


def measure_whole_run_mib(engine: Engine, run_count: int, sizes: Sizes) -> float:
    """Stepwell's peak when that many runs make all their turns together."""
    delay_ms = round(sizes.seconds * 1000 / TURNS)
    with (
        create_store(engine.postgres) as store,
        start_mock(TURNS, delay_ms) as port,
        engine.start(store, port) as driver,
    ):
        assert isinstance(driver, Program)
        run_checked_batch(driver, run_count, run_count)
        return driver.peak_mib


def measure_engine(engine: Engine, sizes: Sizes) -> Measurements:
    speed = measure_speed(engine, sizes)
    # A tool that declares itself idempotent asks to be run again.
    has_crash_test = engine.kind in ("stepwell", "durable") and "BENCH_EFFECT" not in engine.env
    with create_store(engine.postgres) as store:
        return Measurements(
            engine,
            speed,
            min(measure_start_ms(engine, store) for _ in range(sizes.starts)),
            measure_store_growth(engine, store, sizes.long_run),
            run_crash_test(engine, store) if has_crash_test else None,
            measure_in_flight_mib(engine, store, sizes.in_flight),
        )
