"""The progress of a C++ tool on a terminal."""

import os
import pty
import select
import termios

import pytest
from import_workflow import write_import_workflow
from polling import wait_until


class Terminal:
    def __init__(self):
        self.master_fd, self.slave_fd = pty.openpty()
        termios.tcsetwinsize(self.slave_fd, (24, 200))
        self.output = bytearray()

    def has_shown(self, text):
        while select.select([self.master_fd], [], [], 0)[0]:
            self.output.extend(os.read(self.master_fd, 65536))
        return text.encode() in self.output


@pytest.fixture
def terminal(project):
    project.env["TERM"] = "xterm"
    terminal = Terminal()
    yield terminal
    os.close(terminal.master_fd)
    os.close(terminal.slave_fd)


def test_a_terminal_shows_progress_while_the_tool_runs(project, terminal):
    write_import_workflow(project)
    child = project.start("run", "import.json", "--id", "r", stderr=terminal.slave_fd)
    wait_until(lambda: terminal.has_shown("read: 40% page 4"))
    project.write_file("first", "")
    wait_until(lambda: terminal.has_shown("read: 90% page 9"))
    project.write_file("second", "")
    wait_until(lambda: terminal.has_shown("Run r succeeded"))
    assert child.wait() == 0
    assert b"\x1b[2J" not in terminal.output


def test_a_terminal_shows_why_a_call_waits(project, terminal):
    write_import_workflow(project)
    reports = [{"fraction": 0, "message": "", "until_file": "first"}]
    step = {"for_each": [1, 2], "tool": "import_pages", "with": {"reports": reports}}
    project.write_file("import.json", {"tools": {"import_pages": {"concurrency": 1}}, "steps": {"read": step}})
    child = project.start("run", "import.json", "--id", "r", stderr=terminal.slave_fd)
    wait_until(lambda: terminal.has_shown("    read/1 ") and terminal.has_shown("`concurrency`"))
    project.write_file("first", "")
    wait_until(lambda: terminal.has_shown("Run r succeeded"))
    assert child.wait() == 0
