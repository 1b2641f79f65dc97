"""Photos into quantised inputs, and boxes out of quantised outputs."""

import numpy as np
import pytest
from PIL import Image

from halfpixel import load
from support import assert_matches, load_case, shared_path
from support.command_line import halfpixel, report
from support.tflite import TfliteModel

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 6, 8, 3))


def identity(folder, dtype, scale, zero_point):
    model = TfliteModel()
    x = model.quantize(model.input("x", PIXELS.shape, dtype), scale, zero_point)
    y = model.add("RESHAPE", [x, model.constant(PIXELS.shape)], dtype=dtype, name="y")
    return model.save(folder, [model.quantize(y, scale, zero_point)])


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(np.uint8(PIXELS[0])).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "flags", "expected"),
    [
        (np.uint8, 1 / 128, 128, [], PIXELS),
        (np.int8, 1 / 255, -128, [], PIXELS - 128),
        (np.int8, 2 / 255, -1, ["--bgr"], PIXELS[..., ::-1] - 128),
        (np.int8, 1, -128, [], PIXELS - 128),
        (np.int8, 3, 0, [], np.round(PIXELS / 3)),
        (np.int16, 1 / 64, 0, [], PIXELS * 64),
        (np.int8, 1 / 255, -128, ["--std", 255], PIXELS - 128),
        (np.uint8, 1 / 128, 100, ["--mean", 128, "--std", 64], np.clip(2 * (PIXELS - 128) + 100, 0, 255)),
    ],
)
def test_photo_fills_a_quantised_input(tmp_path, photo, dtype, scale, zero_point, flags, expected):
    halfpixel("run", identity(tmp_path, dtype, scale, zero_point), "-i", photo, "-o", tmp_path, *flags)
    assert_matches(np.load(tmp_path / "output_0.npy"), expected.astype(dtype))


def test_scale_and_zero_point_are_shown(tmp_path, photo):
    path = identity(tmp_path, np.int8, 0.25, -3)
    inspected, model = report("inspect", path), load(path)
    shown = inspected["inputs"] + inspected["outputs"] + report("run", path, "-i", photo)["outputs"]
    shown += [vars(value) for value in model.inputs + model.outputs]
    assert [(value["scale"], value["zero_point"]) for value in shown] == [(0.25, -3)] * 5
    assert halfpixel("inspect", path).stdout.count("scale 0.25, zero point -3") == 2


def test_recipe_reads_quantised_outputs(tmp_path, photo):
    model = TfliteModel()
    model.input("x", PIXELS.shape)
    boxes = model.quantize(model.constant(np.int8([[[-2, -1, 0, 1], [0, 0, 2, 2]]])), 0.25, -2)
    scores = model.quantize(model.constant(np.uint8([[[202], [100]]])), 1 / 256, 10)
    (tmp_path / "my.toml").write_text('task = "detect"\nlabels = ["cat"]\ndecoder.kind = "corners"')
    found = report("detect", model.save(tmp_path, [boxes, scores]), photo, "--recipe", tmp_path / "my.toml")
    assert found["detections"] == [{"box": [0, 1.5, 4, 4.5], "score": 0.75, "label": "cat"}]


@pytest.mark.parametrize(("recipe", "labels"), [("ssd", ["46", "66"]), ("ssd-coco", ["cup", "dining table"])])
def test_ssd_gives_its_owners_boxes(tmp_path, recipe, labels):
    case = load_case("corpus/ssd-mobilenet-v1-uint8-tflite")
    (pixels,) = case.inputs().values()
    Image.fromarray(pixels[0]).save(tmp_path / "input.png")
    boxes, _, scores, _ = case.outputs().values()
    found = report("detect", case.model, tmp_path / "input.png", "--recipe", recipe)["detections"]
    assert [one["label"] for one in found] == labels
    np.testing.assert_allclose([one["score"] for one in found], scores[0, :2], atol=1e-6)
    corners = 300 * boxes[0, :2][:, [1, 0, 3, 2]].clip(0, 1)
    np.testing.assert_allclose([one["box"] for one in found], corners, atol=0.011)


def test_int8_classifier_takes_a_photo_with_no_flags(tmp_path):
    case = load_case("corpus/vww-mobilenet-int8-tflite")
    halfpixel("run", case.model, "-i", shared_path("corpus/photos/grace_hopper.png"), "-o", tmp_path)
    nobody, person = np.load(tmp_path / "output_0.npy")[0]
    assert person > 64 > nobody
