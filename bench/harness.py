"""What the benchmarks share: the programs, the mock model, and timing a process."""

import http.client
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCH_DIRECTORY = Path(__file__).resolve().parent
BIN = Path(os.environ.get("STEPWELL_BIN", BENCH_DIRECTORY.parent / "build" / "bin")).resolve()
AGENT = BIN / "bench_agent"
WORKFLOW = BENCH_DIRECTORY / "agent.yaml"

type Argument = str | int | Path

# Each request in flight holds a connection, in the mock too.
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: Path


@contextmanager
def make_temp_directory() -> Iterator[Path]:
    """Yields a directory under TMPDIR, whose disk is the one being measured."""
    with tempfile.TemporaryDirectory(prefix="stepwell-bench-") as directory:
        yield Path(directory)


@contextmanager
def start_mock(turns: int = 10, delay_ms: int = 0, certificate: Path | None = None) -> Iterator[int]:
    """Runs the mock model, and yields its port."""
    arguments = [BIN / "bench_mock", turns, delay_ms, *([certificate] if certificate else [])]
    with subprocess.Popen([str(word) for word in arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield int(process.stdout.readline())
        finally:
            process.kill()


@dataclass
class MockCounts:
    accepted: int
    rejected: int
    first_accepted: float  # seconds after the first request
    last_accepted: float


def control_mock(port: int, command: str = "counts") -> MockCounts:
    """Sends the mock a `command` that mock.cpp lists, such as `outage/60`."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", f"/control/{command}")
        return MockCounts(**json.load(connection.getresponse()))


def make_mock_env(port: int) -> dict[str, str]:
    return {"MOCK_URL": f"http://127.0.0.1:{port}/v1"}


def time_process(
    arguments: Sequence[Argument], directory: Path, env: Mapping[str, str] | None = None, exit_code: int = 0
) -> Timing:
    """Runs `arguments` in `directory` to completion. Exits unless the process returns `exit_code`."""
    output, errors, peak = directory / "stdout", directory / "stderr", directory / "peak"
    # A child of this interpreter would count the interpreter's memory as its own.
    command = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak}", *map(str, arguments)]
    with output.open("wb") as out, errors.open("wb") as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, env={**os.environ, **(env or {})}, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        raise SystemExit(
            f"{' '.join(map(str, arguments))} exited with {process.returncode}:\n{errors.read_text()[-2000:]}"
        )
    return Timing(seconds, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024, output)


def measure_median[**P](repetitions: int, measure: Callable[P, Timing], *args: P.args, **kwargs: P.kwargs) -> Timing:
    """Calls `measure` `repetitions` times, and returns the timing with the median wall time."""
    timings = [measure(*args, **kwargs) for _ in range(repetitions)]
    median_seconds = statistics.median_low(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == median_seconds)


def write_rows(file: Path, count: int) -> Path:
    """Writes `count` rows for `run --each` of the form {"n": N}."""
    with file.open("w") as rows:
        rows.writelines(f'{{"n":{n}}}\n' for n in range(count))
    return file


def print_row(*cells: object) -> None:
    """Prints a line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
