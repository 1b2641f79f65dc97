"""Random one-operator quantised models, against the reference kernels that define their arithmetic."""

import zlib
from functools import partial

import numpy as np
import pytest

import halfpixel
from support import OPERATOR_TOLERANCE, assert_outputs_match
from support import tflite_quantized_layers as layers
from support.extremes import assert_survives_extremes
from support.pinned_litert import pinned_litert
from support.tflite import options, run_litert
from support.tflite_quantized import FLOAT, Coding, Draw

I8, U8, I16, F32 = np.int8, np.uint8, np.int16, np.float32
ALL = (I8, U8, I16)
SEEDS = 12


def every_value(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def function(operator, draw, reach=4, settings=None):
    x = draw.input(draw.coding(), every_value(draw.dtype))
    draw.finish(operator, [x], settings, draw.coding(reach))


def leaky_relu(draw):
    function("LEAKY_RELU", draw, settings=options("LeakyRelu", alpha=draw.pick(0, 0.01, 0.2, 0.5, 1.7, -0.3)))


def gelu(draw):
    function("GELU", draw, settings=options("Gelu", approximate=draw.pick(False, True)))


def hard_swish(draw):
    x = draw.coding(8, 6)
    draw.finish("HARD_SWISH", [draw.input(x, every_value(draw.dtype))], None, draw.coding(128 * x.scale))


def exponential(draw):
    x = draw.coding(2, 1)
    draw.finish("EXP", [draw.input(x, every_value(draw.dtype))], None, draw.coding(20))


def root(operator, draw):
    x, values = draw.coding(), every_value(draw.dtype)
    draw.finish(operator, [draw.input(x, values[values >= x.zero_point])], None, draw.coding(2))


def unit_range(dtype):
    """From 0 to 1."""
    return Coding(I16, 2**-15) if dtype == I16 else Coding(dtype, 2**-8, np.iinfo(dtype).min)


def sigmoid(operator, draw):
    y = draw.coding(1) if operator == "TANH" and draw.dtype != I16 else unit_range(draw.dtype)
    draw.finish(operator, [draw.input(draw.coding(8), every_value(draw.dtype))], None, y)


def per_channel(draw, shape):
    axis = draw.number(0, len(shape) - 1)
    codings = [draw.coding() for _ in range(shape[axis])]
    return Coding(draw.dtype, [c.scale for c in codings], [c.zero_point for c in codings], axis)


def quantize(draw):
    shape = draw.shape()
    y = draw.pick(draw.coding(), per_channel(draw, shape))
    halves = np.round(draw.rng.uniform(-3, 3, shape) * np.iinfo(draw.dtype).max) / 2
    draw.finish("QUANTIZE", [draw.input(FLOAT, halves * np.ravel(y.scale)[0])], None, y)
    draw.model.graph.tensors[draw.outputs[0]].shape = shape


def requantize(draw):
    y = draw.coding(dtype=draw.pick(I8, I16 if draw.dtype == I16 else U8))
    draw.finish("QUANTIZE", [draw.input(draw.coding(), every_value(draw.dtype))], None, y)


def dequantize(draw):
    shape = draw.shape()
    x = draw.coding() if draw.dtype == I16 else draw.pick(draw.coding(), per_channel(draw, shape))
    draw.finish("DEQUANTIZE", [draw.pick(draw.input, draw.constant)(x, shape)], None, FLOAT)


def embedding_lookup(draw):
    rows = draw.number(1, 9)
    scales = draw.pick(draw.scale(0.1), [draw.scale(0.1) for _ in range(rows)])
    indices = draw.input(Coding(np.int32), draw.rng.integers(0, rows, 5))
    draw.finish("EMBEDDING_LOOKUP", [indices, draw.constant(Coding(I8, scales), [rows, 6])], None, FLOAT)


def pair(draw, a=None, b=None, swaps=True):
    shape = [*draw.shape(3), draw.number(1, 40)]
    other = draw.pick(shape, shape, shape[-1:], [1], [draw.pick(1, length) for length in shape])
    inputs = [draw.input(a or draw.coding(), shape), draw.pick(draw.input, draw.constant)(b or draw.coding(), other)]
    return inputs[:: draw.pick(1, -1) if swaps else 1]


def arithmetic(operator, draw):
    settings = options(operator.title(), fusedActivationFunction=layers.activation(draw))
    if operator != "MUL":
        settings.potScaleInt16 = False
    draw.finish(operator, pair(draw), settings, draw.coding(8))


def shifting_arithmetic(operator, draw):
    y = Coding(I16, 2.0 ** -draw.number(10, 14))
    inputs = [draw.input(y, [300]), draw.input(y.like(scale=y.scale / 2 ** draw.number(0, 5)), [300])]
    settings = options(operator.title(), fusedActivationFunction=layers.activation(draw))
    draw.finish(operator, inputs[:: draw.pick(1, -1)], settings, y)


def divide(draw):
    a, b, values = draw.coding(1), draw.coding(), every_value(draw.dtype)
    divisors = values[(values != b.zero_point) & (values != 0)]  # LiteRT refuses a raw 0 too.
    # It shifts by more than 31 bits, which is undefined, if the dividend is small beside the output's step.
    y = draw.coding().like(scale=draw.scale(a.scale / b.scale / 256, 0.9))
    inputs = [draw.input(a, values[:, None]), draw.input(b, divisors)]
    draw.finish("DIV", inputs, options("Div", fusedActivationFunction=layers.activation(draw)), y)


def prelu(draw):
    draw.finish("PRELU", pair(draw, b=draw.coding(1), swaps=False), None, draw.coding())


def prelu_of_int16(draw):
    """LiteRT has since moved its multipliers to float64, which dividing by a power of two does not show."""
    inputs = pair(draw, b=Coding(I8, 2**-7, draw.number(-50, 50)), swaps=False)
    draw.finish("PRELU", inputs, None, Coding(I16, 2.0 ** -draw.number(11, 15)))


def squared_difference(draw):
    draw.finish("SQUARED_DIFFERENCE", pair(draw), None, draw.coding(64))


def comparison(operator, draw):
    values = every_value(draw.dtype)
    inputs = [draw.input(draw.coding(1), values[:, None]), draw.input(draw.coding(1), values)]
    draw.finish(operator, inputs, None, Coding(bool))


def extreme(operator, draw):
    x = draw.coding()
    draw.finish(operator, pair(draw, x, x), None, x)


def reduction(operator, draw):
    shape, x = draw.pick(draw.shape(most=12), [1, 14, 14, 40]), draw.coding()
    axes = draw.pick([1, 2] if len(shape) == 4 else [0], draw.rng.integers(-len(shape), len(shape), draw.number(1, 3)))
    y = {"MEAN": draw.pick(x, draw.coding()), "SUM": draw.coding(30)}.get(operator, x)
    settings = options("Reducer", keepDims=draw.pick(False, True))
    draw.finish(operator, [draw.input(x, shape), draw.ints(axes)], settings, y)


def arg_max(draw):
    inputs = [draw.input(draw.coding(), draw.shape(3, 25)), draw.ints(draw.number(0, 2))]
    draw.finish("ARG_MAX", inputs, options("ArgMax", outputType=2), Coding(np.int32))


def pool(operator, draw):
    kernel, x = draw.shape(2), draw.coding()
    sides, fields = layers.window(draw, kernel, dilates=False)
    shape = [draw.number(1, 2), *draw.pick(sides, sides, kernel), draw.number(1, 70)]
    settings = options("Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields)
    draw.finish(operator, [draw.input(x, shape)], settings, x)


def resize(operator, draw):
    x, sides = draw.coding(), draw.shape(2, 12)
    sizes = [draw.pick(draw.number(1, 30), side, 2 * side, 4 * side - 3) for side in sides]
    flags = draw.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    inputs = [draw.input(x, [draw.number(1, 2), *sides, draw.number(1, 40)]), draw.ints(sizes)]
    draw.finish(operator, inputs, options(operator.title().replace("_", ""), **flags), x)


def rows(draw):
    """LiteRT aborts if the exponentials of a row add up to 512."""
    return draw.input(draw.coding(8, 5), [draw.number(1, 60), draw.pick(1, 2, 10, 91, 500)])


def softmax(draw):
    y = draw.pick(unit_range(draw.dtype), unit_range(draw.dtype), Coding(I16, 2**-16, -32768))
    settings = options("Softmax", beta=draw.pick(1, 1, 0.3, 2.5, 1 if draw.dtype == I16 else 400))
    draw.finish("SOFTMAX", [rows(draw)], settings, unit_range(I16) if draw.dtype == I16 else y)


def log_softmax(draw):
    draw.finish("LOG_SOFTMAX", [rows(draw)], None, Coding(draw.dtype, 1 / 16, np.iinfo(draw.dtype).max))


def l2_normalization(draw):
    y = Coding(draw.dtype, 1 / 128, np.iinfo(draw.dtype).min + 128)
    draw.finish("L2_NORMALIZATION", [rows(draw)], options("L2Norm"), y)


def concatenation(draw):
    y, shape = draw.coding(), draw.shape(3, 12)
    parts = [draw.input(draw.pick(y, draw.coding()) if draw.dtype == U8 else y, shape) for _ in range(3)]
    draw.finish("CONCATENATION", parts, options("Concatenation", axis=draw.number(-3, 2)), y)


def pad(draw):
    x = draw.coding()
    inputs = [draw.input(x, draw.shape(4)), draw.ints(draw.rng.integers(0, 3, (4, 2)))]
    constant = draw.pick([], [draw.constant(x, [1])])
    draw.finish("PADV2" if constant else "PAD", inputs + constant, None, x)


def space_to_batch(draw):
    x = draw.coding()
    inputs = [draw.input(x, [2, 3, 4, 5]), draw.ints([2, 3]), draw.ints([[1, 0], [2, 3]])]
    draw.finish("SPACE_TO_BATCH_ND", inputs, None, x)


def cases(make, dtypes, *operators):
    makers = {name: partial(make, name) for name in operators} or {make.__name__: make}
    for name, maker in makers.items():
        for dtype in dtypes:
            label = f"{make.__name__}-{name}" if operators else name
            yield pytest.param(maker, dtype, id=f"{label}-{np.dtype(dtype)}")


PINNED = [
    *cases(layers.conv, (*ALL, F32)),
    *cases(layers.depthwise_conv, (*ALL, F32)),
    *cases(layers.transpose_conv, (*ALL, F32)),
    *cases(layers.fully_connected, (*ALL, F32)),
    *cases(layers.batch_matmul, (I8, I16, F32)),
    *cases(function, ALL, "RELU", "RELU6"),
    *cases(function, (I8, U8), "RELU_N1_TO_1", "RELU_0_TO_1"),
    *cases(function, (I8, I16), "ABS", "LOG"),
    *cases(leaky_relu, ALL),
    *cases(gelu, (I8, U8)),
    *cases(hard_swish, (I8, U8)),
    *cases(exponential, (I8, I16)),
    *cases(root, (I8, I16), "RSQRT"),
    *cases(sigmoid, ALL, "LOGISTIC", "TANH"),
    *cases(quantize, ALL),
    *cases(requantize, ALL),
    *cases(dequantize, ALL),
    *cases(embedding_lookup, (F32,)),
    *cases(arithmetic, ALL, "ADD", "SUB", "MUL"),
    *cases(shifting_arithmetic, (I16,), "ADD", "SUB"),
    *cases(divide, (U8,)),
    *cases(prelu, (I8, U8)),
    *cases(squared_difference, (I8,)),
    *cases(comparison, (I8, U8), "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
    *cases(extreme, ALL, "MAXIMUM", "MINIMUM"),
    *cases(reduction, ALL, "MEAN", "REDUCE_MAX", "REDUCE_MIN"),
    *cases(reduction, (U8,), "SUM"),
    *cases(arg_max, (I8, U8)),
    *cases(pool, ALL, "AVERAGE_POOL_2D", "MAX_POOL_2D"),
    *cases(resize, ALL, "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
    *cases(softmax, ALL),
    *cases(log_softmax, (I8, U8)),
    *cases(l2_normalization, (I8, U8)),
    *cases(concatenation, ALL),
    *cases(pad, ALL),
    *cases(space_to_batch, ALL),
]
# The pinned version lacks these, or reads an int8 SUM's input as uint8.
NEWER = [
    *cases(divide, (I8,)),
    *cases(gelu, (I16,)),
    *cases(prelu_of_int16, (I16,)),
    *cases(reduction, (I8, I16), "SUM"),
    *cases(root, (I8, I16), "SQRT"),
]


@pytest.fixture(scope="module")
def pinned():
    with pinned_litert() as worker:
        yield lambda path, inputs: worker.submit(run_litert, path, inputs).result()


@pytest.fixture
def compare(request, tmp_path, instruction_sets, monkeypatch):
    def compare(make, dtype, owner):
        for seed in range(SEEDS):
            draw = Draw([zlib.crc32(request.node.name.encode()), seed], dtype)
            make(draw)
            path = draw.save(tmp_path)
            expected = owner(path, draw.inputs)
            for backend, isa in [("reference", ""), *(("cpu", isa) for isa in instruction_sets)]:
                monkeypatch.setenv("HALFPIXEL_ISA", isa)
                print(f"seed {seed} on {backend} {isa}")
                model = halfpixel.load(path, backend=backend, threads=1 + seed % 2)
                assert_outputs_match(model.run(draw.inputs), expected, OPERATOR_TOLERANCE if dtype == F32 else 0)
                if seed == 0:
                    assert_survives_extremes(model, draw.inputs)

    return compare


@pytest.mark.parametrize(("make", "dtype"), PINNED)
def test_operator_matches_the_pinned_litert(make, dtype, compare, pinned):
    compare(make, dtype, pinned)


@pytest.mark.parametrize(("make", "dtype"), NEWER)
def test_newer_operator_matches_the_current_litert(make, dtype, compare):
    compare(make, dtype, run_litert)


def test_elu_matches_the_only_kernel_that_litert_has_for_it(compare):
    compare(partial(function, "ELU"), I8, partial(run_litert, optimised=True))


@pytest.mark.parametrize("dtype", [I16, F32])
@pytest.mark.parametrize(
    "make", [layers.conv, layers.depthwise_conv, layers.transpose_conv, layers.fully_connected, layers.batch_matmul]
)
def test_int16_and_dynamic_range_layers_multiply_bytes(make, dtype, tmp_path):
    for seed in range(4):
        draw = Draw(seed, dtype)
        make(draw)
        steps = halfpixel.load(draw.save(tmp_path).read_bytes()).profile(draw.inputs, runs=1)
        kernels = [step.kernel for step in steps if step.multiply_adds > 0]
        assert kernels
        assert all("-bit" in kernel or "bytes" in kernel for kernel in kernels), kernels
