"""`stats`, the series that /metrics has, and the example alerts."""

import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from build_paths import EXAMPLES_DIRECTORY, SOURCE_DIRECTORY
from prometheus_client.parser import text_string_to_metric_families
from shop_workflow import RUN_SHOP, make_replies

ESCAPED_TENANT = 'a"b\\c\nd'
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


@pytest.fixture
def store(shop):
    """One run that needed a retry, one that did not, one that failed and one that waits."""
    shop.write_file("odd.json", {"tenant": ESCAPED_TENANT})
    shop.run(*RUN_SHOP, "--context", "odd.json")
    shop.write_file("replies.json", make_replies()[3:])
    shop.run(*RUN_SHOP)
    shop.write_file("replies.json", [{"text": "{", "tokens": {"input": 100, "output": 10}}] * 3)
    shop.run(*RUN_SHOP, "--id", "broken", exit_code=1)
    shop.write_file("replies.json", make_replies(cents=9000))
    shop.run(*RUN_SHOP, "--id", "waits", exit_code=3)
    return shop


def read_samples(project):
    families = text_string_to_metric_families(project.run("stats", "--prometheus").stdout)
    return [sample for family in families for sample in family.samples]


def read_served_series_names(project):
    """Returns the names of the gauges that /metrics has after one run."""
    server = project.start("serve", "shop.yaml", "--port", "0", "--db", ":memory:", STEPWELL_TOKEN="token")
    url = server.stdout.readline().strip()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", "Bearer token")]
    opener.open(f"{url}/v1/runs?wait=60", b'{"workflow": "shop", "input": {"order": "A7"}}').close()
    with opener.open(f"{url}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return {family.name for family in families if family.type == "gauge"}


def sum_samples(all_samples, name, **labels):
    matching = [
        each for each in all_samples if each.name == f"stepwell_{name}" and labels.items() <= each.labels.items()
    ]
    assert matching
    return sum(each.value for each in matching)


def test_stats_sum_up_the_store(store):
    stats = store.run_json("stats")
    total = stats["total"]
    assert [total[key] for key in ("runs", "succeeded", "failed", "cancelled", "unfinished")] == [4, 2, 1, 0, 1]
    assert total["errors"] == {"invalid_model_output": 1}
    assert total["retry_share"] == pytest.approx({"any": 2 / 3, "parse": 1 / 3, "schema": 1 / 3, "checks": 0})
    assert total["usage"] == {"turns": 10, "input_tokens": 1000, "output_tokens": 100, "cost": pytest.approx(1.2)}
    assert {row["tenant"]: row["runs"] for row in stats["tenants"]} == {"": 3, ESCAPED_TENANT: 1}
    assert [(row["model"], row["attempts"]) for row in stats["models"]] == [("script:replies.json", 10)]
    assert {row["tool"]: row["attempts"] for row in stats["tools"]} == {"lookup": 2, "refund": 1}
    assert stats["fields"] == [{"workflow": "shop", "field": "refunded", "failures": 1}]

    text = store.run("stats").stdout
    assert "Runs: 2 succeeded, 1 failed (1 invalid_model_output), 0 cancelled, 1 unfinished" in text
    assert re.search(r"^shop +66\.7% +33\.3% +33\.3% +0\.0%$", text, re.MULTILINE)
    filters = [("--tenant", ESCAPED_TENANT), ("--workflow", "other"), ("--since", "1h"), ("--since", "1ms")]
    assert [store.run_json("stats", *each)["total"]["runs"] for each in filters] == [1, 0, 4, 0]


def test_a_resumed_run_counts_once_and_a_denied_call_is_no_attempt(store):
    store.run("deny", "waits", "settle/call2")
    store.run("resume", "waits", "broken")
    stats = store.run_json("stats")
    assert [stats["total"][key] for key in ("runs", "succeeded", "failed", "unfinished")] == [4, 4, 0, 0]
    assert stats["tools"][1]["outcomes"] == {"result": 1}


def test_stats_of_no_runs(shop):
    shop.run(*RUN_SHOP)
    assert shop.run("stats", "--workflow", "other").stderr == "No runs.\n"


def test_prometheus_reads_the_series(store):
    found = read_samples(store)
    assert len({(each.name, frozenset(each.labels.items())) for each in found}) == len(found)
    assert sum_samples(found, "runs_started_total") == 4
    assert sum_samples(found, "runs_finished_total", status="succeeded", tenant=ESCAPED_TENANT, workflow="shop") == 1
    assert sum_samples(found, "runs_retried_total", layer="any") == 2
    assert sum_samples(found, "invalid_outputs_total", layer="parse") == 3
    assert sum_samples(found, "invalid_fields_total", field="refunded") == 1
    assert sum_samples(found, "tokens_total", model="script:replies.json") == 1100
    assert sum_samples(found, "cost_total") == pytest.approx(1.2)
    assert sum_samples(found, "waits_total", kind="approval") == 1
    assert (
        sum_samples(found, "run_duration_seconds_bucket", le="+Inf")
        == sum_samples(found, "run_duration_seconds_count")
        == 3
    )


def test_a_duration_is_in_its_bucket_and_those_above(shop):
    shop.write_file("replies.json", [make_replies()[3] | {"delay": "60ms"}])
    shop.run(*RUN_SHOP)
    buckets = {
        each.labels["le"]: each.value
        for each in read_samples(shop)
        if each.name.endswith("model_duration_seconds_bucket")
    }
    assert (buckets["0.05"], buckets["1800"]) == (0, 1) and list(buckets.values()) == sorted(buckets.values())


def test_unknown_fields_cannot_grow_the_series_or_hide_a_real_one(shop):
    shop.write_file("wide.yaml", "{name: w, steps: {s: {prompt: Go, output: {n: 'integer[]'}, retries: 30}}}")
    answers = [{"answer": {"n": [0] * turn + ["x"]} | {f"f{turn}_{n}": 1 for n in range(5)}} for turn in range(30)]
    shop.write_file("replies.json", [*answers, {"answer": {"n": []}}])
    shop.run("run", "wide.yaml", "--model", "script:replies.json", "--limit", "turns=40")
    fields = {each.labels["field"]: each.value for each in read_samples(shop) if "field" in each.labels}
    assert len(fields) == 51 and fields["n[]"] == 30 and sum(fields.values()) == 180


def test_tenants_past_the_bound_are_still_counted(project):
    project.write_file("flow.json", {"input": {"n": "integer"}, "result": 1})
    project.write_file("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(1001)))
    project.run("run", "flow.json", "--each", "rows.jsonl", "--id", "b")
    subprocess.run(["sqlite3", project.directory / "stepwell.db", "UPDATE runs SET tenant = key"], check=True)
    assert sum_samples(read_samples(project), "runs_started_total", overflow="true") == 1


def test_the_alerts_and_the_manual_name_the_series_that_exist(store):
    names = {re.sub("_(bucket|sum|count)$", "", each.name) for each in read_samples(store)}
    names |= read_served_series_names(store)
    alerts = set(re.findall(r"stepwell_\w+", (EXAMPLES_DIRECTORY / "alerts.yml").read_text()))
    assert alerts and alerts <= names
    assert set(re.findall(r"`(stepwell_\w+)`", (SOURCE_DIRECTORY / "docs/observability.md").read_text())) == names


@needs_promtool
def test_promtool_accepts_the_series(store):
    subprocess.run(
        ["promtool", "check", "metrics"], input=store.run("stats", "--prometheus").stdout, text=True, check=True
    )


@needs_promtool
def test_the_alerts_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)
