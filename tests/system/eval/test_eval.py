"""`eval`: what it runs, what it never runs, and how it scores."""

import json

import pytest
from build_paths import EXAMPLES_DIRECTORY
from shop_workflow import RUN_SHOP, SHOP_WORKFLOW, make_replies

EVAL = ("eval", "shop.yaml", "cases.json")
CASE = {"input": {"order": "ORDER-A7"}, "tools": {"refund": {"result": "done"}}}


def run_case(shop, case, *arguments):
    """Evaluates `case` once, and returns its failure messages."""
    shop.write_file("cases.json", [case])
    completed = shop.run(*EVAL, "--json", *arguments, exit_code=None)
    assert "cases" in json.loads(completed.stdout), completed.stderr
    failures = [text for failure in json.loads(completed.stdout)["cases"][0]["failures"] for text in failure["faults"]]
    assert completed.returncode == bool(failures)
    return failures


@pytest.mark.parametrize("cases", sorted(EXAMPLES_DIRECTORY.glob("*/cases.yaml")), ids=lambda file: file.parent.name)
def test_the_examples_pass(project, cases):
    assert project.run_json("eval", cases.with_name("workflow.yaml"), cases)["pass_rate"] == 1


def test_scores_and_the_threshold(shop):
    direct = CASE | {"name": "direct", "script": make_replies()[3:], "expect": {"result": {"refunded": False}}}
    shop.write_file("cases.json", [CASE, direct])
    scores = shop.run_json(*EVAL, "--repeat", 5, exit_code=1)
    assert [scores[key] for key in ("runs", "passed", "pass_rate", "ok")] == [10, 5, 0.5, False]
    assert (scores["invalid_output_share"], scores["mean_turns"]) == (0.2, 2.5)
    assert scores["usage"]["input_tokens"] == 2500
    assert scores["cases"][0]["usage"]["cost"] == pytest.approx(5 * 4 * 0.12)
    assert [(case["name"], case["passed"]) for case in scores["cases"]] == [("case 1", 5), ("direct", 0)]

    text = shop.run(*EVAL, "--threshold", "50%", "--repeat", 2).stdout
    assert text.count("FAIL") == 1 and "FAIL direct (run case2-1): result.refunded is true, not false" in text
    shop.run(*EVAL, "--threshold", "0.51", exit_code=1)
    assert shop.run_json(*EVAL, "--case", "case 1")["runs"] == 1
    assert shop.run_json(*EVAL, "--model", "script:replies.json", exit_code=1)["mean_turns"] == 4


def test_no_effect_runs_without_the_real_option(shop):
    (failure_message,) = run_case(shop, {"input": CASE["input"], "expect": {"status": "failed"}})
    assert "pass --real refund" in failure_message
    assert run_case(shop, CASE) == []
    assert (shop.read_lines("ledger.txt"), len(shop.read_lines("reads.txt"))) == ([], 2)
    assert run_case(shop, CASE, "--real", "refund") == []
    assert shop.read_lines("ledger.txt") == ["refund"]


def test_an_eval_does_not_modify_the_store_or_its_keys(shop):
    (shop.directory / "tmp").mkdir()
    shop.write_file("cases.json", [CASE])
    shop.run(*EVAL, "--db", "real.db", TMPDIR=str(shop.directory / "tmp"))
    assert list(shop.directory.glob("*.db*")) == list((shop.directory / "tmp").iterdir()) == []
    shop.run(*EVAL, "--keep", "kept.db")
    assert shop.run_json("show", "case1-1", "--db", "kept.db")["status"] == "succeeded"
    assert "does not exist yet" in shop.run(*EVAL, "--keep", "kept.db", exit_code=2).stderr


def test_runs_share_no_key_cache_or_breaker(shop):
    shop.write_file("shop.yaml", SHOP_WORKFLOW.replace("effect: none", "effect: none\n    cache: 1h"))
    busy = CASE | {"tools": {"refund": {"transient": "busy"}}, "script": make_replies(cents=1)}
    refunded = {"that": "calls.exists(c, c.tool == 'refund' && c.outcome == 'result')"}
    shop.write_file(
        "cases.json", [busy] * 12 + [CASE | {"script": make_replies(cents), "expect": refunded} for cents in (2, 3)]
    )
    shop.run(*EVAL, "--concurrency", 1)
    assert len(shop.read_lines("reads.txt")) == 14


@pytest.mark.parametrize(
    ("expect", "failure_message"),
    [
        ({"result": {"order": "ORDER-A7"}, "calls": {"lookup": {"args": {"depth": 1}, "times": 1}}}, None),
        ({"that": ["result.order == input.order", "${{ usage.invalid_turns == 1 }}", "!(usage.cost > 1)"]}, None),
        ({"result": {"refund": True}}, "result has no 'refund'"),
        ({"error": "limit_exceeded"}, "its status is succeeded; expected limit_exceeded"),
        ({"calls": {"refund": {"times": 0}}}, "refund was called 1 time, not 0"),
        ({"calls": {"refund": {"args": {"cents": 1}}}}, "refund at settle/call2: args.cents is 4242, not 1"),
        ({"that": "usage.turns < 4"}, "`usage.turns < 4` is false"),
        ({"that": "calls[5].tool == 'x'"}, "`calls[5].tool == 'x'` has no value: "),
    ],
)
def test_expectations(shop, expect, failure_message):
    failures = run_case(shop, CASE | {"expect": expect})
    assert failures == [] if failure_message is None else len(failures) == 1 and failures[0].startswith(failure_message)


def test_a_misspelt_field_of_the_result_cannot_pass_as_null(shop):
    shop.write_file(
        "shop.yaml",
        SHOP_WORKFLOW.replace("result: ${{ steps.settle }}", 'result: {outer: {inner: "${{ steps.settle }}"}}'),
    )
    shop.write_file("cases.json", CASE | {"expect": {"that": "result.outer.iner == null"}})
    assert "did you mean 'inner'" in shop.run(*EVAL, exit_code=2).stderr


def test_stubs_match_by_arguments_and_are_consumed(project):
    workflow = """
        name: poll
        tools: {get: {input: {id: integer, all: boolean?}, output: string, command: ["false"], effect: none}}
        steps: {got: {for_each: "[1, 1, 1, 2, 3]", concurrency: 1, tool: get, with: {id: "${{ item }}"}}}
        result: ${{ steps.got }}
    """
    project.write_file("shop.yaml", workflow)
    stubs = [
        {"args": {"id": 1}, "transient": "busy", "times": 1},
        {"args": {"id": 1}, "result": "pending", "times": 2},
        {"args": {"id": 1}, "result": "ready"},
        {"args": {"id": 2}, "result": "two"},
    ]
    expect = {"result": ["pending", "pending", "ready", "two", "other"]}
    assert run_case(project, {"tools": {"get": [*stubs, {"result": "other"}]}, "expect": expect}) == []
    (failure_message,) = run_case(project, {"tools": {"get": stubs}, "expect": expect})
    assert failure_message.startswith('no fixed result of get is for the arguments {"id":3')


def test_decisions_and_timers(shop):
    waits = "steps:\n  timer: {sleep: 2h}\n  sure: {ask: Sure?, output: boolean, needs: [timer]}"
    shop.write_file("shop.yaml", SHOP_WORKFLOW.replace("steps:", waits))
    case = CASE | {"script": make_replies(cents=9000)}
    sure = {"sure": {"answer": True}}
    assert run_case(shop, case | {"decisions": sure}) == [
        "it waits at settle/call2 (approval), which `decisions` does not settle"
    ]
    edit = {"settle/call2": {"approve": True, "args": {"order": "B", "cents": 5}}, "refund": {"approve": False}}
    assert (
        run_case(shop, case | {"decisions": sure | edit, "expect": {"calls": {"refund": {"args": {"cents": 5}}}}}) == []
    )
    deny = {"refund": {"approve": False}}
    assert run_case(shop, case | {"decisions": sure | deny, "expect": {"calls": {"refund": {"times": 0}}}}) == []
    (failure_message,) = run_case(shop, CASE | {"decisions": {"sure": {"answer": "perhaps"}}})
    assert failure_message.startswith("the decision at sure was not taken")


def test_case_file_formats(shop):
    shop.write_file("one.json", CASE)
    shop.write_file("lines.JSONL", f"\ufeff{json.dumps(CASE)}\r\n\r\n{json.dumps(CASE)}")
    (shop.directory / "sub").mkdir()
    shop.write_file("sub/own.json", [{"answer": {"order": "007", "refunded": False}}])
    shop.write_file(
        "sub/typed.yaml", "- {input: {order: 007}, model: 'script:own.json', expect: {result: {order: 007}}}"
    )
    assert [
        shop.run_json("eval", "shop.yaml", name)["passed"] for name in ("one.json", "lines.JSONL", "sub/typed.yaml")
    ] == [1, 2, 1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("expct: {}", "cases.yaml:3:3: error: [1].expct"),
        ("tools: {refnud: {result: x}}", "refund"),
        ("tools: {lookup: {result: {cents: many}}}", "[1].tools.lookup.result.cents"),
        ("tools: {lookup: [{times: 1}]}", "[1].tools.lookup[0]: give exactly one of"),
        ("expect: {calls: {refnud: {times: 0}}}", "refund"),
        ("expect: {that: [result.refunded, result.refunde]}", "cases.yaml:3:36: error: [1].expect.that[1]"),
        ("expect: {calls: {refund: {args: {cnets: 1}, times: 0}}}", "[1].expect.calls.refund.args.cnets"),
        ("expect: {that: usage.turns}", "[1].expect.that"),
        ("expect: {that: steps.settle.refunded}", "cannot be read from outside"),
        ("expect: {error: x, result: {}}", "only a run that succeeded has a result"),
        ("name: case 1", "another case has this name"),
        ("script: [{txet: x}]", "cases.yaml: the script of case 2, reply 1: unknown key 'txet'"),
    ],
)
def test_an_error_in_a_case_is_located(shop, lines, message):
    shop.write_file("cases.yaml", f"- input: {{order: A}}\n- input: {{order: B}}\n  {lines}\n")
    assert message in shop.run("eval", "shop.yaml", "cases.yaml", exit_code=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "arguments", "message"),
    [
        ("c.yaml", "cases: []", [], "has no cases"),
        ("c.yaml", "# nothing\n", [], "is empty"),
        ("c.yaml", "- name: a", [], "[0].input: is missing"),
        ("c.jsonl", '{"input": {"order": "A"}}\n\n{"input": {"order": 5}}\n', [], "c.jsonl:3:"),
        ("c.jsonl", '{"input": {"order": "A"}}\n{"input"\n', [], "c.jsonl:2: it is not JSON"),
        ("c.json", CASE, ["--threshold", "90"], "0.9 or 90%"),
        ("c.json", CASE, ["--real", "refnud"], "did you mean 'refund'"),
        ("c.json", CASE, ["--case", "other"], "is no case"),
    ],
)
def test_a_bad_file_or_option_runs_nothing(shop, name, text, arguments, message):
    shop.write_file(name, text)
    assert message in shop.run("eval", "shop.yaml", name, *arguments, exit_code=2).stderr
    assert shop.read_lines("reads.txt") == []


def export_and_replay(shop, exit_code=0):
    """Exports r1 and replays it. The replay must call no tool or model, and must reproduce the history."""
    shop.write_file("incident.json", shop.run("export", "r1").stdout)
    before = shop.read_lines("reads.txt"), shop.read_lines("ledger.txt")
    shop.write_file("replies.json", [])
    scores = shop.run_json("eval", "shop.yaml", "incident.json", "--keep", f"replay{exit_code}.db", exit_code=exit_code)
    assert (shop.read_lines("reads.txt"), shop.read_lines("ledger.txt")) == before
    if exit_code == 0:
        assert shop.run_json("history", "case1-1", "--db", "replay0.db") == shop.run_json("history", "r1")
    return scores


@pytest.mark.parametrize(
    "decision", [("approve",), ("approve", "--args", '{"order": "B", "cents": 1}'), ("deny", "--reason", "Too much")]
)
def test_an_exported_run_replays(shop, decision):
    malformed = {"calls": [{"tool": "lookup", "args": '{"order": '}, {"tool": "invented"}]}
    shop.write_file("replies.json", [malformed, *make_replies(cents=9000)])
    shop.run(*RUN_SHOP, "--id", "r1", exit_code=3)
    shop.run(decision[0], "r1", "settle/call4", *decision[1:])
    shop.run("resume", "r1")
    assert export_and_replay(shop)["usage"]["turns"] == 5


@pytest.mark.parametrize(
    ("script", "arguments", "error"),
    [
        ([{"text": "{", "finish": "truncated"}] * 3, [], "invalid_model_output"),
        ([make_replies()[0], {"error": "context_overflow"}], [], "context_overflow"),
        (make_replies(), ["--limit", "tokens=150"], "limit_exceeded"),
    ],
)
def test_an_exported_failure_fails_again(shop, script, arguments, error):
    shop.write_file("replies.json", script)
    assert shop.run_json(*RUN_SHOP, "--id", "r1", *arguments, exit_code=1)["error"]["code"] == error
    export_and_replay(shop)


@pytest.mark.parametrize("resolved", [False, True])
def test_an_exported_call_in_doubt(shop, resolved):
    shop.write_file("shop.yaml", SHOP_WORKFLOW.replace("echo refunded-in-full", "exit 1"))
    shop.run(*RUN_SHOP, "--id", "r1", exit_code=3)
    if resolved:
        shop.run("resolve", "r1", "settle/call2", "--happened")
        shop.run("resume", "r1")
    export_and_replay(shop)


def test_an_exported_run_detects_a_change_in_the_workflow(shop):
    shop.run(*RUN_SHOP, "--id", "r1")
    shop.write_file("shop.yaml", SHOP_WORKFLOW.replace("args.cents > 5000", "args.cents > 50"))
    assert "it waits at settle/call2" in export_and_replay(shop, exit_code=1)["cases"][0]["failures"][0]["faults"][0]


def test_an_exported_script_drives_a_run(shop):
    first = shop.run_json(*RUN_SHOP, "--id", "r1")
    shop.write_file("script.json", shop.run("export", "r1", "--script").stdout)
    shop.write_file("replies.json", [])
    second = shop.run_json(*RUN_SHOP, "--model", "script:script.json")
    assert (second["result"], second["usage"]["input_tokens"]) == (first["result"], 400)


def test_an_export_warns_of_an_unfinished_run(shop):
    shop.run(*RUN_SHOP, "--id", "r1", "--detach")
    assert "the run is queued" in shop.run("export", "r1").stderr
