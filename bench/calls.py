"""What the engine adds to the bare cost of a command, an HTTP request and an MCP call, made one at a time.

The bare calls are made from here, with no parsing of the replies. With `serve`, this is the MCP server.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from harness import (
    AGENT,
    Timing,
    make_temp_directory,
    measure_median,
    print_heading,
    print_row,
    start_mock,
    time_process,
)

CALL_COUNT = 2000
SERVER_COMMAND = [sys.executable, __file__, "serve"]


def serve_mcp() -> None:
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "pong"}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results.get(request["method"], {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


def time_bare_call(call: Callable[[], object]) -> float:
    call()
    start = time.perf_counter()
    for _ in range(CALL_COUNT):
        call()
    return (time.perf_counter() - start) / CALL_COUNT


def time_engine_calls(name: str, tool: dict[str, Any], call_count: int) -> Timing:
    workflow = {"tools": {name: tool}, "steps": {"all": {"repeat": {"max": call_count}, "tool": name}}}
    if "." in name:
        workflow["mcp"] = {"server": {"command": SERVER_COMMAND}}
    with make_temp_directory() as directory:
        (directory / "flow.json").write_text(json.dumps(workflow))
        return time_process([AGENT, "run", "flow.json"], directory)


def compare_call_costs(kind: str, name: str, tool: dict[str, Any], call: Callable[[], object]) -> None:
    bare_seconds = time_bare_call(call)
    added_seconds = []
    for effect in ("none", "once"):
        many, one = (
            measure_median(3, time_engine_calls, name, tool | {"effect": effect}, n) for n in (CALL_COUNT + 1, 1)
        )
        added_seconds.append((many.seconds - one.seconds) / CALL_COUNT - bare_seconds)
    print_row(kind, *(f"{seconds * 1e3:.2f} ms" for seconds in (bare_seconds, *added_seconds)))


def main() -> None:
    print_heading("Call", "Bare", "Added for a read", "Added for an effect, with its syncs")
    compare_call_costs(
        "command", "run", {"command": ["true"]}, lambda: os.waitpid(os.posix_spawnp("true", ["true"], {}), 0)
    )

    with start_mock() as port, socket.create_connection(("127.0.0.1", port)) as connection:
        request = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
        tool = {"http": {"url": f"http://127.0.0.1:{port}/"}}
        compare_call_costs("HTTP", "get", tool, lambda: connection.send(request) and connection.recv(4096))

    with subprocess.Popen(SERVER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        request_fd, response_fd = server.stdin.fileno(), server.stdout.fileno()
        line = b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ping", "arguments": {}}}\n'
        compare_call_costs("MCP", "server.ping", {}, lambda: os.write(request_fd, line) and os.read(response_fd, 4096))


if __name__ == "__main__":
    serve_mcp() if sys.argv[1:] == ["serve"] else main()
