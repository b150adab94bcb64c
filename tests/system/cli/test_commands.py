"""What the commands print, and the files that they read."""

import json
import os
import pty
import select

import pytest
from polling import wait_until


@pytest.fixture
def approval_command(project):
    project.write_file("replies.yaml", '[{calls: [{tool: pay, args: {to: ann}}]}, "Done \\e[2J\\e]0;owned\\a now"]')
    project.write_file(
        "flow.yaml",
        """
        model: script:replies.yaml
        tools:
          pay: {description: Pays, input: {to: string}, command: [tee, -a, ledger], approve: true}
        steps:
          settle: {prompt: Pay Ann, tools: [pay]}
          review: {needs: [settle], ask: Happy?, output: boolean}
        result: ${{ steps.review }}
        """,
    )
    return ["run", "flow.yaml", "--id", "r"]


def test_a_run_is_decided_and_read_from_other_processes(project, approval_command):
    project.write_file("context.json", '{"tenant": "acme", "user": "cy"}')
    state = project.run_json(*approval_command, "--context", "context.json", exit_code=3)
    assert (state["id"], state["status"], state["result"], state["error"]) == ("r", "waiting", None, None)
    assert state["waiting"][0].items() >= {"kind": "approval", "path": "settle/call1", "tool": "pay"}.items()
    assert state["usage"].keys() >= {"turns", "tool_calls", "input_tokens", "output_tokens"}
    assert project.run_json("list", "--status", "waiting") == [project.run_json("show", "r")]

    project.run("approve", "r", "settle/call1", "--args", '{"to": "bob"}', "--by", "di")
    assert "already decided, by di" in project.run("deny", "r", "settle/call1", exit_code=2).stderr
    project.run("resume", "r", exit_code=3)
    project.run("answer", "r", "review", "--input", "-", input="true")
    assert project.run_json("resume", "r")["result"] is True
    assert project.read_lines("ledger") == ['{"to":"bob"}']

    history = project.run_json("history", "r", "settle")
    assert [message["role"] for message in history] == ["user", "assistant", "tool", "assistant"]
    assert history[1]["calls"] == [{"path": "settle/call1", "tool": "pay", "args": {"to": "ann"}}]
    assert "\x1b" not in project.run("history", "r").stdout

    (effect,) = project.run_json_lines("audit", "--tenant", "acme", "--tool", "pay")
    assert (effect["user"], effect["approver"], effect["args"]) == ("cy", "di", {"to": "bob"})
    assert project.run_json_lines("audit", "--user", "nobody") == []
    assert "happened" in project.run("audit").stdout
    assert (project.directory / "stepwell.db").stat().st_mode & 0o777 == 0o600

    assert (
        project.run_json("fork", "r", "--from", "review", "--id", "again", exit_code=3)["waiting"][0]["path"]
        == "review"
    )
    assert project.run_json("cancel", "again")["status"] == "cancelled"
    project.run("resume", "again", exit_code=1)
    project.run("prune", "--older-than", "0s")
    assert project.run_json("list") == []


def test_on_a_terminal_a_run_shows_its_steps_and_prompts_for_decisions(project, approval_command):
    master_fd, slave_fd = pty.openpty()
    project.env["TERM"] = "xterm"
    child = project.start(*approval_command, stdin=slave_fd, stderr=slave_fd)
    screen = bytearray()

    def screen_contains(text):
        while select.select([master_fd], [], [], 0)[0]:
            screen.extend(os.read(master_fd, 65536))
        return text in screen

    wait_until(lambda: screen_contains(b"Approve?"))
    os.write(master_fd, b"y\n")
    wait_until(lambda: screen_contains(b"Answer, or Enter"))
    os.write(master_fd, b"yes\n")
    wait_until(lambda: screen_contains(b"Run r succeeded"))
    assert child.communicate()[0] == "true\n"
    assert b"settle" in screen and b"2 turns" in screen
    assert b"\x1b[2J" not in screen and b"\x1b]0;" not in screen


def test_log_lines_carry_the_run_and_content_only_on_request(project, approval_command):
    log = [
        json.loads(line)
        for line in project.run(*approval_command, "--log-format", "json", exit_code=3).stderr.splitlines()
    ]
    assert {line["run"] for line in log} == {"r"}
    assert "model_replied" in {line["event"] for line in log}
    assert "ann" not in json.dumps(log).lower()
    assert "Pay Ann" in project.run("run", "flow.yaml", "--log-content", exit_code=3).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_are_read_as_editors_save_them(project, encoding, newline):
    files = {
        "flow.yaml": "model: script:replies.yaml\ninput: {country: string, zip: string, code: string}\n"
        "steps:\n  a: {prompt: Go}\nresult:\n  said: ${{ steps.a }}\n  input: ${{ input }}\n",
        "replies.yaml": "- |-\n  two\n  línes\n",
        "input.yaml": "country: no\nzip: 01234\n",
    }
    for name, text in files.items():
        (project.directory / name).write_text(text, encoding=encoding, newline=newline)
    assert project.run_json("run", "flow.yaml", "--input", "input.yaml", "--set", "code=007")["result"] == {
        "said": "two\nlínes",
        "input": {"country": "no", "zip": "01234", "code": "007"},
    }


APPROVAL_WORKFLOW = """
input: {ids: "string[]?"}
tools:
  book: {description: Book, command: ["true"], approve: true, undo: {tool: free}}
  free: {description: Free, command: ["true"]}
steps:
  a: {tool: book}
"""


def test_a_denied_step_is_not_reported_as_resumable(project):
    project.write_file("flow.yaml", APPROVAL_WORKFLOW)
    project.run("run", "flow.yaml", "--id", "r", exit_code=3)
    project.run("deny", "r", "a")
    stderr = project.run("resume", "r", exit_code=1).stderr
    assert "final for this run" in stderr
    assert "resume r" not in stderr


def test_a_rollback_reports_its_effect_count(project):
    project.write_file("flow.yaml", APPROVAL_WORKFLOW)
    project.run("run", "flow.yaml", "--id", "early", exit_code=3)
    assert "Undid 0 effects." in project.run("rollback", "early").stderr
    project.run("run", "flow.yaml", "--id", "r", exit_code=3)
    project.run("approve", "r", "a")
    project.run("resume", "r")
    assert "Undid 1 effect." in project.run("rollback", "r").stderr


def test_a_list_that_is_set_without_json_gets_a_syntax_hint(project):
    project.write_file("flow.yaml", APPROVAL_WORKFLOW)
    assert """--set 'ids=["a", "b"]'""" in project.run("run", "flow.yaml", "--set", "ids=a,b", exit_code=2).stderr


def test_the_store_named_memory_is_temporary(project):
    project.write_file(
        "flow.yaml", "input: {n: integer}\nsteps: {a: {if: input.n == 0, ask: Why?}}\nresult: ${{ input.n }}"
    )
    project.env["TMPDIR"] = str(project.directory)
    command = ["run", "flow.yaml", "--db", ":memory:", "--id", "r", "--set"]
    assert [project.run_json(*command, f"n={n}")["result"] for n in (1, 2)] == [1, 2]
    assert ":memory: is temporary" in project.run(*command, "n=0", exit_code=3).stderr
    assert project.run_json(*command, "n=1", "--detach", exit_code=2)["error"]["code"] == "invalid_usage"
    assert project.run_json("show", "r", "--db", ":memory:", exit_code=2)["error"]["code"] == "no_store"
    error = project.run_json("run", "flow.yaml", "--set", "n=1", "--db", "file::memory:", exit_code=2)["error"]
    assert error["code"] == "bad_store"
    assert [file.name for file in project.directory.iterdir()] == ["flow.yaml"]


def test_a_session_that_no_agent_continues_is_a_usage_error(project):
    project.write_file("replies.yaml", "[hello]")
    project.write_file("flow.yaml", "model: script:replies.yaml\nsteps: {a: {prompt: Hi}}")
    error = project.run_json("run", "flow.yaml", "--session", "s", exit_code=2)["error"]
    assert (error["code"], "session: true" in error["message"]) == ("invalid_usage", True)
    assert project.run_json("list") == []
