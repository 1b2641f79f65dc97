"""The tree that `make windows` installs, and programs that use it under Wine."""

import os
import shutil
import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from support.c_api import DTYPES
from support.cases import ROOT

TREE = ROOT / "build/windows/halfpixel"
DLL = TREE / "bin/halfpixel.dll"
TYPES = [*map(np.dtype, DTYPES), np.dtype(ml_dtypes.bfloat16)]
INVALID, UNSUPPORTED = 1, 2


def build(source: Path, folder: Path) -> Path:
    """Compiles a C program with every warning an error, and puts the DLL beside it."""
    program = folder / f"{source.stem}.exe"
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-static", "-pthread", f"-I{TREE / 'include'}"]
    library = TREE / "lib/libhalfpixel.dll.a"
    subprocess.run(["x86_64-w64-mingw32-gcc-posix", *flags, source, library, "-o", program], check=True)
    shutil.copy(DLL, folder)
    return program


def on_windows(path: Path | str) -> str:
    """Wine shows this machine's files as the drive Z. Text is left as it is."""
    return path if isinstance(path, str) else "Z:" + str(path).replace("/", "\\")


def output_of(program: Path, *arguments: Path | str, exits: int = 0) -> str:
    command = ["wine", str(program), *map(on_windows, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=False)
    assert done.returncode == exits, done.stderr
    return done.stderr if exits else done.stdout


class DllError(Exception):
    def __init__(self, status: int, message: str):
        super().__init__(message)
        self.status = status


class ModelServer:
    """The other end of serve_models.c."""

    def __init__(self, program: Path, isa: str = ""):
        environment = os.environ | {"HALFPIXEL_ISA": isa}
        self.process = subprocess.Popen(["wine", program], stdin=-1, stdout=-1, env=environment)

    def __enter__(self) -> "ModelServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def run(
        self,
        model: Path | str,
        inputs: Mapping[str, NDArray[Any]] | Sequence[NDArray[Any]],
        backend: str = "cpu",
        threads: int = 1,
        cache: Path | str = "",
    ) -> dict[str, NDArray[Any]]:
        for text in (on_windows(model), on_windows(cache), backend):
            encoded = text.encode(errors="surrogateescape")
            self._send([len(encoded)], encoded)
        self._send([threads])
        self._check()
        names = [self._text() for _ in range(self._number())]
        for array in [inputs[name] for name in names] if isinstance(inputs, Mapping) else inputs:
            self._send([TYPES.index(array.dtype), array.ndim, *array.shape], array.tobytes())
        self._check()
        return {self._text(): self._array() for _ in range(self._number())}

    def _send(self, numbers: list[int], content: bytes = b"") -> None:
        self.process.stdin.write(struct.pack(f"<{len(numbers)}q", *numbers) + content)
        self.process.stdin.flush()

    def _number(self) -> int:
        return struct.unpack("<q", self.process.stdout.read(8))[0]

    def _text(self) -> str:
        return self.process.stdout.read(self._number()).decode()

    def _array(self) -> NDArray[Any]:
        dtype = TYPES[self._number()]
        shape = [self._number() for _ in range(self._number())]
        return np.frombuffer(self.process.stdout.read(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)

    def _check(self) -> None:
        if status := self._number():
            raise DllError(status, self._text())
