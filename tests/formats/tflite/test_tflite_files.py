"""How a file stores its tensors, and graphs of several operators."""

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import halfpixel
from support import assert_outputs_match
from support.tflite import TfliteModel, options, run_litert

CONV = options("Conv2D", strideH=1, strideW=1)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_matches_litert(path, backend, *shapes):
    model = halfpixel.load(path, backend=backend)
    for shape in shapes:
        inputs = {"x": noise(*shape)}
        assert_outputs_match(model.run(inputs), run_litert(path, inputs))


def test_float16_weights(backend, tmp_path):
    model = TfliteModel()
    stored = [noise(4, 3, 3, 2).astype(np.float16), np.array([6e-8, -1, 0, 0.3], np.float16)]
    widened = [model.add("DEQUANTIZE", [model.constant(array)], shape=array.shape) for array in stored]
    path = model.save(tmp_path, [model.add("CONV_2D", [model.input("x", [1, 5, 5, 2]), *widened], CONV)])
    assert_matches_litert(path, backend, (1, 5, 5, 2))


def test_bfloat16_tensors_and_casts(backend, tmp_path):
    model = TfliteModel()
    x, stored = noise(2, 3), noise(3).astype(ml_dtypes.bfloat16)
    rounded = model.add("CAST", [model.input("x", [2, 3])], dtype=ml_dtypes.bfloat16)
    widened = [model.add("CAST", [narrow]) for narrow in (rounded, model.constant(stored))]
    path = model.save(tmp_path, [model.add("ADD", widened, name="y")])
    expected = x.astype(ml_dtypes.bfloat16).astype(np.float32) + stored.astype(np.float32)
    assert_outputs_match(halfpixel.load(path, backend=backend).run({"x": x}), {"y": expected})


@pytest.mark.parametrize("offset", [1024, 1027], ids=["aligned", "misaligned"])
def test_buffer_stored_by_offset(offset, backend, tmp_path):
    model = TfliteModel()
    addend = noise(2, 3)
    y = model.add("ADD", [model.input("x", [2, 3]), model.constant(addend)], name="y")
    buffer = model.root.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, offset, addend.nbytes
    path = tmp_path / "model.tflite"
    path.write_bytes(model.to_bytes([y]).ljust(offset, b"\0") + addend.tobytes())
    x = np.ones((2, 3), np.float32)
    assert_outputs_match(halfpixel.load(path, backend=backend).run({"x": x}), {"y": x + addend})

    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(halfpixel.InvalidError, match="truncated"):
        halfpixel.load(path)


def test_buffer_may_be_longer_than_its_tensor(backend, tmp_path):
    model = TfliteModel()
    y = model.add("ADD", [model.input("x", [3]), model.constant(noise(4))])
    model.graph.tensors[1].shape = [3]
    assert_matches_litert(model.save(tmp_path, [y]), backend, (3,))


def test_old_file_has_only_the_narrow_operator_code(backend, tmp_path):
    model = TfliteModel()
    y = model.add("TANH", [model.input("x", [4])])
    model.root.operatorCodes[0].builtinCode = 0
    assert_matches_litert(model.save(tmp_path, [y]), backend, (4,))


def test_scale_on_a_float_tensor_means_nothing(backend, tmp_path):
    model = TfliteModel()
    y = model.add("TANH", [model.input("x", [4])])
    model.graph.tensors[0].quantization = schema.QuantizationParametersT(scale=[0.5], zeroPoint=[3])
    assert_matches_litert(model.save(tmp_path, [y]), backend, (4,))


def test_open_dimensions_and_shape_arithmetic(backend, tmp_path):
    """What Keras writes for upsampling, a depthwise convolution and flattening, when the size is left open."""
    model = TfliteModel()
    x = model.input("x", [-1, -1, -1, 3])
    shape = model.add("SHAPE", [x], options("Shape", outType=schema.TensorType.INT32), dtype=np.int32)

    def cut(begin, end, **masks):
        bounds = [model.constant([bound]) for bound in (begin, end, 1)]
        return model.add("STRIDED_SLICE", [shape, *bounds], options("StridedSlice", **masks), dtype=np.int32)

    size = model.add("MUL", [cut(1, 3), model.constant([2, 3])], dtype=np.int32)
    large = model.add("RESIZE_BILINEAR", [x, size], options("ResizeBilinear", halfPixelCenters=True))
    settings = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=2)
    kernels = [model.constant(noise(1, 3, 3, 6)), model.constant(noise(6))]
    filtered = model.add("DEPTHWISE_CONV_2D", [large, *kernels], settings)
    lengths = [cut(0, 1, shrinkAxisMask=1), model.constant(-1)]
    sizes = model.add("PACK", lengths, options("Pack", valuesCount=2), dtype=np.int32, shape=[2])
    path = model.save(tmp_path, [model.add("RESHAPE", [filtered, sizes], name="y")])

    loaded = halfpixel.load(path)
    assert loaded.inputs == [halfpixel.ValueInfo("x", np.dtype(np.float32), (-1, -1, -1, 3))]
    assert loaded.outputs == [halfpixel.ValueInfo("y", np.dtype(np.float32), (-1, -1))]
    assert_matches_litert(path, backend, (1, 1, 1, 3), (2, 5, 4, 3), (1, 3, 7, 3))


def test_layers_after_a_split_know_their_channels_and_rank(backend, tmp_path):
    model = TfliteModel()
    halves = [model.tensor(shape=[1, 1, 5, 4]) for _ in range(2)]
    model.operator("SPLIT", [model.constant(3), model.input("x", [1, 1, 5, 8])], halves, options("Split", numSplits=2))
    grouped = model.add("CONV_2D", [halves[0], model.constant(noise(6, 1, 3, 2)), model.constant(noise(6))], CONV)
    matrix = model.add("SQUEEZE", [halves[1]], options("Squeeze"))
    path = model.save(tmp_path, [grouped, model.add("TRANSPOSE", [matrix, model.constant([1, 0])])])
    assert_matches_litert(path, backend, (1, 1, 5, 8), (1, 1, 7, 8))


def test_output_may_be_an_input_or_a_constant(backend, tmp_path):
    model = TfliteModel()
    x = model.input("x", [3])
    path = model.save(tmp_path, [model.add("NEG", [x]), x, model.constant(noise(2))])
    assert_matches_litert(path, backend, (3,))


def test_missing_and_repeated_names_are_made_distinct(tmp_path):
    model = TfliteModel()
    a, b, c = model.input("x", [1]), model.input("x", [1]), model.input("", [1])
    outputs = [model.add("SUB", [a, b], name="y"), model.add("NEG", [c], name="y")]
    loaded = halfpixel.load(model.save(tmp_path, outputs))
    results = loaded.run({"x": np.float32([5]), "x#1": np.float32([3]), "tensor_2": np.float32([7])})
    assert_outputs_match(results, {"y": np.float32([2]), "y#1": np.float32([-7])})
