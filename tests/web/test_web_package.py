"""The npm package as a whole: what it weighs, its types, and the demo's face."""

import subprocess

import numpy as np
import pytest
from PIL import Image
from serve import BUILD
from web_hosts import NODE, Browser, serving
from web_models import DEMO_MODEL, DEMO_PHOTO, MEDIAPIPE_BOX, MEDIAPIPE_KEYPOINTS, MEDIAPIPE_SCORE

FACE = {
    "box": pytest.approx(MEDIAPIPE_BOX, abs=0.02),
    "score": pytest.approx(MEDIAPIPE_SCORE, abs=1e-4),
    "label": "face",
    "keypoints": [pytest.approx({"x": x, "y": y, "score": MEDIAPIPE_SCORE}, abs=0.02) for x, y in MEDIAPIPE_KEYPOINTS],
    "skeleton": [],
}
DETECT = """
    const model = await halfpixel.load(path, { threads: 2 });
    const detector = await halfpixel.Detector.create(model, "blazeface");
    return [model.threads, await detector.detect(await helpers.readPixels(pixels))];
"""


@pytest.fixture
def portrait():
    return Image.open(DEMO_PHOTO).convert("RGB").reduce(4)


def test_it_finds_the_face(host, portrait):
    assert host.run(DETECT, path=DEMO_MODEL, pixels=np.asarray(portrait)) == [2, [FACE]]


def test_it_finds_the_face_where_the_page_allows_no_threads(project, driver, portrait):
    with serving({"/": project}, is_isolated=False) as server:
        browser = Browser(project, driver, server)
        assert browser.run("return typeof SharedArrayBuffer") == "undefined"
        assert browser.run(DETECT, path=DEMO_MODEL, pixels=np.asarray(portrait)) == [1, [FACE]]
    assert [file.name for file in server.served if file.suffix == ".wasm"] == ["tflite.wasm"]


def test_it_takes_whatever_the_browser_can_draw(browser, portrait, tmp_path):
    portrait.save(tmp_path / "small.png")
    script = """
        const detector = await halfpixel.Detector.create(path, "blazeface", { threads: 1 });
        const blob = await (await fetch(photo)).blob();
        const bitmap = await createImageBitmap(blob);
        const canvas = Object.assign(document.createElement("canvas"), { width: 128, height: 128 });
        canvas.getContext("2d").drawImage(bitmap, 0, 0);
        const image = Object.assign(new Image(), { src: photo });
        await image.decode();
        const frame = new VideoFrame(bitmap, { timestamp: 0 });
        const pixels = canvas.getContext("2d").getImageData(0, 0, 128, 128);
        const found = [blob, bitmap, canvas, image, frame, pixels].map((source) => detector.detect(source));
        frame.close();
        return [await Promise.all(found), await detector.detect(new Blob(["text"])).catch(helpers.describe)];
    """
    found, refusal = browser.run(script, path=DEMO_MODEL, photo=tmp_path / "small.png")
    assert found == [[FACE]] * 6
    assert refusal.startswith("InvalidError: the browser cannot read the image")


def test_it_takes_other_pixel_formats_and_strides(node, portrait):
    padded = np.pad(np.asarray(portrait)[..., ::-1], [(0, 0), (0, 5), (0, 0)])
    luma, blue, red = np.asarray(portrait.convert("YCbCr")).transpose(2, 0, 1)
    nv21 = np.concatenate([luma, np.stack([red, blue], -1)[::2, ::2].reshape(64, 128)])
    script = """
        const detector = await halfpixel.Detector.create(path, { name: "blazeface", labels: ["Gesicht ☺"] });
        const bgr = { ...(await helpers.readPixels(padded, "bgr")), width: 128, stride: 133 * 3 };
        const yuv = { ...(await helpers.readPixels(nv21, "nv21")), height: 128, colors: "bt601-full" };
        const short = await detector.detect({ ...yuv, data: yuv.data.subarray(1) }).catch(helpers.describe);
        return [await detector.detect(bgr), await detector.detect(yuv), short];
    """
    from_bgr, (from_yuv,), short = node.run(script, path=DEMO_MODEL, padded=padded, nv21=nv21)
    assert from_bgr == [FACE | {"label": "Gesicht ☺"}]
    assert from_yuv["box"] == pytest.approx(MEDIAPIPE_BOX, abs=1)
    assert short.startswith("InvalidError: a 128x128 image in nv21 needs 24576 bytes, got 24575")


@pytest.mark.parametrize("kind", ["", "-threads"])
@pytest.mark.parametrize("format_name", ["onnx", "tflite", "mnn", "paddle"])
def test_a_page_downloads_under_700_kb_with_brotli(node, format_name, kind):
    package = node.project / "node_modules/halfpixel"
    files = [*package.glob("*.js"), *(package / f"engines/{format_name}{kind}.{suffix}" for suffix in ("js", "wasm"))]
    script = """
        const { brotliCompressSync } = process.getBuiltinModule("zlib");
        return Promise.all(files.map(async (file) => brotliCompressSync(await helpers.readBytes(file)).length));
    """
    assert sum(node.run(script, files=files)) < 700_000


def test_its_types_hold(project):
    checker = BUILD / "emscripten/emscripten/node_modules/typescript/bin/tsc"
    options = ["--noEmit", "--strict", "--target", "es2022", "--module", "nodenext"]
    subprocess.run([NODE, checker, *options, "typed.ts"], cwd=project, check=True)
