"""Each mistake in the sources beside this file gives exactly one compile error, with the text of its comment."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from build_paths import SOURCE_DIRECTORY

DIRECTORY = Path(__file__).parent
CXX23 = ["-std=c++23"]
REFLECTION = ["-std=c++26", "-freflection"]


def compile_source(source, options):
    """Returns the compiler's diagnostics for `source`, which must fail to compile."""
    directories = [f"-I{directory}" for directory in SOURCE_DIRECTORY.glob("*/include")]
    command = ["env", "LC_ALL=C", "g++", *options, "-fsyntax-only", *directories, "-xc++", "-"]
    completed = subprocess.run(command, input=source, capture_output=True, text=True)
    assert completed.returncode != 0
    return completed.stderr


def list_errors(diagnostics):
    return re.findall(r"^\S+: (?:fatal )?error: (?:static assertion failed: )?(.*)$", diagnostics, re.M)


def list_comments(source, label):
    """Returns the text of each `// label: ...` comment, which continues on lines that start with `//   `."""
    return re.findall(rf"^ *// {label}: (.*)$", re.sub(r"\n *//   ", " ", source), re.M)


@pytest.mark.parametrize(("file_name", "options"), [("reflection_errors.cpp", REFLECTION), ("cxx23_errors.cpp", CXX23)])
def test_each_mistake_gives_one_error(file_name, options):
    source = (DIRECTORY / file_name).read_text()
    diagnostics = compile_source(source, options)
    assert Counter(list_errors(diagnostics)) == Counter(list_comments(source, "error"))
    for note in list_comments(source, "note"):
        assert note in diagnostics


def test_the_reflection_header_names_its_cmake_target():
    diagnostics = compile_source("#include <stepwell/reflection.hpp>\n", CXX23)
    assert list_errors(diagnostics) == [
        '#error "Stepwell\'s reflection needs GCC 16 with -std=c++26 -freflection: link to stepwell::reflection."'
    ]
