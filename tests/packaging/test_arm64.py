"""The packages that `make package ARCH=arm64` cross-builds, on an arm64 system that holds only what they ask for."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

import numpy as np
import pip
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from support import ROOT
from support.installed import FACE, build_setting, demo, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="cross-builds from x86-64"),
    pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs Debian's qemu-user"),
]

# Those of a Raspberry Pi 3, 4 and 5.
CORES = ["cortex-a53", "cortex-a72", "cortex-a76"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64-packages")
    settings = ["ARCH=arm64", f"PACKAGES={folder}", f"WERROR={build_setting('HALFPIXEL_WERROR')}"]
    run("make", "package", *settings, cwd=ROOT, inherit=True)
    return folder


def unpacked(tmp_path_factory, *wanted):
    """apt chooses the dependencies, but nothing is configured: that would need root, and QEMU set up in the kernel."""
    root = tmp_path_factory.mktemp("arm64-root")
    run(ROOT / "scripts/unpack-arm64-packages", "--with-dependencies", root, *wanted, inherit=True)
    return root


@pytest.fixture(scope="module")
def with_deb(packages, tmp_path_factory):
    return unpacked(tmp_path_factory, *packages.glob("halfpixel_*_arm64.deb"))


@pytest.fixture(scope="module")
def with_wheel(packages, tmp_path_factory):
    """Arm's own Python installs the wheel, and so judges its tags."""
    root = unpacked(tmp_path_factory, "python3", "python3-distutils", "libstdc++6")
    install = ["install", "--no-compile", "--no-deps", "--target", root / "site"]
    for_arm = ["--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]
    pins = [f"numpy=={np.__version__}", f"pillow=={Image.__version__}"]
    run(sys.executable, "-m", "pip", *install, *for_arm, *pins, inherit=True)
    emulate(root, "python3", Path(pip.__file__).parent, *install, "--no-index", *packages.glob("*.whl"))
    return root


def emulate(root, program, *arguments, core="cortex-a76", **settings):
    """QEMU looks for every absolute path under the root first."""
    return run("qemu-aarch64", "-cpu", core, "-L", root, root / "usr/bin" / program, *arguments, **settings)


@pytest.mark.parametrize("core", CORES)
def test_command_line_finds_and_draws_the_face(with_deb, core, tmp_path):
    detect = ["detect", *demo(), "--recipe", "blazeface", "--json", "-o", tmp_path / "faces.jpg"]
    found = json.loads(emulate(with_deb, "halfpixel", *detect, core=core))
    assert [face["box"] for face in found["detections"]] == [FACE]
    assert Image.open(tmp_path / "faces.jpg").size == Image.open(demo()[1]).size


def test_command_line_gives_litert_s_outputs(with_deb, tmp_path):
    model, _ = demo()
    litert = Interpreter(str(model))
    litert.allocate_tensors()
    (given,) = litert.get_input_details()
    array = np.random.default_rng(0).uniform(-1, 1, given["shape"]).astype(np.float32)
    litert.set_tensor(given["index"], array)
    litert.invoke()
    np.save(tmp_path / "input.npy", array)
    emulate(with_deb, "halfpixel", "run", model, "-i", f"{given['name']}=input.npy", "-o", "out", cwd=tmp_path)
    for index, output in enumerate(litert.get_output_details()):
        expected = litert.get_tensor(output["index"])
        assert np.abs(np.load(tmp_path / f"out/output_{index}.npy") - expected).max() <= 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize(("scale", "overflows"), [(1, False), (1e5, True)])
def test_relaxed_is_float16_until_it_overflows(with_deb, tmp_path, scale, overflows):
    model, _ = demo()
    litert = Interpreter(str(model))
    litert.allocate_tensors()
    (given,) = litert.get_input_details()
    array = np.random.default_rng(0).uniform(-scale, scale, given["shape"]).astype(np.float32)
    litert.set_tensor(given["index"], array)
    litert.invoke()
    np.save(tmp_path / "input.npy", array)
    options = [model, "-i", f"{given['name']}=input.npy", "--precision", "relaxed"]
    emulate(with_deb, "halfpixel", "run", *options, "-o", "out", cwd=tmp_path)
    expected = litert.get_tensor(litert.get_output_details()[0]["index"])
    error = np.abs(np.load(tmp_path / "out/output_0.npy") - expected).max() / np.abs(expected).max()
    assert error < 1e-4 if overflows else 1e-4 < error < 5e-2
    report = json.loads(emulate(with_deb, "halfpixel", "verify", *options, "--json", cwd=tmp_path))
    assert bool(report["largest_losses"]) != overflows


def test_deb_holds_the_plugins_and_no_path_of_the_build(with_deb):
    plugins = list(with_deb.glob("usr/lib/libhalfpixel-*.so"))
    assert {path.stem.removeprefix("libhalfpixel-") for path in plugins} == {"hiai", "qnn", "sophgo", "vulkan"}
    for binary in [with_deb / "usr/bin/halfpixel", with_deb / "usr/lib/libhalfpixel.so", *plugins]:
        assert "/build/" not in run("readelf", "--dynamic", binary)


def test_default_threads_leave_out_little_cores(with_deb, tmp_path):
    """On a made-up chip, whose last core is a Cortex-A76 and whose others are Cortex-A55s."""
    *little, big = sorted(os.sched_getaffinity(0))
    if not 1 <= len(little) < 24:
        pytest.skip("needs from 2 to 24 cores")
    for name in ("lib", "usr"):
        (tmp_path / name).symlink_to(with_deb / name)
    for core in [*little, big]:
        folder = tmp_path / f"sys/devices/system/cpu/cpu{core}"
        (folder / "regs/identification").mkdir(parents=True)
        (folder / "regs/identification/midr_el1").write_text("0x414fd0b1\n" if core == big else "0x412fd050\n")
        (folder / "cpu_capacity").write_text("1024\n" if core == big else "414\n")
    assert json.loads(emulate(tmp_path, "halfpixel", "bench", demo()[0], "--runs", 1, "--json"))["threads"] == 1


@pytest.mark.parametrize("core", CORES)
def test_wheel_finds_the_face(with_wheel, core):
    model, photo = demo()
    example = [ROOT / "examples/python/detect.py", model, "blazeface", photo]
    label, _, *box = emulate(with_wheel, "python3", *example, core=core, PYTHONPATH=with_wheel / "site").split()
    assert (label, [float(edge) for edge in box]) == ("face", FACE)
