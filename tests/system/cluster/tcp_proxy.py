import contextlib
import socket
import threading
from urllib.parse import urlsplit


def shut_down_socket(endpoint):
    with contextlib.suppress(OSError):
        endpoint.shutdown(socket.SHUT_RDWR)


class TcpProxy:
    """Relays one worker's connections to the PostgreSQL server at `url`."""

    def __init__(self, url):
        self.server_port = urlsplit(url).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")
        self.sockets = set()
        self.on_request = None  # called with the client's bytes before they are forwarded
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def accept_connections(self):
        with contextlib.suppress(OSError):
            while client := self.listener.accept()[0]:
                try:
                    server = socket.create_connection(("127.0.0.1", self.server_port))
                except OSError:
                    client.close()
                    continue
                for endpoint in (client, server):
                    endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.sockets.add(endpoint)
                threading.Thread(target=self.relay_bytes, args=[client, server, True], daemon=True).start()
                threading.Thread(target=self.relay_bytes, args=[server, client, False], daemon=True).start()

    def relay_bytes(self, source, target, is_request):
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if is_request and (on_request := self.on_request):
                    on_request(data)
                target.sendall(data)
        self.sockets.discard(source)
        shut_down_socket(target)

    def drop_connections(self):
        for endpoint in list(self.sockets):
            shut_down_socket(endpoint)

    def schedule_drop(self, delay_seconds):
        threading.Timer(delay_seconds, self.drop_connections).start()

    def close(self):
        shut_down_socket(self.listener)
        self.listener.close()
        self.drop_connections()
