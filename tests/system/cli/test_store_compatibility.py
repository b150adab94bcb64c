"""A store that an earlier Stepwell wrote opens intact, and its runs finish."""

import os
import secrets
import shutil

import pytest
from build_paths import SOURCE_DIRECTORY
from psql import run_sql

TESTDATA_DIRECTORY = SOURCE_DIRECTORY / "tests/system/cli/testdata"
MODEL = f"--model=script:{TESTDATA_DIRECTORY / 'replies.yaml'}"


@pytest.fixture(params=["format-1.db", "format-1.sql"])
def released_store(request, project):
    """Gives the project a copy of a SQLite store, or a restored dump of a PostgreSQL one."""
    if request.param.endswith(".db"):
        shutil.copy(TESTDATA_DIRECTORY / request.param, project.directory / "stepwell.db")
        yield
        return
    cluster = os.environ.get("STEPWELL_TEST_POSTGRES") or pytest.skip("STEPWELL_TEST_POSTGRES is not set")
    database = f"released_{secrets.token_hex(4)}"
    url = project.env["STEPWELL_DB"] = f"{cluster.rpartition('/')[0]}/{database}"
    run_sql(cluster, f"CREATE DATABASE {database}")
    # The server's start renews every lease, so the killed process's lease is ended here.
    run_sql(url, (TESTDATA_DIRECTORY / request.param).read_text() + "UPDATE public.owners SET lease = '0'")
    yield
    run_sql(cluster, f"DROP DATABASE {database} WITH (FORCE)")


def test_every_run_in_a_released_store_finishes(project, released_store):
    project.env["FIXTURE_LEDGER"] = str(project.directory / "ledger")
    statuses = {
        run["id"]: (run["status"], *(wait["kind"] for wait in run["waiting"])) for run in project.run_json("list")
    }
    assert statuses == {
        **{status: (status,) for status in ("succeeded", "queued", "failed", "cancelled")},
        **{kind: ("waiting", kind) for kind in ("approval", "answer", "timer", "in_doubt", "key")},
        "interrupted": ("interrupted", "in_doubt"),
        "decided": ("waiting",),
    }
    assert project.run_json("show", "pruned", exit_code=2)["error"]["code"] == "pruned"
    assert [message["role"] for message in project.run_json("history", "succeeded")][:3] == [
        "user",
        "assistant",
        "tool",
    ]

    project.run("approve", "approval", "agent/call1")
    project.run("answer", "answer", "ask", "--input", "-", input="yes")
    project.run("resolve", "in_doubt", "agent/call1", "--happened")
    project.run("resolve", "interrupted", "agent/call1", "--did-not-happen")
    for run in sorted(statuses.keys() - {"cancelled"}):
        assert project.run_json("resume", run, MODEL, "--limit", "turns=9")["result"] == {"paid": True}
    project.run("rollback", "cancelled")

    # Its business key and its session are still there.
    new_run = project.run_json(
        "run", TESTDATA_DIRECTORY / "workflow.yaml", MODEL, "--set", "state=succeeded", "--session", "s"
    )
    assert new_run["usage"]["input_tokens"] > project.run_json("show", "succeeded")["usage"]["input_tokens"]
    assert sorted(project.read_lines("ledger")) == [
        "approval agent/call1",
        "cancelled agent/call1/undo",
        "failed agent/call1",
        "interrupted agent/call1",
        "queued agent/call1",
    ]


def test_a_stored_definition_finishes_although_its_file_no_longer_loads(project):
    shutil.copy(TESTDATA_DIRECTORY / "format-1-outdated.db", project.directory / "stepwell.db")
    project.run("answer", "outdated", "confirm", "--input", "-", input="yes")
    replies = project.write_file("replies.yaml", "[hello]")
    result = project.run_json("resume", "outdated", f"--model=script:{replies}")["result"]
    assert result == {"is_large": False, "percent": 0, "items": None}
