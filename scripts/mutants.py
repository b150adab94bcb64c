#!/usr/bin/env python3
"""Mutation testing: applies one mutant at a time to a copy of the checkout, and expects a test to catch it.

It needs the packages that scripts/test installs. Any arguments are options for CMake.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent.parent
COPY = SOURCE / "build" / "mutants"
SKIP_EXIT_CODE = 77


class Mutant(NamedTuple):
    name: str
    file: str
    original: str
    replacement: str
    suite: str = "simulation"
    test: str = "no seed*"


MUTANTS = [
    Mutant(
        "no flush before an effect",
        "engine/calls/attempt_runner.cpp",
        "  co_await run_.get_journal().flush();\n  co_return Outcome();",
        "  co_return Outcome();",
    ),
    Mutant(
        "a once effect is retried",
        "engine/calls/attempt_runner.cpp",
        "call_.tool.effect == Effect::idempotent && ",
        "",
    ),
    Mutant(
        "the key comes from the provider's call id",
        "engine/calls/tool_call.cpp",
        "uid, path})",
        "uid, get_state().request ? get_state().request->name + get_state().request->id.substr(0, 4) : path})",
    ),
    Mutant(
        "a new key for each attempt",
        "engine/calls/attempt_runner.cpp",
        "  intent.deadline = ",
        "  intent.idempotency_key += std::to_string(call_.get_state().intent_count);\n  intent.deadline = ",
    ),
    Mutant(
        "reconcile's early no is believed",
        "engine/calls/in_doubt_resolver.cpp",
        "is_early = call_.run.now() < deadline;",
        "is_early = false;",
        "engine",
        "reconcile is asked*",
    ),
    Mutant(
        "a frozen owner trusts its last commit",
        "engine/calls/attempt_runner.cpp",
        "while (!run_.get_services().get_store().has_valid_lease() &&",
        "while (false &&",
    ),
    Mutant(
        "a cancel is not looked for after the intent",
        "engine/calls/attempt_runner.cpp",
        "if (stop.stop_requested() || is_abandoned()) {",
        "if (run_.get_release_scope().is_draining()) {",
    ),
    Mutant(
        "a refusal ends a call in doubt",
        "engine/calls/attempt_runner.cpp",
        "Kind::refusal && !call_.get_state().is_in_doubt",
        "Kind::refusal",
        "engine",
        "after an unknown outcome an idempotent*",
    ),
    Mutant(
        "a business key is taken without comparing",
        "engine/calls/business_key_lock.cpp",
        "call_.path}}), stored};",
        "call_.path}})};",
    ),
    Mutant(
        "a request goes out before the last reply is on disk",
        "engine/agent/model_request_executor.cpp",
        " || journal.has_uncommitted_reply()",
        "",
    ),
    Mutant(
        "a resolution without an attempt settles a later doubt",
        "engine/scheduler/decision_validation.cpp",
        "call.intent_count, call.had_earlier_doubt || is_repeat}",
        "call.intent_count, false}",
    ),
    Mutant(
        "a decision is accepted after its step's timeout",
        "engine/scheduler/decision_validation.cpp",
        " || has_passed(projection.find_step_deadline(path))",
        "",
    ),
    Mutant(
        "the store does not check the epoch",
        "storage/sqlite/commit.cpp",
        "FROM runs WHERE key = ? AND epoch = ? AND",
        "FROM runs WHERE key = ? AND ? AND",
        "storage",
        "*claim*",
    ),
    Mutant(
        "synchronous = OFF",
        "storage/sqlite/format.cpp",
        "synchronous = FULL",
        "synchronous = OFF",
        "storage",
        "a power loss*",
    ),
]


def run_test(mutant: Mutant) -> bool:
    subprocess.run(
        ["cmake", "--build", COPY / "build", "--target", f"test_{mutant.suite}"], check=True, stdout=subprocess.DEVNULL
    )
    program = COPY / "build" / "tests" / mutant.suite / f"test_{mutant.suite}"
    command: list[str | Path] = [program, "--abort", "--warn", "NoTests", mutant.test]
    result = subprocess.run(command, env=os.environ | {"STEPWELL_SEEDS": "0 1000"}, capture_output=True)
    return result.returncode in (0, SKIP_EXIT_CODE)


def main() -> int:
    shutil.copytree(SOURCE, COPY, ignore=shutil.ignore_patterns(".*", "build", "node_modules"), dirs_exist_ok=True)
    subprocess.run(
        ["cmake", COPY, "-B", COPY / "build", "-GNinja", "-DCMAKE_BUILD_TYPE=Plain", *sys.argv[1:]], check=True
    )
    for mutant in {each.test: each for each in MUTANTS}.values():
        if not run_test(mutant):
            sys.exit(f"{mutant.suite} fails without any mutant")

    survivor_count = 0
    for mutant in MUTANTS:
        file = COPY / mutant.file
        text = file.read_text()
        if text.count(mutant.original) != 1:
            sys.exit(f"{mutant.file} does not have exactly one match for the mutant: {mutant.name}")
        file.write_text(text.replace(mutant.original, mutant.replacement))
        has_survived = run_test(mutant)
        file.write_text(text)
        print(f"{'MISSED' if has_survived else 'caught'} by {mutant.suite}: {mutant.name}", flush=True)
        survivor_count += has_survived
    return min(survivor_count, 1)


if __name__ == "__main__":
    sys.exit(main())
