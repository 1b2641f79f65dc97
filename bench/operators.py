"""Times single operators and short chains beside the faster of ONNX Runtime and LiteRT, and checks their answers.

A case that is written in both formats runs on both rivals, and Halfpixel's time is that of its slower file.
Every time is of one call from Python. The ratio is the rival's time over Halfpixel's, and the worst comes first.
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from operator_cases import all_cases
from operator_cases.notation import QUANTIZED_TOLERANCE, Case, Op
from operator_cases.writers import Written, write
from rival_engines import Outputs, Run, open_litert, open_onnxruntime, refusal
from tables import figure, mean_of, print_table
from timing import Timing, keep_to_cores, time_in_turns

import halfpixel

RIVALS = {"onnx": ("ONNX Runtime", open_onnxruntime), "tflite": ("LiteRT", open_litert)}
# A case is small if no input or output has more elements.
SMALL = 50_000
FLOOR = 0.8


@dataclass
class Entry:
    """One case's engines, ready to run. Halfpixel's are named by format."""

    ours: dict[str, Run] = field(default_factory=dict)
    rivals: dict[str, Run] = field(default_factory=dict)
    kernels: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    elements: int = 0


@dataclass(frozen=True)
class Row:
    name: str
    ours: Timing
    rival: str
    theirs: Timing
    kernels: str
    is_small: bool

    @property
    def ratio(self) -> float:
        return self.theirs.ratio_to(self.ours)


def mismatch(actual: Outputs, expected: Outputs, tolerance: float | None) -> str:
    """Integers must be equal, unless they are quantised."""
    for ours, theirs in zip(actual, expected, strict=False):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"gives {ours.dtype} {ours.shape} for {theirs.dtype} {theirs.shape}"
        if tolerance is None or np.array_equal(ours, theirs):
            continue
        error = np.abs(ours.astype(np.float64) - theirs).max()
        if theirs.dtype.kind == "f":
            bound = tolerance * np.abs(theirs).max()
        else:
            is_rounded = tolerance >= QUANTIZED_TOLERANCE and theirs.dtype.kind != "b"
            bound = tolerance * 2 ** (8 * theirs.itemsize - 1) if is_rounded and theirs.itemsize <= 2 else 0
        if not error <= bound:
            return f"differs by {error:.3g}, where {bound:.3g} is allowed"
    return ""


def saved(written: Written, path: Path) -> Path:
    path.write_bytes(written.content)
    return path


def enter(entry: Entry, form: Op, tolerance: float | None, stem: Path, threads: int) -> None:
    written = write(form)
    path = saved(written, stem.with_name(f"{stem.name}.{form.format}"))
    rival, open_rival = RIVALS[form.format]
    theirs = written
    if form.for_rival:
        theirs = write(form.for_rival)
        path = saved(theirs, stem.with_name(f"{stem.name}-spelled.{form.format}"))
    entry.rivals[rival] = open_rival(path, theirs.inputs, threads)
    expected = entry.rivals[rival]()
    entry.elements = max(array.size for array in (*written.inputs.values(), *expected))

    model, inputs = halfpixel.load(written.content, threads=threads), written.inputs
    if fault := mismatch(list(model.run(inputs).values()), expected, tolerance):
        entry.faults.append(f"{fault}, beside {rival}")
    entry.ours[form.format] = lambda: list(model.run(inputs).values())
    entry.kernels[form.format] = "; ".join(dict.fromkeys(step.kernel for step in model.profile(inputs, runs=1)))


def open_case(case: Case, folder: Path, options: argparse.Namespace) -> Entry:
    entry = Entry()
    stem = folder / (re.sub(r"\W+", "-", case.name).strip("-") if options.keep else "case")
    for form in case.forms:
        try:
            enter(entry, form, case.tolerance, stem, options.threads)
        except halfpixel.Error as error:
            entry.faults.append(f"Halfpixel {refusal(error)}")
        except Exception as error:  # The rivals raise all kinds.
            entry.faults.append(f"{RIVALS[form.format][0]} {refusal(error)}")
    return entry


def time_case(name: str, entry: Entry, options: argparse.Namespace) -> Row:
    rounds, seconds = (1, 0.002) if options.quick else (5, 0.004)
    timings = time_in_turns(entry.ours | entry.rivals, rounds, seconds, has_threads=options.threads > 1)
    slower = max(entry.ours, key=lambda engine: timings[engine].median_ms)
    rival = min(entry.rivals, key=lambda engine: timings[engine].median_ms)
    return Row(name, timings[slower], rival, timings[rival], entry.kernels[slower], entry.elements <= SMALL)


def print_summary(rows: list[Row]) -> None:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.name.partition(":")[0], []).append(row)
    lines = []
    for group, members in (groups | {"all": rows}).items():
        means = [mean_of(row.ratio for row in members if row.is_small == is_small) for is_small in (True, False)]
        counts = [str(sum(row.ratio < bound for row in members)) for bound in (1, FLOOR)]
        lines.append([group, str(len(members)), *means, mean_of(row.ratio for row in members), *counts])
    columns = ["cases", "small", "large", "all", "under 1", f"under {FLOOR}"]
    print_table("Geometric means of the ratio", columns, lines, "group")


def print_rows(rows: list[Row], options: argparse.Namespace) -> None:
    lines = []
    for row in sorted(rows, key=lambda row: row.ratio)[: options.worst]:
        ours, theirs = (figure(1000 * timing.median_ms) for timing in (row.ours, row.theirs))
        lines.append([row.name, figure(row.ratio), ours, theirs, row.rival, row.kernels])
    columns = ["ratio", "Halfpixel", "rival", "which", "kernels"]
    print_table(f"Microseconds on {options.threads} thread(s)", columns, lines, "case")


@contextmanager
def without_chatter() -> Iterator[None]:
    """LiteRT writes to the standard error stream for each model that it opens."""
    kept = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def is_chosen(case: Case, pattern: str) -> bool:
    return any(re.search(pattern, text) for text in (case.name, *(form.operator for form in case.forms)))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose name or operator it is found in")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="one short round, in place of five")
    parser.add_argument("--worst", type=int, metavar="N", help="print only so many cases")
    parser.add_argument("--list", action="store_true", help="print the cases' names, and time nothing")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the model files there")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    cases = [case for case in all_cases() if is_chosen(case, options.only)]
    if not cases:
        sys.exit(f"No case matches {options.only!r}; --list names them all.")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    keep_to_cores(options.threads)
    rows, faults = [], []
    with tempfile.TemporaryDirectory() as scratch, without_chatter():
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for case in cases:
            entry = open_case(case, folder, options)
            faults += [f"- {case.name}: {fault}" for fault in entry.faults]
            if entry.ours:
                rows.append(time_case(case.name, entry, options))
    if rows:
        print_rows(rows, options)
        print_summary(rows)
    if faults:
        print("\nFaults\n", *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
