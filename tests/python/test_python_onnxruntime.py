"""halfpixel.onnxruntime, side by side with ONNX Runtime. A test that takes `ort` runs on both."""

import importlib
import json
import pickle
import queue
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as real
import pytest
from onnx import helper

import halfpixel
import halfpixel.onnxruntime as ours
from support import MODEL_TOLERANCE, assert_matches, load_case
from support.command_line import save_model, value

X = np.arange(6, dtype=np.float32).reshape(2, 3)
CPU = "CPUExecutionProvider"


@pytest.fixture(params=[real, ours], ids=["real", "ours"])
def ort(request):
    return request.param


@pytest.fixture
def errors(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


@pytest.fixture
def path(tmp_path):
    nodes = [helper.make_node("Neg", ["x"], ["z"]), helper.make_node("Mul", ["x", "x"], ["a"])]
    outputs = [value("z", ["n", 3]), value("a", ["n", 3])]
    return save_model(tmp_path / "model.onnx", nodes, [value("x", ["n", 3])], outputs)


@pytest.fixture
def session(ort, path):
    return ort.InferenceSession(path)


def described(session):
    return [(arg.name, arg.type, arg.shape) for arg in session.get_inputs() + session.get_outputs()]


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_run(ort, path, source):
    session = ort.InferenceSession(source(path), sess_options=None, providers=ort.get_available_providers())
    for names, expected in [(None, [-X, X * X]), ([], [-X, X * X]), (["a", "z"], [X * X, -X]), (("a",), [X * X])]:
        outputs = session.run(names, {"x": X})
        assert isinstance(outputs, list)
        np.testing.assert_array_equal(outputs, expected, strict=True)


def test_feeds_of_other_kinds(ort, session):
    for x in (X.tolist(), np.asfortranarray(X), ort.OrtValue.ortvalue_from_numpy(X)):
        (z,) = session.run(output_names=["z"], input_feed={"x": x}, run_options=ort.RunOptions())
        np.testing.assert_array_equal(z, -X, strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"])
def test_types_and_shapes_are_described_alike(dtype, tmp_path):
    dims = ["n", None, 3] if dtype != "?" else []
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    path = save_model(tmp_path / "model.onnx", nodes, [value("x", dims, dtype)], [value("y", dims, dtype)])
    assert described(ours.InferenceSession(path)) == described(real.InferenceSession(path))
    a, b = (ort.OrtValue.ortvalue_from_numpy(X.astype(dtype)) for ort in (real, ours))
    for method in ("shape", "data_type", "element_type", "tensor_size_in_bytes", "device_name", "is_tensor"):
        assert getattr(a, method)() == getattr(b, method)()


@pytest.mark.parametrize("name", ["yunet-n-dynamic", "ultraface-rfb320", "fastestdet", "superres-espcn"])
def test_real_models(name):
    case = load_case(f"corpus/{name}-onnx")
    a, b = ours.InferenceSession(case.model), real.InferenceSession(case.model)
    assert described(a) == described(b)
    assert_same_metadata(a, b)
    for actual, expected in zip(a.run(None, case.inputs()), b.run(None, case.inputs()), strict=True):
        assert_matches(actual, expected, MODEL_TOLERANCE)


def assert_same_metadata(a, b):
    theirs = b.get_modelmeta()
    assert vars(a.get_modelmeta()) == {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}


@pytest.mark.parametrize("version", [0, 300, -1])
def test_metadata(path, version):
    model = onnx.load(path)
    model.MergeFrom(onnx.ModelProto(producer_name="p", domain="d", model_version=version, doc_string="é" * 200))
    model.graph.doc_string = "graph"
    helper.set_model_props(model, {"names": "{0: '猫'}", "empty": ""})
    assert_same_metadata(*(ort.InferenceSession(model.SerializeToString()) for ort in (ours, real)))


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_have_the_same_members(name):
    a, b = ({key: int(member) for key, member in getattr(ort, name).__members__.items()} for ort in (real, ours))
    assert a == b


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_fields_and_defaults(name):
    def fields(options):
        values = {key: getattr(options, key) for key in dir(options) if key[0] != "_"}
        return {key: getattr(value, "name", value) for key, value in values.items() if not callable(value)}

    assert fields(getattr(ours, name)()) == fields(getattr(real, name)())


def test_usual_setup(ort, path, tmp_path):
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("n", 2)
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    session = ort.InferenceSession(path, options, [(CPU, {"arena_extend_strategy": "kSameAsRequested"})])
    session.set_providers([CPU])
    assert (ort.get_device(), session.get_providers(), session.get_provider_options()) == ("CPU", [CPU], {CPU: {}})
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert session.get_inputs()[0].shape == [2, 3]
    np.testing.assert_array_equal(real.InferenceSession(tmp_path / "saved.onnx").run(["z"], {"x": X})[0], -X)


def test_an_absent_provider_warns_and_leaves_it_to_the_cpu(ort, path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(path, providers=["CUDAExecutionProvider", CPU], provider_options=[{}, {}])
    assert session.get_providers() == [CPU]


@pytest.mark.parametrize(
    ("names", "feed"), [(["y"], {"x": X}), (None, {"x": X.T}), (None, {"x": X.astype(float)}), (None, {"x": X, "w": X})]
)
def test_wrong_argument(session, errors, names, feed):
    with pytest.raises(errors.InvalidArgument):
        session.run(names, feed)


def test_other_errors(ort, errors, session, tmp_path):
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {"w": X})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"no model at all")
    with pytest.raises(TypeError):
        ort.InferenceSession(7)
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(errors.Fail):
        session.run(None, {"x": X}, options)


def test_ort_values(ort, session):
    x = X.copy()
    given = ort.OrtValue.ortvalue_from_numpy(x, "cpu", 0)
    given.update_inplace(X + 1)
    assert given.data_ptr() == x.ctypes.data
    (z,) = session.run_with_ort_values(["z"], {"x": given})
    np.testing.assert_array_equal(z.numpy(), -(X + 1), strict=True)


def test_io_binding_gives_outputs_in_the_order_bound(ort, session):
    binding = session.io_binding()
    buffer = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding.bind_cpu_input("x", X)
    binding.bind_output("a")
    binding.bind_ortvalue_output("z", buffer)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [X * X, -X], strict=True)
    np.testing.assert_array_equal(buffer.numpy(), -X)
    assert binding.get_outputs()[1].data_ptr() == buffer.data_ptr()


def test_io_binding_by_address(session):
    x, z = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z", "cpu", 0, onnx.TensorProto.FLOAT, z.shape, z.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(z, -x)


def test_session_io_binding(ort, session):
    lower = importlib.import_module(f"{ort.__name__}.capi._pybind_state").OrtDevice
    cpu, x, z = lower(lower.cpu(), lower.default_memory(), 0), X + 1, np.zeros_like(X)
    binding = ort.SessionIOBinding(session._sess)
    binding.bind_input("x", X)
    binding.bind_output("a", cpu)
    binding.bind_output("z", cpu, np.float32, z.shape, z.ctypes.data)
    session._sess.run_with_iobinding(binding, None)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [X * X, -X], strict=True)
    binding.bind_input("x", cpu, onnx.TensorProto.FLOAT, x.shape, x.ctypes.data)
    session._sess.run_with_iobinding(binding, None)
    np.testing.assert_array_equal(z, -x)


def test_an_io_binding_shares_its_session_io_binding(ort, session):
    binding = session.io_binding()
    given = ort.OrtValue.from_dlpack(X)
    binding._iobinding.bind_ortvalue_input("x", given._ortvalue)
    binding._iobinding.bind_output("z", ort.OrtDevice.make("cpu", 0)._get_c_device())
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(np.from_dlpack(binding.get_outputs()[0]), -X)


def test_devices():
    a, b = (ort.OrtDevice.make("cpu", 0) for ort in (real, ours))
    for method in ("device_id", "device_type", "device_vendor_id", "device_mem_type"):
        assert getattr(a, method)() == getattr(b, method)()
    with pytest.raises(halfpixel.UnsupportedError, match="use 'cpu'"):
        ours.OrtDevice.make("cuda", 0)


def test_set_seed(ort, tmp_path, monkeypatch):
    monkeypatch.setattr(ours._session, "_seed", None)
    nodes = [helper.make_node("RandomNormalLike", ["x"], ["y"])]
    path = save_model(tmp_path / "noise.onnx", nodes, [value("x", [2, 3])], [value("y", [2, 3])])

    def series(seed):
        ort.set_seed(seed)
        session = ort.InferenceSession(path)
        return [session.run(None, {"x": X})[0].tolist() for _ in range(2)]

    first, second = series(5)
    assert first != second
    assert series(5) == [first, second] != series(-6)


def profiled(ort, path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path.with_name("trace"))
    return ort.InferenceSession(path, options)


def test_profiling(ort, path):
    before = time.time_ns()
    session = profiled(ort, path)
    assert before <= session.get_profiling_start_time_ns() <= time.time_ns()
    for _ in range(2):
        np.testing.assert_array_equal(session.run(["z"], {"x": X})[0], -X)
    file = Path(session.end_profiling())
    assert re.fullmatch(r"trace_\d{4}(-\d\d){2}_\d\d(-\d\d){2}_\d{3}\.json", file.name)
    assert session.end_profiling() == ""
    events = json.loads(file.read_text())
    assert all(event.keys() == {"cat", "pid", "tid", "dur", "ts", "ph", "name", "args"} for event in events)
    names = [event["name"] for event in events if event["cat"] == "Session"]
    assert (names[0], names.count("model_run")) == ("model_loading_uri", 2)
    nodes = [event for event in events if event["cat"] == "Node"]
    assert all(node["name"].endswith("_kernel_time") and node["args"]["provider"] == CPU for node in nodes)
    assert [node["args"]["op_name"] for node in nodes].count("Neg") == 2


def test_a_profile_is_written_when_its_session_goes(ort, session, path):
    assert (session.end_profiling(), session.get_profiling_start_time_ns()) == ("", 0)
    profiled(ort, path).run(None, {"x": X})
    (file,) = path.parent.glob("trace_*.json")
    assert "model_run" in file.read_text()


def test_a_model_with_control_flow_is_saved_too(ort, tmp_path):
    branches = {
        name: helper.make_graph([helper.make_node(op, ["x"], [name])], name, [], [value(name, [2, 3])])
        for name, op in (("then_branch", "Neg"), ("else_branch", "Relu"))
    }
    nodes = [helper.make_node("If", ["c"], ["y"], **branches)]
    path = save_model(tmp_path / "if.onnx", nodes, [value("c", [], bool), value("x", [2, 3])], [value("y", [2, 3])])
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    sessions = [ort.InferenceSession(path, options) for _ in range(2)]
    for session in (*sessions, real.InferenceSession(tmp_path / "saved.onnx")):
        np.testing.assert_array_equal(session.run(None, {"c": np.array(True), "x": X})[0], -X)


def test_install_answers_for_onnxruntime():
    script = """
import halfpixel.onnxruntime as ours
ours.install()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
assert onnxruntime is ours
try:
    onnxruntime.InferenceSession("absent.onnx")
except NoSuchFile:
    print("caught")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "caught\n"


def test_run_async(ort, path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, results = ort.InferenceSession(path, options), queue.Queue()
    session.run_async(["z"], {"x": X}, lambda outputs, *rest: results.put((outputs[0].tolist(), *rest)), "mine")
    assert results.get(timeout=60) == ((-X).tolist(), "mine", "")


def test_a_subclass_that_reopens_its_file(ort, path):
    class Reopening(ort.InferenceSession):
        def reopen(self):
            self.__init__(self._model_path, self._sess_options, self._providers)

    session = Reopening(path)
    session.reopen()
    np.testing.assert_array_equal(session.run(["z"], {"x": X})[0], -X)


def test_ours_takes_halfpixels_options_and_pickles(path):
    options = ours.SessionOptions()
    options.add_session_config_entry("halfpixel.backend", "hiai,cpu")
    with pytest.warns(halfpixel.BackendWarning, match="hiai"):
        ours.InferenceSession(path, options)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours.InferenceSession(path))).run(["z"], {"x": X})[0], -X)
