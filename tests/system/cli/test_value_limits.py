"""The limit on the count of JSON values, in a process with 1 GB of address space."""

import json
import resource

import pytest
from build_paths import is_sanitized
from polling import wait_until

MAX_VALUE_COUNT = 4_000_000
LIMIT_MESSAGE = f"has more than {MAX_VALUE_COUNT} JSON values"


def limit_memory(kib=1_000_000):
    """Returns a `preexec_fn` that does what `ulimit -v` does."""
    return None if is_sanitized() else lambda: resource.setrlimit(resource.RLIMIT_AS, (kib << 10, kib << 10))


def make_array_text(value_count):
    """`value_count` includes the array."""
    return "[" + "0," * (value_count - 2) + "0]"


@pytest.fixture(autouse=True)
def workflow_files(project):
    project.write_file("count.json", {"input": "any", "result": "${{ size(input) }}"})
    tool = {"description": "Prints a file", "command": ["cat", "values.json"], "output": "any", "attempts": 1}
    workflow = {"tools": {"read": tool | {"effect": "none"}}, "steps": {"read": {"tool": "read"}}}
    project.write_file("read.json", workflow | {"result": "${{ steps.read }}"})


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (["count.json", "--input", "values.json"], 2),
        (["count.json", "--each", "values.json", "--id", "b"], 1),
        (["read.json"], 1),
    ],
)
def test_a_value_past_the_limit_is_refused(project, arguments, exit_code):
    project.write_file("values.json", make_array_text(MAX_VALUE_COUNT + 1))
    assert LIMIT_MESSAGE in project.run("run", *arguments, exit_code=exit_code, preexec_fn=limit_memory()).stderr


def test_commas_in_strings_and_empty_containers_count_once(project):
    text = '\\",[' * MAX_VALUE_COUNT
    project.write_file("values.json", f'["{text}", [ ], {{}}]')
    assert project.run_json("run", "count.json", "--input", "values.json")["result"] == 3


def test_a_value_at_the_limit_is_accepted_and_its_larger_event_is_read_back(project):
    project.write_file("values.json", make_array_text(MAX_VALUE_COUNT))
    completed = project.run("run", "count.json", "--input", "values.json", "--id", "r", preexec_fn=limit_memory())
    assert completed.stdout == f"{MAX_VALUE_COUNT - 1}\n"
    assert "Run r succeeded" in project.run("show", "r", preexec_fn=limit_memory()).stdout


def test_a_result_whose_indented_text_does_not_fit_in_memory_is_printed(project):
    # Each of the values is indented by 200 spaces.
    value_count, depth = (1000 if is_sanitized() else 3_000_000), 100
    text = '{"k":' * depth + make_array_text(value_count) + "}" * depth
    project.write_file("values.json", text)
    assert json.loads(project.run("run", "read.json", preexec_fn=limit_memory()).stdout) == json.loads(text)


# A sanitizer aborts where an allocation would throw.
if not is_sanitized():

    def test_a_run_that_exhausts_a_workers_memory_fails_as_a_crash_loop(project):
        nested_objects = '{"k":' * 98 + "0" + "}" * 98
        project.write_file("values.json", "[" + ",".join([nested_objects] * 40_000) + "]")
        project.run("run", "read.json", "--id", "r", "--detach")
        worker = project.start("worker", preexec_fn=limit_memory(330_000))
        error = wait_until(lambda: project.run_json("show", "r")["error"], interval=0.2)
        assert error["code"] == "crash_loop"
        worker.terminate()
        log = worker.communicate(timeout=60)[1]
        assert "out of memory" in log and "bad_alloc" not in log
