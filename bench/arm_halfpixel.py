"""Traces Halfpixel's Arm library, through arm/driver.cpp."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from arm_cycles import Estimate, Recording, estimate, estimate_parts
from arm_emulator import SOURCES, Core, compiled, emulator
from engines import Outputs
from workloads import ROOT, Workload

# A reading of the driver's clock holds two counts of this many bits, which the profiler's doubles add exactly enough.
COUNT_BITS = 24


class DriverError(Exception):
    """Why Halfpixel did not run a model."""


@dataclass(frozen=True)
class Build:
    library: Path
    precision: str


@dataclass(frozen=True)
class StepCost:
    op: str
    kernel: str
    shape: str
    multiply_adds: int
    instructions: float
    cycles: float


@contextmanager
def folder_with_inputs(workload: Workload) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for index, array in enumerate(workload.inputs.values()):
            array.tofile(Path(folder, f"input.{index}"))
        yield Path(folder)


def drive(build: Build, core: Core, mode: str, workload: Workload, folder: Path, traced: bool = True) -> list[str]:
    """The lines that the driver prints."""
    include = ROOT / "include"
    command = ["aarch64-linux-gnu-g++", "-std=c++20", "-O1", f"-I{include}", SOURCES / "driver.cpp", build.library]
    driver = compiled("driver", command, include.rglob("*.hpp"))
    words = emulator(core, {"LD_PRELOAD": build.library.resolve()}, folder if traced else None)
    words += [str(driver), mode, build.precision, str(workload.path.resolve())]
    for name, array in workload.inputs.items():
        words += [name, " ".join(map(str, array.shape))]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise DriverError(f"ends with exit code {result.returncode}: {result.stderr.strip()}")
    return result.stdout.splitlines()


def trace_halfpixel(build: Build, core: Core, workload: Workload) -> tuple[Estimate, Outputs]:
    """The outputs are flat."""
    with folder_with_inputs(workload) as folder:
        dtypes = drive(build, core, "run", workload, folder)
        outputs = [np.fromfile(folder / f"output.{index}", dtype) for index, dtype in enumerate(dtypes)]
        recording = Recording(folder)
        return estimate(recording, recording.read_trace(), core.model), outputs


def profile_halfpixel(build: Build, core: Core, workload: Workload) -> list[StepCost]:
    """In the two passes that arm/driver.cpp describes."""
    with folder_with_inputs(workload) as folder:
        drive(build, core, "profile", workload, folder)
        recording = Recording(folder)
        elapsed = estimate_parts(recording, recording.read_trace(), core.model).cumsum(axis=0)
        unit = elapsed.max() / (2**COUNT_BITS - 1)
        instructions, cycles = (elapsed / unit).astype(np.int64).T
        np.savetxt(folder / "clock", [0, *(instructions << COUNT_BITS | cycles)], "%d")
        lines = drive(build, core, "profile", workload, folder, traced=False)
    steps = []
    for line in lines:
        op, kernel, shape, multiply_adds, nanoseconds = line.split("\t")
        high, low = divmod(int(nanoseconds), 2**COUNT_BITS)
        steps.append(StepCost(op, kernel, shape, int(multiply_adds), instructions=high * unit, cycles=low * unit))
    return steps
