"""Arrays as NumPy writes them go in, and what comes out NumPy reads."""

import io

import numpy as np
import pytest
from onnx import helper

from support import assert_matches
from support.command_line import as_the_model_sees, refusal, save_model, value

DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("byte_order", "order", "version"), [("<", "C", 1), (">", "C", 2), (">", "F", 3)])
def test_every_type_order_and_version(tmp_path, dtype, byte_order, order, version):
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 127, (2, 3, 4)).astype(dtype)
    file = tmp_path / "misnamed.png"
    file.write_bytes(npy_bytes(array.astype(byte_order + dtype, order=order), (version, 0)))
    assert_matches(as_the_model_sees(tmp_path, file, array.shape, dtype=dtype), array, tolerance=0)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (0, 3), (1,) * 11 + (2,)])
def test_unusual_shapes(tmp_path, shape):
    array = np.random.default_rng(0).random(shape, np.float32)
    np.save(tmp_path / "x.npy", array)
    assert_matches(as_the_model_sees(tmp_path, tmp_path / "x.npy", shape), array, tolerance=0)


def test_a_header_from_another_writer(tmp_path):
    header = b'{"shape":(2L,1L),"descr":"=f4","fortran_order":False}\n'
    array = np.float32([[1], [2]])
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + array.tobytes())
    assert_matches(as_the_model_sees(tmp_path, tmp_path / "x.npy", [2, 1]), array, tolerance=0)


GOOD = npy_bytes(np.zeros((2, 3), np.float32))
BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"1,2,3\n4,5,6\n", "neither a .npy array nor a photo"),
    "cut in the length": (GOOD[:9], "truncated"),
    "cut in the header": (GOOD[:40], "truncated"),
    "cut in the elements": (GOOD[:-1], "truncated, with 23 bytes for float32 [2, 3]"),
    "two arrays": (GOOD + GOOD, "too long"),
    "future version": (GOOD[:6] + b"\4" + GOOD[7:], "version 4"),
    "negative size": (GOOD.replace(b"(2, 3)", b"(2,-3)"), "malformed"),
    "no shape": (GOOD.replace(b"'shape': (2, 3),", b" " * 16), "malformed"),
    "vast": (GOOD.replace(b"(2, 3), }" + b" " * 18, b"(9999999999, 9999999999), }"), "too large"),
    "complex": (npy_bytes(np.zeros(3, np.complex64)), '"<c8"'),
    "pickled": (npy_bytes(np.array([None])), '"|O"'),
    "records": (npy_bytes(np.zeros(3, [("a", "f4")])), "record"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", [2, 3])], [value("y", [2, 3])])
    (tmp_path / "bad.npy").write_bytes(content)
    message = refusal("run", model, "-i", tmp_path / "bad.npy")
    assert "bad.npy: " in message
    assert cause in message
