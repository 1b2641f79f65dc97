"""The library for 32-bit Arm, under QEMU. `make test-armhf` runs this file, which pytest does not find by itself."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest

from support import MODEL_TOLERANCE, OPERATOR_TOLERANCE, ROOT, assert_outputs_match, find_cases

RUNNER = ROOT / "build/armhf/bin/run_model"


@pytest.fixture
def run(tmp_path):
    """Raises CalledProcessError if the model is refused."""

    def run(model, inputs, threads=2, processor="cortex-a7"):
        for i, array in enumerate(inputs.values()):
            array.tofile(tmp_path / f"input_{i}")
        lines = [" ".join(map(str, [json.dumps(name), x.ndim, *x.shape])) for name, x in inputs.items()]
        command = [
            "qemu-arm",
            "-cpu",
            processor,
            "-L",
            "/usr/arm-linux-gnueabihf",
            RUNNER,
            model,
            str(threads),
            tmp_path,
        ]
        printed = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True, check=True).stdout
        rows = [line.split("\t") for line in printed.splitlines()]
        return {
            name: np.fromfile(tmp_path / f"output_{i}", dtype).reshape(json.loads(shape))
            for i, (name, dtype, shape) in enumerate(rows)
        }

    return run


@pytest.fixture
def refusal(run):
    def refusal(*arguments, **options):
        with pytest.raises(subprocess.CalledProcessError) as caught:
            run(*arguments, **options)
        assert caught.value.returncode == 1
        return caught.value.stderr

    return refusal


def cases(group):
    found = [pytest.param(case, id=case.name) for case in find_cases(group) if case.facts["outputs"]]
    return found or [pytest.param(None, marks=pytest.mark.skip(reason=f"needs ../shared/{group}"))]


@pytest.mark.parametrize("case", cases("corpus"))
def test_model_gives_its_owners_outputs(case, run):
    """Those of a quantised TFLite model are exact even as floats, since they come from the same integers."""
    is_exact = case.format == "tflite" and "int8" in case.name
    assert_outputs_match(run(case.model, case.inputs()), case.outputs(), 0 if is_exact else MODEL_TOLERANCE)


@pytest.mark.parametrize("case", cases("cases"))
def test_operator_gives_its_owners_outputs(case, run):
    assert_outputs_match(run(case.model, case.inputs()), case.outputs(), OPERATOR_TOLERANCE)


def saved(folder, graph):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {graph}'), path)
    return path


ONE = {"x": np.ones(1, np.float32)}


def test_a_processor_without_the_instructions_is_told_so(refusal, tmp_path):
    model = saved(tmp_path, "(float[1] x) => (float[1] y) { y = Relu(x) }")
    assert "lacks NEON with VFPv4" in refusal(model, ONE, processor="cortex-a9")


def test_a_file_whose_size_wraps_is_refused(refusal, tmp_path):
    """Its size modulo 4 GiB is that of a good model."""
    model = saved(tmp_path, "(float[1] x) => (float[1] y) { y = Relu(x) }")
    os.truncate(model, model.stat().st_size + 2**32)
    assert "a 32-bit program can hold no file of 2 GiB or more" in refusal(model, ONE)


@pytest.mark.parametrize(("dtype", "count"), [("float", 2**30 + 1), ("double", 2**29 + 1), ("double", 2**28 + 1)])
def test_a_tensor_beyond_the_addresses_is_refused(dtype, count, refusal, tmp_path):
    model = saved(tmp_path, f"({dtype}[1] x, int64[1] n) => ({dtype}[m] y) {{ y = Expand(x, n) }}")
    assert "past the limit" in refusal(model, {"x": np.ones(1, dtype[0]), "n": np.array([count])})


def test_working_memory_beyond_the_addresses_is_refused(refusal, tmp_path):
    """Four tensors of 1 GiB are in use at once, which wraps to nearly nothing."""
    graph = """(float[1] x, int64[1] n) => (float[1] y) {
        a = Expand(x, n)
        axis = Constant<value_int = 0>()
        b = CumSum(a, axis)
        c = CumSum(b, axis)
        d = CumSum(c, axis)
        sum = Sum(d, c, b, a)
        y = ReduceMax(sum)
    }"""
    assert "working memory" in refusal(saved(tmp_path, graph), ONE | {"n": np.array([2**28])})
