"""The C API from C, and the examples in both languages."""

import subprocess

import pytest
from onnx import helper
from PIL import Image

from support import ROOT
from support.c_api import build, save_test_models
from support.command_line import demo_file, halfpixel, report, save_model, value


def output_of(*command, exits=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == exits, done.stderr
    return done.stderr if exits else done.stdout


@pytest.fixture(params=["c", "cpp"])
def example(request, tmp_path):
    return lambda name: build(ROOT / "examples" / request.param / f"{name}.{request.param}", tmp_path)


def test_the_c_api(tmp_path):
    program = build(ROOT / "tests/api/c_api_test.c", tmp_path)
    assert output_of(program, *save_test_models(tmp_path)) == halfpixel("--version").stdout


def test_run_example(example, tmp_path):
    two_outputs, *_ = save_test_models(tmp_path)
    program = example("run")
    assert output_of(program, two_outputs) == "plus: float32 [1, 2], first 1\nminus: float32 [1, 2], first -0\n"
    assert "nowhere: cannot be read" in output_of(program, "nowhere", exits=1)


def test_detect_example(tmp_path, example):
    model, photo = demo_file("face_detection_short_range.tflite"), demo_file("astronaut.png")
    pixels = Image.open(photo).convert("RGB")
    content = b"P6\n# A comment, as GIMP writes.\n%d %d\n255\n" % pixels.size + pixels.tobytes()
    (tmp_path / "photo.ppm").write_bytes(content)
    program = example("detect")
    label, score, *box = output_of(program, model, "blazeface", tmp_path / "photo.ppm").split()
    (face,) = report("detect", model, photo, "--recipe", "blazeface")["detections"]
    assert (label, float(score)) == ("face", pytest.approx(face["score"], abs=1e-3))
    assert list(map(float, box)) == pytest.approx(face["box"], abs=0.1)
    (tmp_path / "short.ppm").write_bytes(content[:-1])
    for bad in (photo, tmp_path / "short.ppm", tmp_path / "nowhere"):
        assert "cannot be read as an 8-bit binary PPM" in output_of(program, model, "blazeface", bad, exits=1)


def test_custom_operator_example(tmp_path, example):
    nodes = [helper.make_node("Threshold", ["x"], ["y"], domain="example", level=1.5)]
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", ["n"])], [value("y", ["n"])])
    assert output_of(example("custom_operator"), model).split() == ["0", "2", "3", "4"]


def test_build_graph_example(tmp_path):
    """Sobel's filter gives 4 on both sides of a step, and each output is the mean of two columns."""
    program = build(ROOT / "examples/cpp/build_graph.cpp", tmp_path)
    assert output_of(program) == "slopes: [1, -1, -1, 2]\nedges: 0 4 0\n"
