"""The server's HTTP, its limits, and its OpenAPI file."""

import json
import re
import subprocess
import sys
from pathlib import Path

import openapi_spec_validator
import pytest
from build_paths import SOURCE_DIRECTORY
from polling import wait_until
from server_fixture import get_error

AUTH = b"Authorization: Bearer token-of-ann\r\n"
POST = b"POST /v1/runs HTTP/1.1\r\n" + AUTH
START_BODY = b'{"workflow": "echo"}'


def read_all(connection):
    with connection:
        return connection.makefile("rb").read()


def send_raw_request(server, data):
    connection = server.connect()
    connection.sendall(data)
    return read_all(connection)


def parse_statuses(data):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) [A-Z]", data)]


def test_the_server_conforms_to_its_openapi_file(server, ann, project):
    openapi_spec_validator.validate(ann.get_json("/openapi.json"))
    ann.start_run("pay", id="paid", input={"order": "A"})
    ann.start_run("chat", id="said", input={"message": "hi"})
    ann.start_run("lookup", id="failed")
    ann.start_run("ask", id="asks")
    config = Path(__file__).parent / "schemathesis.toml"
    arguments = ["--config-file", config, "run", f"{server.url}/openapi.json", "--no-color"]
    completed = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *arguments],
        cwd=project.directory,
        env=project.env | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0 and "Tested: 19" in completed.stdout, completed.stdout + completed.stderr


def test_the_inspector_is_public_and_runs_only_its_own_files(server):
    anonymous = server.make_client()
    types = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    assets = SOURCE_DIRECTORY / "app" / "assets"
    for file in {assets / "inspector" / "index.html", *(assets / "inspector").rglob("*.*")}:
        response = anonymous.get("/" if file.name == "index.html" else f"/{file.relative_to(assets)}")
        assert response.content == file.read_bytes()
        assert response.headers["Content-Type"].startswith(types.get(file.suffix, ""))
        assert response.headers["Content-Security-Policy"].startswith("default-src 'self'; img-src 'self' data:;")
    for path in "/inspector/..%2Fproject_template%2Fmain.cpp", "/project_template/main.cpp", "/inspector/", "/v1/runs/":
        assert get_error(anonymous.get(path)) == (404, "not_found")
    response = anonymous.delete("/v1/runs")
    assert (*get_error(response), response.headers["Allow"]) == (405, "method_not_allowed", "POST, GET")


def test_requests_may_be_pipelined_chunked_or_split_anywhere(server):
    data = POST + b"Transfer-Encoding: chunked\r\n\r\n5\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (
        START_BODY[:5],
        len(START_BODY) - 5,
        START_BODY[5:],
    )
    data += b"HEAD /openapi.json HTTP/1.1\r\n\r\nGET /health HTTP/1.0\r\n\r\n"
    connection = server.connect()
    for byte in data:
        connection.sendall(bytes([byte]))
    for responses in read_all(connection), send_raw_request(server, data):
        assert parse_statuses(responses) == [202, 200, 200] and b"openapi" not in responses


def test_expect_100_continue_gets_an_interim_response(server):
    connection = server.connect()
    connection.sendall(
        POST + b"Expect: 100-continue\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(START_BODY)
    )
    assert parse_statuses(connection.recv(100)) == [100]
    connection.sendall(START_BODY)
    assert parse_statuses(read_all(connection)) == [202]


@pytest.mark.parametrize(
    ("data", "status", "code"),
    [
        (b"\x16\x03\x01 hello\r\n\r\n", 400, "bad_request"),
        (b"GET /%zz HTTP/1.1\r\n\r\n", 400, "bad_request"),
        (POST + b"Transfer-Encoding: gzip\r\n\r\nGET /health HTTP/1.1\r\n\r\n", 400, "bad_request"),
        (POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400, "bad_request"),
        (POST + b"Content-Length: 5\r\nContent-Length: 6\r\n\r\n", 400, "bad_request"),
        (POST + b"Content-Length: 1048577\r\n\r\n", 413, "body_too_large"),
        (POST + b"Content-Length: 3000000\r\n\r\n" + b"x" * 3_000_000, 413, "body_too_large"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"400\r\n%b\r\n" % (b"x" * 1024) * 1025, 413, "body_too_large"),
        (POST + b"X: y\r\n" * 5000 + b"\r\n", 431, "headers_too_large"),
        (b"GET /" + b"x" * 100_000 + b" HTTP/1.1\r\n\r\n", 431, "headers_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_and_closes_the_connection(server, data, status, code):
    response = send_raw_request(server, data)
    assert (parse_statuses(response), json.loads(response.partition(b"\r\n\r\n")[2])["error"]["code"]) == (
        [status],
        code,
    )


def test_an_unterminated_chunk_header_is_refused(server):
    response = send_raw_request(server, POST + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 40_000)
    # Later versions of Beast refuse it before the server's own limit does.
    assert parse_statuses(response) in ([431], [400])


def test_a_body_may_be_as_large_as_the_limit(start_server):
    ann = start_server("--max-body", "100").make_client("ann")
    assert ann.post("/v1/runs", data=START_BODY.ljust(100)).ok
    assert get_error(ann.post("/v1/runs", data=START_BODY.ljust(101))) == (413, "body_too_large")


def test_slow_clients_time_out(start_server):
    server = start_server("--client-timeout", "300ms")
    silent, in_head, in_body = server.connect(), server.connect(), server.connect()
    in_head.sendall(POST)
    in_body.sendall(POST + b"Content-Length: 10\r\n\r\n{")
    assert [parse_statuses(read_all(each)) for each in (silent, in_head, in_body)] == [[], [408], [408]]

    idle_descriptor_count = server.count_descriptors()
    with server.connect() as never_reads:
        never_reads.sendall(b"GET /openapi.json HTTP/1.1\r\n\r\n" * 1500)
        never_reads.recv(1)
        wait_until(lambda: server.count_descriptors() <= idle_descriptor_count)


def test_idle_connections_are_evicted_at_the_connection_limit(start_server):
    server = start_server("--connections", "4", "--client-timeout", "1h")
    idle = [server.connect() for _ in range(4)]
    assert server.make_client().get("/health").ok
    assert read_all(idle[0]) == b""


def test_each_token_has_its_own_rate(start_server):
    server = start_server("--rate", "1")
    ann = server.make_client("ann")
    response = wait_until(lambda: [each for each in [ann.get("/v1/me")] if not each.ok])[0]
    assert (*get_error(response), response.headers["Retry-After"]) == (429, "rate_limited", "1")
    assert server.make_client("bob").get("/v1/me").ok
    wait_until(lambda: ann.get("/v1/me").ok)


def test_a_token_may_hold_only_half_of_the_connections(start_server):
    server = start_server("--connections", "8")
    ann = server.make_client("ann")
    ann.start_run("ask", id="r1")
    streams = [ann.get("/v1/runs/r1/events", stream=True) for _ in range(4)]
    assert get_error(ann.get("/v1/runs/r1/events")) == (429, "rate_limited")
    assert get_error(ann.post("/v1/runs?wait=1", json={"workflow": "echo"})) == (429, "rate_limited")
    assert ann.list_run_ids() == ["r1"]
    streams[0].close()
    wait_until(lambda: ann.get("/v1/runs/r1?wait=1").ok)
