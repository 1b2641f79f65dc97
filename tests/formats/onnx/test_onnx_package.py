"""The test models that ship in the onnx package."""

import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import halfpixel
from support import MODEL_TOLERANCE, OPERATOR_TOLERANCE, assert_matches
from support.extremes import assert_survives_extremes
from support.onnx_cases import RANDOM, OnnxCase, node_cases

DATA = Path(onnx.__file__).parent / "backend/test/data"
GROUPS = ["node", "simple"]

TYPED_TO_FOUR_DECIMALS = {
    "averagepool_2d_ceil_last_window_starts_on_pad",
    "roialign_aligned_false",
    "roialign_aligned_true",
}


def arrays(folder, prefix):
    count = len(list(folder.glob(f"test_data_set_0/{prefix}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{prefix}_{i}.pb")) for i in range(count)]


def stored_case(folder):
    is_plain = "sequence" not in folder.name
    tensors = [arrays(folder, prefix) if is_plain else [] for prefix in ("input", "output")]
    return OnnxCase((folder / "model.onnx").read_bytes(), *tensors)


def cases_of(group):
    if group == "node":
        return node_cases()
    return {folder.name.removeprefix("test_"): stored_case(folder) for folder in sorted((DATA / group).iterdir())}


def listed_as_unsupported(group):
    """The cases that the patterns under the heading [group] of unsupported.txt name."""
    lines = Path(__file__).with_name("unsupported.txt").read_text(encoding="utf-8").splitlines()
    text = " ".join(line.partition("#")[0] for line in lines)
    names, listed = list(cases_of(group)), set()
    for pattern in text.partition(f"[{group}]")[2].partition("[")[0].split():
        matches = set(fnmatch.filter(names, pattern.removeprefix("!")))
        before, listed = listed, listed - matches if pattern.startswith("!") else listed | matches
        assert listed != before, f"{pattern} does nothing"
    return listed


def run_case(name, case, backend):
    model = halfpixel.load(case.model, backend=backend, threads=1)
    outputs = model.run({info.name: x for info, x in zip(model.inputs, case.inputs, strict=True)})
    for given, wanted in zip(outputs.values(), case.outputs, strict=True):
        actual, expected, tolerance = given, wanted, OPERATOR_TOLERANCE
        if expected.dtype == np.float16:  # These were rounded after every operation, by up to 5e-4 each time.
            tolerance = 2e-3
        if expected.dtype.name == "bfloat16" and "cast" not in name:  # Likewise, by up to 4e-3.
            assert given.dtype == wanted.dtype
            actual, expected, tolerance = given.astype(np.float32), wanted.astype(np.float32), 1.6e-2
        if name in TYPED_TO_FOUR_DECIMALS:
            tolerance = 2e-4
        assert_matches(actual, expected, tolerance)


@pytest.mark.parametrize("group", GROUPS)
def test_each_case_is_right_or_is_listed_as_unsupported(group, backend):
    refused, wrong = set(), {}
    for name, case in cases_of(group).items():
        try:
            run_case(name, case, backend)
        except halfpixel.UnsupportedError:
            refused.add(name)
        except (AssertionError, halfpixel.Error) as error:
            wrong[name] = str(error)
    assert wrong.keys() <= RANDOM, wrong
    assert refused == listed_as_unsupported(group)
    assert [name for name in refused if name.startswith(("resize", "upsample"))] == []


def test_each_operator_survives_extremes(backend):
    cases = node_cases()
    for name in sorted(cases.keys() - listed_as_unsupported("node") - RANDOM):
        print(name)
        proto = onnx.load_from_string(cases[name].model)
        for dim in (dim for value in proto.graph.input for dim in value.type.tensor_type.shape.dim):
            dim.Clear()
        try:
            model = halfpixel.load(proto.SerializeToString(), backend=backend, threads=1)
        except halfpixel.Error:  # It needs a dimension to be known.
            model = halfpixel.load(cases[name].model, backend=backend, threads=1)
        inputs = cases[name].inputs
        assert_survives_extremes(model, {info.name: x for info, x in zip(model.inputs, inputs, strict=True)})


# The package's other three unfold to hundreds of megabytes.
@pytest.mark.parametrize(
    "name", ["densenet121", "inception_v1", "inception_v2", "resnet50", "shufflenet", "squeezenet"]
)
def test_classic_networks(name):
    """Their weights are all one number, so this shows that the graphs are read, and little of the arithmetic."""
    path = DATA / f"light/light_{name}.onnx"
    model = halfpixel.load(path)
    (image,) = model.inputs
    count = np.prod(image.shape)
    (actual,) = model.run({image.name: (np.arange(count) / count).astype(np.float32).reshape(image.shape)}).values()
    expected = numpy_helper.to_array(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb")))
    assert_matches(actual, expected, MODEL_TOLERANCE)
