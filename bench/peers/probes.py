"""What Linux knows about running processes: their CPU time, memory, syncs and connections."""

import os
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

PERF = "perf stat -x, --event syscalls:sys_enter_fsync,syscalls:sys_enter_fdatasync".split()


def read_proc_file(pid: int, name: str) -> str:
    """Returns an empty string if the process has exited."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def read_stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the third on."""
    return read_proc_file(pid, "stat").rpartition(")")[2].split()


def list_process_tree(parent: int) -> list[int]:
    all_pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [parent, *(pid for pid in all_pids if read_stat(pid)[1:2] == [str(parent)])]


def read_cpu_seconds(pids: Iterable[int]) -> float:
    """Returns the CPU time of `pids`, of their exited children, and of this process's exited children."""
    ticks = sum(int(field) for pid in pids for field in read_stat(pid)[11:15])
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ticks / os.sysconf("SC_CLK_TCK") + children.ru_utime + children.ru_stime


def read_mib(pids: Iterable[int], file: str, field: str) -> float:
    return (
        sum(int(kib) for pid in pids for kib in re.findall(rf"^{field}:\s*(\d+)", read_proc_file(pid, file), re.M))
        / 1024
    )


def count_connections(port: int) -> int:
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return len({peer for _, local, peer, state, *_ in sockets if local == f"0100007F:{port:04X}" and state == "01"})


@cache
def can_count_syncs() -> bool:
    if shutil.which("perf") and subprocess.run([*PERF, "true"], capture_output=True).returncode == 0:
        return True
    print("Syncs are not counted: that takes perf, and the right to use its tracepoints.", file=sys.stderr)
    return False


def count_syncs_per_turn(pids: Iterable[int], make_turns: Callable[[], int]) -> float | None:
    """Counts the syncs of `pids`, of this process, and of their new children, while `make_turns` runs."""
    if not can_count_syncs():
        make_turns()
        return None
    # perf counts for as long as `cat` runs, and the echo shows that it has begun.
    arguments = [*PERF, "--pid", ",".join(map(str, [os.getpid(), *pids])), "cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as perf:
        assert perf.stdin and perf.stdout
        print(file=perf.stdin, flush=True)
        perf.stdout.readline()
        turns = make_turns()
        report = perf.communicate()[1]
    counts = re.findall(r"^(\d+|<not counted>),,syscalls:", report, re.M)
    if len(counts) != 2:
        raise SystemExit(f"perf did not count the syncs:\n{report}")
    return sum(int(count) for count in counts if count.isdigit()) / turns
