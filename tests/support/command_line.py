"""Runs the built command line, and writes small models for it."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from support.cases import ROOT

PROGRAM = ROOT / "build/release/bin/halfpixel"
Dims = Sequence[int | str | None]


def halfpixel(*arguments: object, exits: int = 0, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    command = [str(PROGRAM), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=cwd, timeout=120)
    assert result.returncode == exits, result.stderr
    return result


def report(*arguments: object) -> Any:
    """The JSON of a command that succeeds with nothing to complain of."""
    result = halfpixel(*arguments, "--json")
    assert result.stderr == ""
    return json.loads(result.stdout)


def refusal(*arguments: object, exits: int = 1) -> str:
    """The one message of a command that fails and prints no result."""
    result = halfpixel(*arguments, exits=exits)
    assert result.stdout == ""
    assert result.stderr.startswith("halfpixel: ")
    assert result.stderr.count("halfpixel: ") == 1, result.stderr
    return result.stderr


def demo_file(name: str) -> Path:
    path = ROOT / "build/demo" / name
    if not path.exists():
        pytest.skip(f"needs build/demo/{name}, which `make demo` fetches")
    return path


def value(name: str, dims: Dims, dtype: DTypeLike = np.float32) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims)


def save_model(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    constants: Mapping[str, NDArray[Any]] | None = None,
) -> Path:
    weights = [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    domains = {node.domain for node in nodes} - {""}
    opsets = [helper.make_opsetid("", 17), *(helper.make_opsetid(domain, 1) for domain in sorted(domains))]
    path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
    return path


def as_the_model_sees(folder: Path, file: Path, dims: Dims, *flags: object, dtype: DTypeLike = np.float32) -> Any:
    """What `run -i FILE` feeds to an input of this shape and type."""
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    model = save_model(folder / "identity.onnx", nodes, [value("x", dims, dtype)], [value("y", dims, dtype)])
    halfpixel("run", model, "-i", file, "-o", folder / "seen", *flags)
    return np.load(folder / "seen/output_0.npy")
