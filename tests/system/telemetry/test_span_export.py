"""How spans leave the process, and what happens when they cannot."""

import json
import re
import socket
import threading

import pytest
from otlp import decode_request, format_span_tree, get_attributes, get_exported_spans, parse_console_spans
from shop_workflow import RUN_SHOP


def run_batch(project, count, **env):
    """Each row makes two spans."""
    project.write_file("tiny.yaml", "{name: tiny, input: {n: integer}, steps: {only: {result: 1}}}")
    project.write_file("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(count)))
    return project.run("run", "tiny.yaml", "--each", "rows.jsonl", "--id", "many", **env)


def count_dropped_spans(completed):
    return sum(map(int, re.findall(r"warning: dropped (\d+) span", completed.stderr)))


def test_the_console_has_a_span_a_line_and_stdout_only_the_result(shop):
    completed = shop.run(*RUN_SHOP, OTEL_TRACES_EXPORTER="console")
    assert len(format_span_tree(parse_console_spans(completed.stderr))) == 8
    assert json.loads(completed.stdout) == {"order": "ORDER-A7", "refunded": True}


def test_the_standard_variables(shop, start_mock_server):
    collector = start_mock_server()
    completed = shop.run(
        *RUN_SHOP,
        OTEL_TRACES_EXPORTER="OTLP, console",
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.url + "/base/",
        OTEL_EXPORTER_OTLP_HEADERS="Authorization=Basic%20YQ==, x-team = shop",
        OTEL_RESOURCE_ATTRIBUTES="service.name=other,region=north%2Cwest",
        OTEL_SERVICE_NAME="till",
        OTEL_BSP_MAX_EXPORT_BATCH_SIZE="1",
    )
    assert len(collector.requests) == len(parse_console_spans(completed.stderr)) == 8
    request = collector.requests[0]
    assert request.path == "/base/v1/traces"
    assert (request.headers["Authorization"], request.headers["x-team"]) == ("Basic YQ==", "shop")
    resource = get_attributes(decode_request(request).resource_spans[0].resource)
    assert (resource["service.name"], resource["region"]) == ("till", "north,west")


def test_the_endpoint_for_traces_is_used_verbatim(shop, start_mock_server):
    collector = start_mock_server()
    shop.run(
        *RUN_SHOP, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=collector.url + "/t"
    )
    assert {request.path for request in collector.requests} == {"/t"}


@pytest.mark.parametrize(
    ("name", "value", "warns", "sends"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", False, False),
        ("OTEL_TRACES_EXPORTER", "none", False, False),
        ("OTEL_TRACES_EXPORTER", "zipkin", True, False),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", True, False),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "hunter2", True, False),
        ("OTEL_EXPORTER_OTLP_HEADERS", "hunter2", True, True),
        ("OTEL_TRACES_SAMPLER", "xray", True, True),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", True, True),
        ("OTEL_BSP_SCHEDULE_DELAY", "", False, True),
    ],
)
def test_no_variable_stops_a_run(shop, start_mock_server, name, value, warns, sends):
    collector = start_mock_server()
    completed = shop.run(*RUN_SHOP, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **{name: value})
    assert (name in completed.stderr, bool(collector.requests)) == (warns, sends)
    assert "hunter2" not in completed.stderr


def test_a_ratio_samples_whole_traces(project, start_mock_server):
    collector = start_mock_server()
    sampler = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.25"}
    run_batch(project, 400, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **sampler)
    spans = get_exported_spans(collector)
    traces = {span.trace for span in spans}
    assert len(format_span_tree(spans)) == 2 * len(traces) and 45 < len(traces) < 160


def test_a_dead_collector_costs_only_a_warning(project):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        completed = run_batch(
            project, 20, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        )
    assert count_dropped_spans(completed) == 40


def test_a_hanging_collector_blocks_neither_the_runs_nor_the_exit(project, start_mock_server):
    collector = start_mock_server()
    collector.responding.clear()
    settings = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600000", "OTEL_BSP_MAX_QUEUE_SIZE": "10"}
    completed = run_batch(project, 200, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **settings)
    assert len(completed.stdout.splitlines()) == 200
    assert count_dropped_spans(completed) == 400 and len(collector.requests) == 1


@pytest.mark.parametrize(("status", "is_retried"), [(503, True), (400, False)])
def test_only_a_transient_error_is_retried(shop, start_mock_server, status, is_retried):
    second = threading.Event()

    def respond(_):
        if len(collector.requests) == 1:
            return status, b""
        second.set()
        return 200, b""

    collector = start_mock_server(respond)
    shop.run(*RUN_SHOP, "--detach")
    with shop.start("worker", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_BSP_MAX_EXPORT_BATCH_SIZE="1") as worker:
        was_received = second.wait(30)
        worker.terminate()
        _, errors = worker.communicate()
    assert was_received and (collector.requests[0].body == collector.requests[1].body) == is_retried
    assert (f"answered {status}" in errors) != is_retried
