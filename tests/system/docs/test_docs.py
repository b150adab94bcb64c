"""The examples in the docs run, and their links resolve."""

import os
import re
import subprocess

import pytest
from build_paths import BIN_DIRECTORY, SOURCE_DIRECTORY

PAGES = [
    SOURCE_DIRECTORY / "README.md",
    SOURCE_DIRECTORY / "bench" / "README.md",
    *sorted((SOURCE_DIRECTORY / "docs").glob("*.md")),
]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


def find_code_blocks(language):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES
        for number, (block_language, text) in enumerate(CODE_BLOCK.findall(page.read_text()))
        if block_language == language
    ]


@pytest.mark.parametrize("text", find_code_blocks("yaml"))
def test_a_workflow_loads(text, tmp_path):
    (tmp_path / "flow.yaml").write_text(text)
    subprocess.run([BIN_DIRECTORY / "stepwell", "check", tmp_path / "flow.yaml"], check=True)


@pytest.mark.parametrize("text", find_code_blocks("cpp"))
def test_a_program_compiles(text):
    directories = [f"-I{directory}" for directory in SOURCE_DIRECTORY.glob("*/include")]
    options = ["-std=c++26", "-freflection"] if "<stepwell/reflection.hpp>" in text else ["-std=c++23"]
    subprocess.run(["c++", *options, "-fsyntax-only", *directories, "-xc++", "-"], input=text, text=True, check=True)


def test_the_tutorial_commands_print_the_documented_output(tmp_path):
    """A block that starts with a file's name is that file. The lines after a command must be in its output."""
    env = {"PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}", "STEPWELL_BUILD": str(BIN_DIRECTORY.parent)}
    command_count = 0
    for language, text in CODE_BLOCK.findall((SOURCE_DIRECTORY / "docs" / "tutorial.md").read_text()):
        if file_name := re.match(r"(?:#|//) (\S+\.\w+)\n", text):
            (tmp_path / file_name[1]).write_text(text)
        for part in re.split(r"^\$ ", text, flags=re.M)[1:] if language == "console" else []:
            command, *expected = part.splitlines()
            completed = subprocess.run(
                command, shell=True, cwd=tmp_path, env=env, input="", capture_output=True, text=True
            )
            output = completed.stdout + completed.stderr
            assert all(line in output for line in expected) if expected else completed.returncode == 0, output
            command_count += 1
    assert command_count >= 10


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)$", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"


def test_every_error_code_is_documented():
    directories = ["base", "storage", "tools", "models", "workflows", "engine", "app"]
    source = "".join(
        file.read_text() for directory in directories for file in (SOURCE_DIRECTORY / directory).rglob("*.[ch]pp")
    )
    codes = set(re.findall(r'(?:Error\(|Failure\{)\s*"([a-z_]+)"', source))
    codes.remove("invalid_request")  # the HTTP client catches it itself
    docs = "".join(page.read_text() for page in PAGES)
    assert len(codes) > 30
    assert {code for code in codes if f"`{code}`" not in docs} == set()
