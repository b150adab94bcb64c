"""Drivers that execute batches of runs. A peer stays up between batches; Stepwell and the floor restart for each."""

import json
import os
import platform
import random
import secrets
import select
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness import AGENT, BIN, WORKFLOW, Argument, make_mock_env, time_process, write_rows
from install import NO_TELEMETRY, NODE
from stores import Store

TIMEOUT_SECONDS = 60


class Driver(ABC):
    def __init__(self, store: Store, port: int, env: dict[str, str]) -> None:
        self.store = store
        self.port = port
        self.env = {**make_mock_env(port), **env}
        self.processes: list[subprocess.Popen[str]] = []
        self.log = store.directory / "log"

    def spawn(self, arguments: Sequence[Argument]) -> subprocess.Popen[str]:
        # No key, proxy or endpoint of the user's reaches an engine.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.store.directory), **NO_TELEMETRY, **self.env}
        pipe = subprocess.PIPE
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*map(str, arguments)],
                cwd=self.store.directory,
                env=env,
                stdin=pipe,
                stdout=pipe,
                stderr=log,
                text=True,
            )
        self.processes.append(process)
        return process

    def list_pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def make_error(self, reason: str) -> SystemExit:
        return SystemExit(f"The engine {reason}:\n{self.log.read_text()[-3000:]}")

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.communicate()

    def crash_in_tool(self) -> None:
        self.start_batch(1, 1, "crash")
        if self.processes[-1].wait(TIMEOUT_SECONDS) != -signal.SIGKILL:
            raise self.make_error("was not killed in its tool")

    @abstractmethod
    def wait_until_up(self) -> None: ...

    @abstractmethod
    def start_batch(self, run_count: int, concurrency: int, name: str) -> None:
        """Starts a batch, and does not wait for it."""

    @abstractmethod
    def run_batch(self, run_count: int, concurrency: int) -> tuple[int, float]:
        """Runs a batch, and returns its turn count and duration in seconds."""

    @abstractmethod
    def resume(self) -> str:
        """Resumes the run of `crash_in_tool`, and returns its outcome."""


class Peer(Driver):
    def __init__(self, arguments: Sequence[Argument], store: Store, port: int, env: dict[str, str]) -> None:
        super().__init__(store, port, {"STORE": store.get_address(), **env})
        self.start_server()
        self.process = self.spawn(arguments)

    def start_server(self) -> None:
        pass

    def wait_until_up(self) -> None:
        self.run_batch(0, 1)

    def start_batch(self, run_count: int, concurrency: int, name: str) -> None:
        print(name, run_count, concurrency, file=self.process.stdin, flush=True)

    def read_turn_count(self) -> int:
        assert self.process.stdout
        is_readable = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]
        line = self.process.stdout.readline() if is_readable else ""
        if not line.startswith("turns "):
            raise self.make_error(f"did not finish its runs ({line!r})")
        return int(line.split()[1])

    def run_batch(self, run_count: int, concurrency: int) -> tuple[int, float]:
        start = time.perf_counter()
        self.start_batch(run_count, concurrency, secrets.token_hex(4))
        return self.read_turn_count(), time.perf_counter() - start

    def resume(self) -> str:
        self.start_batch(1, 1, "crash")
        self.read_turn_count()
        return "succeeded"


def find_free_addresses(count: int) -> list[str]:
    """The ports are below the ephemeral range, so that no connection takes one during a restart."""
    ports: set[int] = set()
    while len(ports) < count:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.randrange(12000, 20000)))
            ports.add(probe.getsockname()[1])
    return [f"127.0.0.1:{port}" for port in ports]


class Restate(Peer):
    def start_server(self) -> None:
        # The store holds the addresses, so a restart has to keep them.
        address_file = self.store.directory / "addresses"
        if not address_file.exists():
            address_file.write_text(" ".join(find_free_addresses(4)))
        node, admin, ingress, service = address_file.read_text().split()
        self.env |= {
            "SERVICE_ADDRESS": service,
            "RESTATE_ADMIN__BIND_ADDRESS": admin,
            "RESTATE_INGRESS__BIND_ADDRESS": ingress,
            "RESTATE_LOG_FILTER": "off",
            "RESTATE_LOGGING": "ERROR",
        }
        package = "restate-server-linux-" + ("x64" if platform.machine() == "x86_64" else "arm64")
        server = NODE / "node_modules" / "@restatedev" / package / "bin" / "restate-server"
        loopback = ["--listen-mode=tcp", "--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1", f"--bind-address={node}"]
        self.spawn([server, "--no-logo", "--default-num-partitions=1", *loopback])


class Program(Driver):
    @abstractmethod
    def make_command(self, run_count: int, concurrency: int, name: str) -> list[Argument]: ...

    def read_turn_count(self, output: Path) -> int:
        return int(output.read_text())

    def wait_until_up(self) -> None:
        pass

    def start_batch(self, run_count: int, concurrency: int, name: str) -> None:
        self.spawn(self.make_command(run_count, concurrency, name))

    def run_batch(self, run_count: int, concurrency: int) -> tuple[int, float]:
        timing = time_process(
            self.make_command(run_count, concurrency, secrets.token_hex(4)), self.store.directory, self.env
        )
        self.peak_mib = timing.peak_mib
        return self.read_turn_count(timing.output), timing.seconds

    def resume(self) -> str:
        # On PostgreSQL, the dead process owns the run until its lease ends.
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (run := self.get_crashed_run())["status"] in ("running", "interrupted"):
            if time.monotonic() > deadline:
                raise self.make_error("did not resume")
            if self.spawn([AGENT, "resume", run["id"], "--db", self.store.get_address()]).wait() == 4:
                time.sleep(0.5)
        return "in doubt" if '"in_doubt"' in json.dumps(run["waiting"]) else str(run["status"])

    def get_crashed_run(self) -> dict[str, str]:
        listing = time_process(
            [AGENT, "list", "--last", 1, "--json", "--db", self.store.get_address()], self.store.directory
        )
        return dict(json.loads(listing.output.read_text())[0])


class Floor(Program):
    def make_command(self, run_count: int, concurrency: int, name: str) -> list[Argument]:
        return [BIN / "bench_floor", self.port, f"{name}.db", run_count, concurrency]


class Embedded(Program):
    def make_command(self, run_count: int, concurrency: int, name: str) -> list[Argument]:
        return [AGENT, "embedded", WORKFLOW, self.store.get_address(), run_count, concurrency]


class Each(Program):
    def make_command(self, run_count: int, concurrency: int, name: str) -> list[Argument]:
        rows = write_rows(self.store.directory / "rows.jsonl", run_count)
        options: list[Argument] = ["--id", name, "--concurrency", concurrency, "--db", self.store.get_address()]
        return [AGENT, "run", WORKFLOW, "--each", rows, *options]

    def read_turn_count(self, output: Path) -> int:
        return sum(json.loads(line)["usage"]["turns"] for line in output.read_text().splitlines())
