"""Stepwell and its peers, side by side on one workload. README.md gives the method."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from chart import render_bar_chart
from engines import ENGINES
from harness import AGENT, print_heading, print_row
from measurements import QUICK, TURNS, Measurements, Sizes, measure_engine, measure_whole_run_mib
from tables import format_number, print_figures, print_ratios


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PEER", help=f"by default, all of: {', '.join(ENGINES)}")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write a bar chart in SVG")
    parser.add_argument("--quick", action="store_true", help="only see that it works: the figures mean nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in ENGINES]:
        parser.error(f"there is no {unknown[0]}; choose from {', '.join(ENGINES)}")
    if not AGENT.exists():
        parser.error(f"there is no {AGENT}; build with -DSTEPWELL_BENCH=ON, or set STEPWELL_BIN")
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"there is no directory {options.chart.parent}")
    return options


def print_whole_runs(names: list[str], sizes: Sizes) -> None:
    counts = sizes.in_flight, 10 * sizes.in_flight
    print_heading(f"Peak MiB over all {TURNS} turns", *(f"{run_count:,} in flight" for run_count in counts))
    for name in names:
        engine = ENGINES[name]
        print_row(
            engine.title, *(format_number(measure_whole_run_mib(engine, run_count, sizes)) for run_count in counts)
        )


def main() -> int:
    options = parse_options()
    sizes = QUICK if options.quick else Sizes()
    names = list(dict.fromkeys(options.names or ENGINES))

    results: list[Measurements] = []
    for name in names:
        # One engine's failure does not cost the others' figures.
        try:
            ENGINES[name].install()
            start = time.monotonic()
            results.append(measure_engine(ENGINES[name], sizes))
            rate = format_number(results[-1].speed.turns_per_second)
            print(f"{name}: {rate} turns/s, measured in {time.monotonic() - start:.0f} s", file=sys.stderr)
        except (SystemExit, OSError, subprocess.SubprocessError) as error:
            print(f"{name} is left out. {error}", file=sys.stderr)

    if results:
        print_figures(results, sizes)
        print_ratios(results, sizes)
        if options.chart:
            options.chart.write_text(render_bar_chart(results, sizes))
    if stepwell_names := [name for name in names if name in ("embedded", "each")]:
        print_whole_runs(stepwell_names, sizes)
    return 0 if len(results) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
