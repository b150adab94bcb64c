"""The progress of a C++ tool, as the official client receives it."""

import asyncio

import pytest
from build_paths import BIN_DIRECTORY
from import_workflow import write_import_workflow
from mcp import Client, StdioServerParameters


def call_import(project, mode, on_progress):
    async def call_tool():
        command = str(BIN_DIRECTORY / project.program)
        server = StdioServerParameters(command=command, args=["mcp", "import.json"], cwd=project.directory)
        async with Client(server, mode=mode) as client:
            assert not (await client.call_tool("import", progress_callback=on_progress)).is_error

    asyncio.run(asyncio.wait_for(call_tool(), 60))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_is_sent_while_the_tool_runs(project, mode):
    write_import_workflow(project)
    notifications = []

    async def on_progress(value, _total, message):
        notifications.append((value, message[:16]))
        project.write_file("first" if len(notifications) == 1 else "second", "")

    call_import(project, mode, on_progress)
    assert notifications == [(0.4, "read: 40% page 4"), (0.9, "read: 90% page 9"), (1, "read has ended")]


def test_the_progress_value_increases_even_if_the_fraction_does_not(project):
    project.program = "embedded_program"
    reports = [{"fraction": each, "message": "", "until_file": str(i)} for i, each in enumerate([0.5, 0.5, 0.1, 1])]
    project.write_file("import.json", {"steps": {"read": {"tool": "import_pages", "with": {"reports": reports}}}})
    values = []

    async def on_progress(value, _total, _message):
        project.write_file(str(len(values)), "")
        values.append(value)

    call_import(project, "auto", on_progress)
    assert len(values) == 5 and values == sorted(set(values))
