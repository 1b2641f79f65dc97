"""A photo takes the size, layout and type of a model's input, with the values of Pillow's bilinear filter."""

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from support import assert_matches
from support.command_line import as_the_model_sees, refusal, save_model, value

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)


def resized(height, width):
    planes = [Image.fromarray(np.float32(PIXELS[..., c])).resize((width, height), Image.BILINEAR) for c in range(3)]
    return np.dstack(planes)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.mark.parametrize(("height", "width"), [(37, 53), (37, 20), (9, 53), (5, 7), (100, 64), (80, 11), (1, 2)])
def test_any_size(tmp_path, photo, height, width):
    assert_matches(as_the_model_sees(tmp_path, photo, [1, height, width, 3])[0], resized(height, width))


def test_channels_first_normalised_and_blue_first(tmp_path, photo):
    seen = as_the_model_sees(tmp_path, photo, ["n", 3, 16, 24], "--mean", "104,117,123", "--std", "57, 58, 59", "--bgr")
    expected = (resized(16, 24)[..., ::-1] - np.float32([104, 117, 123])) / np.float32([57, 58, 59])
    assert_matches(seen, expected.transpose(2, 0, 1)[None])


def test_one_channel_is_luma(tmp_path, photo):
    assert_matches(as_the_model_sees(tmp_path, photo, [1, 37, 53])[0], np.asarray(Image.open(photo).convert("F")))


def test_integers_are_rounded_and_saturate(tmp_path, photo):
    seen = as_the_model_sees(tmp_path, photo, [37, 53, 3], "--mean", 20.25, dtype=np.int8)
    assert_matches(seen, np.int8(np.clip(np.round(PIXELS - 20.25), -128, 127)))


def test_open_dimensions_take_the_photos_or_those_of_shape(tmp_path, photo):
    assert as_the_model_sees(tmp_path, photo, ["n", 3, "h", "w"]).shape == (1, 3, 37, 53)
    assert as_the_model_sees(tmp_path, photo, ["n", "c", "h", "w"], "--shape", "1x3x6x9").shape == (1, 3, 6, 9)


@pytest.mark.parametrize(
    ("dims", "flags", "cause"),
    [
        ([1, 100], [], "3 axes"),
        ([1, 5, 8, 8], [], "1 or 3 channels"),
        ([4, 3, 8, 8], [], "batch of 1"),
        ([1, 3, 8, 8], ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"], "multiply both by 255"),
    ],
)
def test_what_cannot_be_meant(tmp_path, photo, dims, flags, cause):
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", dims)], [value("y", dims)])
    assert cause in refusal("run", model, "-i", photo, *flags)
