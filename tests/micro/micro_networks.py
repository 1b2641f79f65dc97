"""Random TFLite networks of int8, uint8 or float32. Values stay near 1, so that no layer hides the one before."""

from dataclasses import dataclass
from math import prod

import numpy as np

from support.tflite import options
from support.tflite_quantized import FLOAT, Coding, Draw
from support.tflite_quantized_layers import SAME, VALID, activation


@dataclass(frozen=True)
class Value:
    index: int
    shape: tuple
    coding: Coding


class Network(Draw):
    def __init__(self, seed, dtype):
        super().__init__(seed, dtype)
        self.is_float = self.dtype == np.float32
        self.values = []

    def fresh(self, reach=4, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype == np.float32:
            return FLOAT
        return Coding(dtype, self.scale(reach / 128, 0.5), np.iinfo(dtype).min + self.number(100, 156))

    def noise(self, shape, coding):
        if coding.scale is None:
            return self.rng.uniform(-2, 2, shape)
        return self.rng.integers(0, 256, shape) + np.iinfo(coding.dtype).min

    def image(self, shape):
        coding = self.fresh(2)
        self.values.append(Value(self.input(coding, self.noise(shape, coding)), tuple(shape), coding))
        return self.values[-1]

    def node(self, operator, inputs, settings, shape, coding):
        index = self._coded(self.model.tensor(coding.dtype, shape), coding)
        self.model.operator(operator, [x.index if isinstance(x, Value) else x for x in inputs], [index], settings)
        return Value(index, tuple(shape), coding)

    def weights(self, x, shape, axis):
        """With a bias, for sums about as large as x."""
        channels, reach = shape[axis], 2 * (shape[axis] / prod(shape)) ** 0.5
        if self.is_float:
            w = self.constant(FLOAT, self.rng.uniform(-reach, reach, shape))
            return [w, self.constant(FLOAT, self.rng.uniform(-1, 1, channels))]
        coding = self.fresh(reach)
        if self.dtype == np.int8:
            coding = Coding(np.int8, [self.scale(reach / 128, 0.5) for _ in range(channels)], 0, axis)
        scale = np.float32(x.coding.scale) * np.float32(coding.scale)
        bias = self.constant(Coding(np.int32, scale), self.rng.uniform(-1, 1, channels) / scale)
        return [self.constant(coding, self.noise(shape, coding)), bias]

    def window(self, x, keeps_size, dilates=True):
        kernel = self.pick([1, 1], [3, 3], [3, 3], self.shape(2, 4))
        gaps = [self.pick(1, 1, 1, 2) if dilates else 1 for _ in kernel]
        strides = [1 if keeps_size else self.pick(1, 1, 1, 2, 3) for _ in kernel]
        valid = [side - (taps - 1) * gap for side, taps, gap in zip(x.shape[1:3], kernel, gaps, strict=True)]
        is_same = keeps_size or min(valid) < 1 or self.pick(True, True, False)
        sides = [-(-side // stride) for side, stride in zip(x.shape[1:3] if is_same else valid, strides, strict=True)]
        fields = {"padding": SAME if is_same else VALID, "strideH": strides[0], "strideW": strides[1]}
        fields |= {"dilationHFactor": gaps[0], "dilationWFactor": gaps[1]} if dilates else {}
        return kernel, [x.shape[0], *sides], fields | {"fusedActivationFunction": self.pick(0, activation(self))}


def conv(net, x, keeps_shape=False):
    kernel, shape, fields = net.window(x, keeps_shape)
    groups = net.pick(1, 1, 2) if x.shape[3] % 2 == 0 else 1
    outputs = x.shape[3] if keeps_shape else groups * net.pick(1, 3, 4, 8, 17, 35)
    weights = net.weights(x, [outputs, *kernel, x.shape[3] // groups], 0)
    return net.node("CONV_2D", [x, *weights], options("Conv2D", **fields), [*shape, outputs], net.fresh())


def depthwise(net, x, keeps_shape=False):
    kernel, shape, fields = net.window(x, keeps_shape)
    multiplier = 1 if keeps_shape else net.pick(1, 1, 1, 2)
    weights = net.weights(x, [1, *kernel, x.shape[3] * multiplier], 3)
    settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    return net.node("DEPTHWISE_CONV_2D", [x, *weights], settings, [*shape, x.shape[3] * multiplier], net.fresh())


def dense(net, x):
    outputs = net.number(1, 40)
    settings = options("FullyConnected", keepNumDims=True)
    inputs = [x, *net.weights(x, [outputs, x.shape[-1]], 0)]
    return net.node("FULLY_CONNECTED", inputs, settings, [*x.shape[:-1], outputs], net.fresh())


def pool(net, x, keeps_shape=False):
    kernel, shape, fields = net.window(x, keeps_shape, dilates=False)
    settings = options("Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields)
    return net.node(net.pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), [x], settings, [*shape, x.shape[3]], x.coding)


def combine(net, a, b, *operators):
    operator = net.pick(*operators)
    settings = options(operator.title(), fusedActivationFunction=net.pick(0, activation(net)))
    return net.node(operator, net.pick([a, b], [b, a]), settings, a.shape, net.fresh(6))


def residual(net, x):
    y = x
    for _ in range(net.number(0, 2)):
        y = net.pick(conv, depthwise, pool)(net, y, keeps_shape=True)
    return combine(net, x, y, "ADD", "ADD", "SUB", "MUL")


def with_constant(net, x):
    shape, coding = net.pick([1], x.shape[-1:], x.shape[1:], [1, x.shape[1], 1, 1], [x.shape[2], 1]), net.fresh(2)
    return combine(net, x, net.constant(coding, net.noise(shape, coding)), "ADD", "SUB", "MUL")


def with_input(net, x):
    return combine(net, x, net.image(x.shape), "ADD", "MUL")


def unit_range(net):
    return FLOAT if net.is_float else Coding(net.dtype, 2**-8, np.iinfo(net.dtype).min)


def mean(net, x):
    axes = net.pick([1, 2], [1, 2], [1], [2], [3])
    shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
    return net.node(
        "MEAN", [x, net.ints(axes)], options("Reducer", keepDims=True), shape, net.pick(x.coding, net.fresh())
    )


def gate(net, x):
    summary = mean(net, x)
    return combine(net, x, net.node("LOGISTIC", [summary], None, summary.shape, unit_range(net)), "MUL")


def function(net, x):
    return net.node(net.pick("TANH", "RELU6", "HARD_SWISH"), [x], None, x.shape, net.fresh(2))


def softmax(net, x):
    return net.node("SOFTMAX", [x], options("Softmax", beta=net.pick(1, 1, 2.5)), x.shape, unit_range(net))


def pad(net, x):
    amounts = net.rng.integers(0, 3, (4, 2)) * np.array([[0], [1], [1], [net.pick(0, 0, 1)]])
    return net.node("PAD", [x, net.ints(amounts)], None, np.add(x.shape, amounts.sum(1)).tolist(), x.coding)


def concat(net, x):
    axis, parts = net.pick(1, 2, 3, 3), [x, pool(net, x, keeps_shape=True), x][: net.number(2, 3)]
    shape = [length * (len(parts) if i == axis else 1) for i, length in enumerate(x.shape)]
    return net.node("CONCATENATION", parts, options("Concatenation", axis=axis), shape, x.coding)


def resize(net, x, operator=None, flags=None, sizes=None):
    operator = operator or net.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    sizes = sizes or [net.pick(net.number(1, 20), side, 2 * side) for side in x.shape[1:3]]
    settings = options(operator.title().replace("_", ""), **(net.pick(*RESIZE_FLAGS) if flags is None else flags))
    return net.node(operator, [x, net.ints(sizes)], settings, [x.shape[0], *sizes, x.shape[3]], x.coding)


def rearrange(net, x):
    n, h, w, c = x.shape
    if net.pick(True, False):
        return net.node("RESHAPE", [x, net.ints([n, w, h, c])], None, [n, w, h, c], x.coding)
    return net.node("TRANSPOSE", [x, net.ints([0, 2, 1, 3])], None, [n, w, h, c], x.coding)


def convert(net, x):
    """To another type and back."""
    other = net.pick(*(dtype for dtype in (np.int8, np.uint8, np.float32) if dtype != net.dtype))
    if net.is_float:  # A float's last bit could turn a rounding.
        return x
    y = net.node("DEQUANTIZE" if other == np.float32 else "QUANTIZE", [x], None, x.shape, net.fresh(dtype=other))
    if other == np.float32:
        y = net.node("NEG", [y], None, x.shape, FLOAT)
    return net.node("QUANTIZE", [y], None, x.shape, net.fresh())


RESIZE_FLAGS = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
STEPS = [conv, depthwise, residual] * 3
STEPS += [dense, pool, with_constant, with_input, gate, function, pad, concat, resize, resize, rearrange, convert]


def random_network(seed, dtype, steps=10):
    net = Network(seed, dtype)
    x = net.image([net.pick(1, 1, 2), net.number(5, 24), net.number(3, 12), net.pick(1, 3, 8)])
    for _ in range(steps):
        x = net.pick(*STEPS)(net, x if prod(x.shape) < 6000 else net.values[0])
        net.values.append(x)
    ends = [x, net.pick(x, net.pick(*net.values)), net.pick(mean, softmax, lambda _, y: y)(net, x)]
    net.outputs = sorted({value.index for value in ends})
    return net


def every_step(seed, dtype):
    """Each kind of step at least once, as an output of its own."""
    net = Network(seed, dtype)
    x = conv(net, net.image([1, 9, 7, 3]), keeps_shape=True)
    wide = net.image([2, 6, 5, 38])
    net.outputs = sorted({step(net, net.pick(x, wide)).index for step in [*STEPS, mean, softmax]})
    return net


def both_resizes(dtype):
    """Nearest and bilinear, up and down, with each corner and centre setting."""
    net = Network(0, dtype)
    x = net.image([1, 7, 6, 3])
    for flags in RESIZE_FLAGS:
        for sizes in ([16, 13], [3, 4]):
            y = resize(net, x, "RESIZE_NEAREST_NEIGHBOR", flags, sizes)
            net.outputs += [y.index, resize(net, y, "RESIZE_BILINEAR", flags, [11, 9]).index]
    # The transpose moves past the resize, which then meets its axes in the other order.
    turned = net.node("TRANSPOSE", [x, net.ints([0, 2, 1, 3])], None, [1, 6, 7, 3], x.coding)
    net.outputs.append(resize(net, turned, "RESIZE_BILINEAR", {}, [60, 70]).index)
    return net


def extreme_scales():
    """Multipliers that vanish, that put sums on ties, and that are above 1, and biases near the ends of int32."""
    net = Network(0, np.int8)
    x = net.input(Coding(np.int8, 1.0, 3), net.rng.integers(-9, 10, (64, 2)))
    shrinking = [1e-12, 2**-31, 2**-24, 0.25, 0.125, 0.499, 0.3, 1e-12, 0.25]
    for scales in (shrinking, [*shrinking, 0.5, 1.0, 2.7]):
        biases = np.array([-(2**31) + 9999, 2**31 - 9999, -(2**30)] + [1] * (len(scales) - 3))
        weights = net.constant(Coding(np.int8, scales), net.rng.integers(-9, 10, (len(scales), 2)))
        inputs = [x, weights, net.constant(Coding(np.int32, scales), biases)]
        for relu, zero_point in ((0, -5), (1, -5), (1, -128)):
            settings = options("FullyConnected", fusedActivationFunction=relu)
            y = net.node("FULLY_CONNECTED", inputs, settings, [64, len(scales)], Coding(np.int8, 1.0, zero_point))
            net.outputs.append(y.index)
    return net


def vanishing_term():
    """An Add whose one operand is too fine to count."""
    net = Network(0, np.int8)
    a, b = (net.input(Coding(np.int8, scale, 3), net.rng.integers(-128, 128, (9, 11))) for scale in (1.0, 1e-12))
    net.outputs = [
        net.node("ADD", pair, options("Add"), [9, 11], Coding(np.int8, 1.3, 0)).index for pair in ([a, b], [b, a])
    ]
    return net


def deep_dense():
    """Sums as large as int8 allows, over depths on either side of what one pass of the DSP kernel takes."""
    net = Network(0, np.int8)
    for depth in (1, 5, 503, 504, 505, 513, 1010):
        rows = np.stack([np.full(depth, -128), np.full(depth, 127), *net.rng.integers(-128, 128, (3, depth))])
        x = net.input(Coding(np.int8, 1.0, 0), rows)
        weights = net.constant(Coding(np.int8, 1.0), rows[[0, 0, 1, 1, 0, 1, 2, 3, 4]])
        for scale in (130.0 * depth, 100.0):
            operands = [x, weights, net.constant(Coding(np.int32, 1.0), np.arange(9))]
            y = net.node("FULLY_CONNECTED", operands, options("FullyConnected"), [5, 9], Coding(np.int8, scale, 0))
            net.outputs.append(y.index)
    return net


def spectrogram(dtype):
    """Few filters with a large window. Weights of uint8 are centred, so that they fit int8."""
    net = Network(0, dtype)
    x = net.image([1, 21, 17, 1])
    weights, bias = net.weights(x, [7, 9, 9, 1], 0)
    if dtype == np.uint8:
        net.model.graph.tensors[weights].quantization.zeroPoint = [128]
    settings = options("Conv2D", strideH=2, strideW=2)
    net.outputs = [net.node("CONV_2D", [x, weights, bias], settings, [1, 11, 9, 7], net.fresh()).index]
    return net


def many_sums(dtype):
    """Add and Sub of many pairs of bytes, with either operand the coarser, in rows that are not whole vectors."""
    net = Network(0, dtype)
    a, b = net.image([1, 40, 19, 5]), net.image([1, 40, 19, 5])
    net.outputs = [combine(net, a, b, operator).index for operator in ["ADD", "SUB"] * 3]
    return net


def heads(dtype):
    """An image of 10,260 bytes, of which a dense layer, a mean and an average pool each make a few numbers."""
    net = Network(0, dtype)
    x = net.image([1, 30, 9, 1])
    inputs, settings = [x, *net.weights(x, [38, 3, 3, 1], 0)], options("Conv2D", strideH=1, strideW=1)
    y = net.node("CONV_2D", inputs, settings, [1, 30, 9, 38], net.fresh())
    weights = net.weights(y, [35, prod(y.shape)], 0)
    if dtype == np.uint8:  # With any other zero point, the weights would not fit int8, and the image would be held.
        net.model.graph.tensors[weights[0]].quantization.zeroPoint = [128]
    window = options("Pool2D", filterHeight=30, filterWidth=9, strideH=1, strideW=1, padding=VALID)
    ends = [
        net.node("FULLY_CONNECTED", [y, *weights], options("FullyConnected"), [1, 35], net.fresh()),
        net.node("MEAN", [y, net.ints([1, 2])], options("Reducer"), [1, 38], net.fresh(1)),
        net.node("AVERAGE_POOL_2D", [y], window, [1, 1, 1, 38], y.coding),
    ]
    net.outputs = [end.index for end in ends]
    return net
