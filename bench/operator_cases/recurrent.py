"""Recurrent layers, for one step and for sequences, and Fourier transforms."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from operator_cases.notation import F32, I8, I16, I32, Case, Op, Tensor, case, floats, int8_weights, quantized, weights

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Steps, batch, inputs, cells and directions: streams, a sentence, lines of text, and a denoiser's bands.
SEQUENCES = ((1, 1, 128, 128, 1), (1, 1, 512, 512, 1), (100, 1, 256, 256, 1), (80, 6, 288, 48, 2), (64, 1, 512, 256, 2))
BANDS = (32, 64, 32, 32, 1)
RELU, TANH = 1, 4


def onnx_layer(name: str, steps: int, batch: int, depth: int, cells: int, ways: int, **more: int) -> Case:
    rows = GATES[name] * cells
    w, r = weights(ways, rows, depth, depth=depth), weights(ways, rows, cells, depth=4 * cells)
    states = [Tensor((ways, batch, cells), F32, -1, 1) for _ in range(2 if name == "LSTM" else 1)]
    direction = "bidirectional" if ways == 2 else "forward"
    operands = floats(steps, batch, depth), w, r, weights(ways, 2 * rows), None, *states
    op = Op(name, *operands, hidden_size=cells, direction=direction, **more).giving(F32, *states)
    return case(op, note=" ".join([f"{direction} of {cells}", *more]))


def dynamic_lstm(steps: int, batch: int, depth: int, cells: int, ways: int) -> Case:
    w, r = int8_weights(ways, depth, 4 * cells, depth=depth), int8_weights(ways, cells, 4 * cells, depth=4 * cells)
    codings = [part for one in (w, r) for part in (np.full(ways, one.scale, F32), np.zeros(ways, I8))]
    operands = floats(steps, batch, depth), w, r, weights(ways, 8 * cells), *[None] * 4, *codings
    direction = "bidirectional" if ways == 2 else "forward"
    op = Op("com.microsoft.DynamicQuantizeLSTM", *operands, hidden_size=cells, direction=direction)
    return case(op, note=f"{direction} of {cells}")


def state(*shape: int, like: Tensor | None = None) -> Tensor:
    return replace(like or floats(), shape=shape, is_state=True)


def matrix(kind: str, rows: int, depth: int) -> Tensor:
    return weights(rows, depth) if kind == "float32" else int8_weights(rows, depth, axis=None)


def lstm_weights(kind: str, depth: int, cells: int, projection: int = 0) -> list[Tensor | None]:
    """The gates' weights, no peepholes, their biases, and the projection."""
    gates = [matrix(kind, cells, width) for width in (depth, projection or cells) for _ in range(4)]
    bias = Tensor((cells,), I32, -99, 99, is_constant=True, scale=1e-5) if kind == "int8" else weights(cells)
    biases = [replace(bias) for _ in range(4)]
    return [*gates, None, None, None, *biases, matrix(kind, projection, cells) if projection else None, None]


def tflite_lstms(steps: int, cells: int) -> Iterator[Case]:
    name, x = "UNIDIRECTIONAL_SEQUENCE_LSTM", floats(1, steps, cells)
    for kind, projection in (("float32", 0), ("dynamic-range", 0), ("float32", cells // 2)):
        operands = *lstm_weights(kind, cells, cells, projection), state(1, projection or cells), state(1, cells)
        op = Op(name, x, *operands, *[None] * 4, fusedActivationFunction=TANH)
        yield case(op, note="projected" if projection else kind.removeprefix("float32"))
    hidden, cell = quantized(I8, reach=1), Tensor((), I16, scale=2**-11)
    operands = *lstm_weights("int8", cells, cells), state(1, cells, like=hidden), state(1, cells, like=cell)
    intermediates = [*(Tensor((0,), I16, scale=2**-12) for _ in range(4)), hidden]
    op = Op(
        name, quantized(I8, x.shape), *operands, *[None] * 4, fusedActivationFunction=TANH, intermediates=intermediates
    )
    yield case(op.giving(hidden))


def plain_operands(kind: str, cells: int) -> list[Tensor]:
    return [matrix(kind, cells, cells), matrix(kind, cells, cells), weights(cells), state(1, cells)]


def other_tflite_layers(steps: int, cells: int) -> Iterator[Case]:
    x = floats(1, steps, cells)
    for kind in ("float32", "dynamic-range"):
        op = Op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *plain_operands(kind, cells), fusedActivationFunction=TANH)
        yield case(op, note=kind.removeprefix("float32"))
    ways = *lstm_weights("float32", cells, cells), *lstm_weights("float32", cells, cells)
    states = [state(1, cells) for _ in range(4)]
    settings = {"fusedActivationFunction": TANH, "mergeOutputs": True, "timeMajor": False}
    yield case(Op("BIDIRECTIONAL_SEQUENCE_LSTM", x, *ways, *states, *[None] * 9, **settings))
    ways = tuple(part for _ in range(2) for part in plain_operands("float32", cells))
    yield case(Op("BIDIRECTIONAL_SEQUENCE_RNN", x, *ways, *[None] * 3, **settings))


def tflite_steps(cells: int) -> Iterator[Case]:
    x, memory = floats(1, cells), 8
    operands = *lstm_weights("float32", cells, cells), state(1, cells), state(1, cells)
    yield case(Op("tflite.LSTM", x, *operands, *[None] * 4, fusedActivationFunction=TANH), note="of TFLite")
    yield case(Op("tflite.RNN", x, *plain_operands("float32", cells), fusedActivationFunction=TANH), note="of TFLite")
    settings = {"rank": 1, "fusedActivationFunction": RELU}
    for kind in ("float32", "dynamic-range"):
        operands = matrix(kind, cells, cells), matrix(kind, cells, memory), weights(cells), state(1, memory * cells)
        yield case(Op("SVDF", x, *operands, **settings), note=kind.removeprefix("float32"))
    time = Tensor((cells, memory), I16, -9999, 9999, is_constant=True, scale=3e-5)
    bias = Tensor((cells,), I32, -99, 99, is_constant=True, scale=3e-8)
    operands = matrix("int8", cells, cells), time, bias, state(1, memory * cells, like=Tensor((), I16, scale=1e-3))
    yield case(Op("SVDF", quantized(I8, x.shape), *operands, **settings).giving(quantized(I8)))


def transforms() -> Iterator[Case]:
    for frames, length in ((1, 512), (500, 512), (500, 400)):
        signal = floats(frames, length, 1)
        yield case(Op("DFT", signal, onesided=1), note="real")
        yield case(Op("DFT", floats(frames, length, 2), inverse=1), note="inverse", tolerance=1e-3)
    for samples, length, hop in ((1024, 512, 256), (160000, 512, 128), (48000, 400, 160), (24000, 20, 5)):
        window = np.hanning(length).astype(F32)
        yield case(Op("STFT", floats(1, samples, 1), hop, window, length), note=f"{length} every {hop}")
    for shape in ((1, 1, 512), (500, 1, 512), (16, 128, 128)):
        spectrum = Op("RFFT2D", floats(*shape), list(shape[1:])).giving(np.complex64)
        yield case(Op("COMPLEX_ABS", spectrum).giving(F32), name="RFFT2D", note="magnitudes")
    yield case(
        Op("ADD", Op("REAL", spectrum).giving(F32), Op("IMAG", spectrum).giving(F32)), name="RFFT2D", note="parts"
    )


def cases() -> Iterator[Case]:
    for sizes in (*SEQUENCES, BANDS):
        yield onnx_layer("LSTM", *sizes)
        yield onnx_layer("GRU", *sizes, linear_before_reset=1)
    for sizes in SEQUENCES[::2]:
        yield from (onnx_layer("GRU", *sizes), onnx_layer("RNN", *sizes), dynamic_lstm(*sizes))
    for steps, cells in ((1, 128), (100, 256)):
        yield from (*tflite_lstms(steps, cells), *other_tflite_layers(steps, cells), *tflite_steps(cells))
    yield from transforms()
