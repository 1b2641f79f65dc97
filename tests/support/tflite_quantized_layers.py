"""Random convolutions and matrix products with quantised weights. The input is quantised too, or float32."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.tflite import options
from support.tflite_quantized import FLOAT, Coding, Draw

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


def activation(draw: Draw) -> int:
    kinds = schema.ActivationFunctionType
    return int(draw.pick(kinds.NONE, kinds.NONE, kinds.RELU, kinds.RELU6, kinds.RELU_N1_TO_1))


def window(draw: Draw, kernel: Sequence[int], *, dilates: bool = True) -> tuple[list[int], dict[str, Any]]:
    """An input's height and width that the kernel fits in, and the options."""
    dilations = [draw.pick(1, 1, 2, 3) if dilates else 1 for _ in kernel]
    sides = [(taps - 1) * gap + draw.number(1, 11) for taps, gap in zip(kernel, dilations, strict=True)]
    fields = {"padding": draw.pick(SAME, VALID), "fusedActivationFunction": activation(draw)}
    fields |= {"strideH": draw.pick(1, 1, 2, 3), "strideW": draw.pick(1, 1, 2, 3)}
    return sides, fields | ({"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]} if dilates else {})


class Operands:
    """With an output scale that leaves most sums unsaturated."""

    def __init__(
        self,
        draw: Draw,
        x_shape: Sequence[int],
        w_shape: Sequence[int],
        axis: int = 0,
        *,
        per_channel: bool | None = None,
        is_matrix: bool = False,
        narrow_sums: bool = False,
    ) -> None:
        channels, is_float = w_shape[axis], draw.dtype == np.float32
        x = FLOAT if is_float else draw.coding()
        if draw.dtype == np.uint8:
            w = draw.coding(1)
        elif draw.pick(False, True) if per_channel is None else per_channel:
            w = Coding(np.int8, [draw.scale(0.01, 1) for _ in range(channels)], 0, axis)
        else:
            w = draw.coding(1) if is_matrix and draw.dtype == np.int8 else Coding(np.int8, draw.scale(0.01))
        weights = draw.elements(w_shape, w.dtype)
        self.x = draw.input(x, x_shape)
        # The format keeps int8 weights from -128, and LiteRT's vector code for a float input counts on that.
        self.w = draw.constant(w, np.maximum(weights, -127) if is_float else weights)
        if is_float:
            self.bias, self.y = draw.constant(FLOAT, [channels]), FLOAT
            return
        spread = 2 ** (8 * draw.dtype.itemsize + 5) * (prod(w_shape) / channels) ** 0.5
        spread = draw.pick(spread, spread, spread, 2**29)
        bias_type = np.int64 if draw.dtype == np.int16 and not narrow_sums else np.int32
        bias = draw.rng.uniform(-spread, spread, channels)
        self.bias = draw.constant(Coding(bias_type, np.float32(x.scale) * np.float32(w.scale)), bias)
        self.y = draw.coding(2 * spread * x.scale * float(np.mean(w.scale)))


def _sum_type(draw: Draw) -> dict[str, int]:
    narrow = draw.dtype == np.int16 and draw.pick(False, True)
    return {"quantizedBiasType": schema.TensorType.INT32} if narrow else {}


def conv(draw: Draw) -> None:
    kernel = draw.pick([1, 1], [3, 3], draw.shape(2, 4))
    sides, fields = window(draw, kernel)
    groups, depth, sums = draw.pick(1, 1, 1, 2, 3), draw.pick(1, 3, 4, 8, 17, 32), _sum_type(draw)
    w_shape = [groups * draw.pick(1, 2, 7, 16, 35), *kernel, depth]
    per_channel = True if groups > 1 and draw.dtype == np.float32 else None
    x_shape = [draw.number(1, 2), *sides, groups * depth]
    o = Operands(draw, x_shape, w_shape, per_channel=per_channel, narrow_sums=bool(sums))
    draw.finish("CONV_2D", [o.x, o.w, o.bias], options("Conv2D", **fields, **sums), o.y)


def depthwise_conv(draw: Draw) -> None:
    kernel = draw.pick([3, 3], [5, 5], draw.shape(2, 4))
    sides, fields = window(draw, kernel)
    channels, multiplier = draw.pick(1, 3, 8, 19, 32, 72), draw.pick(1, 1, 2, 3)
    x_shape, w_shape = [draw.number(1, 2), *sides, channels], [1, *kernel, channels * multiplier]
    o = Operands(draw, x_shape, w_shape, 3, per_channel=True if draw.dtype == np.float32 else None)
    settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    draw.finish("DEPTHWISE_CONV_2D", [o.x, o.w, o.bias], settings, o.y)


def transpose_conv(draw: Draw) -> None:
    kernel = draw.shape(2, 4)
    sizes, fields = window(draw, kernel, dilates=False)
    reach = np.array(sizes) - (0 if fields["padding"] == SAME else np.array(kernel) - 1)
    sides = (-(-reach // [fields["strideH"], fields["strideW"]])).tolist()
    images, channels, outputs, sums = draw.number(1, 2), draw.number(1, 20), draw.number(1, 20), _sum_type(draw)
    per_channel = True if draw.dtype == np.float32 else None
    x_shape, w_shape = [images, *sides, channels], [outputs, *kernel, channels]
    o = Operands(draw, x_shape, w_shape, per_channel=per_channel, narrow_sums=bool(sums))
    inputs = [draw.ints([images, *sizes, outputs]), o.w, o.x, *draw.pick([], [o.bias])]
    draw.finish("TRANSPOSE_CONV", inputs, options("TransposeConv", **fields, **sums), o.y)


def fully_connected(draw: Draw) -> None:
    depth, sums = draw.pick(1, 5, 16, 67, 256), _sum_type(draw)
    x_shape, w_shape = [*draw.shape(draw.number(1, 2)), depth], [draw.number(1, 70), depth]
    o = Operands(draw, x_shape, w_shape, is_matrix=True, narrow_sums=bool(sums))
    fields = {"keepNumDims": draw.pick(False, True), "asymmetricQuantizeInputs": draw.pick(False, True)}
    settings = options("FullyConnected", fusedActivationFunction=activation(draw), **fields, **sums)
    draw.finish("FULLY_CONNECTED", [o.x, o.w, draw.pick(o.bias, o.bias, None)], settings, o.y)


def batch_matmul(draw: Draw) -> None:
    rows, depth, columns, matrices = draw.number(1, 20), draw.number(1, 40), draw.number(1, 40), draw.number(2, 3)
    adj_x, adj_y = draw.pick(False, True), draw.pick(False, True)
    a_shape = [*draw.pick([], [matrices]), *([depth, rows] if adj_x else [rows, depth])]
    b_shape = [*draw.pick([], [matrices]), *([columns, depth] if adj_y else [depth, columns])]
    settings = options("BatchMatMul", adjX=adj_x, adjY=adj_y, asymmetricQuantizeInputs=draw.pick(False, True))
    if draw.dtype == np.float32:
        o = Operands(draw, a_shape, b_shape, len(b_shape) - (2 if adj_y else 1), per_channel=False)
        draw.finish("BATCH_MATMUL", [o.x, o.w], settings, FLOAT)
        return
    inputs = [draw.input(draw.coding(), a_shape), draw.pick(draw.input, draw.constant)(draw.coding(), b_shape)]
    draw.finish("BATCH_MATMUL", inputs, settings, draw.coding(16 * depth**0.5))
