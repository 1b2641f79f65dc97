"""The ways in which a file can store a tensor."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import declare, floats, make_model, node, noise

import halfpixel
from support import assert_matches

DTYPES = ["float16", "float32", "float64", "bool"] + [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]


def giving(tensor):
    """A model whose output is the tensor."""
    output = helper.make_tensor_value_info("y", tensor.data_type, None)
    return make_model([node("Identity", [tensor.name], ["y"])], [], [output], {tensor.name: tensor})


@pytest.mark.parametrize("dtype", DTYPES)
def test_raw_and_typed_fields(load, dtype):
    limits = (np.finfo if "float" in dtype else np.iinfo)("uint8" if dtype == "bool" else dtype)
    values = np.array([[limits.min, 0, 1], [100, limits.max, 7]], dtype)
    for array in (values, values[0, 0], values[:0]):
        typed = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.ravel())
        # Names of each length put the bytes at each alignment.
        for tensor in [typed, *(numpy_helper.from_array(array, "w" * length) for length in range(1, 9))]:
            assert_matches(load(giving(tensor)).run({})["y"], np.asarray(array), tolerance=0)


def test_numbers_may_be_unpacked_or_come_in_several_runs(load):
    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def one_float(value):
        return bytes([4 << 3 | 5]) + floats(value).tobytes()

    model = make_model([node("Identity", ["w"], ["y"])], [])
    head = TensorProto(name="w", dims=[4], data_type=TensorProto.FLOAT).SerializeToString()
    tensor = head + field(4, floats(1, 2).tobytes()) + one_float(3) + field(4, floats(4).tobytes())
    # Protobuf merges a second graph into the first.
    assert load(model.SerializeToString() + field(7, field(5, tensor))).run({})["y"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, halfpixel.InvalidError, "takes 12 bytes, got 8"),
        ({"dims": [1], "float_data": [1, 2]}, halfpixel.InvalidError, "takes 4 bytes, got 8"),
        ({"dims": [1], "int64_data": [1]}, halfpixel.InvalidError, "takes 4 bytes, got 0"),
        ({"dims": [-1], "float_data": [1]}, halfpixel.InvalidError, "negative"),
        ({"dims": [2**40, 2**40]}, halfpixel.LimitError, "limit"),
        ({"dims": [1] * 13, "float_data": [1]}, halfpixel.LimitError, "13 axes"),
        ({"data_type": 0}, halfpixel.InvalidError, "0 is not an ONNX data type"),
        ({"data_type": 99}, halfpixel.UnsupportedError, "the type numbered 99 is not supported"),
        ({"data_type": TensorProto.COMPLEX64, "raw_data": bytes(8)}, halfpixel.UnsupportedError, "complex64"),
    ],
)
def test_a_bad_tensor_is_named(load, fields, error, message):
    with pytest.raises(error, match=f'tensor "w".*{message}'):
        load(giving(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_saves_it(tmp_path, monkeypatch, one_file):
    rng = np.random.default_rng(0)
    x, odd, w, b = noise(rng, 2, 3), np.int8([1, 2, 3]), noise(rng, 3, 4), noise(rng, 4)
    nodes = [
        node("Constant", [], ["b"], value=numpy_helper.from_array(b, "b")),
        node("Gemm", ["x", "w", "b"], ["y"]),
        node("Identity", ["odd"], ["z"]),
    ]
    model = make_model(nodes, [declare("x", x.shape)], ["y", "z"], {"odd": odd, "w": w})
    options = {"all_tensors_to_one_file": one_file, "location": "wéights.data", "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0, **options)
    assert len(list(tmp_path.iterdir())) == (2 if one_file else 4)
    monkeypatch.chdir(tmp_path)
    for path in (tmp_path / "model.onnx", "model.onnx", f"../{tmp_path.name}/model.onnx"):
        outputs = halfpixel.load(path).run({"x": x})
        assert_matches(outputs["y"], x @ w + b)
        assert_matches(outputs["z"], odd)


def save_with_external(path, **entries):
    tensor = TensorProto(name="w", dims=[2], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(giving(tensor).SerializeToString())
    return path


def test_external_data_in_a_subfolder_or_a_cache_of_links(tmp_path):
    blob = save_with_external(tmp_path / "blobs/1", location="./data/w.bin", offset=4)
    (tmp_path / "blobs/2").write_bytes(floats(1, 2, 3, 4).tobytes())
    (tmp_path / "snapshot/data").mkdir(parents=True)
    (tmp_path / "snapshot/model.onnx").symlink_to(blob)
    (tmp_path / "snapshot/data/w.bin").symlink_to("../../blobs/2")
    assert halfpixel.load(tmp_path / "snapshot/model.onnx").run({})["y"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, '"gone.bin": cannot be read.*copy that file'),
        ({"location": "."}, "cannot be read"),
        ({}, "not inside"),
        ({"location": "../model-other.bin"}, "not inside"),
        ({"location": "a/../../model-other.bin"}, "not inside"),
        ({"location": "{folder}/model-other.bin"}, "not inside"),
        ({"location": "link.bin"}, "not inside"),
        ({"location": "w.bin\0.txt"}, "not inside"),
        ({"location": "w.bin", "offset": 4}, "has 8 bytes, too few"),
        ({"location": "w.bin", "offset": 2**64 - 1, "length": 8}, "too few"),
        ({"location": "w.bin", "length": 4}, "takes 8 bytes, got 4"),
        ({"location": "w.bin", "offset": -4}, "not a number"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, message):
    entries = {key: str(value).format(folder=tmp_path) for key, value in entries.items()}
    path = save_with_external(tmp_path / "model/model.onnx", **entries)
    for name in ("model/w.bin", "model-other.bin"):
        (tmp_path / name).write_bytes(bytes(8))
    (tmp_path / "model/link.bin").symlink_to("../model-other.bin")
    with pytest.raises(halfpixel.InvalidError, match=f'tensor "w": external data .*{message}'):
        halfpixel.load(path)
