"""NumPy has no bfloat16. Only a model that takes or gives it needs the package that adds one."""

from importlib import import_module
from typing import Any

import numpy as np

from halfpixel._errors import UnsupportedError


def dtype() -> np.dtype[Any]:
    try:
        found: np.dtype[Any] = np.dtype(import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise UnsupportedError("NumPy has no arrays of bfloat16; run `pip install ml_dtypes`") from None
    return found
