"""Relaxed precision on cpu, the nodes that are kept out of it, and 16-bit floats in files and arrays."""

import json
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import halfpixel
from halfpixel import onnxruntime
from support import command_line

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
WIDTH = 256
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, WIDTH, 6, 8), np.float32)


def save(path, nodes, x, constants, y_type=None):
    declared = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    y = helper.make_empty_tensor_value_info("y") if y_type is None else helper.make_tensor_value_info("y", y_type, None)
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", [declared], [y], initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10), path)
    return path


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its normalisation is folded into `first`, and its rectifier fused."""
    shapes = {"a": (WIDTH, WIDTH, 1, 1), "b": (WIDTH, WIDTH, 1, 1), "c": (4, WIDTH, 1, 1)}
    constants = {name: RANDOM.standard_normal(shape, np.float32) / 16 for name, shape in shapes.items()}
    constants["s"] = RANDOM.uniform(0.5, 2, WIDTH).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "a"], ["t1"], "first"),
        helper.make_node("BatchNormalization", ["t1", "s", "s", "s", "s"], ["t2"], "norm"),
        helper.make_node("Relu", ["t2"], ["t3"], "relu"),
        helper.make_node("Conv", ["t3", "b"], ["t4"], "second"),
        helper.make_node("Conv", ["t4", "c"], ["y"], "head"),
    ]
    path = save(tmp_path_factory.mktemp("precision") / "network.onnx", nodes, X, constants)
    if np.array_equal(answer(path), answer(path, precision="relaxed")):
        pytest.skip("the processor has no 16-bit products")
    return path


def answer(path, **options):
    return halfpixel.load(path, **options).run({"x": X})["y"]


def losing(path, **options):
    return {loss.name for loss in halfpixel.verify(path, {"x": X}, precision="relaxed", **options).largest_losses}


def test_relaxed_is_near_exact_and_spares_the_head(network):
    exact = answer(network)
    np.testing.assert_allclose(answer(network, precision="relaxed"), exact, atol=1e-2 * np.abs(exact).max())
    assert losing(network) == {"first", "second"}
    assert halfpixel.verify(network, {"x": X}).largest_losses == []


@pytest.mark.parametrize(
    ("kept", "left"), [("first", "second"), ("norm", "second"), ("relu", "second"), ("second", "first")]
)
def test_a_kept_node_is_found_though_it_is_fused(network, kept, left):
    assert losing(network, keep_float32=kept) == {left}
    np.testing.assert_array_equal(answer(network, precision="relaxed", keep_float32=[kept, left]), answer(network))


def test_one_model_compiles_anew_for_other_kept_nodes(network):
    model = halfpixel.load(network, precision="relaxed")
    assert losing(model) == {"first", "second"}
    assert losing(model, keep_float32=["first", "second"]) == set()


def test_kept_nodes_in_pickles_and_in_the_stand_in(network):
    model = pickle.loads(pickle.dumps(halfpixel.load(network, precision="relaxed", keep_float32=["relu", "second"])))
    np.testing.assert_array_equal(model.run({"x": X})["y"], answer(network))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("halfpixel.precision", "relaxed")
    options.add_session_config_entry("halfpixel.keep_float32", "relu,second")
    np.testing.assert_array_equal(
        onnxruntime.InferenceSession(network, options).run(None, {"x": X})[0], answer(network)
    )


def test_kept_nodes_on_the_command_line(network):
    flags = ["--precision=relaxed", "--keep-float32", "norm"]
    assert [loss["name"] for loss in command_line.report("verify", *flags, network)["largest_losses"]] == ["second"]
    assert "second" in command_line.halfpixel("verify", network, *flags).stdout
    assert command_line.report("verify", network, *flags, "--against", network)["agrees"]
    for command in ("bench", "inspect", "verify"):
        assert 'no node "nrom"' in command_line.refusal(command, network, "--keep-float32=nrom")


def test_an_unknown_node_is_refused(network):
    with pytest.raises(halfpixel.InvalidError, match='no node "third" to keep in float32'):
        answer(network, keep_float32="third")


def test_casts_to_bfloat16_round_as_ml_dtypes_does(tmp_path):
    # Every bfloat16, and the float32 numbers at and beside the tie above it.
    bits = (np.arange(1 << 16, dtype=np.uint32) << 16)[:, None] + np.array([0, 0x7FFF, 0x8000, 0x8001], np.uint32)
    x = bits.view(np.float32)
    path = save(tmp_path / "cast.onnx", [helper.make_node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)], x, {})
    y = halfpixel.load(path).run({"x": x})["y"]
    assert y.dtype == BFLOAT16
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(y.astype(np.float32), x.astype(BFLOAT16).astype(np.float32))


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16])
def test_a_16_bit_model_keeps_its_types_and_its_narrow_weights(dtype, tmp_path):
    x = RANDOM.standard_normal((512, 3)).astype(dtype).T
    weights = RANDOM.standard_normal((256, 512)).astype(dtype)
    path = save(tmp_path / "m.onnx", [helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)], x, {"w": weights})
    model = halfpixel.load(path)
    y = model.run({"x": x})["y"]
    assert (model.inputs[0].dtype, y.dtype) == (dtype, dtype)
    expected = x.astype(np.float64) @ weights.astype(np.float64).T
    np.testing.assert_allclose(y.astype(np.float64), expected, rtol=float(ml_dtypes.finfo(dtype).eps), atol=1e-4)

    np.save(tmp_path / "x.npy", np.ascontiguousarray(x))
    command_line.halfpixel("run", path, "-i", tmp_path / "x.npy", "-o", tmp_path / "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "output_0.npy").view(np.uint16), y.view(np.uint16))
    profile = command_line.report("bench", path, "--profile", "--runs=1")["profile"]
    assert f"matrix of {dtype.name} weights" in [step["kernel"] for step in profile]

    (tmp_path / "copy.onnx").write_bytes(halfpixel.convert(path))
    np.testing.assert_array_equal(
        halfpixel.load(tmp_path / "copy.onnx").run({"x": x})["y"].view(np.uint16), y.view(np.uint16)
    )


def test_bfloat16_arrays_say_what_to_install(tmp_path):
    x = np.zeros(1, BFLOAT16)
    path = save(tmp_path / "m.onnx", [helper.make_node("Relu", ["x"], ["y"])], x, {}, TensorProto.BFLOAT16)
    code = (
        f"import sys; sys.modules['ml_dtypes'] = None; import halfpixel; halfpixel.load({json.dumps(str(path))}).inputs"
    )
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "UnsupportedError: NumPy has no arrays of bfloat16; run `pip install ml_dtypes`" in failed.stderr
