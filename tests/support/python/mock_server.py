"""A loopback HTTP server that acts as a model provider, an HTTP tool or an OTLP collector."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class RecordedRequest:
    path: str
    headers: Message
    body: bytes


def make_chat_completion(text):
    """Returns an `openai-chat` response body whose reply is `text`."""
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 2}}


class MockServer(ThreadingHTTPServer):
    """Records each POST, and responds with the status and body (bytes or a JSON value) from `respond(request)`.

    A third element of that tuple is a dict of headers.
    While the event `responding` is clear, requests are recorded but their responses are blocked.
    """

    request_queue_size = 1024

    def __init__(self, respond=lambda _: (200, b"")):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond = respond
        self.requests = []
        self.responding = threading.Event()
        self.responding.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def record_request(self, request):
        self.requests.append(request)

    def handle_error(self, request, client_address):
        """Ignores the error, because tests kill clients during requests."""

    def close(self):
        self.responding.set()
        self.shutdown()
        self.server_close()


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        request = RecordedRequest(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        self.server.record_request(request)
        self.server.responding.wait()
        status, body, *headers = self.server.respond(request)
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
