"""The starter project, with and without reflection, builds and runs against an installed and a fetched Stepwell."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from build_paths import BIN_DIRECTORY, SOURCE_DIRECTORY

BUILD_DIRECTORY = BIN_DIRECTORY.parent


def run_command(*arguments, cwd=None):
    completed = subprocess.run(arguments, cwd=cwd, stdout=subprocess.PIPE, text=True)
    assert completed.returncode == 0, completed.stdout
    return completed.stdout


def create_project(stepwell, project):
    """Writes the starter project, and adds the program `portable`, which has the same tool without reflection."""
    run_command(stepwell, "init", project)
    shutil.copy(Path(__file__).with_name("portable.cpp"), project)
    with (project / "CMakeLists.txt").open("a") as cmake_lists:
        cmake_lists.write("add_executable(portable portable.cpp)\n")
        cmake_lists.write("target_link_libraries(portable PRIVATE stepwell::stepwell)\n")


def build_and_run(project, *options, programs=("starter", "portable")):
    """Builds only `programs` and their dependencies. With no build type, nothing is optimised."""
    run_command("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=", *options, cwd=project)
    run_command("cmake", "--build", "build", "--parallel", "2", "--target", *programs, cwd=project)
    for program in programs:
        output = run_command(
            f"build/{program}", "run", "workflow.yaml", "--set", "city=Lisbon", "--id", program, cwd=project
        )
        assert json.loads(output)["umbrella"] is False
        assert '{"celsius":21,"rain":false}' in run_command(f"build/{program}", "history", program, cwd=project)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was moved after it was made."""
    directory = tmp_path_factory.mktemp("installation")
    run_command("cmake", "--install", BUILD_DIRECTORY, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


def test_against_the_installed_package(prefix, tmp_path):
    create_project(prefix / "bin" / "stepwell", tmp_path / "project")
    build_and_run(tmp_path / "project", f"-DCMAKE_PREFIX_PATH={prefix}")

    libraries = run_command("ldd", prefix / "bin" / "stepwell")
    assert f"libstdc++.so.6 => {prefix}/" in libraries

    private = ("boost/beast", "rapidjson/", "sqlite3", "yaml.h", "spdlog/", "fmt/", "libpq")
    for header in (prefix / "include").rglob("*.hpp"):
        assert not any(f"<{name}" in header.read_text() for name in private), header


@pytest.mark.skipif(shutil.which("clang++-22") is None, reason="clang++-22 is not installed")
def test_clang_builds_the_form_without_reflection(prefix, tmp_path):
    create_project(prefix / "bin" / "stepwell", tmp_path)
    gcc_directory = Path(run_command("g++", "-print-libgcc-file-name").strip()).parent
    options = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_CXX_COMPILER=clang++-22",
        f"-DCMAKE_CXX_FLAGS=--gcc-install-dir={gcc_directory}",
        f"-DCMAKE_EXE_LINKER_FLAGS=-L{prefix}/lib/stepwell -Wl,-rpath,{prefix}/lib/stepwell",
    ]
    build_and_run(tmp_path, *options, programs=["portable"])


def test_through_fetch_content(tmp_path):
    repository = tmp_path / "stepwell"
    shutil.copytree(
        SOURCE_DIRECTORY,
        repository,
        ignore=shutil.ignore_patterns(".*", "build", "build[-_]*", "tests", "node_modules"),
    )
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Everything"]):
        run_command("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=repository)

    create_project(BIN_DIRECTORY / "stepwell", tmp_path / "project")
    cmake_lists = tmp_path / "project" / "CMakeLists.txt"
    fetch = f"""include(FetchContent)
FetchContent_Declare(stepwell GIT_REPOSITORY {repository.as_uri()} GIT_TAG main)
FetchContent_MakeAvailable(stepwell)"""
    cmake_lists.write_text(cmake_lists.read_text().replace("find_package(stepwell REQUIRED)", fetch))
    build_and_run(tmp_path / "project")
    assert (tmp_path / "project" / "build" / "_deps" / "stepwell-src").is_dir()


def test_an_old_compiler_gets_one_message(tmp_path):
    compiler = ["-DCMAKE_CXX_COMPILER=g++-12", "-DCMAKE_CXX_COMPILER_ID=GNU", "-DCMAKE_CXX_COMPILER_VERSION=12.2.0"]
    command = ["cmake", *compiler, "-P", SOURCE_DIRECTORY / "cmake" / "Compiler.cmake"]
    completed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (completed.returncode, completed.stderr.count("CMake Error")) == (1, 1)
    assert "needs GCC 16 or Clang 22" in completed.stderr
