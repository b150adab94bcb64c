"""The figures as Markdown."""

from collections.abc import Sequence

from harness import print_heading, print_row
from measurements import Measurements, Sizes


def format_number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.{0 if value >= 100 or value == 0 else 1 if value >= 10 else 2}f}"


def find_fastest_peer(results: Sequence[Measurements]) -> Measurements | None:
    durable = (each for each in results if each.engine.kind == "durable")
    return max(durable, key=lambda each: each.speed.turns_per_second, default=None)


def format_speedup(one: Measurements, other: Measurements | None) -> str:
    return format_number(one.speed.turns_per_second / other.speed.turns_per_second) + "×" if other else "–"


def print_figures(results: Sequence[Measurements], sizes: Sizes) -> None:
    print_heading(
        "",
        f"Turns/s, {sizes.concurrency} at a time",
        "Against the fastest durable peer",
        "CPU µs a turn",
        "ms a turn, alone",
        "Syncs a turn, alone",
        f"Syncs a turn, {sizes.concurrency} at a time",
        f"KiB stored by {sizes.long_run} turns",
        f"MiB, {sizes.in_flight:,} in flight",
        "ms to first result",
        "Ledger lines after a crash",
    )
    for each in results:
        speed = each.speed
        costs = speed.cpu_us, speed.alone_ms, speed.syncs_alone, speed.syncs_concurrent, each.store_bytes / 1024
        print_row(
            each.engine.title,
            format_number(speed.turns_per_second),
            format_speedup(each, find_fastest_peer(results)),
            *map(format_number, (*costs, each.mib, each.start_ms)),
            each.crash or "–",
        )


def print_ratios(results: Sequence[Measurements], sizes: Sizes) -> None:
    stepwell_results = [each for each in results if each.engine.kind == "stepwell"]
    peer = find_fastest_peer(results)
    if not stepwell_results or not peer:
        return
    floor = next((each for each in results if each.engine.kind == "floor"), None)
    # The tool's results are all but 2% of the conversation's text.
    conversation_bytes = (sizes.long_run - 1) * 1024
    print_heading(
        f"Against {peer.engine.title}",
        "Turns/s",
        "Faster alone",
        "Faster to first result",
        "Share of the floor's turns/s",
        "Stored bytes a byte of conversation",
    )
    for each in stepwell_results:
        print_row(
            each.engine.title,
            format_speedup(each, peer),
            format_number(peer.speed.alone_ms / each.speed.alone_ms) + "×",
            format_number(peer.start_ms / each.start_ms) + "×",
            format_speedup(each, floor),
            format_number(each.store_bytes / conversation_bytes),
        )

    postgres_peers = [each for each in results if each.engine.postgres and each.engine.kind == "durable"]
    for each in stepwell_results:
        if each.engine.postgres and postgres_peers:
            print_heading(f"{each.engine.title}, against", "Turns/s")
            for postgres_peer in postgres_peers:
                print_row(postgres_peer.engine.title, format_speedup(each, postgres_peer))
