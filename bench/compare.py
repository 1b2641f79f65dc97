"""Times Halfpixel beside its rivals, in one process, and prints Markdown tables."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from engines import HALFPIXEL, OWNERS, RIVALS, Run, with_fixed_shapes
from numpy.typing import NDArray
from timing import time_in_turns
from workloads import Workload, find_workloads

TOLERANCE = 1e-3


def relative_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """The largest difference in any output, as a share of that output's largest magnitude."""
    pairs = [(a.astype(np.float64), e.astype(np.float64)) for a, e in zip(actual, expected, strict=True)]
    return max(float(np.abs(a - e).max() / max(np.abs(e).max(), 1e-30)) for a, e in pairs)


def open_engines(workload: Workload, threads: int, folder: Path) -> dict[str, Run]:
    runs = {HALFPIXEL.name: HALFPIXEL.open(workload.path, workload.inputs, threads)}
    path = with_fixed_shapes(workload.path, workload.inputs, folder) if workload.format == "onnx" else workload.path
    for rival in RIVALS:
        if workload.format not in rival.formats:
            continue
        try:
            runs[rival.name] = rival.open(path, workload.inputs, threads)
        except RuntimeError as error:
            if rival is OWNERS[workload.format]:
                raise
            print(f"{rival.name} cannot open {workload.name}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    return runs


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row("model", *columns)
    print_row("---", *["---:"] * len(columns))


def compare_runs(workloads: list[Workload], threads: int, rounds: int) -> bool:
    """Whether every answer matched the owner's."""
    engines = [engine.name for engine in (HALFPIXEL, *RIVALS)]
    print_header(f"Median ms a run, threads: {threads}", *engines, "speed ratio", "by minima", "error")
    ratios, errors = [], []
    for workload in workloads:
        with tempfile.TemporaryDirectory() as folder:
            runs = open_engines(workload, threads, Path(folder))
        errors.append(relative_error(runs[HALFPIXEL.name](), runs[OWNERS[workload.format].name]()))
        timings = time_in_turns(runs, rounds)
        times = [f"{timings[name].median_ms:.2f}" if name in timings else "" for name in engines]
        ours = timings.pop(HALFPIXEL.name)
        by_median = min(timing.median_ms for timing in timings.values()) / ours.median_ms
        by_minimum = min(timing.minimum_ms for timing in timings.values()) / ours.minimum_ms
        ratios.append((by_median, by_minimum))
        print_row(workload.name, *times, f"{by_median:.2f}", f"{by_minimum:.2f}", f"{errors[-1]:.0e}")
    means = [f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True)]
    print_row("geometric mean", *[""] * len(engines), *means, "")
    return all(error <= TOLERANCE for error in errors)


def compare_loads(workloads: list[Workload], rounds: int) -> None:
    print_header("Median ms to load and compile", HALFPIXEL.name, "owner", "owner's ms", "speed ratio")
    for workload in workloads:
        owner = OWNERS[workload.format]
        loads = {engine.name: partial(engine.open, workload.path, workload.inputs, 1) for engine in (HALFPIXEL, owner)}
        ours, theirs = (timing.median_ms for timing in time_in_turns(loads, rounds).values())
        print_row(workload.name, f"{ours:.2f}", owner.name, f"{theirs:.2f}", f"{theirs / ours:.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="model files, or folders with a case.json")
    parser.add_argument("--threads", nargs="*", type=int, default=[1, 2], help="a table for each (default: 1 2)")
    parser.add_argument("--rounds", type=int, default=20, help="turns that each engine gets (default: 20)")
    parser.add_argument("--no-load", action="store_true", help="leave out the table of load times")
    options = parser.parse_args()

    workloads = find_workloads(options.models)
    print(", ".join(f"{engine.name} {engine.version}" for engine in (HALFPIXEL, *RIVALS)))
    print("A speed ratio is the fastest rival's time over Halfpixel's. The error is Halfpixel's, against the owner.")
    cores = sorted(os.sched_getaffinity(0))
    matched = []
    for threads in options.threads:
        os.sched_setaffinity(0, cores[-threads:])
        matched.append(compare_runs(workloads, threads, options.rounds))
    if not options.no_load:
        compare_loads(workloads, max(options.rounds // 4, 1))
    if not all(matched):
        print(f"An answer differs from its owner's by more than {TOLERANCE}.", file=sys.stderr)
    return 0 if all(matched) else 1


if __name__ == "__main__":
    sys.exit(main())
