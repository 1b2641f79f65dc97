"""The wheel of `make wheel`, in two Pythons. Only `make test-wheel` runs this, so its name is not a test's."""

import os
from pathlib import Path

import pytest
from onnx import helper

from support import ROOT
from support.command_line import save_model, value
from support.installed import FACE, demo, run

# The library and the module each have their own C++ runtime, and these exceptions pass between the two.
CROSSINGS = """
import sys, halfpixel, numpy
try:
    halfpixel.load(b"no model")
except halfpixel.InvalidError:
    print("from the library")
divide = halfpixel.CustomOperator("test::Divide", lambda inputs, _: inputs[0], lambda inputs, _: 1 / 0)
try:
    halfpixel.load(sys.argv[1], custom_operators=[divide]).run({"x": numpy.zeros(1, "float32")})
except Exception as error:
    print(error)
"""


@pytest.fixture(scope="module")
def wheel():
    (path,) = Path(os.environ["WHEELS"]).glob("halfpixel-*-cp312-abi3-manylinux_2_28_*.whl")
    return path


@pytest.fixture(scope="module", params=["3.12", "3.14"])
def python(request, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("python") / "environment"
    packages = ["--channel", "conda-forge", f"python={request.param}", "pip"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, *packages, inherit=True)
    run(folder / "bin/python", "-m", "pip", "install", "--no-compile", wheel, "pillow", inherit=True)
    return folder / "bin/python"


def test_it_finds_the_face(python):
    model, photo = demo()
    label, _, *box = run(python, ROOT / "examples/python/detect.py", model, "blazeface", photo).split()
    assert (label, [float(edge) for edge in box]) == ("face", FACE)


def test_errors_pass_between_the_library_and_python(python, tmp_path):
    node = helper.make_node("Divide", ["x"], ["y"], domain="test")
    model = save_model(tmp_path / "model.onnx", [node], [value("x", [1])], [value("y", [1])])
    from_library, from_operator = run(python, "-c", CROSSINGS, model).splitlines()
    assert from_library == "from the library"
    assert "division by zero" in from_operator
