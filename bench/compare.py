"""Times Halfpixel beside its rivals, one process a model, and prints Markdown tables."""

import argparse
import sys
from pathlib import Path

from chart import Bar, draw
from contest import Result, hold_contest
from engines import HALFPIXEL, LEFT_OUT, RIVALS
from isa import hold_to_avx2
from loading import load_costs
from peak import peak_multiply_adds
from tables import print_differences, print_load_costs, print_relaxed_times, print_times, ratio_of
from workloads import BUILD, Workload, find_workloads, group_by_kind

LEGEND = """Times are median ms a run; † marks a rival that ran a conversion of the file.
A ratio is the fastest rival's time over Halfpixel's in each round: their median, and their quartiles as the spread.
"Of peak" counts each layer's multiply-adds as it is written, so Winograd's method can pass 100%.
A float model's error is Halfpixel's, against the owner.
With 16-bit floats, Halfpixel's precision is relaxed and each rival's is its default. Beside each time is that engine's
error, against Halfpixel's exact answer."""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="model files, or folders with a case.json")
    parser.add_argument("--threads", nargs="*", type=int, default=[1, 2], help="a table for each (default: 1 2)")
    parser.add_argument("--rounds", type=int, default=10, help="turns that each engine gets (default: 10)")
    parser.add_argument("--no-load", action="store_true", help="leave out the table of load times and memory")
    parser.add_argument("--only", choices=["float", "quantized"], help="leave out the other kind of model")
    parser.add_argument("--precision", choices=["exact", "relaxed"], help="leave out the other's tables")
    parser.add_argument("--isa", choices=["avx2"], help="hide later instructions from every engine")
    parser.add_argument("--chart", type=Path, default=BUILD / "bench" / "speed.svg", help="where to draw the ratios")
    return parser.parse_args()


def bars_of(results: dict[str, Result]) -> list[Bar]:
    return [Bar(name, ratio, one.fastest_rival() or "") for name, one in results.items() if (ratio := ratio_of(one))]


def hold_contests(
    workloads: list[Workload], quantized: bool, threads: int, rounds: int, relaxed: bool
) -> dict[str, Result]:
    return {one.name: hold_contest(one, quantized, threads, rounds, relaxed) for one in workloads}


def main() -> int:
    options = parse_options()
    if options.isa:
        hold_to_avx2()
    groups = group_by_kind(find_workloads(options.models), options.only)
    print(", ".join(f"{engine.name} {engine.version}" for engine in (HALFPIXEL, *RIVALS)))
    for name, reason in LEFT_OUT.items():
        print(f"{name} is left out: {reason}.")
    if options.isa:
        print("Every engine is held to AVX2, and a run of each is checked to leave AVX-512's registers untouched.")
    floats, integers = (peak_multiply_adds(of_bytes) / 1e9 for of_bytes in (False, True))
    print(f"One core peaks at {floats:.0f} G multiply-adds a second on floats, and {integers:.0f} on bytes.")
    print(LEGEND, flush=True)

    wrong, charted = [], {}
    for threads in options.threads:
        for (title, quantized), workloads in groups.items():
            if not quantized and options.precision != "exact":
                relaxed = hold_contests(workloads, quantized, threads, options.rounds, relaxed=True)
                print_relaxed_times(f"{title}, with 16-bit floats, threads: {threads}", relaxed)
            if options.precision == "relaxed":
                continue
            results = hold_contests(workloads, quantized, threads, options.rounds, relaxed=False)
            wrong += [name for name, result in results.items() if not result.is_right()]
            print_times(f"{title}, threads: {threads}", results)
            if threads != options.threads[0]:
                continue
            if quantized:
                print_differences(
                    "The share of values that differ from the exact answer, and by how many steps", results
                )
            if bars := bars_of(results):
                charted[title] = bars
    if charted:
        options.chart.parent.mkdir(parents=True, exist_ok=True)
        options.chart.write_text(
            draw(f"Halfpixel's speed over the fastest rival, threads: {options.threads[0]}", charted)
        )
    if not options.no_load:
        rounds = max(options.rounds // 4, 1)
        print_load_costs({one.name: load_costs(one, rounds) for workloads in groups.values() for one in workloads})
    if wrong:
        print(f"Halfpixel's answer is wrong on {', '.join(wrong)}.", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
