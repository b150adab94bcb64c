"""Processes that share a SQLite store never corrupt it, however their checkpoints and writes interleave."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

WRITER_COUNT = 3
ITEM_COUNT = 120


@pytest.mark.parametrize("repetition", range(20))
def test_delayed_checkpoints_leave_the_store_intact(project, repetition):
    project.write_file("result.txt", "x" * 200_000)
    project.write_file(
        "flow.yaml",
        """
        input: {items: "integer[]"}
        tools:
          read: {description: Prints 200 KB, command: [cat, result.txt]}
        steps:
          results: {for_each: input.items, concurrency: 1, tool: read}
          confirm: {needs: [results], if: input.items.size() > 1, ask: Done?}
        result: done
        """,
    )
    project.run("run", "flow.yaml", "--set", "items=[]")
    project.env |= project.make_preload_env("checkpoint_delay")

    # The long runs end as `waiting`, so that `prune` removes only the short ones.
    command = ["run", "flow.yaml", "--set", f"items={list(range(ITEM_COUNT))}"]
    with ThreadPoolExecutor(WRITER_COUNT) as pool:
        writers = [
            pool.submit(project.run, *command, "--id", f"w{index}", exit_code=3) for index in range(WRITER_COUNT)
        ]
        while not all(writer.done() for writer in writers):
            project.run("run", "flow.yaml", "--set", "items=[0]")
            project.run("prune", "--older-than", "0s")

    with contextlib.closing(sqlite3.connect(project.directory / "stepwell.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        query = "SELECT count(*) FROM messages WHERE run_id LIKE 'w_' AND length(text) = 200000"
        assert store.execute(query).fetchone() == (WRITER_COUNT * ITEM_COUNT,)
    for writer in writers:
        writer.result()
    (project.directory / "stepwell.db").unlink()
