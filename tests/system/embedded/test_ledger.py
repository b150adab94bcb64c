"""examples/ledger writes to its own database exactly once, when it is killed on either side of its commit."""

import contextlib
import signal
import sqlite3

import pytest
from build_paths import EXAMPLES_DIRECTORY

RUN = ["run", EXAMPLES_DIRECTORY / "ledger" / "workflow.yaml"]
UNPAID = ({"ann": 10000, "bob": 0}, 0)
PAID = ({"ann": 3000, "bob": 7000}, 1)


def read_ledger(project):
    """Returns the balances and the number of transfers."""
    with contextlib.closing(sqlite3.connect(project.directory / "ledger.db")) as db:
        return dict(db.execute("SELECT * FROM accounts")), db.execute("SELECT count(*) FROM transfers").fetchone()[0]


@pytest.mark.parametrize(
    "kills",
    [
        [("before_commit", UNPAID)],
        [("after_commit", PAID)],
        [("before_commit", UNPAID), ("after_commit", PAID)],
    ],
    ids=["before", "after", "both"],
)
def test_a_killed_transfer_happens_once(project, kills):
    project.program = "ledger"
    for kill_point, expected_ledger in kills:
        project.run(*RUN, "--id", "rent", KILL_AT=kill_point, exit_code=-signal.SIGKILL)
        assert read_ledger(project) == expected_ledger
        assert project.run_json("show", "rent", exit_code=None)["status"] == "interrupted"

    assert project.run_json("resume", "rent")["result"] == {"transfer_id": 1, "remaining_cents": 3000}
    assert read_ledger(project) == PAID
    assert project.run_json("audit")["attempts"] == len(kills) + 1


def test_another_run_has_another_key_and_a_refusal_writes_nothing(project):
    project.program = "ledger"
    project.run(*RUN)
    assert "enough money" in project.run(*RUN, exit_code=1).stderr
    assert read_ledger(project) == PAID
    assert project.run_json(*RUN, "--set", "cents=1000")["result"] == {"transfer_id": 2, "remaining_cents": 2000}
