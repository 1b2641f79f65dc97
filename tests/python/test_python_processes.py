"""A model in another process: pickled, forked, or in use at exit."""

import copy
import io
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from onnx import helper

import halfpixel
from support import assert_outputs_match, load_case
from support.command_line import save_model, value

X = np.arange(8, dtype=np.float32).reshape(2, 4)
W = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def path(tmp_path):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    return save_model(tmp_path / "model.onnx", nodes, [value("x", ["n", 4])], [value("y", ["n", 3])], {"w": W})


def check(model):
    np.testing.assert_array_equal(model.run({"x": X})["y"], X @ W, strict=True)


def succeeds_in_child(method, work, *arguments):
    child = multiprocessing.get_context(method).Process(target=work, args=arguments, daemon=True)
    child.start()
    child.join(60)
    return child.exitcode == 0


@pytest.mark.parametrize("external", [False, True])
def test_a_pickle_outlives_the_files(path, external):
    onnx.save(onnx.load(path), path, save_as_external_data=external, location="weights.bin", size_threshold=0)
    assert (path.parent / "weights.bin").exists() == external
    model = halfpixel.load(path)
    shutil.rmtree(path.parent)
    check(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model)))))
    check(copy.deepcopy(model))


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("blazeface-paddle", True),
        ("pplcnet-textline-ori-pir", True),
        ("ppocr-cls-int8-nb", False),
        ("ultraface-rfb320-mnn", False),
        ("kws-dscnn-int8-tflite", False),
    ],
)
def test_every_format_pickles(name, folder, tmp_path):
    case = load_case(f"corpus/{name}")
    copied = shutil.copytree(case.folder, tmp_path / "copy", copy_function=shutil.copyfile)
    copied.chmod(0o700)
    model = halfpixel.load(copied if folder else copied / case.model.name)
    shutil.rmtree(copied)
    assert_outputs_match(pickle.loads(pickle.dumps(model)).run(case.inputs()), model.run(case.inputs()), 0)


def test_a_paddle_program_loads_from_bytes_with_its_parameters():
    case = load_case("corpus/blazeface-paddle")
    program, params = case.model.read_bytes(), (case.folder / "__params__").read_bytes()
    outputs = halfpixel.load(program, params=params).run(case.inputs())
    assert_outputs_match(outputs, halfpixel.load(case.folder).run(case.inputs()), 0)
    with pytest.raises(halfpixel.InvalidError, match="parameters are missing"):
        halfpixel.load(program)
    with pytest.raises(TypeError, match="both as bytes"):
        halfpixel.load(program, params=case.folder / "__params__")


def first_version(path):
    options = {"backend": ["reference"], "threads": 3, "precision": "relaxed", "cache": str(path.parent)}
    return {"version": 1, "files": [(path.name, path.read_bytes())], "options": options, "custom_operators": []}


def test_the_state_is_plain_and_holds_the_options(path):
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(f"{module}.{name}")
            return super().find_class(module, name)

    named = []
    model = halfpixel.load(path, backend="reference", threads=np.int8(3), precision="relaxed", cache=path.parent)
    restored = Recorder(io.BytesIO(pickle.dumps(model))).load()
    assert named == ["halfpixel.Model"]
    first = first_version(path)
    assert restored.__getstate__() == first | {
        "version": 2,
        "signature": "",
        "options": first["options"] | {"seed": None, "keep_float32": []},
    }
    assert halfpixel.inspect(restored).nodes[0].backend == "reference"


def test_the_first_version_is_read_and_a_later_one_refused(path):
    model = halfpixel.Model.__new__(halfpixel.Model)
    with pytest.raises(halfpixel.UnsupportedError, match=r"version 99.*upgrade"):
        model.__setstate__({"version": 99})
    model.__setstate__(first_version(path))
    check(model)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_another_thread_compiles(tmp_path):
    """That thread holds the model's lock while it waits in the shape rule."""
    compiling, forked = threading.Event(), threading.Event()

    def shape_rule(inputs, attributes):
        if threading.current_thread().name == "compiler":
            compiling.set()
            forked.wait(120)
        return halfpixel.TensorSpec("float32", (inputs[0].shape[0], 3))

    nodes = [helper.make_node("Product", ["x"], ["y"], domain="test")]
    path = save_model(tmp_path / "model.onnx", nodes, [value("x", ["n", 4])], [value("y", ["n", 3])])
    operator = halfpixel.CustomOperator("test::Product", shape_rule, lambda inputs, _: inputs[0] @ W)
    model = halfpixel.load(path, threads=2, custom_operators=[operator])
    compiler = threading.Thread(target=check, args=[model], name="compiler")
    compiler.start()
    try:
        assert compiling.wait(60)
        assert succeeds_in_child("fork", check, model)
    finally:
        forked.set()
        compiler.join()


def test_exit_while_daemon_threads_run(path):
    script = """if True:
        import sys, threading, numpy as np, halfpixel
        model, running = halfpixel.load(sys.argv[1], threads=1), threading.Semaphore(0)
        def work():
            while model.run({"x": np.ones((999, 4), np.float32)}):
                running.release()
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        for _ in range(100):
            running.acquire()
    """
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
