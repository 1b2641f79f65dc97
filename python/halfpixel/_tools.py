"""The command line's `inspect`, `verify`, `convert` and `backends`.

Each takes a loaded model, or what `load` takes. The options are those of `load`, and by default the model's own.
"""

from collections.abc import Iterable, Mapping, Sequence

from numpy.typing import ArrayLike

from halfpixel import _core
from halfpixel._custom import CustomOperator
from halfpixel._errors import InvalidError
from halfpixel._model import Model, ModelLike, load, options_of
from halfpixel._options import Content, FilePath, Precision, encode_path, override, session_options
from halfpixel._results import BackendInfo, Inspection, Verification

Shapes = Mapping[str, Sequence[int]]


def backends() -> list[BackendInfo]:
    """Each backend, and whether it can run here or why not."""
    return _core.backends()


def inspect(
    model: ModelLike,
    *,
    shapes: Shapes | None = None,
    backend: str | Sequence[str] | None = None,
    threads: int | None = None,
    precision: Precision | None = None,
    keep_float32: str | Sequence[str] | None = None,
    params: FilePath | None = None,
    cache: FilePath | None = None,
    custom_operators: Iterable[CustomOperator] = (),
) -> Inspection:
    """Describes a model; given a path, even one that cannot run. `shapes` gives inputs' shapes by name."""
    operators = tuple(custom_operators)
    source, loading = _source(model, params, operators)
    session = session_options(override(options_of(model), backend, threads, precision, cache, None, keep_float32))
    return _core.inspect(source, dict(shapes or {}), session, loading)


def verify(
    model: ModelLike,
    inputs: Mapping[str, ArrayLike],
    *,
    against: FilePath | None = None,
    expected: Mapping[str, ArrayLike] | Sequence[ArrayLike | None] | None = None,
    tolerance: float | None = None,
    backend: str | Sequence[str] | None = None,
    threads: int | None = None,
    precision: Precision | None = None,
    keep_float32: str | Sequence[str] | None = None,
    params: FilePath | None = None,
    cache: FilePath | None = None,
    custom_operators: Iterable[CustomOperator] = (),
) -> Verification:
    """Runs a model on these inputs, and names the first layer where two answers part.

    It compares the backends with the reference, or the model with the one at `against`, or its outputs with `expected`:
    another runtime's, by name or in the model's order. `tolerance` is the largest error that still agrees.
    """
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs must map names to arrays; got {type(inputs).__name__}")
    operators = tuple(custom_operators)
    source, loading = _source(model, params, operators)
    session = session_options(override(options_of(model), backend, threads, precision, cache, None, keep_float32))
    if isinstance(expected, Mapping):
        source = _core.Model(source, loading) if isinstance(source, bytes) else source
        expected = _in_order(expected, [output.name for output in source.outputs()])
    if expected is not None and not isinstance(expected, Sequence):
        raise TypeError(f"expected must be a dict or a list of arrays; got {type(expected).__name__}")
    if expected is not None and all(output is None for output in expected):
        raise InvalidError("expected holds no array; give at least one output, or leave it out")
    other = encode_path(against, "against")
    return _core.verify(source, dict(inputs), other, list(expected or ()), tolerance, session, loading)


def convert(
    model: ModelLike, *, shapes: Shapes | None = None, opset: int = 17, params: FilePath | None = None
) -> bytes:
    """The content of a standard ONNX file that gives the model's answers. `opset` is from 13 to 21."""
    source, loading = _source(model, params, ())
    return _core.convert(source, dict(shapes or {}), opset, loading)


def _source(
    model: ModelLike, params: FilePath | None, operators: tuple[CustomOperator, ...]
) -> tuple[_core.Model | bytes, _core.LoadOptions]:
    """A loaded model or a path, and how to load the path. The caller keeps the operators alive."""
    if isinstance(model, Content):
        model = load(model, threads=1, params=params, custom_operators=operators)
    elif isinstance(model, Model) and (params is not None or operators):
        raise TypeError("the model is already loaded; give params and custom_operators to load()")
    loading = _core.LoadOptions(b"" if isinstance(model, Model) else encode_path(params, "params"), operators, "", b"")
    return model._core if isinstance(model, Model) else encode_path(model, "the path"), loading


def _in_order(outputs: Mapping[str, ArrayLike], names: list[str]) -> list[ArrayLike | None]:
    for name in outputs:
        if name not in names:
            raise InvalidError(f"the model has no output named {name!r}; its outputs are {names}")
    return [outputs.get(name) for name in names]
