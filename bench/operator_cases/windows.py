"""Convolution and pooling, in one to three dimensions."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from operator_cases.notation import (
    F16,
    F32,
    I8,
    I16,
    I32,
    I64,
    NCHW,
    NHWC,
    U8,
    Case,
    Op,
    Shape,
    Tensor,
    case,
    coded,
    coding,
    floats,
    given,
    int8_weights,
    quantized,
    typed,
    weights,
)


@dataclass(frozen=True)
class Layer:
    channels: int
    outputs: int
    sides: Shape
    kernel: Shape
    stride: int = 1
    groups: int = 1
    dilation: int = 1

    def __str__(self) -> str:
        extras = {"stride": self.stride, "groups": self.groups, "dilation": self.dilation}
        words = [f"{name} {value}" for name, value in extras.items() if value > 1]
        return " ".join(["x".join(map(str, self.kernel)), *words, f"to {self.outputs}"])

    @property
    def first(self) -> Shape:
        return 1, self.channels, *self.sides

    @property
    def last(self) -> Shape:
        return 1, *self.sides, self.channels

    @property
    def filters(self) -> Shape:
        return self.outputs, self.channels // self.groups, *self.kernel

    def attributes(self) -> dict[str, Any]:
        rank, pads = len(self.kernel), [(taps - 1) * self.dilation // 2 for taps in self.kernel]
        steps = {"strides": [self.stride] * rank, "dilations": [self.dilation] * rank}
        return steps | {"group": self.groups, "pads": pads * 2}

    def options(self) -> dict[str, int]:
        steps = {"strideH": self.stride, "strideW": self.stride}
        return steps | {"dilationHFactor": self.dilation, "dilationWFactor": self.dilation}


USUAL = (
    Layer(64, 64, (8, 8), (3, 3)),
    Layer(64, 64, (56, 56), (3, 3)),
    Layer(96, 192, (56, 56), (1, 1)),
    Layer(3, 32, (224, 224), (3, 3), 2),
    Layer(96, 96, (7, 7), (3, 3), groups=96),
    Layer(96, 96, (56, 56), (3, 3), groups=96),
)
ODD = (
    Layer(128, 128, (40, 40), (3, 3), groups=32),
    Layer(60, 120, (56, 56), (1, 1), groups=3),
    Layer(32, 64, (80, 80), (3, 3), groups=32),
    Layer(96, 96, (56, 56), (7, 7), groups=96),
    Layer(64, 64, (56, 56), (3, 3), dilation=4),
    Layer(32, 1, (128, 128), (3, 3)),
)
SOUND = (
    Layer(128, 128, (8,), (3,)),
    Layer(256, 256, (16,), (15,), groups=256),
    Layer(80, 256, (3000,), (3,)),
    Layer(32, 32, (16000,), (7,), dilation=3),
    Layer(1, 128, (32000,), (10,), 5),
    Layer(1, 258, (4096,), (256,), 128),
    Layer(256, 256, (1000,), (31,), groups=256),
    Layer(256, 512, (1000,), (1,)),
    Layer(256, 256, (200,), (65,), groups=16),
    Layer(32, 1, (32000,), (7,)),
)
VIDEO = (
    Layer(16, 16, (4, 8, 8), (3, 3, 3)),
    Layer(32, 32, (8, 28, 28), (3, 3, 3)),
    Layer(3, 16, (8, 96, 96), (3, 7, 7), 2),
    Layer(32, 32, (8, 28, 28), (3, 1, 1)),
    Layer(32, 32, (8, 28, 28), (1, 3, 3)),
    Layer(48, 48, (8, 28, 28), (3, 3, 3), groups=48),
)
TRANSPOSED = (
    Layer(64, 32, (8, 8), (4, 4), 2),
    Layer(64, 32, (64, 64), (2, 2), 2),
    Layer(64, 32, (64, 64), (4, 4), 2),
    Layer(64, 64, (64, 64), (4, 4), 2, groups=64),
    Layer(128, 64, (8,), (16,), 8),
    Layer(128, 64, (1000,), (16,), 8),
    Layer(32, 16, (8, 16, 16), (2, 2, 2), 2),
)


def conv(layer: Layer) -> Case:
    operands = floats(*layer.first), weights(*layer.filters), weights(layer.outputs)
    return case(Op("Conv", *operands, **layer.attributes()), note=str(layer))


def qlinear_conv(layer: Layer, x: Tensor, w: Tensor, name: str = "QLinearConv", note: str = "", **more: int) -> Case:
    bias = Tensor((layer.outputs,), I32, -1000, 1000, is_constant=True)
    op = Op(name, *coded(x), *coded(w), *coding(quantized(x.dtype, reach=8)), bias, **layer.attributes(), **more)
    return case(op, note=f"{layer} {note}".strip())


def bias_for(x: Tensor, w: Tensor, outputs: int) -> Tensor:
    """TFLite's, in the type of the sums."""
    if not x.scale:
        return weights(outputs)
    axis = None if w.scale_axis is None else 0
    return Tensor(
        (outputs,), I64 if x.dtype == I16 else I32, -99, 99, is_constant=True, scale=x.scale * w.scale, scale_axis=axis
    )


def tflite_operands(kind: str, x_shape: Shape, w_shape: Shape, axis: int = 0) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The input, weights, bias and output of a layer that is float32, int8, int16 or dynamic-range."""
    depth = prod(w_shape) // w_shape[axis]
    w = weights(*w_shape, depth=depth) if kind == "float32" else int8_weights(*w_shape, axis=axis, depth=depth)
    dtype = {"int8": I8, "int16": I16}.get(kind)
    x, y = (quantized(dtype, x_shape), quantized(dtype, reach=8)) if dtype else (floats(*x_shape), floats())
    return x, w, bias_for(x, w, w_shape[axis]), y


def tflite_note(kind: str, layer: object) -> str:
    return f"dynamic-range {layer}" if kind == "dynamic-range" else str(layer)


def tflite_conv(layer: Layer, kind: str) -> Case:
    if layer.groups == layer.channels:
        *operands, y = tflite_operands(kind, layer.last, (1, *layer.kernel, layer.outputs), 3)
        op = Op("DEPTHWISE_CONV_2D", *operands, depthMultiplier=layer.outputs // layer.channels, **layer.options())
    else:
        *operands, y = tflite_operands(kind, layer.last, (layer.outputs, *layer.kernel, layer.filters[1]))
        op = Op("CONV_2D", *operands, **layer.options())
    return case(op.giving(y), note=tflite_note(kind, layer))


def convolutions() -> Iterator[Case]:
    yield from map(conv, USUAL + ODD + SOUND + VIDEO)
    for layer in USUAL + ODD[:3] + SOUND[2:4]:
        yield qlinear_conv(layer, quantized(U8, layer.first), int8_weights(*layer.filters))
    for kind in ("float32", "int8", "int16", "dynamic-range"):
        yield from (tflite_conv(layer, kind) for layer in USUAL)
    yield from (tflite_conv(layer, kind) for layer in ODD for kind in ("float32", "int8"))
    yield from (tflite_conv(Layer(64, 64, (1, steps), (1, 9)), "int8") for steps in (16, 4000))
    for layer in VIDEO[:2]:
        w = weights(*layer.kernel, layer.channels, layer.outputs, depth=27 * layer.channels)
        yield case(Op("CONV_3D", floats(*layer.last), w, None, strideD=1, strideH=1, strideW=1), note=str(layer))


def unusual_operands(layer: Layer) -> Iterator[Case]:
    x, w, settings = floats(*layer.first), weights(*layer.filters), layer.attributes()
    yield case(Op("Conv", x, w.fed(), **settings), note=f"{layer} fed weights")
    yield case(Op("Conv", typed(F16, x.shape), weights(*w.shape, dtype=F16), **settings), note=str(layer))
    yield case(Op("com.microsoft.FusedConv", x, w, activation="Relu", **settings), note=str(layer))
    q, w8 = quantized(U8, x.shape), int8_weights(*w.shape)
    unsigned = Tensor(w.shape, U8, 60, 180, is_constant=True, scale=w8.scale, zero_point=120)
    yield qlinear_conv(layer, q, unsigned, note="uint8 weights")
    yield qlinear_conv(layer, quantized(U8, layer.last), w8, "com.microsoft.QLinearConv", "NHWC", channels_last=1)
    yield case(Op("ConvInteger", q, unsigned, coding(q)[1], coding(unsigned)[1], **settings), note=str(layer))


def transposed(layer: Layer) -> Iterator[Case]:
    w = weights(layer.channels, layer.outputs // layer.groups, *layer.kernel)
    pads = [(taps - layer.stride) // 2 for taps in layer.kernel] * 2
    yield case(Op("ConvTranspose", floats(*layer.first), w, **layer.attributes() | {"pads": pads}), note=str(layer))
    size = [1, *(side * layer.stride for side in layer.sides), layer.outputs]
    steps = {"strideH": layer.stride, "strideW": layer.stride}
    if len(layer.kernel) == 3:
        w = weights(*layer.kernel, layer.outputs, layer.channels)
        yield case(
            Op("CONV_3D_TRANSPOSE", size, w, floats(*layer.last), strideD=layer.stride, **steps), note=str(layer)
        )
    if len(layer.kernel) != 2 or layer.groups > 1:
        return
    filters = layer.outputs, *layer.kernel, layer.channels
    for kind in ("float32", "int8"):
        x, w, bias, y = tflite_operands(kind, layer.last, filters)
        yield case(Op("TRANSPOSE_CONV", size, w, x, bias, **steps).giving(y), note=str(layer))
    custom = struct.pack("<3i", 1, layer.stride, layer.stride)
    op = Op("tflite.Convolution2DTransposeBias", *tflite_operands("float32", layer.last, filters)[:3], custom=custom)
    yield case(op.giving(floats(*size)), note=str(layer))


def other_convolutions() -> Iterator[Case]:
    for side in (8, 56):
        x, offsets = floats(1, 64, side, side), floats(1, 18, side, side)
        yield case(Op("DeformConv", x, weights(64, 64, 3, 3), offsets, pads=[1] * 4))
    for steps in (1, 256):
        x, past = (given(floats(1, 1024, length).draw(0), F32) for length in (steps, 3))
        w = weights(1024, 1, 4)
        spelled = Op("Conv", Op("Concat", past, x, axis=2), w, group=1024)
        yield case(Op("CausalConvWithState", x, w, None, past).spelled(spelled))


def pool(name: str, x: Tensor, taps: int, stride: int, *operands: Any) -> Op:
    rank = len(x.shape) - 2
    return Op(
        name, x, *operands, kernel_shape=[taps] * rank, strides=[stride] * rank, pads=[(taps - 1) // 2] * 2 * rank
    )


def pools(first: Shape, last: Shape) -> Iterator[Case]:
    x, q, (_, channels, side, _) = floats(*first), quantized(U8, first), first
    for one in (x, floats(1, channels, side * side), floats(1, channels // 8, 8, side, side)):
        for name, taps, stride in (("MaxPool", 2, 2), ("MaxPool", 3, 2), ("AveragePool", 2, 2), ("AveragePool", 3, 1)):
            yield case(pool(name, one, taps, stride), note=f"{taps} stride {stride}")
        yield from (case(Op(name, one)) for name in ("GlobalAveragePool", "GlobalMaxPool"))
    yield case(pool("MaxPool", x, 5, 1), note="5 stride 1")
    yield case(pool("MaxPool", typed(U8, first), 3, 2), note="3 stride 2")
    yield case(pool("MaxPool", x, 2, 2).giving(F32, I64), note="with indices")
    yield case(pool("LpPool", x, 2, 2))
    yield case(Op("GlobalLpPool", x))
    places = np.arange(prod(first)).reshape(first)[..., ::2, ::2]
    yield case(pool("MaxUnpool", floats(*places.shape), 2, 2, Tensor(places.shape, I64, make=lambda _: places)))
    yield case(pool("com.microsoft.QLinearAveragePool", q, 2, 2, *coding(q), *coding(q)))
    yield case(Op("com.microsoft.QLinearGlobalAveragePool", *coded(q), *coding(q), channels_last=0))
    window = {"filterHeight": 3, "filterWidth": 3, "strideH": 2, "strideW": 2}
    for nhwc in (floats(*last), quantized(I8, last), quantized(I16, last)):
        yield from (case(Op(name, nhwc, **window), note="3 stride 2") for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"))
    yield case(Op("L2_POOL_2D", floats(*last), **window))


def cases() -> Iterator[Case]:
    yield from (*convolutions(), *other_convolutions())
    for layer in (USUAL[0], USUAL[1], USUAL[5]):
        yield from unusual_operands(layer)
    for layer in TRANSPOSED:
        yield from transposed(layer)
    for first, last in zip(NCHW, NHWC, strict=True):
        yield from pools(first, last)
