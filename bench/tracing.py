"""What tracing costs for 10-turn agents, 64 at a time: with a collector, and with one that is dead or hangs."""

import argparse
import socket
import statistics
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import (
    AGENT,
    WORKFLOW,
    Timing,
    make_mock_env,
    make_temp_directory,
    print_heading,
    print_row,
    start_mock,
    time_process,
    write_rows,
)

TURNS = 10
SPANS_PER_RUN = 2 * TURNS + 1


class Collector(BaseHTTPRequestHandler):
    """Counts spans by an attribute that each has. It shares the machine, so it decodes nothing."""

    protocol_version = "HTTP/1.1"
    span_count = 0

    def do_POST(self) -> None:
        Collector.span_count += self.rfile.read(int(self.headers["Content-Length"])).count(b"stepwell.run.id")
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def time_batch(run_count: int, env: dict[str, str]) -> Timing:
    with make_temp_directory() as directory:
        rows = write_rows(directory / "rows.jsonl", run_count)
        return time_process([AGENT, "run", WORKFLOW, "--each", rows, "--id", "b", "--concurrency", 64], directory, env)


def make_export_env(listener: socket.socket) -> dict[str, str]:
    return {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}/v1/traces"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--times", type=int, default=5, help="the median of so many is shown")
    options = parser.parse_args()

    collector = HTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    with start_mock(TURNS) as port, socket.socket() as dead, socket.create_server(("127.0.0.1", 0)) as hanging:
        dead.bind(("127.0.0.1", 0))
        settings = {
            "off": {"OTEL_SDK_DISABLED": "true"},
            "on": make_export_env(collector.socket),
            "on, collector dead": make_export_env(dead),
            "on, collector hanging (with 1 s at exit)": make_export_env(hanging),
        }
        # The settings are interleaved, so that a drift in the machine's speed affects them equally.
        rounds = [
            {name: time_batch(options.runs, make_mock_env(port) | env) for name, env in settings.items()}
            for _ in range(options.times)
        ]

    print_heading("Tracing", "Turns/s", "More time", "CPU µs a turn", "Peak MiB")
    turns = options.runs * TURNS
    untraced = statistics.median(each["off"].seconds for each in rounds)
    for name in settings:
        seconds = statistics.median(each[name].seconds for each in rounds)
        cpu = statistics.median(each[name].cpu_seconds for each in rounds)
        peak = max(each[name].peak_mib for each in rounds)
        print_row(
            name, f"{turns / seconds:,.0f}", f"{seconds / untraced - 1:+.1%}", f"{cpu / turns * 1e6:.1f}", f"{peak:.0f}"
        )
    print(f"\nThe collector got {Collector.span_count:,} of {options.runs * options.times * SPANS_PER_RUN:,} spans.")


if __name__ == "__main__":
    main()
