"""The pytest plugin of every suite in tests/system: shared fixtures, and the exit code of a session with a skip."""

import contextlib
import shutil
from pathlib import Path

import pytest
from mock_server import MockServer
from project import Project
from shop_workflow import SHOP_WORKFLOW, make_replies

SKIP_EXIT_CODE = 77  # SKIP_RETURN_CODE in tests/CMakeLists.txt


def pytest_sessionfinish(session, exitstatus):
    has_skip = "skipped" in session.config.pluginmanager.get_plugin("terminalreporter").stats
    if has_skip and exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = SKIP_EXIT_CODE


@pytest.fixture
def project(tmp_path):
    with contextlib.closing(Project(tmp_path)) as project:
        yield project


@pytest.fixture
def start_mock_server():
    """A function that takes the arguments of `MockServer`. Its servers are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(contextlib.closing(MockServer(*arguments)))


@pytest.fixture
def shop(project):
    """`project`, with shop.yaml and the replies of its scripted model."""
    project.write_file("shop.yaml", SHOP_WORKFLOW)
    project.write_file("replies.json", make_replies())
    return project


@pytest.fixture
def served_workflows(project):
    """Copies into `project` the workflows that the tests of `serve` and `mcp` use."""
    shutil.copytree(Path(__file__).with_name("workflows"), project.directory, dirs_exist_ok=True)
