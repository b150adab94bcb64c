"""A soak test, and file descriptor exhaustion. STEPWELL_SOAK_SECONDS extends the soak test."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_paths import is_sanitized
from polling import wait_until
from server_fixture import read_events

ITERATION_COUNT = 80
# The store's two page caches and the allocator's arenas may still be filling.
ALLOWED_GROWTH_KIB = 4 << 10


def read_anonymous_kib(server):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])


def run_iteration(server, n):
    """Uses every kind of request on new connections. A leak of any of them would be at least 100 KB."""
    text = f"{n} " + "x" * 100_000
    with server.make_client("ann") as ann:
        assert ann.start_run("chat", session=f"s{n}", input={"message": text})["result"] == text
        assert ann.start_run("busy")["status"] == "succeeded"
        path = "/v1/runs/" + ann.start_run("ask", context={"note": text})["id"]
        ann.get(f"{path}/events", stream=True).close()
        stream = ann.get(f"{path}/events", stream=True)
        ann.post_json(f"{path}/cancel") if n % 2 else ann.post_json(f"{path}/answer", path="review/score", value=n)
        assert list(read_events(stream))[-1]["event"] == "end"
        assert ann.get("/v1/runs?limit=3").ok and ann.get("/metrics").ok and ann.get(f"{path}/steps").ok
        assert ann.post("/v1/runs", data=text).status_code == 400
    with server.connect() as truncated_request:
        truncated_request.sendall(b"POST /v1/runs HTTP/1.1\r\nAuthorization: Bearer token-of-ann\r\n")
        truncated_request.sendall(b"Content-Length: 200000\r\n\r\n" + text.encode())


def test_memory_and_descriptors_do_not_leak(start_server):
    server = start_server("--rate", "1000000")
    thread_count, iteration_count = 4, 0

    def run_iterations(count):
        nonlocal iteration_count
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(lambda n: run_iteration(server, n), range(iteration_count, iteration_count + count)))
        iteration_count += count

    server.make_client("ann").start_run("echo")
    idle_descriptor_count = server.count_descriptors()
    run_iterations(ITERATION_COUNT // 2)
    warm_kib = read_anonymous_kib(server)
    deadline = time.monotonic() + float(os.environ.get("STEPWELL_SOAK_SECONDS", 0))
    run_iterations(ITERATION_COUNT)
    while time.monotonic() < deadline:
        run_iterations(ITERATION_COUNT)
    # Each thread may have left a connection to the mock in the models' pool, and one in the tools'.
    wait_until(lambda: server.count_descriptors() <= idle_descriptor_count + 2 * thread_count)
    print(
        f"{iteration_count} iterations: {warm_kib} to {read_anonymous_kib(server)} KiB, "
        f"{idle_descriptor_count} to {server.count_descriptors()} descriptors"
    )
    # AddressSanitizer quarantines freed memory, and detects leaks itself at exit.
    if not is_sanitized():
        assert read_anonymous_kib(server) - warm_kib < ALLOWED_GROWTH_KIB


def test_memory_does_not_grow_with_the_versions_of_a_workflow(start_server, project):
    version_count = 20 if is_sanitized() else 300
    for n in range(version_count):
        workflow = {"name": f"v{n}", "description": "x" * 100_000, "steps": {"ask": {"ask": "Continue?"}}}
        project.write_file(f"v{n}.json", workflow)
    first_server = start_server(*(f"v{n}.json" for n in range(version_count)))
    root = first_server.make_client("root")
    for n in range(version_count):
        root.start_run(f"v{n}", id=f"r{n}")
    assert first_server.stop() == 0

    # This server reads each definition from the store.
    server = start_server()
    root, sizes_kib = server.make_client("root"), []
    for n in range(version_count):
        assert root.post_json(f"/v1/runs/r{n}/answer", path="ask", value="yes")["status"] == "succeeded"
        sizes_kib.append(read_anonymous_kib(server))
    assert is_sanitized() or sizes_kib[-1] - sizes_kib[version_count // 2] < ALLOWED_GROWTH_KIB


def test_descriptor_exhaustion_delays_runs_and_fails_none(start_server, project, mock):
    server = start_server("--concurrency", "200", max_descriptors=64)
    ann = server.make_client("ann")
    mock.responding.clear()
    ids = [ann.start_run("busy", wait=0)["id"] for _ in range(100)]

    def get_deferred_paths():
        events = ann.get_json(f"/v1/runs/{ids[-1]}/events")["events"]
        return {event["path"] for event in events if event.get("data", {}).get("outcome") == "not_started"}

    wait_until(lambda: get_deferred_paths() == {"think", "send", "write"})
    assert server.make_client().get("/health").ok
    mock.responding.set()
    assert {ann.get_json(f"/v1/runs/{each}", wait=60)["status"] for each in ids} == {"succeeded"}
    assert sorted(project.read_lines("ledger")) == sorted(f"acme/{each}" for each in ids)
    keys = [request.headers["Idempotency-Key"] for request in mock.requests if request.path == "/effect"]
    assert len(keys) == len(set(keys)) == len(ids)
