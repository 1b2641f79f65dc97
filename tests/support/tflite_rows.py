"""One-operator TFLite models as rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import halfpixel
from support.extremes import assert_survives_extremes
from support.matching import assert_outputs_match
from support.tflite import ABSENT, TfliteModel, run_litert


@dataclass(frozen=True)
class Noise:
    """Seeded random elements. An input is run at the shape in the file, and then at `resized`."""

    shape: tuple[int, ...]
    resized: tuple[int, ...] | None = None
    dtype: DTypeLike = np.float32
    low: float = -8
    high: float = 8
    constant: bool = False

    def draw(self, rng: np.random.Generator, *, resize: bool = False) -> NDArray[Any]:
        values = np.asarray(rng.uniform(self.low, self.high, self.resized if resize and self.resized else self.shape))
        return np.asarray(values > 0 if self.dtype is bool else values, self.dtype)


def weights(*shape: int) -> Noise:
    return Noise(shape, low=-1, high=1, constant=True)


@dataclass(frozen=True)
class Fed:
    """An input with these elements."""

    values: Any
    dtype: DTypeLike = np.int32

    def draw(self, rng: np.random.Generator, *, resize: bool = False) -> NDArray[Any]:
        return np.array(self.values, self.dtype)


@dataclass(frozen=True)
class Row:
    """An operand is Noise, Fed, None if it is absent, or the elements of a constant."""

    operator: str
    operands: Sequence[Any]
    settings: Any = None
    outputs: Sequence[DTypeLike] = (np.float32,)
    optimised: bool = False  # Compare with LiteRT's optimised kernel, where its reference kernel has a fault.

    def save(self, folder: Path) -> Path:
        rng = np.random.default_rng(1)
        model = TfliteModel()
        inputs = []
        for position, operand in enumerate(self.operands):
            if _is_input(operand):
                example = operand.draw(rng)
                inputs.append(model.input(f"x{position}", example.shape, example.dtype))
            elif operand is None:
                inputs.append(ABSENT)
            else:
                inputs.append(model.constant(operand.draw(rng) if isinstance(operand, Noise) else operand))
        outputs = [model.tensor(dtype, name=f"y{position}") for position, dtype in enumerate(self.outputs)]
        model.operator(self.operator, inputs, outputs, self.settings)
        return model.save(folder, outputs)

    def inputs(self, *, resize: bool = False) -> dict[str, NDArray[Any]]:
        rng = np.random.default_rng(2)
        return {f"x{i}": x.draw(rng, resize=resize) for i, x in enumerate(self.operands) if _is_input(x)}

    def assert_matches_litert(self, folder: Path, backend: str) -> None:
        path = self.save(folder)
        model = halfpixel.load(path, backend=backend, threads=1)
        for resize in (False, True):
            inputs = self.inputs(resize=resize)
            assert_outputs_match(model.run(inputs), run_litert(path, inputs, optimised=self.optimised))
        assert_survives_extremes(model, self.inputs())


def _is_input(operand: object) -> bool:
    return isinstance(operand, Fed) or (isinstance(operand, Noise) and not operand.constant)
