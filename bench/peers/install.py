"""Installing the peers into build/peers, at the versions that node/, python/ and go/ pin."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import Argument

PEERS_DIRECTORY = Path(__file__).resolve().parent
INSTALL_DIRECTORY = PEERS_DIRECTORY.parents[1] / "build" / "peers"
NODE = INSTALL_DIRECTORY / "node"
NODE_BIN = INSTALL_DIRECTORY / "nodejs" / "bin"
PYTHON = INSTALL_DIRECTORY / "venv" / "bin" / "python"
DBOS_GO = INSTALL_DIRECTORY / "dbos-go"

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "SCARF_ANALYTICS": "false",
    "RESTATE_DISABLE_TELEMETRY": "true",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "OTEL_SDK_DISABLED": "true",
}


def run_command(*arguments: Argument, **env: str) -> None:
    subprocess.run([*map(str, arguments)], env={**os.environ, **NO_TELEMETRY, **env}, stdout=sys.stderr, check=True)


def install_if_changed(pins: Path, install_packages: Callable[[], None]) -> None:
    installed = INSTALL_DIRECTORY / f"{pins.name}.installed"
    if not installed.exists() or installed.read_bytes() != pins.read_bytes():
        print(f"Installing what {pins} lists", file=sys.stderr)
        install_packages()
        shutil.copy(pins, installed)


def is_node_recent() -> bool:
    """Restate's SDK needs Node.js 22."""
    return bool(shutil.which("node")) and int(subprocess.check_output(["node", "-v"])[1:].split(b".")[0]) >= 22


def install_node() -> None:
    os.environ["PATH"] = f"{NODE_BIN}:{os.environ['PATH']}"
    if not is_node_recent():
        if not shutil.which("micromamba"):
            raise SystemExit("It needs Node.js 22 or later, or micromamba to install that.")
        run_command(
            "micromamba", "create", "--quiet", "--yes", "-p", NODE_BIN.parent, "-c", "conda-forge", "nodejs=24.16.0"
        )
    # Node.js looks for packages beside the script.
    shutil.copytree(PEERS_DIRECTORY / "node", NODE, dirs_exist_ok=True)
    options = "--ignore-scripts --no-package-lock --no-audit --no-fund --no-update-notifier".split()
    install_if_changed(
        PEERS_DIRECTORY / "node" / "package.json", lambda: run_command("npm", "install", "--prefix", NODE, *options)
    )


def install_python() -> None:
    pins = PEERS_DIRECTORY / "python" / "requirements.txt"

    def install_packages() -> None:
        run_command(sys.executable, "-m", "venv", PYTHON.parents[1])
        run_command(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", pins)

    install_if_changed(pins, install_packages)


def install_go() -> None:
    modules = INSTALL_DIRECTORY / "go" / "modules"
    run_command(
        "go",
        "build",
        "-C",
        PEERS_DIRECTORY / "go",
        "-modcacherw",
        "-buildvcs=false",
        "-o",
        DBOS_GO,
        GOMODCACHE=str(modules),
    )
