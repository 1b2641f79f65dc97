"""Recipe, Detector, Classifier and Segmenter."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import halfpixel
from support import ROOT
from support.command_line import demo_file, report, save_model, value

BLAZEFACE = ROOT / "src/vision/recipes/blazeface.toml"


@pytest.fixture(scope="module")
def path():
    return demo_file("face_detection_short_range.tflite")


@pytest.fixture(scope="module")
def photo():
    return np.asarray(Image.open(demo_file("astronaut.png")).convert("RGB"))


@pytest.fixture(scope="module")
def face(path):
    (found,) = report("detect", path, demo_file("astronaut.png"), "--recipe", "blazeface")["detections"]
    return found


@pytest.fixture(scope="module")
def detector(path):
    return halfpixel.Detector(path, "blazeface", threads=2)


def assert_finds(detections, face, pixels=0.01):
    (found,) = detections
    assert (found.label, found.box) == ("face", pytest.approx(face["box"], abs=pixels))
    assert found.score == pytest.approx(face["score"], abs=pixels / 50)


@pytest.mark.parametrize("recipe", ["blazeface", BLAZEFACE, str(BLAZEFACE), halfpixel.Recipe.builtin("blazeface")])
@pytest.mark.parametrize("model", [str, halfpixel.load])
def test_finds_the_command_lines_face(path, model, recipe, photo, face):
    assert_finds(halfpixel.Detector(model(path), recipe).detect(photo), face)


def test_bgr_and_a_turned_photo(detector, photo, face, tmp_path):
    assert_finds(detector.detect(photo[..., ::-1].copy(), format="bgr"), face)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    assert_finds(detector.detect(Image.open(tmp_path / "turned.jpg")), face, pixels=1)


@pytest.mark.parametrize(
    ("recipe", "cause"), [("blazefac", "built-in.*blazeface"), ("absent.toml", r"absent\.toml.*cannot be read")]
)
def test_wrong_recipe(path, recipe, cause):
    with pytest.raises(halfpixel.InvalidError, match=cause):
        halfpixel.Detector(path, recipe)


def test_threads_share_one_detector(detector, photo):
    crops = [photo[:, left:] for left in range(0, 80, 10)]
    expected = [detector.detect(crop) for crop in crops]
    assert len({found.box for (found,) in expected}) == len(crops)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(detector.detect, crops * 5)) == expected * 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_works_in_a_forked_process(detector, photo, face):
    def check():
        assert_finds(detector.detect(photo), face)

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_nv21_frame(detector, photo, face):
    luma, u, v = Image.fromarray(photo).convert("YCbCr").split()
    frame = np.vstack([luma, np.dstack([v.reduce(2), u.reduce(2)]).reshape(256, 512)])
    assert_finds(detector.detect(frame, format="nv21", colors="bt601-full"), face, pixels=1)


def test_a_detector_goes_to_a_new_process_without_its_files(path, photo, face, tmp_path):
    detector = halfpixel.Detector(shutil.copy(path, tmp_path), shutil.copy(BLAZEFACE, tmp_path))
    shutil.rmtree(tmp_path)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_finds(pool.submit(detector.detect, photo).result(60), face)


def test_options_are_the_models_unless_given_and_are_pickled(path):
    model = halfpixel.load(path, threads=3, precision="relaxed")
    restored = pickle.loads(pickle.dumps(halfpixel.Detector(model, "blazeface", threads=1)))
    expected = {
        "backend": ["cpu"],
        "threads": 1,
        "precision": "relaxed",
        "cache": None,
        "seed": None,
        "keep_float32": [],
    }
    assert restored.__getstate__()["options"] == expected


def colour_model(folder, task):
    """Scores each pixel, or the whole image, as red, green or blue. Its recipe's labels are in a file."""
    node = helper.make_node("GlobalAveragePool" if task == "classify" else "Identity", ["x"], ["y"])
    output = value("y", [1, 3, 1, 1] if task == "classify" else [1, 3, 8, 8])
    (folder / "labels.txt").write_text("red\ngreen\nbleu é\n")
    (folder / "recipe.toml").write_text(f'task = "{task}"\nlabel_file = "labels.txt"\n[input]\nstd = 255\n')
    return save_model(folder / "model.onnx", [node], [value("x", [1, 3, 8, 8])], [output]), folder / "recipe.toml"


def test_classifier(tmp_path):
    classifier = halfpixel.Classifier(*colour_model(tmp_path, "classify"))
    shutil.rmtree(tmp_path)
    for each in (classifier, pickle.loads(pickle.dumps(classifier))):
        classes = each.classify(Image.new("RGB", (30, 20), (51, 0, 204)))
        assert [(found.index, found.label) for found in classes] == [(2, "bleu é"), (0, "red"), (1, "green")]
        assert [found.score for found in classes] == pytest.approx([0.8, 0.2, 0], abs=1e-5)


def test_segmenter(tmp_path):
    segmenter = halfpixel.Segmenter(*colour_model(tmp_path, "segment"))
    shutil.rmtree(tmp_path)
    mask = np.tile(np.repeat(np.uint8([1, 2]), [4, 12]), (24, 1))
    for each in (segmenter, pickle.loads(pickle.dumps(segmenter))):
        found = each.segment(np.eye(3, dtype=np.uint8)[mask] * 255)
        each.segment(np.zeros((24, 16), np.uint8))
        np.testing.assert_array_equal(found.mask, mask, strict=True)
        assert found.areas == [halfpixel.Area(2, 0.75, "bleu é"), halfpixel.Area(1, 0.25, "green")]


def test_recipe_from_text(tmp_path):
    model, file = colour_model(tmp_path, "segment")
    recipe = halfpixel.Recipe.parse(file.read_text(), folder=tmp_path)
    assert recipe.task == halfpixel.Recipe.parse(recipe.toml).task == "segment"
    with pytest.raises(halfpixel.InvalidError, match="segment"):
        halfpixel.Classifier(model, recipe)
    with pytest.raises(halfpixel.InvalidError, match=r"mine.*2.*colour"):
        halfpixel.Recipe.parse('task = "classify"\ncolour = 1', "mine")


def test_no_recipe_and_no_metadata(tmp_path):
    with pytest.raises(halfpixel.Error, match="recipe"):
        halfpixel.Classifier(colour_model(tmp_path, "classify")[0])
