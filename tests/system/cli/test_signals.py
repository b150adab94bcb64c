"""Real processes, killed and interrupted."""

import resource
import signal

import pytest
from polling import wait_until


@pytest.fixture
def write_payment_workflow(project):
    """Writes flow.yaml, whose two payments append to the file `ledger`. Each then blocks until `go` exists."""

    def write(effect="once"):
        project.write_file(
            "flow.yaml",
            f"""
            tools:
              pay:
                description: Pays
                input: {{to: string}}
                command: [sh, -c, 'echo "$TO $STEPWELL_IDEMPOTENCY_KEY" >>ledger;until [ -e go ]; do sleep 0.01; done']
                env: {{TO: "${{{{ args.to }}}}"}}
                effect: {effect}
            steps:
              first: {{tool: pay, with: {{to: ann}}}}
              second: {{needs: [first], tool: pay, with: {{to: bob}}}}
            result: paid
            """,
        )
        return ["run", "flow.yaml", "--id", "r"]

    return write


def read_payees(project):
    return [line.split()[0] for line in project.read_lines("ledger")]


def test_a_once_effect_that_is_killed_waits_for_an_operator(project, write_payment_workflow):
    run = write_payment_workflow()
    project.kill_when(lambda: read_payees(project), *run)
    project.write_file("go", "")
    assert project.run_json("show", "r")["status"] == "interrupted"

    for command in (run, ["resume", "r"]):
        state = project.run_json(*command, exit_code=3)
        assert [(wait["kind"], wait["path"], wait["args"]) for wait in state["waiting"]] == [
            ("in_doubt", "first", {"to": "ann"})
        ]
    assert "resolve r first --happened" in project.run("resume", "r", exit_code=3).stderr
    project.run("resolve", "r", "first", "--happened")
    assert project.run("resume", "r").stdout == "paid\n"
    assert read_payees(project) == ["ann", "bob"]


@pytest.mark.parametrize("effect", ["idempotent", "none"])
def test_a_safe_call_that_is_killed_runs_again_with_its_key(project, write_payment_workflow, effect):
    project.kill_when(lambda: read_payees(project), *write_payment_workflow(effect))
    project.write_file("go", "")
    assert project.run_json("resume", "--all")["result"] == "paid"
    assert read_payees(project) == ["ann", "ann", "bob"]
    assert len(set(project.read_lines("ledger"))) == 2


def test_a_live_owner_keeps_its_run(project, write_payment_workflow):
    run = write_payment_workflow()
    owner = project.start(*run)
    wait_until(lambda: read_payees(project))
    project.run(*run, exit_code=4)
    project.run("resume", "r", exit_code=4)
    assert project.run_json("show", "r")["status"] == "running"
    project.write_file("go", "")
    assert owner.wait() == 0
    assert read_payees(project) == ["ann", "bob"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_ctrl_c_lets_the_effect_finish_and_a_second_exits_at_once(
    project, write_payment_workflow, signal_number, is_repeated
):
    child = project.start(*write_payment_workflow())
    wait_until(lambda: read_payees(project))
    child.send_signal(signal_number)
    assert any("resume r" in line for line in child.stderr)
    if is_repeated:
        child.send_signal(signal_number)
    else:
        project.write_file("go", "")
    assert child.wait() == 130
    assert read_payees(project) == ["ann"]
    project.write_file("go", "")
    assert project.run_json("resume", "r", exit_code=3 if is_repeated else 0)["status"] == (
        "waiting" if is_repeated else "succeeded"
    )


def test_racing_processes_have_one_effect_for_a_business_key(project, write_payment_workflow):
    write_payment_workflow("once\n                key: ${{ args.to }}")
    children = [project.start("run", "flow.yaml") for _ in range(4)]
    wait_until(lambda: read_payees(project))
    project.write_file("go", "")
    assert [child.wait() for child in children] == [0] * 4
    assert read_payees(project) == ["ann", "bob"]


def test_a_run_that_keeps_killing_its_process_is_failed(project):
    project.write_file(
        "flow.yaml",
        """
        tools:
          poison: {description: Kills its caller, command: [sh, -c, 'kill -9 $PPID'], effect: none}
        steps:
          a: {tool: poison}
        """,
    )
    for _ in range(5):
        project.run("run", "flow.yaml", "--id", "r", exit_code=-signal.SIGKILL)
    assert project.run_json("resume", "r", exit_code=1)["error"]["code"] == "crash_loop"


def test_a_store_that_cannot_grow_stops_the_run_and_loses_nothing(project):
    project.write_file(
        "flow.yaml",
        """
        tools:
          pay: {description: Pays, command: [sh, -c, 'echo $STEPWELL_PATH >> ledger; seq 20000'], effect: idempotent}
        steps:
          a: {for_each: "[1, 2, 3, 4, 5, 6, 7, 8]", concurrency: 1, tool: pay}
        result: paid
        """,
    )
    stopped = project.run(
        *("run", "flow.yaml", "--id", "r"),
        exit_code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)),
    )
    assert "cannot write" in stopped.stderr and "resume r" in stopped.stderr
    assert 0 < len(project.read_lines("ledger")) < 8
    assert project.run("resume", "r").stdout == "paid\n"
    assert len(set(project.read_lines("ledger"))) == 8 and len(project.read_lines("ledger")) <= 9
