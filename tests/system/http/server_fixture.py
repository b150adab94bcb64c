"""A `stepwell serve` process, and clients of its API."""

import os
import resource
import signal
import socket

import requests

TOKENS = [
    {"token": "token-of-root", "user": "root", "operator": True},
    {"token": "token-of-ann", "user": "ann", "tenant": "acme", "roles": ["finance"]},
    {"token": "token-of-al", "user": "al", "tenant": "acme"},
    {"token": "token-of-bob", "user": "bob", "tenant": "acme2"},
    {"token": "token-of-guest", "user": "guest", "tenant": "acme", "read_only": True},
]


def get_error(response):
    error = response.json()["error"]
    assert error["request_id"] == response.headers["X-Request-Id"]
    return response.status_code, error["code"]


def read_events(response):
    """Yields each server-sent event as a dict of its fields."""
    assert response.headers["Content-Type"] == "text/event-stream"
    event = {}
    for line in response.iter_lines(chunk_size=None):
        name, _, value = line.decode().partition(": ")
        if line:
            event[name] = value
        elif "data" in event:
            yield event
            event = {}


class ApiClient(requests.Session):
    def __init__(self, url, token):
        super().__init__()
        self.url, self.trust_env = url, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        return super().request(method, self.url + url, **options | {"timeout": 90})

    def get_json(self, path, **params):
        response = self.get(path, params=params, headers={"Accept": "application/json"})
        assert response.ok, response.text
        return response.json()

    def post_json(self, path, /, wait=60, **body):
        response = self.post(path, params={"wait": wait}, json=body)
        assert response.ok, response.text
        return response.json()

    def start_run(self, workflow, wait=60, **body):
        return self.post_json("/v1/runs", wait, workflow=workflow, **body)

    def list_run_ids(self, **params):
        return [run["id"] for run in self.get_json("/v1/runs", **params)["runs"]]


class StepwellServer:
    def __init__(self, project, *arguments, max_descriptors=None, **env):
        def limit_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (max_descriptors, max_descriptors))

        self.log = project.directory / "server.log"
        with self.log.open("a") as log:
            options = {"stderr": log, "preexec_fn": limit_descriptors if max_descriptors else None}
            self.process = project.start("serve", "--port", "0", *arguments, **options, **env)
        self.printed_url = self.process.stdout.readline().strip()
        assert self.printed_url.startswith("http://127.0.0.1:"), self.log.read_text()
        self.url = self.printed_url.partition("/#")[0]

    def make_client(self, user=None):
        return ApiClient(self.url, user and f"token-of-{user}")

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), timeout=60)

    def count_descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        exit_code = self.process.wait(60)
        self.process.stdout.close()
        return exit_code
