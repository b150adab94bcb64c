"""What the Python peers share: the tool, and the batch request protocol (see ../README.md)."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable

MOCK_URL = os.environ["MOCK_URL"]
STORE = os.environ["STORE"]
LEDGER = os.environ.get("BENCH_LEDGER")
PROMPT = "Read every page."

Run = Callable[[str], Awaitable[int]]


def read_page(page: int) -> str:
    if LEDGER:
        first = not os.path.exists(LEDGER)
        with open(LEDGER, "a") as ledger:
            ledger.write("paid\n")
        if first:
            signal.raise_signal(signal.SIGKILL)
    return (f"Page {page}." + " The tide comes in twice a day, and a little later each time." * 17)[:1024]


async def run_batch(run: Run, name: str, runs: int, concurrency: int) -> int:
    numbers = iter(range(runs))

    async def run_serially() -> int:
        return sum([await run(f"{name}-{number}") for number in numbers])

    return sum(await asyncio.gather(*(run_serially() for _ in range(concurrency))))


async def serve_batch_requests(run: Run) -> None:
    while request := await asyncio.to_thread(sys.stdin.readline):
        name, runs, concurrency = request.split()
        print("turns", await run_batch(run, name, int(runs), int(concurrency)), flush=True)
