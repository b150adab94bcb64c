"""SIGKILLs at random times in a batch with effects, checked against a ledger outside the store.

STEPWELL_KILLS sets their number. Each batch has a store of its own, and is finished after its last kill.
"""

import collections
import json
import os
import random
import subprocess
import time

KILL_COUNT = int(os.environ.get("STEPWELL_KILLS", 60))
ROW_COUNT = 24
RUN_BATCH = ["run", "flow.yaml", "--each", "rows.jsonl", "--id", "batch", "--concurrency", "4"]


def read_ledger(project):
    """Returns the idempotency keys of each call's attempts, by run id and path."""
    keys = collections.defaultdict(list)
    for run, path, key in map(str.split, project.read_lines("ledger")):
        keys[run, path].append(key)
    return keys


def count_once_effects(project):
    return sum(" agent/call1 " not in line for line in project.read_lines("ledger"))


def finish_batch(project):
    """Completes the batch, resolving each call in doubt from the ledger. Returns the number of those calls."""
    in_doubt_count = 0
    while True:
        states = [json.loads(line) for line in project.start(*RUN_BATCH).communicate()[0].splitlines()]
        if [state["result"] for state in states] == list(range(ROW_COUNT)):
            return in_doubt_count
        assert len(states) == ROW_COUNT
        for state in states:
            assert state["status"] != "failed" or state["error"]["code"] == "crash_loop"
            for wait in state["waiting"]:
                happened = (state["id"], wait["path"]) in read_ledger(project)
                resolution = "--happened" if happened else "--did-not-happen"
                project.run("resolve", state["id"], wait["path"], resolution, "--attempt", str(wait["attempt"]))
                in_doubt_count += 1


def test_no_kill_loses_a_run_or_repeats_an_effect(project):
    project.write_file("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(ROW_COUNT)))
    project.write_file("replies.yaml", "[{calls: [{tool: put}, {tool: pay}]}, done]")
    project.write_file(
        "flow.yaml",
        """
        model: script:replies.yaml
        input: {n: integer}
        x-note: &note [sh, -c, 'echo $STEPWELL_RUN_ID $STEPWELL_PATH $STEPWELL_IDEMPOTENCY_KEY >> ledger']
        tools:
          put: {description: Puts, command: *note, effect: idempotent}
          pay: {description: Pays, command: *note}
        steps:
          agent: {prompt: Go, tools: [put, pay]}
          last: {needs: [agent], tool: pay}
        result: ${{ input.n }}
        """,
    )
    start = time.monotonic()
    finish_batch(project)
    batch_seconds = time.monotonic() - start

    generator = random.Random(1)
    kill_count = in_doubt_count = batch_count = 0
    while kill_count < KILL_COUNT:
        for file in [*project.directory.glob("stepwell.db*"), project.directory / "ledger"]:
            file.unlink()
        for index in range(8):
            effect_count = count_once_effects(project)
            child = project.start(*RUN_BATCH, stdin=None, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            if index % 2 == 0:
                time.sleep(generator.uniform(0, batch_seconds / 4))
            else:
                # Just after a `once` effect, so that calls are left in doubt however slowly the program starts.
                while child.poll() is None and count_once_effects(project) == effect_count:
                    time.sleep(0.001)
            child.kill()
            kill_count += child.wait() < 0
        in_doubt_count += finish_batch(project)
        batch_count += 1
        project.children.clear()

        calls = read_ledger(project)
        assert len(calls) == 3 * ROW_COUNT
        for (_, path), keys in calls.items():
            assert len(set(keys)) == 1 and (len(keys) == 1 or path == "agent/call1")
    print(f"{kill_count} kills in {batch_count} batches left {in_doubt_count} calls in doubt")
    assert in_doubt_count > 0
