"""Functions of one element, arithmetic, comparisons, casts and quantisation, and chains of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper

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
    TOKENS,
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

# ONNX's name and TFLite's, by the range of the operand. A dash stands for none.
UNARY = {
    (-3, 3): "Abs:ABS Asinh:- Atan:- Ceil:CEIL Celu:- Cos:COS Cosh:- Elu:ELU Erf:- Exp:EXP Floor:FLOOR Gelu:GELU "
    "HardSigmoid:- HardSwish:HARD_SWISH Mish:- Neg:NEG Relu:RELU Round:ROUND Selu:- Shrink:- Sigmoid:LOGISTIC "
    "Sign:SIGN Sin:SIN Sinh:- Softplus:- Softsign:- Swish:- Tanh:TANH ThresholdedRelu:- IsInf:- IsNaN:- "
    "com.microsoft.FastGelu:- com.microsoft.QuickGelu:- -:RELU_0_TO_1 -:RELU_N1_TO_1 -:SQUARE",
    (-0.95, 0.95): "Acos:- Asin:- Atanh:- Tan:-",
    (1, 9): "Acosh:- Log:LOG Reciprocal:- Sqrt:SQRT -:RSQRT",
}
ARITHMETIC = "Add:ADD Sub:SUB Mul:MUL Div:DIV Max:MAXIMUM Min:MINIMUM"
COMPARISONS = "Equal:EQUAL Greater:GREATER GreaterOrEqual:GREATER_EQUAL Less:LESS LessOrEqual:LESS_EQUAL -:NOT_EQUAL"
CASTS = ((F32, F16), (F16, F32), (F32, I32), (F32, I64), (I64, F32), (I32, F32), (U8, F32), (F32, U8), (I16, F32))
INTEGER_CASTS = ((I64, I32), (I32, I64), (bool, F32), (bool, I64), (I64, bool), (F32, bool))


def twins(names: str, *operands: Any, gives: Any = None, note: str = "") -> Iterator[Case]:
    for pair in names.split():
        forms = [Op(name, *operands) for name in pair.split(":") if name != "-"]
        yield case(*(form.giving(gives) if gives else form for form in forms), note=note)


def cast(x: Tensor | Op, dtype: Any) -> Op:
    return Op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def unary(shape: Shape) -> Iterator[Case]:
    for (low, high), names in UNARY.items():
        yield from twins(names, Tensor(shape, F32, low, high))
    x, positive = floats(*shape), Tensor(shape, F32, 0, 9)
    yield case(Op("Expm1", x).spelled(Op("Sub", Op("Exp", x), 1.0)))
    yield case(Op("Log1p", positive).spelled(Op("Log", Op("Add", positive, 1.0))))
    yield case(Op("LeakyRelu", x, alpha=0.1), Op("LEAKY_RELU", x, alpha=0.1))
    yield case(Op("Gelu", x, approximate="tanh"), Op("GELU", x, approximate=True), note="by tanh")
    yield case(Op("com.microsoft.Gelu", x), note="of Microsoft")
    yield case(Op("Clip", x, 0.0, 6.0), Op("RELU6", x))
    yield case(Op("FAKE_QUANT", x, min=-2.0, max=2.0, numBits=8), tolerance=1e-2)
    yield case(Op("Clip", typed(I64, shape), 0, 50))
    yield from twins("Abs:- Neg:NEG", typed(I64, shape))
    yield from twins("Sigmoid:- Relu:-", typed(F16, shape))
    yield from twins("Not:LOGICAL_NOT", typed(bool, shape))
    yield from twins("BitwiseNot:-", typed(I32, shape))


def binary(shape: Shape) -> Iterator[Case]:
    x, y, row = floats(*shape), Tensor(shape, F32, 0.5, 3), weights(shape[-1])
    yield from twins(f"{ARITHMETIC} -:SQUARED_DIFFERENCE -:ATAN2 -:FLOOR_DIV -:FLOOR_MOD", x, y)
    yield from twins("Add:ADD Mul:MUL com.microsoft.BiasGelu:-", x, row, note="with a row")
    yield from twins("Sub:SUB Div:DIV", x, Tensor((*shape[:-1], 1), F32, 1, 2), note="with a column")
    yield from twins("Mul:MUL", x, 0.125, note="with a scalar")
    yield from twins("Pow:POW", y, x)
    for exponent in (2.0, 3.0, 0.3):
        yield from twins("Pow:POW", y, exponent, note=f"to {exponent:g}")
    yield case(Op("Mod", x, y, fmod=1))
    yield from twins("Sum:ADD_N Mean:-", x, y, floats(*shape), note="of three")
    yield case(Op("SwiGLU", x, y).spelled(Op("Mul", Op("Mul", x, Op("Sigmoid", x)), y)))
    yield case(Op("GeGLU", x, y).spelled(Op("Mul", Op("Gelu", x), y)))
    yield from twins("Add:- Mul:-", typed(F16, shape), typed(F16, shape))
    for dtype in (I32, I64):
        yield from twins("Add:ADD Mul:MUL Div:- Max:MAXIMUM Mod:-", typed(dtype, shape), Tensor(shape, dtype, 1, 50))
    bits = typed(I32, shape), Tensor(shape, I32, 1, 8)
    yield from twins("BitwiseAnd:- BitwiseOr:- BitwiseXor:BITWISE_XOR -:RIGHT_SHIFT -:FLOOR_DIV", *bits)
    yield case(Op("BitShift", typed(U8, shape), np.uint8(4), direction="RIGHT"))
    yield from twins("And:LOGICAL_AND Or:LOGICAL_OR Xor:-", typed(bool, shape), typed(bool, shape))


def by_channel(first: Shape, last: Shape) -> Iterator[Case]:
    channels = first[1]
    yield from twins("Add:- PRelu:-", floats(*first), weights(channels, 1, 1), note="by channel")
    yield from twins("Mul:-", floats(*first), floats(1, channels, 1, 1), note="by fed channel")
    yield from twins("Mul:-", floats(*first), floats(1, 1, *first[2:]), note="by pixel")
    yield from twins("-:PRELU", floats(*last), weights(1, 1, channels), note="by channel")
    yield from twins("-:MUL", floats(*last), floats(1, 1, 1, channels), note="by fed channel")
    statistics = [Tensor((channels,), F32, 0.5, 2, is_constant=True) for _ in range(4)]
    yield case(Op("BatchNormalization", floats(*first), *statistics))


def choices(shape: Shape) -> Iterator[Case]:
    x, y, mask = floats(*shape), floats(*shape), typed(bool, shape)
    yield from twins(COMPARISONS, x, y, gives=bool)
    yield from twins("Greater:GREATER", x, 0.5, gives=bool, note="with a scalar")
    for dtype in (I32, I64):
        yield from twins("Equal:EQUAL Less:LESS", typed(dtype, shape), typed(dtype, shape), gives=bool)
    yield from twins("Where:SELECT", mask, x, y, gives=F32, note="of floats")
    yield from twins("Where:SELECT_V2", typed(bool, shape[-1:]), x, -1e4, gives=F32, note=f"masking {shape[1]} rows")
    yield from twins("Where:SELECT_V2", mask, typed(I64, shape), typed(I64, shape), gives=I64, note="of int64")


def casts(shape: Shape) -> Iterator[Case]:
    for source, target in (*CASTS, *INTEGER_CASTS):
        x = Tensor(shape, F32, 0, 255) if target == U8 else typed(source, shape)
        yield case(cast(x, target), Op("CAST", x).giving(target), note=f"to {np.dtype(target)} from")
    x = floats(*shape)
    yield case(Op("CastLike", x, np.int32(0)))
    yield case(Op("BitCast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(I32))), Op("BITCAST", x).giving(I32))


def quantization(shape: Shape) -> Iterator[Case]:
    x = floats(*shape)
    for dtype in (I8, U8, I16):
        q, note = quantized(dtype, shape), f"to {np.dtype(dtype)} from"
        yield case(Op("QuantizeLinear", x, *coding(q)).giving(q), Op("QUANTIZE", x).giving(q), note=note)
        yield case(Op("DequantizeLinear", *coded(q)), Op("DEQUANTIZE", q).giving(F32))
    q, scales = quantized(U8, shape), Tensor(shape[-1:], F32, 0.02, 0.04, is_constant=True)
    yield case(Op("com.microsoft.QuantizeLinear", x, *coding(q)).giving(q), note="of Microsoft")
    yield case(Op("com.microsoft.DequantizeLinear", *coded(q)), note="of Microsoft")
    yield case(Op("DequantizeLinear", typed(I8, shape), scales, axis=-1), note="by axis")
    yield case(Op("DynamicQuantizeLinear", x).giving(q, F32, U8))
    yield case(Op("QUANTIZE", q).giving(quantized(I8, reach=3)), note="to int8 from")
    yield case(Op("QUANTIZE", quantized(I16, shape)).giving(quantized(I8)), note="to int8 from")


def on_quantized(shape: Shape) -> Iterator[Case]:
    for dtype in (I8, I16):
        a, b, y = quantized(dtype, shape), quantized(dtype, shape, 3), quantized(dtype, reach=8)
        # Ranges that are whole numbers put many results on a tie, as calibrated ones do not.
        yield from twins("-:ADD", a, b, gives=y, note="with ties")
        calibrated = quantized(dtype, shape, 3.137), quantized(dtype, reach=6.571)
        yield from twins("-:ADD -:SUB -:MUL", a, calibrated[0], gives=calibrated[1])
        yield from twins("-:MAXIMUM", a, quantized(dtype, shape))
        yield case(Op("LEAKY_RELU", a, alpha=0.1).giving(y))
        yield case(Op("RELU", a).giving(y))
        unit = 1 / 128 if dtype == I8 else 1 / 32768
        yield case(Op("TANH", a).giving(Tensor((), dtype, scale=unit)))
        share = Tensor((), I8, scale=1 / 256, zero_point=-128) if dtype == I8 else Tensor((), I16, scale=unit)
        yield case(Op("LOGISTIC", a).giving(share))
    a, b, y = quantized(I8, shape), quantized(I8, shape, 3), quantized(I8, reach=8)
    yield from twins("-:HARD_SWISH -:GELU", a, gives=y)
    yield from twins("-:SQUARED_DIFFERENCE", a, b, gives=quantized(I8, reach=50))
    yield case(Op("GREATER", a, b).giving(bool))
    a, b, y = quantized(U8, shape), quantized(U8, shape, 3), quantized(U8, reach=8)
    yield from twins("com.microsoft.QLinearAdd:- com.microsoft.QLinearMul:-", *coded(a), *coded(b), *coding(y))
    yield from twins("com.microsoft.QLinearSigmoid:- com.microsoft.QLinearLeakyRelu:-", *coded(a), *coding(b))
    yield case(Op("com.microsoft.QLinearWhere", typed(bool, shape), *coded(a), *coded(b), *coding(y)))


def chains(shape: Shape) -> Iterator[Case]:
    x, y, alpha = floats(*shape), floats(*shape), Tensor((shape[1], 1), F32, 0.5, 2, is_constant=True)
    erf = Op("Erf", Op("Div", x, 2**0.5))
    yield case(Op("Mul", Op("Mul", x, Op("Add", erf, 1.0)), 0.5), name="chain GELU")
    inner = Op("Mul", Op("Add", x, Op("Mul", Op("Pow", x, 3.0), 0.044715)), 0.7978846)
    yield case(Op("Mul", Op("Mul", x, 0.5), Op("Add", Op("Tanh", inner), 1.0)), name="chain GELU by tanh")
    yield case(Op("Mul", x, Op("Sigmoid", x)), Op("MUL", x, Op("LOGISTIC", x)), name="chain SiLU")
    yield case(Op("Mul", x, Op("Tanh", Op("Softplus", x))), name="chain Mish")
    squared_sine = Op("Pow", Op("Sin", Op("Mul", alpha, x)), 2.0)
    yield case(Op("Add", x, Op("Mul", Op("Reciprocal", alpha), squared_sine)), name="chain snake")
    yield case(
        Op("Mul", Op("Tanh", x), Op("Sigmoid", y)), Op("MUL", Op("TANH", x), Op("LOGISTIC", y)), name="chain gate"
    )
    power = Op("Add", Op("Mul", x, x), Op("Mul", y, y))
    yield case(Op("Log", Op("Max", Op("Sqrt", power), 1e-5)), name="chain log magnitude")
    yield case(cast(Op("Where", Op("Greater", x, y), x, 0.0), F16), name="chain compare, Where, Cast", tolerance=1e-3)
    yield case(Op("Mul", Op("Sub", 1.0, cast(indices(2, *shape), F32)), -1e4), name="chain attention mask")
    yield case(Op("Div", Op("Sub", cast(typed(U8, shape), F32), 127.5), 127.5), name="chain pixels")
    position = indices(10000, *shape)
    row, column = Op("Div", position, 80), Op("Mod", position, 80)
    yield case(Op("Add", Op("Mul", Op("Min", row, 63), 64), column), name="chain index arithmetic")
    inside = Op("And", Op("GreaterOrEqual", x, -1.0), Op("Not", Op("Greater", x, 1.0)))
    yield case(Op("Where", inside, y, x), name="chain range test")


def cases() -> Iterator[Case]:
    for kind in (unary, binary, choices, casts, quantization, on_quantized, chains):
        for shape in SIZES:
            yield from kind(shape)
    for first, last in zip(NCHW, NHWC, strict=True):
        yield from by_channel(first, last)
    one_hot = Op("Equal", indices(257, 1, 2048, 1, dtype=I32), np.arange(257, dtype=I32))
    yield case(cast(one_hot, F32), name="chain one-hot by Equal")
    yield from twins("Add:ADD", floats(1, 12, 256, 256), floats(1, 1, 1, 256), note="of a mask")
    yield from twins("Sub:SUB", floats(512, 1, 2), floats(1, 512, 2), note="of all pairs")
    yield from twins("Mul:MUL", floats(1, 384, 512, 3), weights(3), note="by colour")
    yield case(Op("DEQUANTIZE", typed(F16, TOKENS)).giving(F32))
