"""Operators that move elements to places which their shapes decide, and resizing."""

from collections.abc import Iterator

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
    given,
    quantized,
    typed,
)

TRANSPOSES = (
    (F32, (1, 64, 64), [0, 2, 1]),
    (F32, (1, 384, 1536), [0, 2, 1]),
    (F32, (1, 384, 12, 64), [0, 2, 1, 3]),
    (F32, (1, 384, 12, 64), [0, 2, 3, 1]),
    (F32, (1, 384, 384, 3), [0, 3, 1, 2]),
    (F32, (1, 3, 384, 384), [0, 2, 3, 1]),
    (F32, (1, 2, 58, 56, 56), [0, 2, 1, 3, 4]),
    (F32, (1, 8, 7, 8, 7, 96), [0, 1, 3, 2, 4, 5]),
    (U8, (1, 640, 640, 3), [0, 3, 1, 2]),
    (I8, (1, 384, 1536), [0, 2, 1]),
    (I16, (1, 384, 1536), [0, 2, 1]),
    (I64, (512, 512), [1, 0]),
)


def sliced(x: Tensor, axis: int, start: int, end: int, step: int = 1) -> Case:
    starts, ends, steps = [0] * len(x.shape), list(x.shape), [1] * len(x.shape)
    starts[axis], ends[axis], steps[axis] = start, end, step
    twin = Op("STRIDED_SLICE", x, starts, ends, steps, beginMask=0)
    return case(Op("Slice", x, [start], [end], [axis], [step]), twin, note=f"{start}:{end}:{step} of axis {axis}")


def joined(axis: int, *parts: Tensor) -> Case:
    return case(Op("Concat", *parts, axis=axis), Op("CONCATENATION", *parts, axis=axis), note=f"{len(parts)} on {axis}")


def of_tokens(shape: Shape) -> Iterator[Case]:
    x, y, (_, rows, width) = floats(*shape), floats(*shape), shape
    yield case(Op("Reshape", x, [-1, 64]), Op("RESHAPE", x, [-1, 64]))
    yield from (sliced(x, 2, 0, width // 2), sliced(x, 2, 1, width, 2))
    yield case(Op("SLICE", x, [0, 0, 64], [1, rows, width // 2]))
    yield case(Op("Slice", x, [-1], [-width - 1], [2], [-1]), Op("REVERSE_V2", x, [2]), note="backwards")
    yield from (joined(1, x, y), joined(2, x, y), joined(2, typed(I64, shape), typed(I64, shape)))
    halves = Op("Split", x, axis=2, num_outputs=2), Op("SPLIT", 2, x, numSplits=2)
    yield case(*(form.giving(F32, F32) for form in halves))
    sizes = [64, width - 64]
    unequal = Op("Split", x, sizes, axis=2), Op("SPLIT_V", x, sizes, 2, numSplits=2)
    yield case(*(form.giving(F32, F32) for form in unequal), note="unequally")
    yield case(Op("PACK", x, y, valuesCount=2, axis=3), note="into pairs")
    yield case(Op("UNPACK", floats(rows, width // 2, 2), num=2, axis=2).giving(F32, F32), note="pairs")
    yield case(Op("Tile", x, [1, 2, 1]), Op("TILE", x, [1, 2, 1]))
    row, column = floats(1, 1, width // 8), floats(1, rows * 8, 1)
    whole = [1, rows * 8, width // 8]
    yield case(Op("Expand", row, whole), Op("BROADCAST_TO", row, whole), note=f"to {rows * 8} rows")
    yield case(Op("Expand", column, whole), Op("BROADCAST_TO", column, whole), note="a column")
    yield case(Op("FILL", list(shape), floats()), note=f"{rows} rows")
    yield case(Op("Range", given(0), given(rows * width), 1), note=f"of {rows * width}")
    yield case(Op("RANGE", given(0, I32), given(rows * width, I32), 1), note=f"of {rows * width}")
    signal = floats(1, rows, width)
    yield case(
        Op("Pad", signal, [0, 0, 3, 0, 0, 3], mode="reflect"),
        Op("MIRROR_PAD", signal, [[0, 0], [0, 0], [3, 3]], mode=0),
        note="reflect",
    )


def of_maps(first: Shape, last: Shape) -> Iterator[Case]:
    x, nhwc, side = floats(*first), floats(*last), first[2]
    border = [[0, 0], [1, 1], [1, 1], [0, 0]]
    for mode in ("constant", "reflect", "edge"):
        yield case(Op("Pad", x, [0, 0, 1, 1] * 2, mode=mode), note=mode)
    yield from (case(Op("PAD", one, border)) for one in (nhwc, quantized(I8, last)))
    yield case(Op("PADV2", nhwc, border, -1.0))
    yield case(Op("MIRROR_PAD", nhwc, border, mode=1))
    yield case(Op("CenterCropPad", x, [side - 2, side + 2], axes=[2, 3]))
    yield from (joined(1, x, floats(*first)), joined(3, nhwc, floats(*last)), sliced(x, 3, 0, side, 2))
    yield case(Op("CONCATENATION", quantized(I8, last), quantized(I8, last), axis=3))
    parts = *coded(quantized(U8, first)), *coded(quantized(U8, first, 3))
    yield case(Op("com.microsoft.QLinearConcat", *coding(quantized(U8)), *parts, axis=1))
    yield from (case(Op("DepthToSpace", x, blocksize=2, mode=mode), note=mode) for mode in ("DCR", "CRD"))
    yield case(Op("SpaceToDepth", x, blocksize=2))
    yield from (case(Op(name, nhwc, blockSize=2)) for name in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"))
    yield case(Op("SPACE_TO_BATCH_ND", nhwc, [2, 2], [[0, 0], [0, 0]]))
    yield case(Op("BATCH_TO_SPACE_ND", floats(4, side // 2, side // 2, 64), [2, 2], [[0, 0], [0, 0]]))
    yield case(Op("Col2Im", floats(1, 8 * 9, side * side), [side, side], [3, 3], pads=[1] * 4))


def of_matrices(side: int) -> Iterator[Case]:
    x = floats(1, side, side)
    yield case(Op("Trilu", x))
    yield case(Op("Trilu", typed(I64, x.shape), upper=0))
    yield case(Op("com.microsoft.Trilu", x), note="of Microsoft")
    yield case(Op("MATRIX_DIAG", floats(1, side)))
    yield case(Op("MATRIX_SET_DIAG", x, floats(1, side)))


def resizes(side: int) -> Iterator[Case]:
    x, twice = floats(1, 64, side, side), [1.0, 1.0, 2.0, 2.0]
    for mode in ("nearest", "linear", "cubic"):
        yield case(Op("Resize", x, None, twice, mode=mode), note=f"{mode} x2")
    yield case(Op("Upsample", x, twice))
    photo = 1, 3, side * 10, side * 10
    smaller = [1, 3, side * 4, side * 4]
    yield case(Op("Resize", floats(*photo), None, None, smaller, mode="linear", antialias=1), note="antialiased")
    yield case(Op("Resize", typed(U8, photo), None, None, smaller, mode="linear"), note="linear", tolerance=1e-2)
    for mode in ("nearest", "linear"):
        yield case(Op("Resize", floats(1, 64, side * side), None, [1.0, 1.0, 2.0], mode=mode), note=f"{mode} x2")
    yield case(
        Op("Resize", floats(1, 4, 8, side, side), None, [1.0, 1.0, 2.0, 2.0, 2.0], mode="linear"), note="linear x2"
    )
    for nhwc in (floats(1, side, side, 64), *(quantized(dtype, (1, side, side, 64)) for dtype in (I8, I16))):
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
            yield case(Op(name, nhwc, [2 * side, 2 * side], halfPixelCenters=True), note="x2")


def cases() -> Iterator[Case]:
    for dtype, shape, order in TRANSPOSES:
        x = typed(dtype, shape)
        yield case(Op("Transpose", x, perm=order), Op("TRANSPOSE", x, order), note=f"to {order}")
    for shape in SIZES:
        yield from of_tokens(shape)
    for first, last in zip(NCHW, NHWC, strict=True):
        yield from of_maps(first, last)
    yield from (*of_matrices(64), *of_matrices(768), *resizes(8), *resizes(64))
    yield joined(2, *(floats(1, 65536, 1) for _ in range(4)))
    yield joined(2, typed(F16, (1, 8, 511, 64)), typed(F16, (1, 8, 1, 64)))
    yield sliced(floats(1, 8400, 84), 2, 0, 4)
