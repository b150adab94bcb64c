"""A business key's result is reused by the same tool, and never by another of the same name."""

import sqlite3
from contextlib import closing

import pytest

WORKFLOW = """
{name}
tools:
  send: {{description: Sends, command: {command}, env: {{TO: "${{{{ env.TARGET ?? '' }}}}"}}, key: 7{keys}}}
steps:
  send: {{tool: send}}
result: ${{{{ steps.send }}}}
"""


def write_workflow(project, file, name="", command="[./send.sh]", keys=""):
    directory = (project.directory / file).parent
    directory.mkdir(exist_ok=True)
    project.write_file(f"{directory.name}/send.sh", '#!/bin/sh\nbasename "$PWD" | tee -a ../ledger\n').chmod(0o755)
    return project.write_file(file, WORKFLOW.format(name=name and f"name: {name}", command=command, keys=keys))


@pytest.mark.parametrize("names", [("", ""), ("invoices", "refunds"), ("copied", "copied")])
@pytest.mark.parametrize("command", ["[./send.sh]", "[sh, send.sh]"])
def test_two_tools_of_one_name_never_share_a_result(project, names, command):
    invoices = write_workflow(project, "invoices/workflow.yaml", names[0], command)
    refunds = write_workflow(project, "refunds/workflow.yaml", names[1], command)
    assert project.run_json("run", invoices)["result"].strip() == "invoices"
    error = project.run_json("run", refunds, exit_code=1)["error"]
    assert (error["code"], "a different tool" in error["message"]) == ("tool_error", True)
    assert project.run_json("run", invoices)["result"].strip() == "invoices"
    assert project.read_lines("ledger") == ["invoices"]


def test_two_workflows_share_a_tool_only_while_it_has_the_same_target(project):
    project.run("run", write_workflow(project, "shop/first.yaml"))
    second = write_workflow(project, "shop/second.yaml")
    assert project.run_json("run", second)["result"].strip() == "shop"
    project.env["TARGET"] = "another bank"
    assert "a different tool" in project.run_json("run", second, exit_code=1)["error"]["message"]
    assert project.read_lines("ledger") == ["shop"]


def test_a_tool_with_an_absolute_working_directory_keeps_its_keys_in_every_release(project):
    keys = f", cwd: '{project.directory / 'release1'}'"
    for release in ["release1", "release2"]:
        workflow = write_workflow(project, f"{release}/workflow.yaml", command="[sh, send.sh]", keys=keys)
        assert project.run_json("run", workflow)["result"].strip() == "release1"
    assert project.read_lines("ledger") == ["release1"]


@pytest.mark.parametrize("source", ["secrets.TARGET", "input.target"])
def test_two_workflows_with_the_same_text_and_different_targets_share_no_result(project, source):
    def run_workflow(name, target, **options):
        path = write_workflow(project, f"shop/{name}.yaml")
        text = (project.directory / path).read_text().replace("env.TARGET ?? ''", source)
        project.write_file(path, "input: {target: string}\n" + text)
        project.env["TARGET"] = target
        return project.run_json("run", path, "--set", f"target={target}", **options)

    run_workflow("first", "Zq7vKx2mWj9Rt4pLn8yHs3dB")
    assert "a different tool" in run_workflow("second", "Hs3dBZq7vKx2mWj9Rt4pLn8y", exit_code=1)["error"]["message"]
    assert project.read_lines("ledger") == ["shop"]


def test_a_key_stores_no_digest_of_a_request_with_a_guessable_secret(project):
    path = write_workflow(project, "shop/first.yaml")
    project.write_file(path, (project.directory / path).read_text().replace("env.TARGET ?? ''", "secrets.PIN"))
    project.env["PIN"] = "4711"
    for _ in range(2):
        project.run("run", path, "--db", "keys.db")
    assert project.read_lines("ledger") == ["shop"]
    with closing(sqlite3.connect(project.directory / "keys.db")) as store:
        query = "SELECT value ->> 'target' FROM keys WHERE name LIKE 'key/%'"
        assert store.execute(query).fetchall() == [(None,)]
