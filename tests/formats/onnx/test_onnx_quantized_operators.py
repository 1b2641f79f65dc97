"""Each quantised operator alone, on seeded operands, against its formula. Integers must be equal."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import declare, floats, make_model, node, noise, one_node, pick, run_in_onnx_runtime
from onnx_quantized import (
    MICROSOFT,
    Quantized,
    along,
    byte_type,
    centred,
    convolve,
    dequantize,
    integers,
    quantize,
    rescale,
    scales,
)

import halfpixel


def seeded(count):
    return (np.random.default_rng(seed) for seed in range(count))


def random_conversion(rng, dtype):
    """A shape, a scale, a zero point and attributes, and a function that spreads a parameter over the shape."""
    shape = tuple(rng.integers(1, 7, rng.integers(1, 5)))
    axis = int(rng.integers(-len(shape), len(shape)))
    form = pick(rng, "tensor", "list of one", "axis", "block")
    attributes = {"axis": axis}
    if form == "block":
        block = attributes["block_size"] = int(rng.integers(1, 5))
        sizes = list(shape)
        sizes[axis] = -(-shape[axis] // block)
    else:
        sizes = {"tensor": (), "list of one": (1,), "axis": (shape[axis],)}[form]
        attributes["domain"] = pick(rng, "", MICROSOFT)

    def spread(values):
        return (
            values.take(np.arange(shape[axis]) // block, axis) if form == "block" else along(values, axis, len(shape))
        )

    return shape, scales(rng, *sizes), integers(rng, dtype, *sizes), attributes, spread


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_quantize_linear(check, dtype):
    for rng in seeded(25):
        shape, scale, zero, attributes, spread = random_conversion(rng, dtype)
        # Whole and half steps, so that there are ties, and far enough to saturate.
        x = np.rint(noise(rng, *shape) * np.iinfo(dtype).max) / 2 * spread(scale)
        options = {"opset": 21, "fed": pick(rng, 1, 3), "open_dims": rng.random() < 0.3}
        if options["fed"] == 3 and "block_size" in attributes:
            options["open_dims"] = False
        model, feed = one_node("QuantizeLinear", x, scale, zero, **options, **attributes)
        check(model, feed, {"y": quantize(x, spread(scale), spread(zero))})


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_dequantize_linear(check, dtype):
    for rng in seeded(25):
        shape, scale, zero, attributes, spread = random_conversion(rng, dtype)
        q = integers(rng, dtype, *shape)
        has_zero = dtype != np.int32 and rng.random() < 0.7
        operands = (q, scale, zero if has_zero else None)
        model, feed = one_node("DequantizeLinear", *operands, opset=21, fed=pick(rng, 0, 1, 3), **attributes)
        check(model, feed, {"y": dequantize(q, spread(scale), spread(zero) if has_zero else 0)}, tolerance=0)


def test_quantize_linear_without_a_zero_point(check):
    x = floats(-300, -1.5, 0.5, 2.5, 300, np.inf, -np.inf)
    check(*one_node("QuantizeLinear", x, np.float32(1)), {"y": np.uint8([0, 0, 0, 2, 255, 255, 0])})
    model, feed = one_node("QuantizeLinear", x, np.float32(1), opset=21, output_dtype=TensorProto.INT8)
    check(model, feed, {"y": np.int8([-128, -2, 0, 2, 127, 127, -128])})


def test_dynamic_quantize_linear(check):
    for rng in seeded(20):
        x = noise(rng, *rng.integers(1, 9, rng.integers(1, 4)))
        check(*one_node("DynamicQuantizeLinear", pick(rng, x, x, abs(x), -abs(x)), outputs=3), tolerance=0)
    check(*one_node("DynamicQuantizeLinear", np.zeros((2, 3), np.float32), outputs=3), tolerance=0)


def random_convolution(rng):
    axes, groups = pick(rng, 1, 2, 2, 2, 3), pick(rng, 1, 1, 2, 5)
    depth, outputs = pick(rng, 1, 3, 8), groups * pick(rng, 1, 2, 9)
    kernel = rng.integers(1, 4, axes)
    attributes = {"group": groups, "strides": rng.integers(1, 3, axes).tolist()}
    attributes |= {"dilations": rng.integers(1, 3, axes).tolist(), "pads": rng.integers(0, 3, 2 * axes).tolist()}
    x = Quantized.random(rng, pick(rng, 1, 2), groups * depth, *rng.integers(5, 9, axes))
    w = Quantized.random(rng, outputs, depth, *kernel, channels=pick(rng, (), (outputs,)))
    sums = convolve(centred(x.values, x.zero), centred(w.values, along(w.zero, 0, axes + 2)), **attributes)
    return x, w, sums, attributes


def test_conv_integer(check):
    for rng in seeded(40):
        x, w, sums, attributes = random_convolution(rng)
        operands = (x.values, w.values, x.zero, w.zero)
        check(*one_node("ConvInteger", *operands, fed=pick(rng, 1, 4), **attributes), {"y": sums})


def test_qlinear_conv(check):
    for rng in seeded(60):
        x, w, sums, attributes = random_convolution(rng)
        bias = pick(rng, None, rng.integers(-9999, 9999, len(w.values), np.int32))
        if bias is not None:
            sums += along(bias, 1, sums.ndim)
        y = scales(rng, near=float(abs(sums).max() + 1) * 4e-6), integers(rng, byte_type(rng))
        expected = rescale(sums, x.scale, along(w.scale, 1, sums.ndim), *y)
        if rng.random() < 0.2:
            attributes |= {"domain": MICROSOFT, "channels_last": 1}
            x.values, expected = np.moveaxis(x.values, 1, -1).copy(), np.moveaxis(expected, 1, -1)
        check(*one_node("QLinearConv", *x, *w, *y, bias, fed=pick(rng, 1, 1, 9), **attributes), {"y": expected})


def random_matrices(rng):
    """Two factors, their product, and their scales in shapes that broadcast to it."""
    rows, depth, columns = rng.integers(2, 20, 3)
    left, right = pick(rng, ((), ()), ((3,), ()), ((2, 3), (3,)), ((2,), (2,)))
    a = Quantized.random(rng, *left, rows, depth, channels=pick(rng, (), (), (rows,), (*left, rows, 1)))
    b = Quantized.random(rng, *right, depth, columns, channels=pick(rng, (), (columns,), (*right, 1, columns)))
    a_scale, a_zero = (values[:, None] if values.ndim == 1 else values for values in (a.scale, a.zero))
    return a, b, (centred(a.values, a_zero) @ centred(b.values, b.zero)).astype(np.int32), (a_scale, b.scale)


def test_matmul_integer(check):
    for rng in seeded(40):
        a, b, sums, _ = random_matrices(rng)
        check(*one_node("MatMulInteger", a.values, b.values, a.zero, b.zero, fed=pick(rng, 1, 2, 4)), {"y": sums})


def test_a_list_as_a_factor(check):
    rng = np.random.default_rng(0)
    for left, right in [((7,), (7, 3)), ((2, 3, 7), (7,)), ((7,), (7,))]:
        a, b = integers(rng, np.uint8, *left), integers(rng, np.int8, *right)
        check(*one_node("MatMulInteger", a, b), {"y": np.asarray(a.astype(np.int32) @ b)})


def test_qlinear_matmul(check):
    for rng in seeded(60):
        a, b, sums, factors = random_matrices(rng)
        y = scales(rng, near=0.3), integers(rng, byte_type(rng))
        check(*one_node("QLinearMatMul", *a, *b, *y, fed=pick(rng, 1, 4, 8)), {"y": rescale(sums, *factors, *y)})


def test_qgemm(check):
    for rng in seeded(50):
        rows, depth, columns = rng.integers(1, 20, 3)
        a = Quantized.random(rng, rows, depth)
        b = Quantized.random(rng, depth, columns, channels=pick(rng, (), (columns,)))
        bias = rng.integers(-9999, 9999, pick(rng, (columns,), (columns,), (rows, 1), (rows, columns), ()), np.int32)
        sums = centred(a.values, a.zero) @ centred(b.values, b.zero) + bias
        alpha = pick(rng, 1.0, 0.3, -2.0)
        y = pick(rng, (), (scales(rng, near=0.3), integers(rng, byte_type(rng))))
        scale = a.scale * np.float32(alpha)
        expected = rescale(sums, scale, b.scale, *y) if y else sums.astype(np.float32) * (scale * b.scale)
        flags = {"transA": pick(rng, 0, 1), "transB": pick(rng, 0, 1)}
        a.values, b.values = (q.values.T.copy() if t else q.values for q, t in zip((a, b), flags.values(), strict=True))
        check(*one_node("QGemm", *a, *b, bias, *y, domain=MICROSOFT, alpha=alpha, **flags), {"y": expected})


def test_products_that_give_floats(check):
    for rng in seeded(10):
        a, b = Quantized.random(rng, 2, 5, 11), Quantized.random(rng, 11, 6, channels=pick(rng, (), (6,)))
        bias = noise(rng, 6)
        operands = (a.values, b.values, a.scale, b.scale, a.zero, b.zero, bias)
        check(*one_node("MatMulIntegerToFloat", *operands, domain=MICROSOFT), {"y": a.real @ b.real + bias})
        x = noise(rng, 2, 5, 11)
        seen = dequantize(*run_in_onnx_runtime(*one_node("DynamicQuantizeLinear", x, outputs=3)).values())
        check(*one_node("DynamicQuantizeMatMul", x, *b, bias, domain=MICROSOFT), {"y": seen @ b.real + bias})


@pytest.mark.parametrize(("op", "function"), [("QLinearAdd", np.add), ("QLinearMul", np.multiply)])
def test_qlinear_arithmetic(check, op, function):
    for rng in seeded(20):
        a = Quantized.random(rng, 2, 7, 5, 3)
        b = Quantized.random(rng, *pick(rng, (2, 7, 5, 3), (7, 1, 1), (3,), ()), dtype=a.values.dtype)
        y = scales(rng, near=0.05), integers(rng, a.values.dtype)
        model, feed = one_node(op, *a, *b, *y, fed=pick(rng, 1, 4, 8), domain=MICROSOFT)
        check(model, feed, {"y": quantize(function(a.real, b.real), *y)})


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {}),
        ("QLinearLeakyRelu", {"alpha": 0.3}),
        ("QLinearAveragePool", {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1, "channels_last": 1}),
        ("QLinearGlobalAveragePool", {}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearSoftmax", {"opset": 13, "axis": 1}),
        ("QLinearSoftmax", {"opset": 13}),
        ("QLinearSoftmax", {"opset": 12, "axis": 2}),
        ("QLinearSoftmax", {"opset": 12}),
    ],
)
def test_onnx_runtimes_own_operators(load, backend, op, attributes):
    """Its kernels add up in another order, so one result in a hundred may be a step away."""
    for rng in seeded(4):
        x = Quantized.random(rng, 2, 60, 7, 55, near=0.03)
        lowest = np.asarray(np.iinfo(x.values.dtype).min, x.values.dtype)
        y = (np.float32(1 / 256), lowest) if op == "QLinearSoftmax" else (scales(rng), x.zero)
        model, feed = one_node(op, *x, *y, domain=MICROSOFT)
        model.graph.node[0].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        actual, expected = load(model, backend=backend).run(feed)["y"], run_in_onnx_runtime(model, feed)["y"]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        steps = abs(actual.astype(int) - expected)
        assert steps.max() <= 1
        assert steps.mean() <= 0.01


def test_qlinear_concat_and_where(check):
    for rng in seeded(10):
        dtype = byte_type(rng)
        a, b = (Quantized.random(rng, 3, 4, 5, dtype=dtype) for _ in range(2))
        y = pick(rng, (a.scale, a.zero), (scales(rng), integers(rng, dtype)))
        model, feed = one_node("QLinearConcat", *y, *a, *b, *a, fed=pick(rng, 0, 6), domain=MICROSOFT, axis=1)
        check(model, feed, {"y": quantize(np.concatenate([a.real, b.real, a.real], 1), *y)})
        mask = rng.random((4, 5)) < 0.5
        model, feed = one_node("QLinearWhere", mask, *a, *b, *y, fed=2, domain=MICROSOFT)
        check(model, feed, {"y": quantize(np.where(mask, a.real, b.real), *y)})


def test_inputs_and_outputs_tell_their_scales(load):
    nodes = [node("DequantizeLinear", ["x", "a", "z"], ["f"]), node("QuantizeLinear", ["f", "b"], ["y"])]
    nodes += [node("DequantizeLinear", ["twice", scale], [f"by_{scale}"]) for scale in "ab"]
    inputs = [declare("x", [2], np.int8), declare("twice", [2], np.int8)]
    constants = {"a": np.float32(0.5), "b": np.float32(0.25), "z": np.int8(-3)}
    model = load(make_model(nodes, inputs, ["y", "by_a", "by_b"], constants))
    assert [(info.scale, info.zero_point) for info in model.inputs] == [(0.5, -3), (0, 0)]
    assert [(info.scale, info.zero_point) for info in model.outputs] == [(0.25, 0), (0, 0), (0, 0)]


ONE, ZERO = np.float32(1), np.uint8(0)
IMAGE, WEIGHTS, MATRIX = np.zeros((1, 2, 4, 4), np.uint8), np.zeros((3, 2, 1, 1), np.uint8), np.zeros((4, 3), np.uint8)
# For each operator, sound operands, and the tensor that each scale among them belongs to.
SCALED = {
    "QuantizeLinear": ((IMAGE.astype(np.float32), ONE, ZERO), {1: "y"}),
    "DequantizeLinear": ((IMAGE, ONE, ZERO), {1: "x0"}),
    "QLinearConv": ((IMAGE, ONE, ZERO, WEIGHTS, ONE, ZERO, ONE, ZERO), {1: "x0", 4: "x3", 6: "y"}),
    "QLinearMatMul": ((IMAGE, ONE, ZERO, MATRIX, ONE, ZERO, ONE, ZERO), {1: "x0", 4: "x3", 6: "y"}),
    "QGemm": ((MATRIX.T, ONE, ZERO, MATRIX, ONE, ZERO, None, ONE, ZERO), {1: "x0", 4: "x3", 7: "y"}),
    "QLinearAdd": ((IMAGE, ONE, ZERO, IMAGE, ONE, ZERO, ONE, ZERO), {1: "x0", 4: "x3", 6: "y"}),
    "QLinearSigmoid": ((IMAGE, ONE, ZERO, ONE, ZERO), {1: "x0", 3: "y"}),
}


@pytest.mark.parametrize("op", SCALED)
def test_a_bad_scale_or_zero_point_is_refused_with_the_tensors_name(load, op):
    operands, tensors = SCALED[op]
    domain = MICROSOFT if op in ("QGemm", "QLinearAdd", "QLinearSigmoid") else ""
    load(one_node(op, *operands, domain=domain)[0])
    for index, tensor in tensors.items():
        faults = [(index, np.float32(scale), "positive and finite") for scale in (0, -1, np.inf, np.nan)]
        faults += [(index, floats(1, 0), "positive and finite"), (index, np.ones(7, np.float32), "one scale")]
        faults += [(index + 1, np.zeros(7, np.uint8), "one zero point")]
        if tensor != "y":
            faults += [(index + 1, np.int8(0), "its zero point is int8")]
        for place, value, cause in faults:
            with pytest.raises(halfpixel.InvalidError, match=f'tensor "{tensor}": .*{cause}'):
                load(one_node(op, *operands[:place], value, *operands[place + 1 :], domain=domain)[0])


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("DequantizeLinear", (MATRIX, np.ones((4, 3), np.float32)), {"block_size": 2}, "of shape [4, 2], got [4, 3]"),
        ("DequantizeLinear", (MATRIX, np.ones((4, 3), np.float32)), {}, "one for each of 3 channels"),
        ("DequantizeLinear", (MATRIX, floats(1, 1, 1)), {"axis": 2}, "axis 2"),
        ("DequantizeLinear", (floats(1), ONE), {}, "takes integers"),
        ("QuantizeLinear", (floats(1), ONE, ZERO), {"output_dtype": TensorProto.INT8}, "the zero point is uint8"),
        ("ConvInteger", (IMAGE, WEIGHTS.astype(np.float32)), {}, 'tensor "x1" must be int8 or uint8'),
    ],
)
def test_other_misfits_are_invalid(load, op, operands, attributes, message):
    with pytest.raises(halfpixel.InvalidError, match=re.escape(message)):
        load(one_node(op, *operands, opset=21, **attributes)[0])
