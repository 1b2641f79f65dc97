"""One-operator quantised TFLite models, drawn at random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike, NDArray

from support.tflite import ABSENT, TfliteModel


@dataclass(frozen=True)
class Coding:
    """A tensor's type and, unless the scale is None, what its integers stand for. Lists go along `axis`."""

    dtype: DTypeLike
    scale: Any = None
    zero_point: Any = 0
    axis: int = 0

    def like(self, **changes: Any) -> "Coding":
        return replace(self, **changes)


FLOAT = Coding(np.float32)


def _limits(dtype: Any) -> "np.iinfo[Any]":
    return np.iinfo(dtype)


class Draw:
    """A model in the making, with its inputs' elements."""

    def __init__(self, seed: int | Sequence[int], dtype: DTypeLike) -> None:
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)
        self.model = TfliteModel()
        self.inputs: dict[str, NDArray[Any]] = {}
        self.outputs: list[int] = []

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def number(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def shape(self, rank: int | None = None, most: int = 7) -> list[int]:
        return [self.number(1, most) for _ in range(rank or self.number(1, 4))]

    def scale(self, near: float, octaves: float = 2) -> float:
        """Powers of two are common, since they make results fall on ties."""
        exponent = np.log2(near) + self.rng.uniform(-octaves, octaves)
        return float(np.float32(2 ** (round(exponent) if self.rng.random() < 0.3 else exponent)))

    def coding(self, reach: float = 4, octaves: float = 2, dtype: DTypeLike | None = None) -> Coding:
        """For values of up to about `reach`, either side of 0."""
        limits = _limits(dtype or self.dtype)
        anywhere, central = self.number(limits.min, limits.max), limits.min + self.number(100, 156)
        zero_point = 0 if limits.bits == 16 else self.pick(anywhere, central, central, limits.min, limits.max)
        return Coding(limits.dtype, self.scale(reach / 2 ** (limits.bits - 1), octaves), zero_point)

    def elements(self, shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """Some tensors hold only the type's extremes."""
        if np.dtype(dtype).kind == "f":
            middle = self.pick(0, 0, 3, -3)
            return np.asarray(middle + self.rng.uniform(-2, 2, shape), dtype)
        limits = _limits(dtype)
        if self.rng.random() < 0.15:
            return self.rng.choice([limits.min, limits.max], shape, p=self.pick((0.5, 0.5), (0.95, 0.05))).astype(dtype)
        return self.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def _coded(self, index: int, coding: Coding) -> int:
        if coding.scale is not None:
            parameters = self.model.graph.tensors[index].quantization = schema.QuantizationParametersT()
            parameters.scale = np.atleast_1d(coding.scale).tolist()
            zero_points = coding.zero_point
            parameters.zeroPoint = zero_points if np.ndim(zero_points) else [zero_points] * len(parameters.scale)
            parameters.quantizedDimension = coding.axis
        return index

    def _values(self, coding: Coding, values: Sequence[int] | NDArray[Any]) -> NDArray[Any]:
        return values.astype(coding.dtype) if isinstance(values, np.ndarray) else self.elements(values, coding.dtype)

    def input(self, coding: Coding, values: Sequence[int] | NDArray[Any]) -> int:
        """Takes an array of elements, or a shape to fill."""
        name = f"x{len(self.inputs)}"
        array = self.inputs[name] = self._values(coding, values)
        return self._coded(self.model.input(name, array.shape, coding.dtype), coding)

    def constant(self, coding: Coding, values: Sequence[int] | NDArray[Any]) -> int:
        return self._coded(self.model.constant(self._values(coding, values)), coding)

    def ints(self, values: Any) -> int:
        return self.model.constant(np.array(values, np.int32))

    def finish(self, operator: str, inputs: Sequence[int | None], settings: Any, *outputs: Coding) -> None:
        self.outputs = [self._coded(self.model.tensor(y.dtype, name=f"y{i}"), y) for i, y in enumerate(outputs)]
        self.model.operator(operator, [ABSENT if x is None else x for x in inputs], self.outputs, settings)

    def save(self, folder: Path) -> Path:
        return self.model.save(folder, self.outputs)
