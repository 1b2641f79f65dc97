"""Firmware built by GCC and booted on QEMU."""

import numpy as np
import pytest
from micro_networks import (
    both_resizes,
    deep_dense,
    every_step,
    extreme_scales,
    heads,
    many_sums,
    random_network,
    spectrogram,
    vanishing_term,
)

import halfpixel
from support import assert_outputs_match
from support.cases import load_case
from support.firmware import boot, export
from support.pinned_litert import pinned_litert
from support.tflite import run_litert

PROCESSORS = ["cortex-m4", "cortex-m55"]
TYPES = [np.int8, np.uint8, np.float32]
MOST_STACK = 2048
# TFLite Micro with CMSIS-NN: its arena on the Cortex-M4, which is the smaller, and its instructions on each processor.
RIVAL = {
    "kws-dscnn-int8-tflite": (22_820, 7.69e6, 1.78e6),
    "vww-mobilenet-int8-tflite": (100_708, 24.10e6, 6.43e6),
    "resnet8-int8-tflite": (54_996, 29.86e6, 4.81e6),
    "person-detect-int8-tflite": (82_308, 22.92e6, 6.38e6),
}


@pytest.mark.parametrize("name", RIVAL)
def test_real_model_is_exact_small_and_quick(tmp_path, name):
    """QEMU counts instructions exactly, whatever else the machine is doing."""
    case, (arena, *instructions) = load_case(f"corpus/{name}"), RIVAL[name]
    desktop = halfpixel.load(case.model).run(case.inputs())
    for processor, rival in zip(PROCESSORS, instructions, strict=True):
        run = boot(case.model, processor, tmp_path, case.inputs(), "--ram", arena // 3)
        assert_outputs_match(run.outputs, desktop)
        assert_outputs_match(run.outputs, case.outputs() or desktop)
        assert run.arena_bytes <= arena // 3
        assert 0 < run.stack_bytes < MOST_STACK
        assert 0 < run.instructions <= rival / 1.3


def test_an_image_fed_by_rows_is_never_whole(tmp_path):
    case = load_case("corpus/vww-mobilenet-int8-tflite")
    [image] = case.inputs().values()
    run = boot(case.model, "cortex-m55", tmp_path, case.inputs(), "--input-by-rows", "--ram", 15_000)
    assert_outputs_match(run.outputs, case.outputs())
    assert run.arena_bytes < image.nbytes


@pytest.fixture(scope="module")
def litert():
    with pinned_litert() as worker:
        yield lambda path, inputs: worker.submit(run_litert, path, inputs).result()


@pytest.mark.parametrize("dtype", TYPES)
def test_both_resizes_match_litert(tmp_path, litert, dtype):
    """In GNU C, the compiler fuses multiplications with additions unless it is stopped."""
    net = both_resizes(dtype)
    path = net.save(tmp_path)
    expected = litert(path, net.inputs)
    for processor in PROCESSORS:
        assert_outputs_match(boot(path, processor, tmp_path, net.inputs, cflags="-O2 -std=gnu11").outputs, expected)


@pytest.mark.parametrize(
    "make", [extreme_scales, vanishing_term, deep_dense, lambda: many_sums(np.int8), lambda: many_sums(np.uint8)]
)
def test_rounding_matches_litert(tmp_path, litert, make):
    net = make()
    path = net.save(tmp_path)
    for processor in PROCESSORS:
        assert_outputs_match(boot(path, processor, tmp_path, net.inputs).outputs, litert(path, net.inputs))


def check(net, processor, folder, cflags="-O2"):
    path = net.save(folder)
    run = boot(path, processor, folder, net.inputs, cflags=cflags)
    assert_outputs_match(run.outputs, halfpixel.load(path, backend="reference").run(net.inputs), 1e-4)
    assert run.stack_bytes < MOST_STACK


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_kernel(tmp_path, processor, dtype):
    check(every_step(1, dtype), processor, tmp_path)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_risc_v_without_floats_or_a_library(tmp_path, dtype):
    check(every_step(3, dtype), "rv32imac", tmp_path)


@pytest.mark.parametrize(
    ("dtype", "processor"), [(np.int8, "cortex-m4"), (np.int8, "cortex-m55"), (np.uint8, "cortex-m55")]
)
def test_heads_take_their_image_a_row_at_a_time(tmp_path, litert, dtype, processor):
    net = heads(dtype)
    path = net.save(tmp_path)
    run = boot(path, processor, tmp_path, net.inputs, "--ram", 4000)
    assert_outputs_match(run.outputs, litert(path, net.inputs))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_leaner_convolution_is_taken_only_if_the_ram_demands_it(tmp_path, litert, dtype):
    net = spectrogram(dtype)
    path = net.save(tmp_path)
    least = export(path, tmp_path, target="cortex-m4")["least_arena_bytes"]
    usual, lean = (boot(path, "cortex-m4", tmp_path, net.inputs, *flags) for flags in ([], ["--ram", least]))
    assert_outputs_match(lean.outputs, litert(path, net.inputs))
    assert lean.arena_bytes == least <= usual.arena_bytes - 4 * 81
    assert usual.instructions < lean.instructions


def test_cortex_m7(tmp_path):
    check(random_network(0, np.int8), "cortex-m7", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("cflags", ["-O0", "-Og", "-Os", "-O3 -std=gnu11", "-O2 -ffreestanding -mno-unaligned-access"])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("processor", [*PROCESSORS, "rv32imac"])
def test_other_compiler_settings(tmp_path, processor, dtype, cflags):
    if processor not in PROCESSORS:
        cflags = cflags.replace("-mno-unaligned-access", "-mstrict-align")
    check(every_step(2, dtype), processor, tmp_path, cflags)
