"""Reductions, softmax and normalisation, over each axis that models take them over."""

from collections.abc import Iterator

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
    SIZES,
    U8,
    Case,
    Op,
    Shape,
    Tensor,
    case,
    coded,
    coding,
    floats,
    indices,
    quantized,
    typed,
    weights,
)

COMMON = {"ReduceSum": "SUM", "ReduceMean": "MEAN", "ReduceMax": "REDUCE_MAX"}
RARE = {"ReduceMin": "REDUCE_MIN", "ReduceProd": "REDUCE_PROD"}
RARE |= dict.fromkeys(("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"), "")
# A token, tokens, time, channels of a map, its pixels in each layout, a short last axis, and everything.
AXES = (((1, 1, 4096), [2]), ((1, 384, 1536), [2]), ((1, 384, 1536), [1]), (NCHW[1], [1]), (NCHW[0], [2, 3]))
MORE_AXES = ((NCHW[1], [2, 3]), (NHWC[1], [1, 2]), ((1, 65536, 4), [2]), ((384, 1536), [0, 1]))
# Classes, attention scores, a segmenter's channels, a detector's bins and a pair of classes.
SOFTMAXES = (((1, 1000), 1), ((1, 12, 197, 197), 3), ((1, 21, 128, 128), 1), ((1, 16, 4, 8400), 1), ((1, 100000, 2), 2))


def reduction(name: str, twin: str, x: Tensor, axes: list[int]) -> Case:
    forms = Op(name, x, axes) if name else None, Op(twin, x, axes, keepDims=True) if twin else None
    return case(*forms, note=f"over {axes}")


def reductions() -> Iterator[Case]:
    for name, twin in COMMON.items():
        yield from (reduction(name, twin, Tensor(shape, F32, -1, 3), axes) for shape, axes in AXES + MORE_AXES)
    for name, twin in RARE.items():
        yield from (reduction(name, twin, Tensor(shape, F32, 0.9, 1.1), axes) for shape, axes in AXES[:3])
    for shape in SIZES:
        yield reduction("ReduceSum", "SUM", typed(I64, shape), [2])
        yield reduction("ReduceMax", "REDUCE_MAX", typed(I32, shape), [2])
        yield reduction("", "REDUCE_ANY", Tensor(shape, bool, -1, 0.001), [2])
        yield reduction("", "REDUCE_ALL", Tensor(shape, bool, -0.001, 1), [2])
    for last in NHWC:
        yield from (reduction("", "MEAN", quantized(dtype, last), [1, 2]) for dtype in (I8, I16))
        yield reduction("", "REDUCE_MAX", quantized(I8, last), [3])


def positions() -> Iterator[Case]:
    for shape, axis in (((1, 4096), 1), ((1, 80, 6625), 2), ((1, 21, 128, 128), 1), ((1, 128, 128, 21), 3)):
        x, note = floats(*shape), f"over {axis}"
        for name, twin in (("ArgMax", "ARG_MAX"), ("ArgMin", "ARG_MIN")):
            yield case(Op(name, x, axis=axis, keepdims=0), Op(twin, x, axis, outputType=4).giving(I64), note=note)
    yield case(Op("ARG_MAX", quantized(I8, (1, 128, 128, 21)), 3, outputType=2).giving(I32))
    yield from (case(Op("Hardmax", floats(*shape))) for shape in SIZES)


def softmaxes() -> Iterator[Case]:
    for shape, axis in SOFTMAXES:
        x, is_last, note = floats(*shape), axis == len(shape) - 1, f"over {axis}"
        yield case(Op("Softmax", x, axis=axis), Op("SOFTMAX", x, beta=1.0) if is_last else None, note=note)
        yield case(Op("LogSoftmax", x, axis=axis), Op("LOG_SOFTMAX", x) if is_last else None, note=note)
    for shape in ((1, 1000), (1, 12, 197, 197)):
        share = Tensor((), U8, scale=1 / 256)
        yield case(Op("Softmax", typed(F16, shape)))
        yield case(Op("SOFTMAX", quantized(I8, shape), beta=1.0).giving(Tensor((), I8, scale=1 / 256, zero_point=-128)))
        yield case(Op("SOFTMAX", quantized(I16, shape), beta=1.0).giving(Tensor((), I16, scale=1 / 32768)))
        yield case(Op("com.microsoft.QLinearSoftmax", *coded(quantized(U8, shape)), *coding(share), axis=-1, opset=13))
    for rows in (4, 512):
        operands = floats(rows, 1000), indices(1000, rows)
        yield case(Op("SoftmaxCrossEntropyLoss", *operands))
        yield case(Op("NegativeLogLikelihoodLoss", *operands, reduction="none"))


def of_tokens(shape: Shape) -> Iterator[Case]:
    x, skip, gain, bias = floats(*shape), floats(*shape), weights(shape[-1]), weights(shape[-1])
    yield case(Op("LayerNormalization", x, gain, bias))
    yield case(Op("LayerNormalization", typed(F16, shape), weights(shape[-1], dtype=F16)))
    yield case(Op("RMSNormalization", x, gain))
    yield case(Op("SimplifiedLayerNormalization", x, gain, axis=-1, epsilon=1e-5))
    yield case(Op("com.microsoft.SkipLayerNormalization", x, skip, gain, bias))
    yield case(Op("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, gain))
    yield case(Op("LpNormalization", x), Op("L2_NORMALIZATION", x))
    yield case(Op("L2_NORMALIZATION", quantized(I8, shape)).giving(Tensor((), I8, scale=1 / 128)))
    centred = Op("Sub", x, Op("ReduceMean", x, [-1]))
    deviation = Op("Sqrt", Op("Add", Op("ReduceMean", Op("Pow", centred, 2.0), [-1]), 1e-5))
    yield case(Op("Add", Op("Mul", Op("Div", centred, deviation), gain), bias), name="chain LayerNorm")


def of_maps(first: Shape, last: Shape) -> Iterator[Case]:
    x, gain, bias = floats(*first), weights(first[1]), weights(first[1])
    yield case(Op("InstanceNormalization", x, gain, bias))
    yield case(Op("InstanceNormalization", floats(*first[:2], int(np.prod(first[2:]))), gain, bias))
    yield case(Op("GroupNormalization", x, gain, bias, num_groups=8))
    yield case(Op("MeanVarianceNormalization", x))
    yield case(Op("LpNormalization", x, axis=1), note="over 1")
    yield case(Op("LRN", x, size=5))
    yield case(Op("LOCAL_RESPONSE_NORMALIZATION", floats(*last), radius=2, bias=1.0, alpha=1e-4, beta=0.75))


def cases() -> Iterator[Case]:
    yield from (*reductions(), *positions(), *softmaxes())
    for shape in SIZES:
        yield from of_tokens(shape)
    for first, last in zip(NCHW, NHWC, strict=True):
        yield from of_maps(first, last)
