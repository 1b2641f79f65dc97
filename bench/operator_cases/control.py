"""Branches and loops, around bodies so light that the control flow itself shows."""

from collections.abc import Iterator

from operator_cases.notation import F32, I32, I64, SIZES, Body, Case, Op, Shape, Tensor, case, floats, given

TRIPS = 16


def branch(shape: Shape) -> Case:
    x, condition, inner = floats(*shape), given([True], bool), floats(*shape)
    onnx = Op("If", condition, then_branch=Body((), (Op("Relu", x),)), else_branch=Body((), (Op("Neg", x),)))
    then, otherwise = (Body((inner,), (Op(name, inner),)) for name in ("RELU", "NEG"))
    return case(onnx, Op("IF", condition, x, thenSubgraphIndex=then, elseSubgraphIndex=otherwise).giving(inner))


def loop(shape: Shape) -> Case:
    x, carried, goes_on, left = floats(*shape), floats(*shape), Tensor((), bool), Tensor((1,), I32)
    body = Body((Tensor((), I64), goes_on, carried), (Op("Identity", goes_on), Op("Mul", carried, 0.9)))
    condition = Body((left, carried), (Op("GREATER", left, [0]).giving(Tensor((1,), bool)),))
    step = Body((left, carried), (Op("SUB", left, [1]).giving(left), Op("MUL", carried, 0.9).giving(carried)))
    twin = Op("WHILE", given([TRIPS], I32), x, condSubgraphIndex=condition, bodySubgraphIndex=step)
    return case(Op("Loop", given(TRIPS), True, x, body=body), twin.giving(left, carried))


def scan(steps: int, width: int) -> Case:
    total, row = floats(width), floats(width)
    summed = Op("Add", total, row)
    body = Body((total, row), (summed, Op("Relu", summed)))
    return case(Op("Scan", floats(width), floats(steps, width), body=body, num_scan_inputs=1).giving(F32, F32))


def cases() -> Iterator[Case]:
    for shape in SIZES:
        yield from (branch(shape), loop(shape))
    yield from (scan(TRIPS, 256), scan(384, 1536))
