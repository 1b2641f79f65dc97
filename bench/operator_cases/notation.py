"""How a case is written: as an expression of operators over seeded tensors, in ONNX's words, TFLite's or both.

    case(Op("Sin", x), Op("SIN", x))

An operand is a Tensor, another Op, None if it is absent, or the elements of a constant. Python's integers become int64
in ONNX and int32 in TFLite, and its floats float32.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]
F16, F32, I8, U8, I16, I32, I64 = np.float16, np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64
# One token of a transformer, and a sequence of them.
TOKEN, TOKENS = (1, 1, 4096), (1, 384, 1536)
SIZES = (TOKEN, TOKENS)
# Feature maps late and early in a network, channels first and channels last.
NCHW, NHWC = ((1, 64, 8, 8), (1, 64, 96, 96)), ((1, 8, 8, 64), (1, 96, 96, 64))
# Shares of the largest magnitude. Rivals' quantised kernels round in their own ways, by a step or two.
FLOAT_TOLERANCE, HALF_TOLERANCE, QUANTIZED_TOLERANCE = 1e-4, 4e-3, 3e-2


@dataclass(frozen=True, eq=False)
class Tensor:
    """Uniform noise from `low` up to `high`, or what `make` gives. Only TFLite files keep a scale on a tensor."""

    shape: Shape
    dtype: DTypeLike = F32
    low: float = -3
    high: float = 3
    make: Callable[[np.random.Generator], Array] | None = None
    is_constant: bool = False
    is_state: bool = False
    scale: float = 0
    zero_point: int = 0
    scale_axis: int | None = None

    def draw(self, seed: int) -> Array:
        if self.make:
            return np.asarray(self.make(np.random.default_rng(seed)), self.dtype).reshape(self.shape)
        return _noise(self.shape, np.dtype(self.dtype), self.low, self.high, seed)

    def constant(self) -> "Tensor":
        return replace(self, is_constant=True)

    def fed(self) -> "Tensor":
        return replace(self, is_constant=False)


@lru_cache(32)
def _noise(shape: Shape, dtype: np.dtype[Any], low: float, high: float, seed: int) -> Array:
    values = np.asarray(low + (high - low) * np.random.default_rng(seed).random(shape))
    if dtype.kind == "b":
        return np.asarray(values > 0)
    return np.asarray(values if dtype.kind == "f" else np.floor(values), dtype)


def floats(*shape: int) -> Tensor:
    return Tensor(shape)


def typed(dtype: DTypeLike, shape: Shape) -> Tensor:
    return Tensor(shape, dtype, *{"i": (-100, 100), "u": (0, 256)}.get(np.dtype(dtype).kind, (-3, 3)))


def indices(limit: int, *shape: int, dtype: DTypeLike = I64) -> Tensor:
    return Tensor(shape, dtype, 0, limit)


def given(values: Any, dtype: DTypeLike = I64) -> Tensor:
    """An input with these elements."""
    return Tensor(np.shape(values), dtype, make=lambda _: np.array(values))


def weights(*shape: int, depth: int | None = None, dtype: DTypeLike = F32) -> Tensor:
    """Scaled so that a sum over `depth` terms, by default all axes but the first, is about as large as one input."""
    bound = (3 / (depth or prod(shape[1:]))) ** 0.5
    return Tensor(shape, dtype, -bound, bound, is_constant=True)


def quantized(dtype: DTypeLike, shape: Shape = (), reach: float = 4) -> Tensor:
    """An activation over its type's whole range, which stands for about -reach to reach."""
    low, high = {"int8": (-128, 128), "uint8": (0, 256), "int16": (-32768, 32768)}[np.dtype(dtype).name]
    zero_point = 0 if dtype == I16 else (low + high) // 2 - 3
    return Tensor(shape, dtype, low, high, scale=2 * reach / (high - low), zero_point=zero_point)


def int8_weights(*shape: int, axis: int | None = 0, depth: int | None = None) -> Tensor:
    """Of seven bits, since ONNX Runtime's sums saturate with eight on processors without VNNI."""
    scale = weights(*shape, depth=depth).high / 64
    return Tensor(shape, I8, -63, 64, is_constant=True, scale=scale, scale_axis=axis)


class Op:
    """Attributes have ONNX's names, or those of the fields of TFLite's options.

    In TFLite, `custom` is a custom operator's options, and `intermediates` the scales within a quantised LSTM.
    """

    def __init__(self, name: str, /, *operands: Any, **attributes: Any) -> None:
        self.name = name
        self.operands = operands
        self.attributes = attributes
        self.outputs: tuple[Tensor | None, ...] = (None,)
        self.for_rival: Op | None = None

    def giving(self, *outputs: Tensor | DTypeLike) -> "Op":
        """The outputs' types and scales, which are otherwise the first operand's. ONNX takes only their number."""
        self.outputs = tuple(one if isinstance(one, Tensor) else Tensor((), one) for one in outputs)
        return self

    def spelled(self, equivalent: "Op") -> "Op":
        """What the rival runs in its place, having no such operator."""
        self.for_rival = equivalent
        return self

    @property
    def format(self) -> str:
        is_capitals = self.name.isupper() and self.name not in ("DFT", "GRU", "LRN", "LSTM", "RNN", "STFT")
        return "tflite" if is_capitals or self.name.startswith("tflite.") else "onnx"

    @property
    def operator(self) -> str:
        """As `halfpixel operators` lists it."""
        return self.name.removeprefix("tflite.")

    def walk(self) -> Iterator["Op | Tensor"]:
        """Operands first, and then any bodies' contents."""
        for operand in (*self.operands, *self.attributes.values()):
            if isinstance(operand, Op):
                yield from operand.walk()
            elif isinstance(operand, Body):
                yield from (part for result in operand.results if isinstance(result, Op) for part in result.walk())
            elif isinstance(operand, Tensor):
                yield operand
        yield self


@dataclass(frozen=True)
class Body:
    """A subgraph, as an attribute."""

    parameters: tuple[Tensor, ...]
    results: tuple[Op | Tensor, ...]


@dataclass(frozen=True)
class Case:
    """The same work in one format or in both. A tolerance of None compares only shapes, as for random numbers."""

    name: str
    forms: tuple[Op, ...]
    tolerance: float | None

    def operators(self) -> set[tuple[str, str]]:
        """With their formats."""
        return {(form.format, part.operator) for form in self.forms for part in form.walk() if isinstance(part, Op)}


def case(*forms: Op | None, note: str = "", name: str = "", tolerance: float | None = 0) -> Case:
    """Named after its first form's operator and input. By default the tolerance follows from the types."""
    written = tuple(form for form in forms if form)
    tensors = [part for part in written[0].walk() if isinstance(part, Tensor)]
    inputs = [tensor for tensor in tensors if not tensor.is_constant and not tensor.is_state]
    first = next((tensor for tensor in inputs if prod(tensor.shape) > 1), inputs[0])
    words = [name or written[0].operator.removeprefix("com.microsoft."), note]
    words += [np.dtype(first.dtype).name, "x".join(map(str, first.shape))]
    if tolerance == 0:
        tolerance = _usual_tolerance([*tensors, *filter(None, written[0].outputs)])
    return Case(" ".join(filter(None, words)), written, tolerance)


def _usual_tolerance(tensors: list[Tensor]) -> float:
    if any(tensor.scale for tensor in tensors):
        return QUANTIZED_TOLERANCE
    return HALF_TOLERANCE if any(tensor.dtype == F16 for tensor in tensors) else FLOAT_TOLERANCE


def coded(tensor: Tensor) -> tuple[Tensor, Array, Array]:
    """With its scale and zero point, as ONNX's quantised operators take them."""
    return tensor, *coding(tensor)


def coding(tensor: Tensor) -> tuple[Array, Array]:
    return np.array(tensor.scale, F32), np.array(tensor.zero_point, tensor.dtype)
