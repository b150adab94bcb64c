"""run --each."""

import json
import os
import pty

import pytest
from polling import wait_until

RUN_BATCH = ["run", "flow.yaml", "--each", "rows.jsonl", "--id", "june"]


@pytest.fixture(autouse=True)
def workflow_files(project):
    project.write_file("replies.yaml", "- ok")
    project.write_file(
        "flow.yaml",
        """
        model: script:replies.yaml
        input: {n: integer}
        tools:
          pay: {description: Pays, input: {n: integer}, command: [tee, -a, ledger], approve: args.n >= 100}
        steps:
          think: {prompt: Go}
          pay: {needs: [think], tool: pay, with: {n: "${{ input.n }}"}}
        result: ${{ input.n }}
        """,
    )


def write_rows(project, numbers):
    project.write_file("rows.jsonl", "".join(json.dumps({"n": n}) + "\n" for n in numbers))


def test_results_come_in_order_and_a_reordered_file_runs_only_new_rows(project):
    write_rows(project, range(30))
    assert [line["result"] for line in project.run_json_lines(*RUN_BATCH)] == list(range(30))
    write_rows(project, reversed(range(40)))
    assert [line["result"] for line in project.run_json_lines(*RUN_BATCH)] == list(reversed(range(40)))
    assert len(project.read_lines("ledger")) == 40


def test_equal_rows_are_separate_runs_and_a_sorted_file_repeats_none(project):
    write_rows(project, [50, 50, 70])
    ids = [line["id"] for line in project.run_json_lines(*RUN_BATCH)]
    assert (len(set(ids)), len(project.read_lines("ledger"))) == (3, 3)
    write_rows(project, [70, 50, 50, 50])
    assert [line["id"] for line in project.run_json_lines(*RUN_BATCH)][:3] == [ids[2], ids[0], ids[1]]
    assert len(project.read_lines("ledger")) == 4


def test_the_first_of_equal_rows_keeps_its_released_id(project):
    write_rows(project, [50])
    assert project.run_json(*RUN_BATCH)["id"] == "june-bbc95ad7216dda49"


def test_rows_that_were_pruned_are_reported_as_pruned_and_not_run_again(project):
    write_rows(project, [1, 2])
    ids = [line["id"] for line in project.run_json_lines(*RUN_BATCH)]
    wait_until(lambda: project.run("prune", "--older-than", "0s") and not project.run_json("list"))
    write_rows(project, [1, 2, 3])
    completed = project.run(*RUN_BATCH)
    lines = [json.loads(line) for line in completed.stdout.splitlines()]
    assert [(line["status"], line["error"]) for line in lines] == [("pruned", None)] * 2 + [("succeeded", None)]
    assert [line["id"] for line in lines[:2]] == ids
    assert completed.stderr == "Batch june: 1 succeeded, 2 pruned.\n"
    assert len(project.read_lines("ledger")) == 3


def test_a_bad_row_fails_alone_by_its_line_number(project):
    (project.directory / "rows.jsonl").write_bytes(
        b'\xef\xbb\xbf{"n": 1}\r\n\r\n{"n": \r\n{"n": "x"}\r\n{"n": 100}\r\n{"n": 2}'
    )
    completed = project.run(*RUN_BATCH, "--json", exit_code=1)
    lines = [json.loads(line) for line in completed.stdout.splitlines()]
    assert [(line["line"], line["status"]) for line in lines] == [
        (1, "succeeded"),
        (3, "failed"),
        (4, "failed"),
        (5, "waiting"),
        (6, "succeeded"),
    ]
    assert "rows.jsonl:3:" in completed.stderr and "rows.jsonl:4:" in completed.stderr


def test_waiting_rows_release_their_concurrency_slots(project):
    write_rows(project, [100, 101, 1])
    lines = project.run_json_lines(*RUN_BATCH, "--concurrency", "1", exit_code=3)
    assert [line["status"] for line in lines] == ["waiting", "waiting", "succeeded"]


def test_a_budget_holds_for_the_whole_batch_and_counts_earlier_runs(project):
    write_rows(project, range(20))
    for _ in range(2):
        lines = project.run_json_lines(*RUN_BATCH, "--budget", "turns=5", exit_code=1)
        assert sum(line["usage"]["turns"] for line in lines) == 5
    project.run(*RUN_BATCH, "--budget", "turns=20")
    assert len(project.read_lines("ledger")) == 20


def test_rows_are_streamed(project):
    child = project.start("run", "flow.yaml", "--each", "-", "--id", "june")
    for n in range(2):
        print(json.dumps({"n": n}), file=child.stdin, flush=True)
        assert json.loads(child.stdout.readline())["result"] == n
    child.stdin.close()
    assert child.wait() == 0


def test_a_terminal_gets_a_progress_bar(project):
    write_rows(project, range(5))
    master_fd, slave_fd = pty.openpty()
    project.env["TERM"] = "xterm"
    project.run(*RUN_BATCH, stderr=slave_fd)
    screen = os.read(master_fd, 65536).decode()
    assert "%" in screen and "/s" in screen and "left" in screen
