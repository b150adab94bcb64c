"""An MCP server on stdio that misbehaves on request. It logs each message to mcp.log in its working directory.

The argument selects how it handles `server/discover`: stateless, old (an error), silent or fragile (it exits). With
`slow` it is stateless, but reads nothing for four seconds. With `stubborn` it outlives its stdin and SIGTERM.
"""

import json
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

Message = dict[str, Any]

MODE = sys.argv[1]
STATELESS = MODE in ("stateless", "slow", "stubborn")
TOKEN = os.environ.get("TOKEN", "")
ANY_OBJECT: Message = {"type": "object"}
PAGES: dict[str | None, Message] = {
    None: {
        "tools": [
            {"name": "say", "description": f"Says things {TOKEN}", "inputSchema": ANY_OBJECT},
            {"name": "peek", "inputSchema": ANY_OBJECT, "annotations": {"readOnlyHint": True}},
        ],
        "nextCursor": "",
    },
    "": {
        "tools": [
            {"name": "odd_input", "inputSchema": {"type": "object", "$ref": "#/nowhere"}},
            {"name": "odd_output", "inputSchema": ANY_OBJECT, "outputSchema": {"type": "nonsense"}},
            {"name": "count", "inputSchema": ANY_OBJECT, "outputSchema": {"type": "object", "required": ["n"]}},
        ]
    },
}

write_lock = threading.Lock()
ping_answered = threading.Event()


def write_line(line: str) -> None:
    with write_lock:
        print(line, flush=True)


def send_message(**message: Any) -> None:
    write_line(json.dumps({"jsonrpc": "2.0", **message}))


def log_message(message: Message) -> None:
    with open("mcp.log", "a") as file:
        file.write(json.dumps(message) + "\n")


def make_text_result(value: object) -> Message:
    return {"content": [{"type": "text", "text": str(value)}]}


def read_file(path: str) -> str:
    """Returns the text of the file at `path`, or the name of the exception that reading it raises."""
    try:
        with open(path) as file:
            return file.read()
    except OSError as error:
        return type(error).__name__


def handle_call(request_id: int, params: Message) -> None:
    """Responds to `request_id` with the behaviour that `params["arguments"]` selects."""
    args = params["arguments"]
    time.sleep(args.get("sleep", 0))
    if "noise" in args:
        write_line(
            "Listening...\n" + "[1, 2]\n" + json.dumps({"id": request_id, "result": make_text_result("not a message")})
        )
        sys.stderr.write("log line\n" * 200_000)
        send_message(method="notifications/message", params={"level": "info", "data": "hello"})
        send_message(id=request_id, method="ping")
        ping_answered.wait()
    while "flood" in args:
        os.write(1, b"x" * 65536)
    if "error" in args:
        send_message(id=request_id, error={"code": args["error"], "message": "it went wrong"})
    elif "state" in args and "requestState" not in params:
        send_message(id=request_id, result={"resultType": "input_required", "requestState": args["state"]})
    elif "state" in args:
        send_message(id=request_id, result=make_text_result(params["requestState"]))
    elif "network" in args:
        send_message(id=request_id, result=make_text_result([name for _, name in socket.if_nameindex()]))
    elif "read" in args:
        send_message(id=request_id, result=make_text_result(read_file(args["read"])))
    elif "environment" in args:
        send_message(id=request_id, result=make_text_result(dict(os.environ)))
    elif "half_a_character" in args:
        send_message(id=request_id, result=make_text_result("\ud83d"))
    else:
        send_message(id=request_id, result=args.get("result", make_text_result(args.get("text", os.getpid()))))


def handle_message(message: Message) -> None:
    method, request_id, params = message.get("method"), message.get("id"), message.get("params", {})
    if method is None:
        ping_answered.set()
    elif method == "server/discover" and STATELESS:
        send_message(id=request_id, result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "server/discover" and MODE == "fragile":
        sys.exit("expected initialize")
    elif method == "initialize" and STATELESS:
        send_message(
            id=request_id, error={"code": -32022, "message": "no handshake", "data": {"supported": ["2026-07-28"]}}
        )
    elif method == "initialize":
        send_message(id=request_id, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send_message(id=request_id, result=PAGES[params.get("cursor")])
    elif method == "tools/call":
        if "die" in params["arguments"]:
            print("out of memory", file=sys.stderr, flush=True)
            os._exit(3)
        time.sleep(params["arguments"].get("block", 0))
        threading.Thread(target=handle_call, args=(request_id, params), daemon=True).start()
    elif request_id is not None and MODE != "silent":
        send_message(id=request_id, error={"code": -32601, "message": "Method not found"})


def main() -> None:
    log_message({"method": "(started)"})
    if MODE == "slow":
        time.sleep(4)
    for line in sys.stdin:
        message = json.loads(line)
        log_message(message)
        handle_message(message)
    log_message({"method": "(closed)"})
    if MODE == "stubborn":
        signal.signal(signal.SIGTERM, lambda *_: log_message({"method": "(terminated)"}))
        time.sleep(600)


main()
