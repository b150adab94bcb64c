import json

import pytest
from mock_server import make_chat_completion
from server_fixture import TOKENS, StepwellServer


@pytest.fixture
def mock(start_mock_server):
    """A model that echoes all user messages. It also serves as the HTTP tool at /effect."""

    def echo_user_messages(request):
        messages = json.loads(request.body).get("messages", [])
        return 200, make_chat_completion(" ".join(each["content"] for each in messages if each["role"] == "user"))

    return start_mock_server(echo_user_messages)


@pytest.fixture
def start_server(project, served_workflows, mock):
    """A function that serves every workflow of `project`. A server that is still running must stop cleanly."""
    project.write_file("tokens.json", TOKENS)
    servers = []

    def start(*arguments, use_tokens=True, **options):
        workflows = sorted(project.directory.glob("*.yaml"))
        tokens = ["--tokens", "tokens.json"] if use_tokens else []
        servers.append(StepwellServer(project, *workflows, *tokens, *arguments, MOCK_URL=mock.url, **options))
        return servers[-1]

    yield start
    (project.directory / "hold").unlink(missing_ok=True)
    for server in servers:
        assert server.process.returncode is not None or server.stop() == 0, server.log.read_text()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def ann(server):
    return server.make_client("ann")


@pytest.fixture
def bob(server):
    return server.make_client("bob")
