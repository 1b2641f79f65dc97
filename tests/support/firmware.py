"""Exports a model, and runs the source on the host or boots it on QEMU."""

import json
import os
import re
import shutil
import subprocess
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


def command(*words: object, **settings: Any) -> bytes:
    """The standard output of a program that must succeed."""
    result = subprocess.run(list(map(str, words)), capture_output=True, timeout=600, **settings)
    assert result.returncode == 0, (result.stdout[-2000:] + result.stderr).decode(errors="replace")
    return bytes(result.stdout)


def export(model: Path, folder: Path, *flags: object, target: str = "portable") -> Any:
    return report("export", model, "--target", target, "-o", folder, *flags)


def pack(facts: Any, inputs: Arrays) -> bytes:
    return b"".join(inputs[value["name"]].tobytes() for value in facts["inputs"])


def unpack(facts: Any, data: bytes) -> dict[str, NDArray[Any]]:
    outputs, offset = {}, 0
    for value in facts["outputs"]:
        array = np.frombuffer(data, value["dtype"], int(np.prod(value["shape"])), offset)
        outputs[value["name"]] = array.reshape(value["shape"])
        offset += array.nbytes
    assert offset == len(data)
    return outputs


def run_on_host(folder: Path, facts: Any, inputs: Arrays, *flags: str) -> dict[str, NDArray[Any]]:
    """Builds what export() wrote, by default under the sanitizers."""
    sources = [folder / "model.c", ROOT / "tests/micro/host_main.c"]
    command("gcc", *(flags or [*STRICT_C, *SANITIZED]), "-I", folder, *sources, "-o", folder / "host")
    twice = command(
        folder / "host", input=2 * pack(facts, inputs), env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    )
    first, second = twice[: len(twice) // 2], twice[len(twice) // 2 :]
    assert first == second, "the answer depends on what was in the arena"
    return unpack(facts, first)


@dataclass(frozen=True)
class Boot:
    outputs: dict[str, NDArray[Any]]
    arena_bytes: int
    stack_bytes: int
    instructions: int


def boot(model: Path, processor: str, folder: Path, inputs: Arrays, *flags: object, cflags: str = "-O2") -> Boot:
    """Runs examples/firmware/boot. The inputs must be in the model's order."""
    for tool in ("arm-none-eabi-gcc", "qemu-system-arm"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}, which `make test` installs")
    folder.mkdir(exist_ok=True)
    (folder / "input.bin").write_bytes(b"".join(array.tobytes() for array in inputs.values()))
    script, environment = ROOT / "examples/firmware/boot", {**os.environ, "CFLAGS": cflags}
    first, rest = command(script, model, processor, folder, "--json", *flags, env=environment).decode().split("\n", 1)
    facts, figures = json.loads(first), dict(re.findall(r"(\w+) (\d+)", rest))
    outputs = unpack(facts, (folder / "output.bin").read_bytes())
    return Boot(outputs, facts["arena_bytes"], int(figures["stack"]), int(figures["instructions"]))
