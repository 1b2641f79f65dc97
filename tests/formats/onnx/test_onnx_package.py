"""The test models that ship in the onnx package."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import halfpixel
from support import MODEL_TOLERANCE, assert_matches
from support.extremes import assert_survives_extremes
from support.onnx_cases import DATA, RANDOM, assert_case_matches, cases_of, listed_as_unsupported, node_cases

GROUPS = ["node", "simple"]


def run_case(name, case, backend):
    model = halfpixel.load(case.model, backend=backend, threads=1)
    outputs = model.run({info.name: x for info, x in zip(model.inputs, case.inputs, strict=True)})
    assert_case_matches(name, outputs.values(), case)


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
