"""Graphs of float operators between DequantizeLinear and QuantizeLinear: what they fuse into, and that they keep the
answer which ONNX Runtime gives for the float operators. The scales are powers of two, so that answer is exact."""

import numpy as np
import pytest
from onnx_models import Net, declare, ints, make_model, noise
from onnx_quantized import integers, operators

SHAPE = (2, 4, 6, 6)
X_SCALE, W_SCALE = 2.0**-4, 2.0**-6


class QuantizedNet(Net):
    def real(self, q, scale=X_SCALE, zero=3):
        return self.DequantizeLinear(q, scale, np.int8(zero))

    def out(self, x, scale=2.0**-2, zero=-5):
        return self.QuantizeLinear(x, scale, np.int8(zero))

    def weights(self, *shape, axis=None):
        values = integers(self.rng, np.int8, *shape)
        if axis is None:
            return self.DequantizeLinear(values, W_SCALE, np.int8(-2))
        zeros = self.rng.integers(-3, 3, shape[axis], np.int8)
        return self.DequantizeLinear(values, W_SCALE / 2.0 ** (np.arange(shape[axis]) % 3), zeros, axis=axis)

    def bias(self, *shape, scale=X_SCALE * W_SCALE, dtype=np.int32):
        return self.DequantizeLinear(self.rng.integers(-127, 127, shape, dtype) | 1, scale)

    def conv(self, x, bias=None, **attributes):
        return self.Conv(x, self.weights(5, 4, 3, 3, axis=0), bias or self.bias(5), **attributes)


def float_weights(n, x):
    weights = n.real(n.out(noise(n.rng, 5, 4, 1, 1), W_SCALE, 0), W_SCALE, 0)
    return n.out(n.Conv(x, weights))


def swish(n, x):
    return n.out(n.Mul(x, n.real(n.out(n.Sigmoid(x), 2.0**-8, -128), 2.0**-8, -128)))


def shape_arithmetic(n, x):
    y = n.Transpose(n.conv(x), perm=[0, 2, 3, 1])
    return n.out(n.Reshape(y, n.join(n.dim(y, 0), ints(-1, 5))))


def float_and_quantized_readers(n, x):
    y = n.conv(x)
    return y, n.out(y)


def long_sum(n, x):
    wide = n.Tile(n.Reshape(x, ints(1, -1)), ints(1, 300))
    return n.MatMul(wide, n.DequantizeLinear(np.full((288 * 300, 1), 255, np.uint8), W_SCALE))


SUMS = ["Conv", "Cast", "Mul"]
PADS = ints(0, 0, 1, 2, 0, 0, 2, 1)
CASES = {
    "conv": (lambda n, x: n.out(n.conv(x, pads=[1] * 4)), ["Conv"]),
    "depthwise": (lambda n, x: n.out(n.Conv(x, n.weights(4, 1, 3, 3, axis=0), group=4)), ["Conv"]),
    "pointwise": (lambda n, x: n.out(n.Conv(x, n.weights(7, 4, 1, 1, axis=0))), ["Conv"]),
    "float weights": (float_weights, ["Conv"]),
    "relu": (lambda n, x: n.out(n.Relu(n.conv(x))), ["Conv"]),
    "two clamps": (lambda n, x: n.out(n.Clip(n.Relu(n.conv(x)), -1.0, 5.9)), ["Conv"]),
    "crossed clamp": (lambda n, x: n.out(n.Clip(n.conv(x), 2.0, 1.0)), ["Conv"]),
    "coarser bias": (lambda n, x: n.out(n.conv(x, n.bias(5, scale=2.0**-3, dtype=np.int8))), ["Conv"]),
    "finer bias": (lambda n, x: n.out(n.conv(x, n.bias(5, scale=2.0**-13))), [*SUMS, "Add", "Quantize"]),
    "separate bias": (lambda n, x: n.out(n.Add(n.bias(5, 1, 1), n.conv(x))), ["Conv"]),
    "bias by column": (lambda n, x: n.out(n.Add(n.conv(x, pads=[0, 1, 0, 0]), n.bias(5))), [*SUMS, "Add", "Quantize"]),
    "leaky": (lambda n, x: n.out(n.LeakyRelu(n.conv(x), alpha=0.1)), [*SUMS, "LeakyRelu", "Quantize"]),
    "float result": (lambda n, x: n.conv(x), SUMS),
    "two readers of a sum": (float_and_quantized_readers, [*SUMS, "Quantize"]),
    "two readers": (lambda n, x: (n.out(n.conv(x)), n.out(n.conv(x)), x), ["Dequantize", "Conv", "Conv"]),
    "scales within a sum": (
        lambda n, x: n.out(n.Conv(x, n.weights(5, 4, 1, 1, axis=1))),
        ["Dequantize", "Conv", "Quantize"],
    ),
    "transposed": (
        lambda n, x: n.out(n.ConvTranspose(x, n.weights(4, 3, 2, 2, axis=1), n.bias(6), group=2, strides=[2, 2])),
        ["ConvTranspose"],
    ),
    "gemm": (lambda n, x: n.out(n.Gemm(n.Flatten(x), n.weights(9, 144, axis=0), n.bias(9), transB=1)), ["MatMul"]),
    "matmul": (lambda n, x: n.out(n.Relu(n.Add(n.MatMul(x, n.weights(6, 9, axis=1)), n.bias(9)))), ["MatMul"]),
    "transposed weights": (lambda n, x: n.out(n.MatMul(x, n.Transpose(n.weights(9, 6, axis=0)))), ["MatMul"]),
    "matmul by a list": (lambda n, x: n.out(n.MatMul(x, n.weights(6))), ["MatMul"]),
    "matmul of activations": (lambda n, x: n.out(n.MatMul(x, n.Transpose(x, perm=[0, 1, 3, 2])), 2.0), ["MatMul"]),
    "add": (lambda n, x: n.out(n.Relu(n.Add(x, n.weights(*SHAPE)))), ["Add"]),
    "sub": (lambda n, x: n.out(n.Sub(n.weights(4, 1, 1), x)), ["Sub"]),
    "mul": (lambda n, x: n.out(n.Mul(x, n.Slice(x, ints(0), ints(1), ints(2)))), ["Slice", "Mul"]),
    "same parameters": (lambda n, x: n.out(x, X_SCALE, 3), []),
    "other parameters": (lambda n, x: n.out(x), ["Requantize"]),
    "other type": (lambda n, x: n.QuantizeLinear(x, X_SCALE, np.uint8(131)), ["Requantize"]),
    "chain": (lambda n, x: n.out(n.Mul(x, n.Clip(n.Add(x, n.weights(1)), 0.0, 6.0))), ["Add+Clamp+Mul"]),
    "swish": (swish, ["Sigmoid+Mul"]),
    "choice": (lambda n, x: n.out(n.Where(n.Less(x, 1.0), n.Neg(x), x)), ["Less+Neg+Select"]),
    "more axes": (
        lambda n, x: n.out(n.Add(x, np.ones((1,) * 5, np.float32))),
        ["Dequantize", "Add", "Quantize"],
    ),
    "max pool": (lambda n, x: n.out(n.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), X_SCALE, 3), ["MaxPool"]),
    "conv and pool": (lambda n, x: n.out(n.MaxPool(n.Relu(n.conv(x)), kernel_shape=[2, 2])), ["Conv", "MaxPool"]),
    "nearest": (lambda n, x: n.out(n.Resize(x, "", [1.0, 1, 2, 2])), ["Resize", "Requantize"]),
    "linear": (
        lambda n, x: n.out(n.Resize(x, "", [1.0, 1, 2, 2], mode="linear")),
        ["Dequantize", "Resize", "Quantize"],
    ),
    "split": (
        lambda n, x: tuple(n.out(y, X_SCALE, 3) for y in n.Split(x, ints(1, 3), axis=1, outputs=2)),
        ["Slice"] * 2,
    ),
    "gather": (lambda n, x: n.out(n.Gather(x, ints(3, 0), axis=1), X_SCALE, 3), ["Gather"]),
    "depth to space": (lambda n, x: n.out(n.DepthToSpace(x, blocksize=2), X_SCALE, 3), ["DepthToSpace"]),
    "concat": (
        lambda n, x: n.out(n.Concat(x, n.Relu(n.conv(x, pads=[1] * 4)), noise(n.rng, *SHAPE), axis=1)),
        ["Conv", "Requantize", "Concat"],
    ),
    "pad before conv": (lambda n, x: n.out(n.conv(n.Pad(x, PADS))), ["Conv"]),
    "quantised pad": (lambda n, x: n.out(n.conv(n.real(n.out(n.Pad(x, PADS), X_SCALE, 3)))), ["Conv"]),
    "pad by one": (lambda n, x: n.out(n.conv(n.real(n.out(n.Pad(x, PADS, 1.0), X_SCALE, 3)))), ["Pad", "Conv"]),
    "pad by raw 0": (lambda n, _: n.out(n.conv(n.real(n.Pad("x", PADS)))), ["Pad", "Conv"]),
    "reflecting pad": (lambda n, x: n.out(n.conv(n.Pad(x, PADS, mode="reflect"))), ["Pad", "Conv"]),
    "shape arithmetic": (shape_arithmetic, ["Conv"]),
}


def build(make, shape=SHAPE):
    net = QuantizedNet()
    outputs = make(net, net.real("x"))
    outputs = [outputs] if isinstance(outputs, str) else outputs
    return make_model(net.nodes, [declare("x", shape, np.int8)], outputs)


@pytest.mark.parametrize("name", CASES)
def test_fuses_and_keeps_the_answer(check, tmp_path, name):
    make, expected = CASES[name]
    feed = {"x": np.random.default_rng(0).integers(-128, 128, SHAPE, np.int8)}
    check(build(make), feed, tolerance=0)
    check(build(make, ["batch", 4, "height", "width"]), feed, tolerance=0)
    assert sorted(operators(tmp_path, build(make))) == sorted(expected)


def test_open_sizes_do_not_stop_a_fusion(tmp_path):
    names = operators(tmp_path, build(shape_arithmetic, ["batch", 4, "height", "width"]))
    assert not {"Quantize", "Dequantize", "Cast"} & set(names)


def test_a_sum_that_could_pass_32_bits_stays_in_floats(check):
    x = np.full(SHAPE, -128, np.int8)
    expected = np.float32([[288 * 300 * -131 * 255 * X_SCALE * W_SCALE]])
    check(build(long_sum), {"x": x}, {build(long_sum).graph.output[0].name: expected}, tolerance=1e-3)
