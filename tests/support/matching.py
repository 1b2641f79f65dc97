"""When two answers match: shapes, types and integers are equal, and floats differ by at most a share of the largest
expected magnitude."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

MODEL_TOLERANCE = 1e-3
OPERATOR_TOLERANCE = 1e-5


def assert_matches(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: float = OPERATOR_TOLERANCE, label: str = ""
) -> None:
    """NaNs and infinities must be in the same places, and do not count towards the largest magnitude."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(
        actual.astype(np.float64), expected.astype(np.float64), rtol=0, atol=tolerance * largest, err_msg=label
    )


def assert_outputs_match(
    actual: Mapping[str, NDArray[Any]], expected: Mapping[str, NDArray[Any]], tolerance: float = OPERATOR_TOLERANCE
) -> None:
    """The same names in the same order, and each array matches."""
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert_matches(actual[name], array, tolerance, f"output {name!r}")
