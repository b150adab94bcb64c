"""The CPU time of a durable turn in each dialect, plain and over TLS, and of a streamed reply by its length."""

import subprocess
from pathlib import Path

from harness import (
    AGENT,
    WORKFLOW,
    Timing,
    make_temp_directory,
    measure_median,
    print_heading,
    print_row,
    start_mock,
    time_process,
)

RUN_COUNT = 3000


def make_self_signed_certificate(directory: Path) -> Path:
    file = directory / "mock.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mock"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    file.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return file


def time_turns(api: str, use_tls: bool) -> Timing:
    with make_temp_directory() as directory:
        certificate = make_self_signed_certificate(directory) if use_tls else None
        (directory / "flow.yaml").write_text(WORKFLOW.read_text().replace("openai-chat", api))
        with start_mock(certificate=certificate) as port:
            env = {"MOCK_URL": f"{'https' if use_tls else 'http'}://127.0.0.1:{port}/v1"}
            env |= {"SSL_CERT_FILE": str(certificate)} if use_tls else {}
            return time_process([AGENT, "embedded", "flow.yaml", "store.db", RUN_COUNT, 64], directory, env)


def time_stream(event_count: int) -> Timing:
    with make_temp_directory() as directory, start_mock(event_count) as port:
        (directory / "flow.yaml").write_text(
            f"providers: {{mock: {{api: openai-chat, base_url: 'http://127.0.0.1:{port}/stream', stream: true}}}}\n"
            "steps: {talk: {model: 'mock:mock', prompt: Talk}}"
        )
        return time_process([AGENT, "run", "flow.yaml"], directory)


def main() -> None:
    print_heading("Dialect", "CPU a turn", "Over TLS")
    for api in ("openai-chat", "openai-responses", "anthropic", "gemini"):
        timings = [measure_median(3, time_turns, api, use_tls) for use_tls in (False, True)]
        print_row(f"`{api}`", *(f"{timing.cpu_seconds / (10 * RUN_COUNT) * 1e6:.0f} µs" for timing in timings))
    print_heading("Events in a stream", "CPU")
    for event_count in (100_000, 1_000_000):
        print_row(f"{event_count:,}", f"{measure_median(3, time_stream, event_count).cpu_seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
