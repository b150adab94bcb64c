import json
import os
import signal
import subprocess
import textwrap
from subprocess import PIPE

from build_paths import BIN_DIRECTORY
from polling import wait_until


class Project:
    """A working directory and an environment in which to run the built programs."""

    def __init__(self, directory):
        self.directory = directory
        self.program = "stepwell"
        self.env = {name: value for name, value in os.environ.items() if name == "PATH" or name.endswith("SAN_OPTIONS")}
        self.children = []

    def write_file(self, name, content):
        """Writes a string as text, and any other `content` as JSON. Text that starts with a newline is dedented."""
        text = content if isinstance(content, str) else json.dumps(content)
        file = self.directory / name
        file.write_text(textwrap.dedent(text).lstrip("\n") if text.startswith("\n") else text)
        return file

    def make_preload_env(self, library):
        """Returns the environment variables that preload the built library named `library`."""
        asan_options = self.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return {"LD_PRELOAD": str(BIN_DIRECTORY / f"lib{library}.so"), "ASAN_OPTIONS": asan_options}

    def step_wall_clock(self, offset_seconds):
        """Sets the offset of the wall clock in each process that preloads `clock_step`."""
        (self.directory / "new_clock_offset").symlink_to(str(offset_seconds))
        (self.directory / "new_clock_offset").rename(self.directory / "clock_offset")

    def read_lines(self, name):
        """Returns no lines if the file `name` does not exist."""
        file = self.directory / name
        return file.read_text().splitlines() if file.exists() else []

    def start(self, *arguments, program=None, stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=None, **env):
        """Starts `program` with the additional environment variables `env`, and returns its `Popen`."""
        command = [BIN_DIRECTORY / (program or self.program), *map(str, arguments)]
        options = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "preexec_fn": preexec_fn}
        child = subprocess.Popen(command, cwd=self.directory, env=self.env | env, text=True, **options)
        self.children.append(child)
        return child

    def run(self, *arguments, exit_code=0, input="", **options):
        """Runs the program to completion, and asserts `exit_code` unless it is None. `options` are those of `start`."""
        child = self.start(*arguments, **options)
        stdout, stderr = child.communicate(input, timeout=240)
        assert exit_code in (None, child.returncode), f"exit code {child.returncode}: {stdout}{stderr}"
        return subprocess.CompletedProcess(arguments, child.returncode, stdout, stderr)

    def run_json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def run_json_lines(self, *arguments, **options):
        return [json.loads(line) for line in self.run(*arguments, "--json", **options).stdout.splitlines()]

    def kill_when(self, condition, *arguments):
        """Starts the program, and sends it SIGKILL once `condition` is true."""
        child = self.start(*arguments)
        wait_until(condition)
        child.kill()
        assert child.wait() == -signal.SIGKILL

    def close(self):
        for child in self.children:
            child.kill()
            child.wait()
