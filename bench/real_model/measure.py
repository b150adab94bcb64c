"""The share of valid answers in each output mode, with and without retries; then a kill and a resume."""

import argparse
import json
import socket
import subprocess
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from convert import convert
from harness import BENCH_DIRECTORY, BIN, print_heading, print_row

EXAMPLES = BENCH_DIRECTORY.parent / "examples"
CONCURRENCY = 10


@contextmanager
def start_llama_server(home: Path, gguf: Path | None) -> Iterator[str]:
    options: list[str | Path] = []
    if gguf is None:
        gguf = home / "smollm2-135m.gguf"
        options = ["--chat-template-file", BENCH_DIRECTORY / "real_model" / "tools.jinja"]
        if not gguf.exists():
            convert(gguf)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options += ["--offline", "--jinja", "--host", "127.0.0.1", "--port", str(port)]
    options += ["--parallel", str(CONCURRENCY), "--ctx-size", str(CONCURRENCY * 4096)]
    # conda-forge's build uses no AVX, without which 16-bit attention is slow.
    options += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--no-kv-unified"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen([home / "llama/bin/llama-server", "--model", gguf, *options], stdout=log, stderr=log)
    try:
        while server.poll() is None:
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            time.sleep(0.2)
        else:
            raise SystemExit(f"llama-server did not start; see {home}/server.log")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()


class Example:
    """An example, with overrides of its model, its output mode and its settings."""

    def __init__(self, name: str, mode: str, url: str, directory: Path) -> None:
        self.program, self.directory = BIN / name, directory
        workflow = yaml.safe_load((EXAMPLES / name / "workflow.yaml").read_text())
        workflow |= {"model": "local:model", "providers": {"local": {"api": "openai-chat", "base_url": url}}}
        for step in workflow["steps"].values():
            step |= {"output_mode": mode, "settings": {"max_tokens": 150, "temperature": 0.3}}
        (directory / "workflow.json").write_text(json.dumps(workflow))
        self.run = ["run", "workflow.json", *(f"--input={file}" for file in EXAMPLES.glob(f"{name}/input.json"))]

    def run_command(self, *arguments: str) -> bytes:
        return subprocess.run([self.program, *arguments], cwd=self.directory, capture_output=True).stdout

    def run_json(self, *arguments: str) -> Any:
        return json.loads(self.run_command(*arguments, "--json"))


def count_step_outcomes(example: Example, runs: int) -> dict[str, Counter[str]]:
    """By step: how often it was reached, was valid at once, was valid in the end, and failed with each code."""
    steps: dict[str, Counter[str]] = {}
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        states = list(pool.map(lambda _: example.run_json(*example.run), range(runs)))
    for state in states:
        events = [json.loads(line) for line in example.run_command("show", state["id"], "--events").splitlines()]
        for step in example.run_json("show", state["id"], "--steps")["steps"]:
            if step["status"] == "skipped":
                continue
            was_corrected = any(
                "layer" in (event.get("data") or {}) for event in events if event["path"].startswith(step["path"])
            )
            counts = steps.setdefault(step["path"], Counter())
            counts["reached"] += 1
            counts["in the end" if step["status"] == "succeeded" else state["error"]["code"]] += 1
            counts["at once"] += step["status"] == "succeeded" and not was_corrected
    return steps


def kill_and_resume(example: Example) -> None:
    run = subprocess.Popen(
        [example.program, *example.run, "--id=killed", "--log-format=json"],
        cwd=example.directory,
        stderr=subprocess.PIPE,
    )
    next(line for line in run.stderr or [] if b"model_replied" in line)
    run.kill()
    run.wait()
    killed, before = example.run_json("show", "killed"), example.run_json("history", "killed")
    resumed = example.run_json("resume", "killed")
    assert killed["status"] == "interrupted" and example.run_json("history", "killed")[: len(before)] == before
    print(
        f"\nKilled after turn {killed['usage']['turns']}; "
        f"resumed, and {resumed['status']} at turn {resumed['usage']['turns']}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--gguf", type=Path)
    options = parser.parse_args()
    directory = options.home / time.strftime("runs-%Y%m%d-%H%M%S")
    directory.mkdir()

    with start_llama_server(options.home, options.gguf) as url:
        print_heading("Step", "Mode", "Reached", "Valid at once", "Valid with retries", "Failed as")
        for name in ("support", "sales"):
            for mode in ("tool", "native", "prompted"):
                for step, counts in count_step_outcomes(Example(name, mode, url, directory), options.runs).items():
                    shares = [counts.pop(key, 0) for key in ("reached", "at once", "in the end")]
                    print_row(
                        f"{name} `{step}`", mode, *shares, ", ".join(f"{n} `{code}`" for code, n in counts.items())
                    )
        kill_and_resume(Example("sales", "tool", url, directory))
    print(f"The runs are in {directory}/stepwell.db")


if __name__ == "__main__":
    main()
