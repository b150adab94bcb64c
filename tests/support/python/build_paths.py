"""The locations of the programs under test and of the source tree. CTest sets both variables."""

import functools
import os
from pathlib import Path

BIN_DIRECTORY = Path(os.environ["STEPWELL_BIN"])
SOURCE_DIRECTORY = Path(os.environ["STEPWELL_SOURCE_DIR"])
EXAMPLES_DIRECTORY = SOURCE_DIRECTORY / "examples"
STEPWELL = BIN_DIRECTORY / "stepwell"


@functools.cache
def is_sanitized():
    """Whether the programs use ASan or TSan, which reserve terabytes of address space and retain freed memory."""
    program = STEPWELL.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program
