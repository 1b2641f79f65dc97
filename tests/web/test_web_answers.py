"""Key points, masks, maps, two models in a row and text, from JavaScript."""

import numpy as np
import pytest
from web_hosts import ScriptError
from web_models import DEMO_MODEL

from support import answers, load_case
from support.answers import CAT_BOX, COLORS, FACE_MESH, PICKED, RAMP, SIDE, portrait
from support.command_line import demo_file
from support.signs import save_detector, save_orientation, save_recognizer, sign

BLUE = np.full((SIDE, SIDE, 3), (0, 0, 255), np.uint8)
LINES = [("abcabca", 40, 30), ("bbac", 20, 104)]
CASCADE = """
    const cascade = await halfpixel.Cascade.create(...models, { threads });
    const findings = await cascade.run(await helpers.readPixels(pixels));
    cascade.close();
    return findings;
"""
READ = """
    const reader = await halfpixel.Reader.create(detector, recognizer, { minSide: 32, ...options });
    return reader.read(await helpers.readPixels(pixels));
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return answers.save_answering_models(tmp_path_factory.mktemp("answers"))


@pytest.fixture
def detect(node, models):
    script = """
        const detector = await halfpixel.Detector.create(path, recipe, { threads: 1 });
        const [found, ...others] = await detector.detect(await helpers.readPixels(pixels));
        if (found.mask) found.mask.pixels = [...found.mask.pixels];
        return [found, ...others];
    """
    return lambda recipe: node.run(script, path=models[recipe], recipe=recipe, pixels=BLUE)


@pytest.fixture
def read(node, tmp_path):
    paths = {"detector": save_detector(tmp_path), "recognizer": save_recognizer(tmp_path)}
    return lambda page, **options: node.run(READ, pixels=np.asarray(page), options=options, **paths)


def test_a_pose_has_its_points_and_skeleton(detect):
    (person,) = detect("movenet")
    np.testing.assert_allclose([[p["x"], p["y"], p["score"]] for p in person["keypoints"]], answers.POSE, atol=1e-3)
    assert len(person["skeleton"]) == 19  # As many as COCO's.
    assert [5, 11] in person["skeleton"]


def test_a_rotated_box_has_its_corners(detect):
    (ship,) = detect("yolo26-obb")
    np.testing.assert_allclose(ship["corners"], answers.SHIP_CORNERS, atol=1e-3)


def test_an_object_has_its_mask(detect):
    (cat,) = detect("yolo26-seg")
    left, top, width, height, pixels = (cat["mask"][key] for key in ("left", "top", "width", "height", "pixels"))
    whole, expected = np.zeros((2, SIDE, SIDE))
    whole[top : top + height, left : left + width] = np.reshape(pixels, (height, width))
    expected[30:70, 20:64] = 1
    np.testing.assert_array_equal(whole, expected)


def test_detr_gives_a_plain_box(detect):
    assert detect("detr") == [{"box": pytest.approx(CAT_BOX), "score": pytest.approx(1), "label": "cat"}]


@pytest.mark.parametrize(("recipe", "kind", "depth"), [("modnet", "alpha", []), ("midas", "depth", 5 + 20 * RAMP)])
def test_maps_and_the_memory_of_a_spent_one(node, models, recipe, kind, depth):
    script = """
        const segmenter = await halfpixel.Segmenter.create(path, recipe, { threads: 1 });
        const image = await helpers.readPixels(pixels);
        const small = await segmenter.segment({ ...image, height: 2 });
        const spent = await segmenter.segment(image, small);
        spent.mask.fill(7);
        const { mask, depth = [], ...rest } = await segmenter.segment(image, spent);
        const again = await segmenter.segment(image, spent);
        return [rest, [...mask], [...depth], [spent.mask.length, again.mask.length]];
    """
    rest, mask, found, lengths = node.run(script, path=models[recipe], recipe=recipe, pixels=BLUE)
    assert rest == {"kind": kind, "width": SIDE, "height": SIDE, "areas": []}
    np.testing.assert_allclose(mask, 255 * RAMP.ravel(), atol=0.52)
    np.testing.assert_allclose(found, np.ravel(depth), atol=1e-3)
    assert lengths == [0, SIDE * SIDE]


def picked_points(finding):
    (face,) = finding["detections"]
    return [face["keypoints"][index][axis] for index in PICKED for axis in "xy"]


@pytest.mark.parametrize("threads", [1, 3])
def test_landmarks_follow_blazeface(host, threads):
    models = [DEMO_MODEL, "blazeface", demo_file("face_landmark.tflite"), "face-landmarks"]
    (finding,) = host.run(CASCADE, models=models, threads=threads, pixels=np.asarray(portrait(35)))
    assert picked_points(finding) == pytest.approx(FACE_MESH[35], abs=1.5)


def test_the_two_models_may_differ_in_format(node):
    """The box is OpenCV 5.1's FaceDetectorYN's. The points are LiteRT's, on Pillow's crop of it by MediaPipe's rule."""
    box = [98.69, 59.72, 198.74, 174.2]
    points = [156.3, 131.5, 115.0, 122.3, 170.6, 90.3, 145.5, 149.4, 183.0, 128.8, 182.4, 171.2, 123.3, 78.3]
    yunet = load_case("corpus/yunet-n-dynamic-onnx").model
    models = [yunet, "yunet", demo_file("face_landmark.tflite"), "face-landmarks"]
    (finding,) = node.run(CASCADE, models=models, threads=1, pixels=np.asarray(portrait(35)))
    assert finding["detection"]["box"] == pytest.approx(box, abs=0.02)
    assert picked_points(finding) == pytest.approx(points, abs=0.2)


def test_a_classifier_follows_a_detector(node, models):
    both = [models["detr"], "detr", {"source": models["colors"]}, {"toml": COLORS, "maxResults": 1}]
    (finding,) = node.run(CASCADE, models=both, threads=1, pixels=BLUE)
    assert finding["detection"]["label"] == "cat"
    assert finding["crop"] == [[20, 30], [100, 30], [100, 70], [20, 70]]
    assert (finding["detections"], finding["classes"]) == (
        [],
        [{"index": 2, "score": pytest.approx(1), "label": "blue"}],
    )


def test_what_cannot_be_a_cascade_is_refused(node, models):
    with pytest.raises(ScriptError, match=r"InvalidError: the second model: .*to segment"):
        node.run(CASCADE, models=[models["detr"], "detr", models["midas"], "midas"], threads=1, pixels=BLUE)
    with pytest.raises(ScriptError, match=r"TypeError: .*give its file"):
        node.run('await halfpixel.Cascade.create(await halfpixel.load(path), "detr", path)', path=models["detr"])


def test_text_is_read_in_its_own_order_whichever_way_up(read):
    lines = read(sign(LINES))
    assert [(line["text"], line["score"]) for line in lines] == [
        (text, pytest.approx(1, abs=0.01)) for text, _, _ in LINES
    ]
    # Each side moves out by 1.6 times the area over the perimeter.
    np.testing.assert_allclose(lines[0]["corners"], [(25, 15), (265, 15), (265, 65), (25, 65)], atol=3)
    assert [line["text"] for line in read(sign(LINES).rotate(180))] == ["abcabca", "bbac"]


def test_a_readers_options_reach_the_engine(read, tmp_path):
    options = {"characters": [*"é語🙂?!"], "orientation": save_orientation(tmp_path, 1), "threads": 2}
    assert read(sign(LINES), **options)[1]["text"] == "語語é🙂"
    doubtful = sign([])
    doubtful.paste("black", (40, 40, 200, 60))
    assert [len(read(doubtful, minScore=score)) for score in (0, 0.4, 0.6)] == [1, 1, 0]
    with pytest.raises(ScriptError, match=r"InvalidError: minScore must be from 0 to 1"):
        read(doubtful, minScore=2)
    with pytest.raises(ScriptError, match=r"InvalidError: minSide and maxSide must be from 32 "):
        read(doubtful, maxSide=1)
