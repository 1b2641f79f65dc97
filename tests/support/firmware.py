"""Exports a model, and runs the source on the host or boots it on QEMU."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from support.cases import ROOT
from support.command_line import report
from support.matching import Arrays

STRICT_C = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-pedantic", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
ARM_TOOLS = ["arm-none-eabi-gcc", "qemu-system-arm"]
RISCV_TOOLS = ["riscv64-unknown-elf-gcc", "qemu-system-riscv32"]

Outputs = dict[str, NDArray[Any]]


def command(*words: object, **settings: Any) -> bytes:
    """The standard output of a program that must succeed."""
    result = subprocess.run(list(map(str, words)), capture_output=True, timeout=600, **settings)
    assert result.returncode == 0, (result.stdout[-2000:] + result.stderr).decode(errors="replace")
    return bytes(result.stdout)


def export(model: Path, folder: Path, *flags: object, target: str = "portable") -> Any:
    return report("export", model, "--target", target, "-o", folder, *flags)


def pack(facts: Any, frames: Sequence[Arrays]) -> bytes:
    return b"".join(frame[value["name"]].tobytes() for frame in frames for value in facts["inputs"])


def unpack(facts: Any, data: bytes, frames: int) -> list[Outputs]:
    answers: list[Outputs] = [{} for _ in range(frames)]
    offset = 0
    for outputs in answers:
        for value in facts["outputs"]:
            array = np.frombuffer(data, value["dtype"], int(np.prod(value["shape"])), offset)
            outputs[value["name"]] = array.reshape(value["shape"])
            offset += array.nbytes
    assert offset == len(data)
    return answers


def stream_on_host(folder: Path, facts: Any, frames: Sequence[Arrays], *flags: str) -> list[Outputs]:
    """Builds what export() wrote, by default under the sanitizers."""
    sources = [folder / "model.c", ROOT / "tests/micro/host_main.c"]
    command("gcc", *(flags or [*STRICT_C, *SANITIZED]), "-I", folder, *sources, "-o", folder / "host")
    twice = command(folder / "host", input=pack(facts, frames), env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    first, second = twice[: len(twice) // 2], twice[len(twice) // 2 :]
    assert first == second, "the answer depends on what was in the arena"
    return unpack(facts, first, len(frames))


def run_on_host(folder: Path, facts: Any, inputs: Arrays, *flags: str) -> Outputs:
    return stream_on_host(folder, facts, [inputs], *flags)[0]


@dataclass(frozen=True)
class Boot:
    answers: list[Outputs]
    arena_bytes: int
    stack_bytes: int
    instructions: int

    @property
    def outputs(self) -> Outputs:
        return self.answers[-1]


def require_tools(tools: Sequence[str]) -> None:
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}, which `make test` installs")


def boot_stream(
    model: Path, processor: str, folder: Path, frames: Sequence[Arrays], *flags: object, cflags: str = "-O2"
) -> Boot:
    """Runs examples/firmware/boot. Each frame's inputs must be in the model's order."""
    require_tools(RISCV_TOOLS if processor.startswith("rv32") else ARM_TOOLS)
    folder.mkdir(exist_ok=True)
    (folder / "input.bin").write_bytes(b"".join(array.tobytes() for frame in frames for array in frame.values()))
    script, environment = ROOT / "examples/firmware/boot", {**os.environ, "CFLAGS": cflags}
    first, rest = command(script, model, processor, folder, "--json", *flags, env=environment).decode().split("\n", 1)
    facts, figures = json.loads(first), dict(re.findall(r"(\w+) (\d+)", rest))
    answers = unpack(facts, (folder / "output.bin").read_bytes(), len(frames))
    return Boot(answers, facts["arena_bytes"], int(figures["stack"]), int(figures["instructions"]))


def boot(model: Path, processor: str, folder: Path, inputs: Arrays, *flags: object, cflags: str = "-O2") -> Boot:
    return boot_stream(model, processor, folder, [inputs], *flags, cflags=cflags)


def run_anywhere(model: Path, place: str, folder: Path, frames: Sequence[Arrays], *flags: object) -> list[Outputs]:
    """In the least RAM, on the "host" or on a processor."""
    target = place if place.startswith("cortex") else "portable"
    flags = ("--ram", export(model, folder, *flags, target=target)["least_arena_bytes"], *flags)
    if place == "host":
        return stream_on_host(folder, export(model, folder, *flags), frames)
    return boot_stream(model, place, folder, frames, *flags).answers
