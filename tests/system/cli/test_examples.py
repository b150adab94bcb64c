"""Each example behaves as its comments describe."""

import json
import shutil
import subprocess

import jsonschema
import pytest
import yaml
from build_paths import EXAMPLES_DIRECTORY, SOURCE_DIRECTORY

RUN = ["run", "workflow.yaml"]


@pytest.fixture
def copy_example(project):
    def copy(name):
        shutil.copytree(EXAMPLES_DIRECTORY / name, project.directory, dirs_exist_ok=True)
        if (project.directory / "main.cpp").exists():
            project.program = name
        return project

    return copy


def test_the_demo_ends_with_one_refund():
    stdout = subprocess.run([SOURCE_DIRECTORY / "scripts" / "demo"], capture_output=True, text=True, check=True).stdout
    assert stdout.count("refund A7 4900") == 1 and '"refunded": true' in stdout


def test_support_refunds_an_order_once_in_any_number_of_runs(copy_example):
    project = copy_example("support")
    for _ in range(2):
        result = project.run_json(*RUN, "--input", "input.json")["result"]
        assert result["refunded"] and result["ticket"]["order_id"] == "A7"
    assert len(project.read_lines("ledger.txt")) == 1


def test_support_rejects_top_severity_with_nobody_on_call(copy_example):
    project = copy_example("support")
    project.env["ON_CALL"] = ""
    project.run(*RUN, "--input", "input.json", "--id", "r", exit_code=1)
    assert "Nobody is on call" in project.run("history", "r").stdout
    assert project.read_lines("ledger.txt") == []


def test_sales_reports_what_its_query_found(copy_example):
    project = copy_example("sales")
    report = project.run_json(*RUN, "--id", "r")["result"]
    refusal, rows = (
        message["text"] for message in project.run_json("history", "r") if message.get("tool") == "query_sales"
    )
    assert "no such column" in refusal
    assert report["regions"] == json.loads(rows)


def test_invoices_over_the_threshold_wait(copy_example):
    project = copy_example("invoices")
    batch = [*RUN, "--each", "rows.jsonl", "--id", "june"]
    lines = project.run_json_lines(*batch, exit_code=3)
    assert [line["status"] for line in lines] == ["succeeded", "waiting", "succeeded"]
    project.run("approve", lines[1]["id"], "payment")
    project.run(*batch)
    project.run(*batch[:-1], "july")
    assert len(project.read_lines("ledger.txt")) == 3


def test_a_draft_is_revised_after_its_critique(copy_example):
    assert "Friday" in copy_example("draft").run(*RUN, "--set", "topic=a late delivery").stdout


def test_chat_asks_its_sub_agent_and_keeps_its_session(copy_example):
    project = copy_example("chat")
    first, second = (
        project.run_json(*RUN, "--session", "s", "--set", f"message={text}") for text in ("When?", "Sure?")
    )
    assert "18:00" in first["result"]
    assert "assistant/call1/call1" in {message["path"] for message in project.run_json("history", first["id"])}
    assert second["usage"]["input_tokens"] > first["usage"]["input_tokens"]


def test_a_trip_that_cannot_be_booked_is_rolled_back(copy_example):
    project = copy_example("trip")
    assert "rolled back" in project.run(*RUN, "--set", "city=Venice", exit_code=1).stderr
    assert [line.split("-")[0] for line in project.read_lines("ledger.txt")] == [
        "booked flight",
        "booked hotel",
        "cancelled hotel",
        "cancelled flight",
    ]


def test_every_example_matches_the_schema_for_editors(project):
    validator = jsonschema.Draft202012Validator(project.run_json("schema"))
    files = [
        *SOURCE_DIRECTORY.glob("examples/*/workflow.yaml"),
        SOURCE_DIRECTORY / "app/assets/project_template/workflow.yaml",
    ]
    assert len(files) >= 8
    for file in files:
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid({"steps": {"a": {"promt": "x"}}})


def test_graph_draws_the_edges(copy_example):
    chart = copy_example("trip").run("graph", "workflow.yaml").stdout
    assert chart.startswith("flowchart") and chart.count("-->") == 2
