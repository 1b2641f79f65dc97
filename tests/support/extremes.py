"""NaN, infinity and empty tensors, which each format's tests of its operators also try."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import halfpixel
from support.matching import Arrays


def _with_floats(x: NDArray[Any], values: list[float]) -> NDArray[Any]:
    return np.resize(values, x.shape).astype(x.dtype) if x.dtype.kind == "f" else x


def _emptied(x: NDArray[Any], length: int) -> NDArray[Any]:
    return x if x.ndim == 0 else x[tuple(slice(0 if dim == length else None) for dim in x.shape)]


def _variants(inputs: Arrays) -> Iterator[Arrays]:
    """Axes of equal length must often agree, so they are emptied together too."""
    for values in ([np.nan], [np.inf], [-np.inf], [np.inf, 1, np.nan, -np.inf, 0]):
        yield {name: _with_floats(x, values) for name, x in inputs.items()}
    for length in sorted({dim for x in inputs.values() for dim in x.shape}):
        yield {name: _emptied(x, length) for name, x in inputs.items()}
    for name, x in inputs.items():
        if len(inputs) > 1:
            yield {**inputs, name: _with_floats(x, [np.nan, np.inf, -np.inf])}
        for axis in range(x.ndim):
            yield {**inputs, name: x[(slice(None),) * axis + (slice(0),)]}


def assert_survives_extremes(model: halfpixel.Model, inputs: Arrays) -> None:
    """Each gets a result or a message, and the model then gives the answer that it gave before."""
    before = model.run(inputs)
    for variant in _variants(inputs):
        with suppress(halfpixel.Error):
            model.run(variant)
    for name, after in model.run(inputs).items():
        np.testing.assert_array_equal(after, before[name])
