"""Estimates the cycles of what arm/trace.c recorded.

llvm-mca plays evenly spaced windows of the trace through a model of a core's pipelines, which gives the cycles of an
average instruction. It models no cache and no wrong branch.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WINDOWS, WINDOW_LENGTH = 100, 1500
SPLIT = 0xFFFFFFFF
NARROW_FLOATS = re.compile(r"\s*(fml[as]\s+[vz]\d+\.[48]?h|bf(mmla|dot|mlal))")

Trace = NDArray[np.uint32]  # The numbers of the blocks that ran.
Window = tuple[int, ...]  # Instructions.


@dataclass(frozen=True)
class Estimate:
    instructions: int
    cycles: float
    sampling_error: float  # The standard error, as a share of the cycles.
    commonest: dict[str, float]  # Mnemonics, and their shares of the instructions.
    narrow_floats: bool  # Whether it multiplies in float16 or bfloat16.
    error: float = 0  # Of a float model's answer: see answers.relative_error().


class Recording:
    """The folder that the plug-in writes. Its list of blocks grows for as long as the program runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.blocks: list[list[int]] = []
        self.addresses: list[int] = []
        self.lengths = np.zeros(0, np.uint16)
        self.words_read = 0

    def read_trace(self) -> Trace:
        words = np.fromfile(self.folder / "blocks", np.uint32, offset=4 * self.words_read).tolist()
        at = 0
        # The last block may be half written.
        while at < len(words) and (end := at + 3 + words[at]) <= len(words):
            self.addresses.append(words[at + 1] | words[at + 2] << 32)
            self.blocks.append(words[at + 3 : end])
            at = end
        self.words_read += at
        self.lengths = np.array([len(block) for block in self.blocks], np.uint16)
        return np.fromfile(self.folder / "trace", np.uint32)

    def without(self, trace: Trace, code: Sequence[range]) -> Trace:
        """Less the blocks at these addresses."""
        addresses = np.array(self.addresses)
        kept = np.ones(len(addresses), bool)
        for span in code:
            kept &= (addresses < span.start) | (addresses >= span.stop)
        return trace[kept[trace]]

    def instructions(self, trace: Trace) -> int:
        return int(self.lengths[trace].sum(dtype=np.int64))

    def windows(self, trace: Trace, count: int) -> list[Window]:
        """Each is centred in its own share of the trace, as nearly as whole blocks allow."""
        ends = np.cumsum(self.lengths[trace], dtype=np.int64)
        windows = []
        for k in range(count):
            window: list[int] = []
            at = int(np.searchsorted(ends, int((k + 0.5) * ends[-1] / count) - WINDOW_LENGTH // 2))
            while len(window) < WINDOW_LENGTH and at < len(trace):
                window += self.blocks[trace[at]]
                at += 1
            windows.append(tuple(window))
        return windows


def run_llvm(tool: str, *options: str, text: str) -> str:
    return subprocess.run([f"{tool}-22", *options], input=text, text=True, capture_output=True, check=True).stdout


def disassemble(windows: Sequence[Window]) -> dict[int, str]:
    used = sorted({word for window in windows for word in window})
    listing = "\n".join(" ".join(f"{byte:#04x}" for byte in word.to_bytes(4, "little")) for word in used)
    lines = run_llvm("llvm-mc", "-disassemble", "-triple=aarch64", "-mattr=+all", text=listing).splitlines()
    return dict(zip(used, (line for line in lines if not line.strip().startswith((".", "//"))), strict=True))


def cycles_an_instruction(windows: Sequence[Window], assembly: dict[int, str], model: str) -> list[float]:
    """In each window, on one of llvm-mca's cores."""
    distinct = list(dict.fromkeys(windows))
    regions = ("\n".join(assembly[word] for word in window) for window in distinct)
    source = "".join(f"# LLVM-MCA-BEGIN\n{region}\n# LLVM-MCA-END\n" for region in regions)
    options = (
        "-iterations=1",
        "-call-latency=1",
        "-all-views=0",
        "-summary-view",
        "-skip-unsupported-instructions=any",
    )
    summary = run_llvm("llvm-mca", "-mtriple=aarch64", f"-mcpu={model}", *options, text=source)
    totals = re.findall(r"^Instructions: +(\d+)\nTotal Cycles: +(\d+)", summary, re.MULTILINE)
    rates = {window: int(cycles) / int(count) for window, (count, cycles) in zip(distinct, totals, strict=True)}
    return [rates[window] for window in windows]


def estimate(recording: Recording, trace: Trace, model: str) -> Estimate:
    windows = recording.windows(trace, WINDOWS)
    assembly = disassemble(windows)
    rates = np.array(cycles_an_instruction(windows, assembly, model))
    mix = Counter(assembly[word].split()[0] for window in windows for word in window)
    instructions = recording.instructions(trace)
    return Estimate(
        instructions,
        cycles=float(instructions * rates.mean()),
        sampling_error=float(rates.std() / rates.mean() / len(rates) ** 0.5),
        commonest={name: count / mix.total() for name, count in mix.most_common(4)},
        narrow_floats=any(map(NARROW_FLOATS.match, assembly.values())),
    )


def estimate_parts(recording: Recording, trace: Trace, model: str) -> NDArray[np.float64]:
    """A row of instructions and cycles for each stretch between two splits.

    Stretches that run the same blocks, as a step's bands do, are sampled as one. Each kind gets at least one window.
    """
    splits = np.flatnonzero(trace == SPLIT)
    parts = [trace[begin + 1 : end] for begin, end in pairwise(splits)]
    keys = [hash(part.tobytes()) for part in parts]
    kinds, repeats = dict(zip(keys, parts, strict=True)), Counter(keys)
    sizes = {key: recording.instructions(part) for key, part in kinds.items()}
    total = sum(sizes[key] for key in keys)
    samples = {}
    for key, part in kinds.items():
        fair_share = round(2 * WINDOWS * sizes[key] * repeats[key] / total)
        samples[key] = recording.windows(part, max(min(fair_share, sizes[key] // WINDOW_LENGTH), 1))
    windows = [window for sample in samples.values() for window in sample]
    rates = iter(cycles_an_instruction(windows, disassemble(windows), model))
    cycles = {key: sizes[key] * np.mean(list(islice(rates, len(sample)))) for key, sample in samples.items()}
    return np.array([(sizes[key], cycles[key]) for key in keys])
