"""What is particular to an int8 LSTM as firmware: its state in place, its input's product, and its sigmoids."""

import shutil

import numpy as np
import pytest
import test_tflite_recurrent as recurrent
from test_tflite_firmware import CORTEX, PLACES, check_stream

import halfpixel
from support import ROOT, assert_outputs_match
from support.firmware import ARM_TOOLS, boot_stream, command, export, require_tools, run_anywhere, stream_on_host
from support.tflite import ABSENT, options

CODING = (1 / 128, 0)


def plain_lstm(m, x, depth, cells, steps):
    """As Keras's is converted. It gives y, h and c."""
    weights = [m.weights(cells, inputs) for inputs in (depth, cells) for _ in range(4)]
    biases = [m.bias(cells) for _ in range(4)]
    h, c = m.state((1, cells), *CODING), m.state((1, cells), 2.0**-12, 0, np.int16)
    y = m.values((1, steps, cells), *CODING)
    settings = m.settings("UnidirectionalSequenceLSTM", fusedActivationFunction=recurrent.Function.TANH, cellClip=10.0)
    operands = [x, *weights, *[ABSENT] * 3, *biases, ABSENT, ABSENT, h, c, *[ABSENT] * 4]
    m.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [y], settings)
    m.graph.operators[-1].intermediates = [
        *(m.values([0], 2e-4, 0, np.int16) for _ in range(4)),
        m.values([0], *CODING),
    ]
    return y, h, c


def assert_equals_litert(answers, path, frames):
    for actual, expected in zip(answers, recurrent.litert_stream(path, frames), strict=True):
        assert_outputs_match(actual, expected, 0)


# The arena and the instructions of TFLite Micro with CMSIS-NN.
@pytest.mark.parametrize(("processor", "rival"), [("cortex-m4", (3_524, 235_200)), ("cortex-m55", (3_524, 82_688))])
def test_it_is_exact_small_and_quick(tmp_path, processor, rival):
    m = recurrent.Layer("int8", 1)
    path, frames = m.save(tmp_path, plain_lstm(m, m.x(1, 5, 109), 109, 29, 5)[:1]), [m.feed() for _ in range(4)]
    run = boot_stream(path, processor, tmp_path, frames)
    assert_equals_litert(run.answers, path, frames)
    assert run.arena_bytes <= rival[0] / 3
    assert run.instructions <= rival[1] / 1.3


def test_the_state_takes_the_steps_that_no_output_needs(tmp_path):
    m = recurrent.Layer("int8", 0)
    y, _, _ = plain_lstm(m, m.x(1, 40, 2), 2, 30, 40)
    image, first = m.values((1, 40, 1, 30), *CODING), m.values((1, 1, 1, 30), *CODING)
    m.operator("RESHAPE", [y, m.constant([1, 40, 1, 30])], [image])
    m.operator("MAX_POOL_2D", [image], [first], options("Pool2D", filterHeight=1, filterWidth=1, strideH=40, strideW=1))
    path = m.save(tmp_path, [first])
    assert export(path, tmp_path)["least_arena_bytes"] < 40 * 30, "the steps must never be whole"
    check_stream(path, [m.feed() for _ in range(3)], "host", tmp_path)


@pytest.mark.parametrize("place", PLACES)
def test_a_constant_input_and_a_state_that_is_not_kept(tmp_path, place):
    """LiteRT takes only variables as a state, so the desktop, which is held to it, gives the answer."""
    m = recurrent.Layer("int8", 0)
    from_constant, _, _ = plain_lstm(m, m.integers(np.int8, 127, 0.02, 1, 3, 7), 7, 37, 3)
    y, h, c = plain_lstm(m, m.x(1, 3, 7), 7, 37, 3)
    for index in (h, c):
        m.graph.tensors[index].isVariable = False
        m.graph.inputs.append(index)
    path = m.save(tmp_path, [from_constant, y])
    desktop, frames = halfpixel.load(path, backend="reference"), [m.feed() for _ in range(3)]
    for frame in frames:
        frame[m.graph.tensors[c].name] = m.rng.integers(-9000, 9000, (1, 37), np.int16)
    for frame, actual in zip(frames, run_anywhere(path, place, tmp_path, frames), strict=True):
        assert_outputs_match(actual, desktop.run(frame), 0)


@pytest.mark.parametrize("processor", CORTEX)
def test_sigmoid_and_tanh_of_every_value(tmp_path, monkeypatch, processor):
    """An error in their last bit seldom reaches an int8 output."""
    require_tools(ARM_TOOLS)
    m = recurrent.Layer("int8", 0)
    path = m.save(tmp_path, plain_lstm(m, m.x(1, 1, 4), 4, 8, 1)[:1])
    export(path, tmp_path, target=processor)
    source = tmp_path / "model.c"
    (tmp_path / "exported.c").write_text(source.read_text().replace("void model_run", "void exported_run"))
    shutil.copy(ROOT / "tests/micro/every_sigmoid.c", source)
    monkeypatch.setenv("HALFPIXEL", "true")
    command(ROOT / "examples/firmware/boot", path, processor, tmp_path)
    assert (tmp_path / "output.bin").read_bytes() == bytes([1] * 8)


@pytest.mark.slow
@pytest.mark.parametrize("cflags", ["-O0", "-Og", "-Os", "-O3 -std=gnu11", "-O2 -mno-unaligned-access"])
@pytest.mark.parametrize("processor", CORTEX)
def test_other_compiler_settings(tmp_path, processor, cflags):
    m = recurrent.Layer("int8", cflags.encode()[2])
    path = m.save(tmp_path, [y for build in [recurrent.lstm, recurrent.svdf] * 3 for y in build(m)])
    frames = [m.feed() for _ in range(4)]
    answers = boot_stream(path, processor, tmp_path, frames, cflags=cflags).answers
    assert_equals_litert(answers, path, frames)


@pytest.mark.parametrize("target", CORTEX)
def test_a_cortexs_source_is_right_as_plain_c(tmp_path, target):
    """One has its weights in pairs, and the other no table of sigmoids."""
    m = recurrent.Layer("int8", 0)
    path, frames = m.save(tmp_path, plain_lstm(m, m.x(1, 3, 21), 21, 37, 3)[:1]), [m.feed() for _ in range(4)]
    answers = stream_on_host(tmp_path, export(path, tmp_path, target=target), frames)
    assert_equals_litert(answers, path, frames)
