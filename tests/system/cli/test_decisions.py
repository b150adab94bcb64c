"""The command line applies a decision to one attempt of one wait."""

import time


def test_a_second_attempt_in_doubt_is_resolved_only_with_its_attempt(project):
    project.write_file(
        "flow.yaml",
        """
        tools: {pay: {description: Pays, command: [sh, -c, 'echo paid >> ledger; exit 1']}}
        steps: {pay: {tool: pay}}
        """,
    )
    assert project.run_json("run", "flow.yaml", "--id", "r", exit_code=3)["waiting"][0]["attempt"] == 1
    resolve = ["resolve", "r", "pay", "--did-not-happen"]
    project.run(*resolve)
    assert "resolve r pay --happened --attempt 2" in project.run("resume", "r", exit_code=3).stderr
    for attempt in [[], ["--attempt", "1"]]:
        assert project.run_json(*resolve, *attempt, exit_code=2)["error"]["code"] == "stale_decision"
    project.run("resolve", "r", "pay", "--happened", "--attempt", "2")
    project.run("resume", "r")
    assert len(project.read_lines("ledger")) == 2


def test_a_late_approval_is_refused_and_no_resume_acts_on_it(project):
    project.write_file(
        "flow.yaml",
        """
        tools: {pay: {description: Pays, command: [tee, ledger], approve: true}}
        steps: {pay: {tool: pay, timeout: 2s}}
        """,
    )
    project.run("run", "flow.yaml", "--id", "r", exit_code=3)
    time.sleep(2)
    assert project.run_json("approve", "r", "pay", exit_code=2)["error"]["code"] == "expired"
    assert project.run_json("resume", "r", exit_code=1)["error"]["code"] == "timeout"
    [wait] = project.run_json("resume", "r", exit_code=3)["waiting"]
    assert (wait["kind"], wait["attempt"], project.read_lines("ledger")) == ("approval", 2, [])


def test_text_that_is_not_utf8_is_refused_and_the_wait_stays(project):
    project.write_file(
        "flow.yaml", "tools: {t: {description: d, command: [cat], approve: true}}\nsteps: {a: {tool: t}}"
    )
    project.run("run", "flow.yaml", "--id", "r", exit_code=3)
    for option in ["--reason", "--by"]:
        error = project.run_json("deny", "r", "a", option, "M\udcfcller", exit_code=2)["error"]
        assert f"{option} takes UTF-8 text" in error["message"]
    assert project.run_json("show", "r")["waiting"][0]["kind"] == "approval"
