#!/usr/bin/env python3
"""Fails if a source includes a header from a layer that its own layer may not use."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def stack_layers(*names: str) -> dict[str, set[str]]:
    """Lets each layer use those before it."""
    return {name: set(names[:index]) for index, name in enumerate(names)}


# For each library, the other layers that each of its layers may include.
ALLOWED = {
    "engine": stack_layers(
        "common", "journal", "definition", "traffic", "runtime", "calls", "agent", "steps", "scheduler"
    ),
    "workflows": stack_layers("source", "types", "expression", "builder"),
    "app": {
        "common": set(),
        "telemetry": {"common"},
        "eval": {"common"},
        "testing": {"common"},
        "http": {"common"},
        "mcp": {"common"},
        "cli": {"common", "telemetry", "eval", "http", "mcp"},
        "bin": set(),
        "assets": set(),
    },
}


def find_violations(library: str, allowed: dict[str, set[str]]) -> list[str]:
    violations = []
    for source in sorted((ROOT / library).glob("*/**/*.[ch]pp")):
        layer = source.relative_to(ROOT / library).parts[0]
        name = source.relative_to(ROOT)
        if layer != "include" and layer not in allowed:
            violations.append(f"{name}: the layer {layer}/ is not in {Path(__file__).name}")
        for header in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            if header.split("/")[0] not in {layer, *allowed.get(layer, ())}:
                violations.append(f"{name}: {layer}/ may not include {header}")
    return violations


if __name__ == "__main__":
    errors = [line for library, allowed in ALLOWED.items() for line in find_violations(library, allowed)]
    sys.exit("\n".join(errors) or None)
