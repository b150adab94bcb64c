"""Each usage error gives one clear message and the right exit code, and loses nothing."""

import json
import socket
import sqlite3

import pytest

RUN = ["run", "flow.yaml", "--id", "r", "--set", "n=1"]


@pytest.fixture(autouse=True)
def workflow_files(project, start_mock_server):
    # If a check fails to refuse a run, its model requests go to this mock.
    project.env["URL"] = project.env["OPENAI_BASE_URL"] = start_mock_server().url
    project.write_file("replies.yaml", "- hello")
    project.write_file(
        "flow.yaml",
        """
        model: script:replies.yaml
        providers:
          local: {api: openai-chat, base_url: "${{ env.URL }}", attempts: 1}
        input: {n: integer, zip: string?}
        steps:
          a: {prompt: "Count to ${{ input.n }}"}
        result: ${{ steps.a }}
        """,
    )


@pytest.mark.parametrize(
    ("arguments", "code", "expected_text"),
    [
        (["run", "flow.yaml"], "invalid_input", "n"),
        (["run", "flow.yaml", "--set", "n=many"], "invalid_input", "integer"),
        ([*RUN, "--set", "zpi=1"], "invalid_input", "zip"),
        (["run", "flow.yaml", "--input", "absent.json"], "unreadable_file", "absent.json"),
        (["run", "absent.yaml"], "unreadable_file", "absent.yaml"),
        (["run", "replies.yaml"], "invalid_workflow", "replies.yaml:1:1"),
        ([*RUN, "--model", "openai-chat:gpt-4o-mini"], "missing_key", "OPENAI_API_KEY"),
        ([*RUN, "--model", "opnai:gpt"], "unknown_provider", "openai"),
        ([*RUN, "--limit", "turn=3"], "invalid_usage", "turns"),
        ([*RUN, "--limit", "cost=1", "--model", "local:m"], "no_price", "local:m"),
        ([*RUN, "--priority", "high"], "invalid_usage", "--priority takes a duration"),
        (["resume", "r"], "no_store", "stepwell.db"),
    ],
)
def test_an_invalid_request_is_refused_before_anything_is_stored(project, arguments, code, expected_text):
    completed = project.run(*arguments, "--json", exit_code=2)
    assert json.loads(completed.stdout)["error"]["code"] == code
    assert expected_text in completed.stderr and completed.stderr.count("error:") == 1
    assert not (project.directory / "stepwell.db").exists()


def test_a_misspelt_command_gets_a_suggestion(project):
    assert "did you mean 'resume'" in project.run("resmue", exit_code=2).stderr


def test_every_command_has_help(project):
    help_text = project.run("--help").stdout
    commands = "init check graph schema run resume fork approve deny answer resolve cancel rollback list show history"
    for command in f"{commands} audit stats eval serve worker mcp prune".split():
        assert f"\n  {command} " in help_text
        assert "--db" in project.run(command, "--help").stdout


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_file_that_is_not_a_store_is_not_modified(project, kind):
    file = project.directory / "stepwell.db"
    if kind == "text":
        file.write_text("My novel, chapter one. " * 100)
    else:
        sqlite3.connect(file).execute("CREATE TABLE runs (miles)").connection.close()
    before = file.read_bytes()
    assert project.run_json(*RUN, exit_code=2)["error"]["code"] == "not_a_store"
    assert file.read_bytes() == before


@pytest.mark.parametrize("fault", ["refused", "malformed"])
def test_a_model_that_cannot_be_used_fails_the_run_until_it_is_resumed(project, start_mock_server, fault):
    server = start_mock_server(lambda _: (200, b"<html>Sign in to the hotel's network</html>"))
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        project.env["URL"] = (
            f"http://127.0.0.1:{unlistening_socket.getsockname()[1] if fault == 'refused' else server.server_port}"
        )
        failed = project.run(*RUN, "--model", "local:m", exit_code=1)
    assert "model_error at a: local:m" in failed.stderr and "resume r" in failed.stderr
    assert ("refused" in failed.stderr) == (fault == "refused")
    assert project.run("resume", "r", "--model", "script:replies.yaml").stdout == "hello\n"


def test_an_id_is_for_one_input(project):
    project.run(*RUN)
    assert project.run_json("run", "flow.yaml", "--id", "r", "--set", "n=2", exit_code=2)["error"]["code"] == "id_taken"
    assert project.run_json("show", "other", exit_code=2)["error"]["code"] == "unknown_run"
    assert project.run_json("show", "r")["result"] == "hello"


def test_check_reports_every_file(project):
    project.write_file("wrong.yaml", "steps:\n  a: {promt: x}\n  b: {prompt: '${{ steps.c }}'}\n")
    lines = project.run_json_lines("check", "wrong.yaml", "flow.yaml", exit_code=2)
    assert [line["ok"] for line in lines] == [False, True]
    assert [each["line"] for each in lines[0]["error"]["diagnostics"]] == [2, 3]
