"""Real models, and one-operator models of faults that other engines have shipped, against their owners' answers."""

import numpy as np
import onnxruntime
import pytest

import halfpixel
from support import MODEL_TOLERANCE, OPERATOR_TOLERANCE, assert_outputs_match, find_cases, load_case

FORMATS = {"onnx", "tflite"}
# Input shapes other than the stored one, for the models that leave theirs open.
OTHER_SHAPES = {
    "pphumanseg-lite-onnx": [(1, 3, 32, 32), (1, 3, 97, 61), (2, 3, 48, 80)],
    "ppocr-v3-det-onnx": [(1, 3, 32, 32), (1, 3, 96, 160), (2, 3, 64, 32)],
    "yunet-n-dynamic-onnx": [(1, 3, 32, 32), (1, 3, 160, 96), (2, 3, 64, 128)],
}


def cases(*groups):
    found = [case for group in groups for case in find_cases(group) if case.format in FORMATS and case.facts["outputs"]]
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"needs ../shared/{groups[0]}"))
    return [pytest.param(case, id=case.name) for case in found] or [absent]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", cases("corpus"))
def test_model_gives_its_expected_outputs(case, threads, backend):
    model = halfpixel.load(case.model, backend=backend, threads=threads)
    assert_outputs_match(model.run(case.inputs()), case.outputs(), MODEL_TOLERANCE)


@pytest.mark.parametrize("case", cases("cases"))
def test_operator_gives_its_expected_outputs(case, backend):
    model = halfpixel.load(case.model, backend=backend)
    assert_outputs_match(model.run(case.inputs()), case.outputs(), OPERATOR_TOLERANCE)


def middle(array, shape):
    """The middle of a real input, repeated where it is too short. Noise would leave a detector's outputs all zero."""
    for axis, length in enumerate(shape):
        array = array.take(np.arange(length) + (array.shape[axis] - length) // 2, axis, mode="wrap")
    return array


@pytest.mark.parametrize("name", OTHER_SHAPES)
def test_dynamic_model_matches_onnx_runtime_at_other_sizes(name, backend):
    case = load_case(f"corpus/{name}")
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    owner = onnxruntime.InferenceSession(case.model, settings, providers=["CPUExecutionProvider"])
    model = halfpixel.load(case.model, backend=backend, threads=2)
    for shape in OTHER_SHAPES[name]:
        inputs = {key: middle(array, shape) for key, array in case.inputs().items()}
        expected = dict(zip((output.name for output in owner.get_outputs()), owner.run(None, inputs), strict=True))
        assert_outputs_match(model.run(inputs), expected, MODEL_TOLERANCE)


def test_open_batch_gives_each_image_its_own_answer():
    """Only this model's batch is open, and the reference backend takes seconds for each image."""
    case = load_case("corpus/superres-espcn-onnx")
    model = halfpixel.load(case.model, threads=2)
    for images in (2, 3, 4):
        inputs = {name: np.concatenate([0 * array] * (images - 1) + [array]) for name, array in case.inputs().items()}
        last = {name: array[-1:] for name, array in model.run(inputs).items()}
        assert_outputs_match(last, case.outputs(), MODEL_TOLERANCE)
