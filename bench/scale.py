"""Each kind of work at one size and at ten times that size, through the command line; then large stores.

Name parts to run only those: sizes, batch, waiting, resume.
"""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import (
    AGENT,
    WORKFLOW,
    Argument,
    Timing,
    make_mock_env,
    make_temp_directory,
    measure_median,
    print_heading,
    print_row,
    start_mock,
    time_process,
    write_rows,
)

type Workflow = dict[str, Any]
NUMBERED_INPUT: Workflow = {"input": {"n": "integer"}}


def make_twice_step(number: str) -> Workflow:
    return {"tool": "twice", "with": {"page": "${{ " + number + " }}"}}


def make_for_each(size: int) -> Workflow:
    return {"input": {"all": {"type": "integer[]", "default": list(range(size))}}} | {
        "steps": {"each": {"for_each": "input.all"} | make_twice_step("item")}
    }


def make_repeat(size: int) -> Workflow:
    return {"steps": {"loop": {"repeat": {"max": size}} | make_twice_step("round")}}


def make_parallel_steps(size: int) -> Workflow:
    return {"steps": {f"s{n}": make_twice_step(str(n)) for n in range(size)}}


def make_step_chain(size: int) -> Workflow:
    return {"steps": {f"s{n}": make_twice_step(f"steps.s{n - 1} % 9" if n else "1") for n in range(size)}}


def make_questions(size: int) -> Workflow:
    return make_for_each(size) | {"steps": {"each": {"for_each": "input.all", "ask": "Is ${{ item }} right?"}}}


def make_timers(size: int) -> Workflow:
    return make_for_each(size) | {"steps": {"each": {"for_each": "input.all", "sleep": "1h"}}}


def make_large_result(size: int) -> Workflow:
    return {"steps": {"text": {"tool": "fill", "with": {"bytes": size}}}}


def write_workflow(directory: Path, workflow: Workflow) -> list[Argument]:
    (directory / "flow.json").write_text(json.dumps(workflow))
    return [AGENT, "run", "flow.json"]


def time_workflow(workflow: Workflow, exit_code: int) -> Timing:
    with make_temp_directory() as directory:
        return time_process(write_workflow(directory, workflow), directory, exit_code=exit_code)


def time_conversation(turns: int) -> Timing:
    with make_temp_directory() as directory, start_mock(turns) as port:
        return time_process([AGENT, "run", WORKFLOW, "--set", "n=0"], directory, make_mock_env(port))


def format_timing(timing: Timing) -> str:
    time = f"{timing.seconds:.1f} s" if timing.seconds >= 1 else f"{timing.seconds * 1e3:.0f} ms"
    return f"{time}, {timing.peak_mib:.0f} MiB"


def format_median[**P](measure: Callable[P, Timing], *args: P.args, **kwargs: P.kwargs) -> str:
    return format_timing(measure_median(3, measure, *args, **kwargs))


def measure_sizes() -> None:
    print_heading("Work", "Size", "At that size", "At ten times")
    kinds: list[tuple[str, Callable[[int], Workflow], int, int]] = [
        ("`for_each` items", make_for_each, 10_000, 0),
        ("`repeat` rounds", make_repeat, 1000, 0),
        ("steps side by side", make_parallel_steps, 1000, 0),
        ("steps in a chain", make_step_chain, 1000, 0),
        ("open questions", make_questions, 1000, 3),
        ("timers", make_timers, 1000, 3),
        ("bytes in a result", make_large_result, 1_000_000, 0),
    ]
    for name, make_workflow, size, exit_code in kinds:
        workflows = make_workflow(size), make_workflow(10 * size)
        print_row(name, f"{size:,}", *(format_median(time_workflow, each, exit_code) for each in workflows))
    print_row("turns in a conversation", 100, *(format_median(time_conversation, turns) for turns in (100, 1000)))


def make_batch_arguments(directory: Path, count: int, name: str) -> list[Argument]:
    return ["--each", write_rows(directory / "rows", count), "--id", name, "--concurrency", 64]


def measure_batch() -> None:
    print_heading("Command", "100,000 runs", "1,000,000 runs")
    table: dict[str, list[str]] = {}
    for count in (100_000, 1_000_000):
        with make_temp_directory() as directory:
            command = write_workflow(directory, NUMBERED_INPUT | {"steps": {"a": make_twice_step("input.n")}})
            command += make_batch_arguments(directory, count, "b")
            timings = {"`run --each`": time_process(command, directory)}
            with timings["`run --each`"].output.open() as lines:
                first = json.loads(next(lines))["id"]
            for query in ("list", "list --status failed", "show ID", "history ID", "resume --all", "stats", "audit"):
                timings[f"`{query}`"] = time_process([AGENT, *query.replace("ID", first).split()], directory)
            timings["`prune`"] = time_process([AGENT, "prune", "--older-than", "0s"], directory)
        for name, timing in timings.items():
            table.setdefault(name, []).append(format_timing(timing))
    for name, cells in table.items():
        print_row(name, *cells)


def measure_waiting() -> None:
    print_heading("Runs waiting in the store", "Turns/s", "`list`")
    for count in (0, 100_000):
        with make_temp_directory() as directory, start_mock() as port:
            command = write_workflow(directory, NUMBERED_INPUT | {"steps": {"a": {"ask": "Well?"}}})
            time_process(command + make_batch_arguments(directory, count, "w"), directory, exit_code=3 if count else 0)
            command = [AGENT, "embedded", WORKFLOW, "stepwell.db", 4000, 64]
            seconds = measure_median(3, time_process, command, directory, make_mock_env(port)).seconds
            print_row(f"{count:,}", f"{40_000 / seconds:,.0f}", format_median(time_process, [AGENT, "list"], directory))


def measure_resume() -> None:
    """The run's last item waits for approval, so every resume folds the whole journal and enters every item."""
    print_heading("Events in the run", "`resume` to the end", "`show`", "`history`")
    for size in (3334, 33_334):
        with make_temp_directory() as directory:
            workflow = make_for_each(size) | {"tools": {"twice": {"approve": f"args.page == {size - 1}"}}}
            time_process([*write_workflow(directory, workflow), "--id", "r"], directory, exit_code=3)
            time_process([AGENT, "approve", "r", f"each/{size - 1}"], directory)
            event_count = len(time_process([AGENT, "show", "r", "--events"], directory).output.read_text().splitlines())

            def time_on_copy(command: str, directory: Path = directory) -> Timing:
                copy = shutil.copy(directory / "stepwell.db", directory / "copy")
                return time_process([AGENT, command, "r", "--db", copy], directory)

            cells = (format_median(time_on_copy, command) for command in ("resume", "show", "history"))
            print_row(f"{event_count:,}", *cells)


if __name__ == "__main__":
    parts = {"sizes": measure_sizes, "resume": measure_resume, "waiting": measure_waiting, "batch": measure_batch}
    for name, measure_part in parts.items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            measure_part()
