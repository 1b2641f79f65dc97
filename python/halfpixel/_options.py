"""Arguments that several functions take, and the version of what is pickled."""

import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from halfpixel import _core
from halfpixel._errors import InvalidError, UnsupportedError

FilePath = str | os.PathLike[str]
Content = bytes | bytearray | memoryview
Precision = Literal["exact", "relaxed"]

# Users store pickles. Raise this when a state changes, and go on reading the older ones.
STATE_VERSION = 2


class Options(TypedDict):
    """How a model runs, as plain data."""

    backend: list[str]
    threads: int
    precision: Precision
    cache: str | None
    seed: int | None
    keep_float32: list[str]


DEFAULTS = Options(backend=["cpu"], threads=0, precision="exact", cache=None, seed=None, keep_float32=[])


def override(
    base: Options,
    backend: str | Sequence[str] | None,
    threads: int | None,
    precision: Precision | None,
    cache: FilePath | None,
    seed: int | None = None,
    keep_float32: str | Sequence[str] | None = None,
) -> Options:
    """`base`, with each of the others that is not None."""
    options = base.copy()
    if backend is not None:
        options["backend"] = [name.strip() for name in backend.split(",")] if isinstance(backend, str) else [*backend]
    if threads is not None:
        options["threads"] = operator.index(threads)
    if precision is not None:
        if precision not in ("exact", "relaxed"):
            raise InvalidError(f"unknown precision {precision!r}; choose 'exact' or 'relaxed'")
        options["precision"] = precision
    if cache is not None:
        options["cache"] = os.fsdecode(cache)
    if seed is not None:
        options["seed"] = operator.index(seed)
        if not 0 <= seed < 2**64:
            raise InvalidError(f"the seed must be from 0 to 2**64 - 1, got {seed}")
    if keep_float32 is not None:
        options["keep_float32"] = [keep_float32] if isinstance(keep_float32, str) else [*keep_float32]
    return options


def session_options(options: Options) -> _core.SessionOptions:
    cache = encode_path(options["cache"], "cache")
    return _core.SessionOptions(
        tuple(options["backend"]),
        options["precision"] == "relaxed",
        options["threads"],
        cache,
        options["seed"],
        tuple(options["keep_float32"]),
    )


def encode_path(path: FilePath | None, what: str) -> bytes:
    """None gives an empty path, which the library takes for none."""
    encoded = b"" if path is None else os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidError(f"{what} holds a null byte; pass the name of a file, not its content")
    return encoded


def check_version(state: Mapping[str, Any]) -> None:
    if state["version"] > STATE_VERSION:
        raise UnsupportedError(
            f"the pickle is of version {state['version']}, and Halfpixel {_core.VERSION} reads up to {STATE_VERSION}; "
            "upgrade Halfpixel"
        )
