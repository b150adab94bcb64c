"""Stepwell beside the floor on a disk that takes 5 ms to sync: 10-turn agents with a 1 KB tool, 64 at a time."""

from harness import (
    AGENT,
    BIN,
    WORKFLOW,
    Argument,
    Timing,
    make_mock_env,
    make_temp_directory,
    measure_median,
    print_heading,
    print_row,
    start_mock,
    time_process,
)

RUN_COUNT = 640
SLOW_SYNCS: list[Argument] = ["strace", "-fqq", "--seccomp-bpf", "-o/dev/null", "-etrace=fsync,fdatasync"]
SLOW_SYNCS += ["-einject=fsync,fdatasync:delay_exit=5000"]


def time_agents(effect: str | None) -> Timing:
    """Times bench_floor if `effect` is None."""
    with start_mock() as port, make_temp_directory() as directory:
        program: list[Argument] = [AGENT, "embedded", WORKFLOW] if effect else [BIN / "bench_floor", port]
        env = make_mock_env(port) | {"BENCH_EFFECT": effect or ""}
        return time_process([*SLOW_SYNCS, *program, "store.db", RUN_COUNT, 64], directory, env)


if __name__ == "__main__":
    print_heading("", "Turns/s with 5 ms syncs")
    for name, effect in (("The floor", None), ("A `none` tool", "none"), ("An `idempotent` tool", "idempotent")):
        print_row(name, f"{10 * RUN_COUNT / measure_median(3, time_agents, effect).seconds:,.0f}")
