"""Each operator against LiteRT's reference kernels, at the file's input shapes and at others."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import ActivationFunctionType, Padding, TensorType

from support import ROOT
from support.tflite import options
from support.tflite_rows import Fed, Noise, Row, weights

SAME, VALID = Padding.SAME, Padding.VALID
ACTIVATIONS = [getattr(ActivationFunctionType, name) for name in ("NONE", "RELU", "RELU_N1_TO_1", "RELU6")]
RELU6 = ActivationFunctionType.RELU6
FLOAT, INT, LONG = np.float32, np.int32, np.int64

IMAGE = Noise((1, 9, 10, 6), (2, 12, 7, 6))
X = Noise((2, 3, 5), (3, 4, 5))
POSITIVE = Noise((2, 3, 5), (3, 4, 5), low=0.1)
INTEGERS = Noise((2, 3, 5), (3, 4, 5), INT)
TRUTHS = Noise((2, 3, 5), (3, 4, 5), bool)
HALVES = Fed([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5, 2.6], FLOAT)
DIVISORS = np.array([3, -3, 2, -5, 1], INT)


def window(kind, padding, activation=0, strides=(1, 1), **fields):
    return options(
        kind, padding=padding, strideH=strides[0], strideW=strides[1], fusedActivationFunction=activation, **fields
    )


def layers():
    for (padding, strides), activation in zip(product((SAME, VALID), ((1, 1), (2, 3))), ACTIVATIONS, strict=True):
        common = (padding, activation, strides)
        for dilation in ({}, {"dilationHFactor": 3, "dilationWFactor": 2}):
            yield Row("CONV_2D", [IMAGE, weights(5, 2, 3, 6), weights(5)], window("Conv2D", *common, **dilation))
            for multiplier in (1, 2):
                settings = window("DepthwiseConv2D", *common, depthMultiplier=multiplier, **dilation)
                operands = [IMAGE, weights(1, 3, 2, 6 * multiplier), weights(6 * multiplier)]
                yield Row("DEPTHWISE_CONV_2D", operands, settings)
        for operator in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            yield Row(operator, [IMAGE], window("Pool2D", *common, filterHeight=3, filterWidth=4))
        operands = [Noise((3, 7), (5, 7)), weights(4, 7), weights(4)]
        yield Row("FULLY_CONNECTED", operands, options("FullyConnected", fusedActivationFunction=activation))
    yield Row("CONV_2D", [IMAGE, weights(9, 3, 3, 2), weights(9)], window("Conv2D", SAME))  # Three groups.
    yield Row("CONV_2D", [IMAGE, Noise((4, 1, 1, 6), (4, 3, 2, 6)), Noise((4,))], window("Conv2D", SAME))
    yield Row("DEPTHWISE_CONV_2D", [IMAGE, Noise((1, 3, 3, 12)), weights(12)], window("DepthwiseConv2D", SAME))
    for padding in (SAME, VALID):
        settings = window("Conv3D", padding, RELU6, (2, 1), strideD=3, dilationWFactor=2)
        yield Row("CONV_3D", [Noise((1, 5, 6, 7, 2), (2, 4, 5, 8, 2)), weights(2, 3, 2, 2, 3), weights(3)], settings)

    x = Noise((2, 4, 3, 5))
    for padding, kernel, strides, size in [
        (SAME, (3, 3), (2, 2), (8, 6)),
        (SAME, (4, 3), (2, 3), (7, 7)),
        (SAME, (1, 2), (2, 3), (8, 9)),
        (SAME, (2, 5), (1, 1), (4, 3)),
        (VALID, (2, 2), (2, 2), (8, 6)),
        (VALID, (3, 2), (2, 3), (10, 10)),
    ]:
        shape, kernels = [2, *size, 3], weights(3, *kernel, 5)
        yield Row("TRANSPOSE_CONV", [shape, kernels, x], window("TransposeConv", padding, 0, strides))
        yield Row(
            "TRANSPOSE_CONV", [Fed(shape), kernels, x, weights(3)], window("TransposeConv", padding, RELU6, strides)
        )

    yield Row("FULLY_CONNECTED", [IMAGE, weights(4, 12), None], options("FullyConnected"))
    yield Row("FULLY_CONNECTED", [X, Noise((4, 5), (2, 5))], options("FullyConnected"))
    for x in (X, Noise((5,))):
        yield Row("FULLY_CONNECTED", [x, weights(4, 5), weights(4)], options("FullyConnected", keepNumDims=True))
    for adj_x, adj_y in product((False, True), repeat=2):
        a = Noise((2, 1, 5, 3), (1, 4, 5, 2)) if adj_x else Noise((2, 1, 3, 5), (1, 4, 2, 5))
        b = Noise((4, 6, 5) if adj_y else (4, 5, 6))
        yield Row("BATCH_MATMUL", [a, b], options("BatchMatMul", adjX=adj_x, adjY=adj_y))
    yield Row("BATCH_MATMUL", [X, weights(5, 7)], options("BatchMatMul"))
    for radius in (0, 2, 9):
        settings = options("LocalResponseNormalization", radius=radius, bias=1.5, alpha=0.1, beta=0.75)
        yield Row("LOCAL_RESPONSE_NORMALIZATION", [IMAGE], settings, optimised=True)
    yield Row("RESIZE_BILINEAR", [IMAGE, [13, 4]], options("ResizeBilinear", halfPixelCenters=True))
    yield Row("RESIZE_NEAREST_NEIGHBOR", [IMAGE, Fed([4, 21])], options("ResizeNearestNeighbor"))
    yield Row("RESIZE_NEAREST_NEIGHBOR", [Noise((1, 3, 4, 2), dtype=np.uint8, low=0), [7, 3]], None, [np.uint8])


def arithmetic():
    for name in ("ABS", "COS", "ELU", "EXP", "HARD_SWISH", "LOG_SOFTMAX", "LOGISTIC", "NEG", "SIN", "SQUARE", "TANH"):
        yield Row(name, [X])
    for name in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"):
        yield Row(name, [X])
    for name in ("CEIL", "FLOOR", "ROUND", "SIGN"):
        yield Row(name, [HALVES])
    for name in ("LOG", "RSQRT", "SQRT"):
        yield Row(name, [POSITIVE])
    for alpha in (0.2, 1.5):
        yield Row("LEAKY_RELU", [X], options("LeakyRelu", alpha=alpha))
    for approximate in (False, True):
        yield Row("GELU", [X], options("Gelu", approximate=approximate))
    for beta in (1, 0.3, -1):
        yield Row("SOFTMAX", [X], options("Softmax", beta=beta))
    for x in (X, Noise((2, 5), low=-1e-7, high=1e-7)):
        yield Row("L2_NORMALIZATION", [x], options("L2Norm"))
    for alphas in (weights(1, 1, 6), weights(1), Noise((9, 10, 6), (12, 7, 6))):
        yield Row("PRELU", [IMAGE, alphas])
    yield Row("DEQUANTIZE", [Noise((3, 4), dtype=np.float16)])
    for source, target in [(X, INT), (HALVES, bool), (INTEGERS, FLOAT), (INTEGERS, LONG), (TRUTHS, FLOAT)]:
        yield Row("CAST", [source], None, [target])

    for name, activation in product(("Add", "Sub", "Mul", "Div"), ACTIVATIONS):
        settings = options(name, fusedActivationFunction=activation)
        yield Row(name.upper(), [X, Noise((3, 1), (4, 5), low=0.5)], settings)
        yield Row(name.upper(), [INTEGERS, DIVISORS], settings, [INT])
    yield Row("SUB", [weights(), X])
    for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        yield Row(name, [X, DIVISORS.astype(FLOAT)])
        yield Row(name, [INTEGERS, DIVISORS], None, [INT])
    yield Row("POW", [POSITIVE, weights(5)])
    yield Row("POW", [INTEGERS, [0, 1, 2, 3, 4]], None, [INT])
    yield Row("ADD_N", [X, X, X])
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield Row(name, [INTEGERS, DIVISORS], None, [bool])
        yield Row(name, [Fed([1, 2, 3, np.nan], FLOAT), np.array(2, FLOAT)], None, [bool])
    yield Row("LOGICAL_AND", [TRUTHS, TRUTHS], None, [bool])
    yield Row("LOGICAL_OR", [TRUTHS, Noise((5,), dtype=bool, constant=True)], None, [bool])
    yield Row("LOGICAL_NOT", [TRUTHS], None, [bool])
    for condition in (TRUTHS, Noise((2,), (3,), bool), Fed(True, bool)):
        yield Row("SELECT", [condition, X, X])
    yield Row("SELECT_V2", [Noise((5,), dtype=bool), X, weights()])


def reductions():
    for axes, keep in [
        ([1, 2], True),
        ([1, 2], False),
        (-1, False),
        ([0, 2, -2], False),
        ([], True),
        (Fed([1]), False),
    ]:
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
            yield Row(name, [IMAGE, axes], options("Reducer", keepDims=keep))
    yield Row("SUM", [Noise(()), [0]], options("Reducer"))
    yield Row("REDUCE_PROD", [X, [1]], options("Reducer"))
    for name in ("MEAN", "SUM", "REDUCE_PROD"):
        yield Row(name, [INTEGERS, [2]], options("Reducer"), [INT])
    for name in ("REDUCE_ALL", "REDUCE_ANY"):
        yield Row(name, [TRUTHS, [0]], options("Reducer", keepDims=True), [bool])
    ties = Noise((3, 9, 4), (2, 7, 5), INT, 0, 3)
    for name, kind in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
        yield Row(name, [IMAGE, -1], options(kind, outputType=TensorType.INT64), [LONG])
        yield Row(name, [ties, np.array([1], LONG)], options(kind, outputType=TensorType.INT32), [INT])
    for exclusive, reverse in product((False, True), repeat=2):
        yield Row("CUMSUM", [X, -2], options("Cumsum", exclusive=exclusive, reverse=reverse))
    yield Row("TOPK_V2", [X, 3], None, [FLOAT, INT])
    yield Row("TOPK_V2", [ties, Fed(2)], None, [INT, INT])


def shapes():
    yield Row("RESHAPE", [X, [5, -1]])
    yield Row("RESHAPE", [X, Fed([-1, 1, 5])])
    yield Row("RESHAPE", [X], options("Reshape", newShape=[-1, 2]))
    yield Row("RESHAPE", [X, [[7, 7]]], options("Reshape", newShape=[-1, 2]))
    yield Row("RESHAPE", [Noise((1, 1))], options("Reshape", newShape=[0]))
    yield Row("RESHAPE", [Noise((1, 1)), []])
    yield Row("SQUEEZE", [Noise((1, 3, 1, 2), (2, 3, 1, 2))], options("Squeeze"))
    yield Row("SQUEEZE", [Noise((1, 3, 1, 2), (2, 3, 1, 2))], options("Squeeze", squeezeDims=[-2]))
    for axis in (0, [2], -1, Fed(1)):
        yield Row("EXPAND_DIMS", [X, axis])
    for permutation in ([0, 3, 1, 2], [0, 1, 2, 3], [-1, 0, -2, 1]):
        yield Row("TRANSPOSE", [IMAGE, permutation])
    yield Row("DEPTH_TO_SPACE", [Noise((1, 2, 3, 18), (2, 3, 2, 9))], options("DepthToSpace", blockSize=3))
    yield Row("SPACE_TO_DEPTH", [Noise((1, 4, 6, 3), (2, 2, 8, 2))], options("SpaceToDepth", blockSize=2))
    amounts = [[0, 1], [2, 0], [1, 3], [0, 2]]
    for given in (amounts, np.array(amounts, LONG), Fed(amounts)):
        yield Row("PAD", [IMAGE, given])
    yield Row("PADV2", [IMAGE, amounts, np.array(2.5, FLOAT)])
    yield Row("PADV2", [IMAGE, amounts, Fed([-1], FLOAT)])
    for mode in (0, 1):
        yield Row("MIRROR_PAD", [IMAGE, [[0, 0], [2, 0], [1, 3], [0, 2]]], options("MirrorPad", mode=mode))
    for given in ([[1, 0], [2, 3]], Fed([[1, 0], [2, 3]])):
        yield Row("SPACE_TO_BATCH_ND", [Noise((2, 5, 4, 3), (1, 7, 10, 2)), [2, 3], given])
        yield Row("BATCH_TO_SPACE_ND", [Noise((12, 3, 4, 2), (6, 2, 5, 3)), [2, 3], given])
    yield Row("SPACE_TO_BATCH_ND", [Noise((2, 5, 3), (1, 7, 2)), [2], [[1, 0]]])
    yield Row("BATCH_TO_SPACE_ND", [Noise((4, 5, 3), (2, 7, 2)), [2], [[0, 1]]])
    yield Row("TILE", [X, [2, 1, 3]])
    yield Row("BROADCAST_TO", [Noise((3, 1), (1, 4)), [2, 3, 4]])
    yield Row("BROADCAST_ARGS", [Fed([2, 1, 4]), [3, 1]], None, [INT])
    yield Row("FILL", [Fed([2, 3]), Noise(())])
    yield Row("ZEROS_LIKE", [X])
    yield Row("SHAPE", [X], options("Shape", outType=TensorType.INT32), [INT])
    yield Row("SHAPE", [X], options("Shape", outType=TensorType.INT64), [LONG])
    yield Row("RANK", [X], None, [INT])
    yield Row("RANGE", [Fed(9), 1, -3], None, [INT])
    yield Row("RANGE", [np.array(0.5, FLOAT), Fed(2, FLOAT), np.array(0.25, FLOAT)])
    for axis in (-1, 0, 1):
        yield Row("ONE_HOT", [INTEGERS, 4, weights(), weights()], options("OneHot", axis=axis))


def parts():
    for axis in (0, 1, -1):
        yield Row("CONCATENATION", [X, X, X], options("Concatenation", axis=axis))
        yield Row("PACK", [X, X], options("Pack", valuesCount=2, axis=axis))
        yield Row("GATHER", [X, [[1, 0], [1, 1]]], options("Gather", axis=axis))
    yield Row("PACK", [Fed(3), 4], options("Pack", valuesCount=2), [INT])
    yield Row("UNPACK", [X], options("Unpack", num=5, axis=-1), [FLOAT] * 5)
    yield Row("UNPACK", [Fed([4, 7])], options("Unpack", num=2), [INT] * 2)
    yield Row("SPLIT", [1, IMAGE], options("Split", numSplits=3), [FLOAT] * 3)
    yield Row("SPLIT", [[-1], IMAGE], options("Split", numSplits=2), [FLOAT] * 2)
    yield Row("SPLIT_V", [IMAGE, [1, 2, 3], 3], options("SplitV", numSplits=3), [FLOAT] * 3)
    yield Row("SPLIT_V", [IMAGE, [2, -1, 3], -3], options("SplitV", numSplits=3), [FLOAT] * 3)
    yield Row("SLICE", [IMAGE, [0, 2, 1, 3], [-1, 4, -1, 2]])
    yield Row("SLICE", [X, Fed([1, 0, 2], LONG), Fed([1, -1, 2], LONG)])
    yield Row("STRIDED_SLICE", [X, [1, 0, 4], [2, 3, 0], [1, 2, -1]], options("StridedSlice"))
    yield Row("STRIDED_SLICE", [X, [0, 1, -2], [2, 2, 2], [1, 1, 1]], options("StridedSlice", offset=True))
    for axes in ([1], [1, 2]):
        yield Row("REVERSE_V2", [X, axes])
    yield Row("GATHER", [X, Fed(2, LONG)], options("Gather", axis=1))
    yield Row("GATHER", [X, Fed([2, 0], np.int16)], options("Gather", axis=1))
    for batch_dims in (1, -1):
        yield Row("GATHER", [Noise((2, 3, 4)), Fed([[2, 0], [1, 1]])], options("Gather", axis=1, batchDims=batch_dims))
    yield Row("GATHER_ND", [X, Fed([[1, 2], [0, 0], [1, 0]])])
    yield Row("SCATTER_ND", [Fed([[1], [3], [1]]), Noise((3, 2)), [5, 2]])
    yield Row("EMBEDDING_LOOKUP", [Fed([3, 0, 3]), weights(5, 4)])


def positions():
    yield Row("WHERE", [TRUTHS], outputs=[LONG])
    yield Row("WHERE", [INTEGERS], outputs=[LONG])
    yield Row("UNIQUE", [Noise((20,), (9,), INT)], options("Unique"), [INT, INT])
    for boundaries in [[0.5], [-1.5, 0.2, 2.5], [-2.0, -1.0, -1.0, 0.0, 0.5, 1.0, 1.5, 2.0]]:
        yield Row("BUCKETIZE", [HALVES], options("Bucketize", boundaries=boundaries), [INT])
    yield Row("MATRIX_DIAG", [X])
    yield Row("MATRIX_SET_DIAG", [X, Noise((2, 3), (3, 4))])
    yield Row("MATRIX_SET_DIAG", [Noise((4, 2)), Noise((2,))])
    yield Row("SEGMENT_SUM", [Noise((4, 3)), Fed([0, 0, 1, 2])])
    for kind in ("MAX", "MIN", "PROD", "SUM"):
        yield Row(f"UNSORTED_SEGMENT_{kind}", [Noise((5, 3)), Fed([2, 0, -1, 2, 1]), 3])
    yield Row("UNSORTED_SEGMENT_MAX", [Noise((2, 2, 3), dtype=INT), Fed([[2, 0], [0, 2]]), 4], outputs=[INT])
    yield Row("SPARSE_TO_DENSE", [Fed([[0, 1], [2, 2]]), [3, 4], Noise((2,)), np.array(7, FLOAT)])
    yield Row("SPARSE_TO_DENSE", [Fed([1, 3]), [5], Noise(()), np.array(7, FLOAT)])
    for first in ([0, 1, 2], [-1, 9, 1]):
        yield Row("DYNAMIC_UPDATE_SLICE", [X, Noise((1, 2, 3)), Fed(first)])
    boxes = Fed([[0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0.2], [5, 5, 6, 6], [8, 8, 9, 9]], FLOAT)
    operands = [boxes, Fed([0.9, 0.8, 0.7, 0.95, 0.25], FLOAT), 4, np.array(0.5, FLOAT), np.array(0.25, FLOAT)]
    yield Row("NON_MAX_SUPPRESSION_V4", operands, outputs=[INT, INT])
    yield Row("NON_MAX_SUPPRESSION_V5", [*operands, np.array(0, FLOAT)], outputs=[INT, FLOAT, INT])
    yield Row("REVERSE_SEQUENCE", [Noise((2, 3, 5)), Fed([1, 2, 2])], options("ReverseSequence", seqDim=0, batchDim=1))


def rarities():
    yield Row("ATAN2", [X, X])
    yield Row("BITCAST", [X], outputs=[np.uint8])
    yield Row("BITCAST", [Noise((3, 2), dtype=np.int16)], outputs=[INT])
    yield Row("BITWISE_XOR", [INTEGERS, DIVISORS], outputs=[INT])
    yield Row("RIGHT_SHIFT", [INTEGERS, [0, 1, 2, 40, -1]], outputs=[INT])
    yield Row("RIGHT_SHIFT", [np.full(3, 255, np.uint8), np.array([1, 8, 200], np.uint8)], outputs=[np.uint8])
    yield Row("FAKE_QUANT", [X], options("FakeQuant", min=-3.3, max=6, numBits=5))
    for padding, sizes in ((SAME, [1, 6, 4, 7, 2]), (VALID, [1, 6, 6, 9, 2])):
        settings = window("Conv3D", padding, RELU6, (1, 2), strideD=2)
        yield Row("CONV_3D_TRANSPOSE", [sizes, weights(2, 3, 3, 2, 5), Noise((1, 3, 4, 4, 5)), weights(2)], settings)


ROWS = [*layers(), *arithmetic(), *reductions(), *shapes(), *parts(), *positions(), *rarities()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.operator}-")
def test_matches_litert(row, backend, tmp_path):
    row.assert_matches_litert(tmp_path, backend)


def test_every_rule_has_a_row_and_a_place_in_the_manual():
    tables = "".join(file.read_text() for file in (ROOT / "src/formats/tflite").glob("*_rules.cpp"))
    imported = set(re.findall(r"^    \{([A-Z][A-Z0-9_]+), ", tables, re.MULTILINE)) - {"CUSTOM"}
    files = [*Path(__file__).parent.glob("test_tflite_*.py"), ROOT / "tests/runtime/test_noise.py"]
    others = "".join(file.read_text() for file in files if file != Path(__file__))
    assert imported - {row.operator for row in ROWS} <= set(re.findall(r'"(\w+)"', others))
    assert imported <= set(re.findall(r"`(\w+)`", (ROOT / "docs/operators.md").read_text()))
