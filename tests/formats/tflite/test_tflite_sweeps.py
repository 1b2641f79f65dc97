"""The operators whose flags interact, swept against LiteRT."""

import struct
from itertools import product

import numpy as np
import pytest

import halfpixel
from support import assert_outputs_match
from support.tflite import TfliteModel, options, run_litert
from support.tflite_rows import Fed, Noise, Row

# Up to 32, float32 arithmetic and exact fractions pick different pixels for some thirty pairs of lengths.
LENGTHS = range(1, 33)
RESIZES = [
    *(("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", *flags) for flags in product((False, True), repeat=2)),
    *(("RESIZE_BILINEAR", "ResizeBilinear", *flags) for flags in [(False, False), (False, True), (True, False)]),
]


@pytest.mark.parametrize(("operator", "kind", "corners", "centers"), RESIZES)
def test_resize_between_every_pair_of_lengths(operator, kind, corners, centers, backend, tmp_path):
    model = TfliteModel()
    x = model.input("x", [1, 1, 1, 1])
    settings = options(kind, alignCorners=corners, halfPixelCenters=centers)
    path = model.save(tmp_path, [model.add(operator, [x, model.constant([n, 33 - n])], settings) for n in LENGTHS])
    loaded = halfpixel.load(path, backend=backend, threads=1)
    rng = np.random.default_rng(3)
    for length in LENGTHS:
        inputs = {"x": rng.standard_normal((1, length, 33 - length, 1), np.float32)}
        assert_outputs_match(loaded.run(inputs), run_litert(path, inputs))


def random_index(rng, rank):
    """A NumPy index for axes of at least 3 elements."""

    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-7, 8))

    def entry():
        is_single = rng.random() < 0.25
        return int(rng.integers(-3, 3)) if is_single else slice(bound(), bound(), int(rng.choice([1, 1, 2, -1, -3])))

    index = [entry() for _ in range(rng.integers(1, rank + 1))]
    for extra in (None, None, Ellipsis):
        if rng.random() < 0.3:
            index.insert(rng.integers(len(index) + 1), extra)
    return tuple(index)


def strided_slice(x, index, fed):
    def mask(holds):
        return sum(1 << position for position, entry in enumerate(index) if holds(entry))

    slices = [
        entry if isinstance(entry, slice) else slice(entry if isinstance(entry, int) else 2, 2, 1) for entry in index
    ]
    begins, ends = [entry.start or 0 for entry in slices], [entry.stop or 0 for entry in slices]
    settings = options(
        "StridedSlice",
        beginMask=mask(lambda entry: isinstance(entry, slice) and entry.start is None),
        endMask=mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
        ellipsisMask=mask(lambda entry: entry is Ellipsis),
        newAxisMask=mask(lambda entry: entry is None),
        shrinkAxisMask=mask(lambda entry: isinstance(entry, int)),
    )
    bounds = [Fed(begins), Fed(ends)] if fed else [begins, ends]
    return Row("STRIDED_SLICE", [x, *bounds, [entry.step for entry in slices]], settings)


@pytest.mark.parametrize("fed", [False, True], ids=["constant", "fed"])
def test_strided_slice_is_numpy_indexing(fed, backend, tmp_path):
    """TensorFlow defines the operator by NumPy's rules. LiteRT is asked too, where it can answer."""
    rng = np.random.default_rng(4)
    for _ in range(150):
        index = random_index(rng, 3)
        row = strided_slice(Noise((4, 5, 3), (3, 6, 4)), index, fed)
        path = row.save(tmp_path)
        model = halfpixel.load(path, backend=backend, threads=1)
        for inputs in (row.inputs(), row.inputs(resize=True)):
            outputs = model.run(inputs)
            np.testing.assert_array_equal(outputs["y0"], inputs["x0"][index], err_msg=str(index), strict=True)
            has_idle_ellipsis = Ellipsis in index and sum(isinstance(entry, int | slice) for entry in index) == 3
            if outputs["y0"].size > 0 and not has_idle_ellipsis:
                assert_outputs_match(outputs, run_litert(path, inputs))


@pytest.mark.parametrize(
    ("padding", "kernel", "strides", "size"),
    [
        ("same", (2, 2), (2, 2), (8, 6)),
        ("same", (3, 4), (2, 3), (8, 9)),
        ("same", (3, 4), (2, 3), (7, 7)),
        ("valid", (3, 2), (2, 1), (9, 4)),
        ("valid", (3, 3), (2, 3), (10, 11)),
    ],
)
def test_mediapipe_transposed_convolution(padding, kernel, strides, size, backend, tmp_path):
    rng = np.random.default_rng(5)
    model = TfliteModel()
    operands = [model.input("x", [1, 4, 3, 5])]
    operands += [model.constant(rng.standard_normal(shape, np.float32)) for shape in ((2, *kernel, 5), (2,))]
    settings = struct.pack("<3i", {"same": 1, "valid": 2}[padding], strides[1], strides[0])
    path = model.save(tmp_path, [model.add("Convolution2DTransposeBias", operands, settings, shape=[1, *size, 2])])
    inputs = {"x": rng.standard_normal((1, 4, 3, 5), np.float32)}
    assert_outputs_match(halfpixel.load(path, backend=backend).run(inputs), run_litert(path, inputs, optimised=True))
