"""ONNX's quantised arithmetic in NumPy. ONNX Runtime's own integer products saturate on some chips, so where it is the
oracle for one, it is given floats that hold the integers exactly."""

from dataclasses import dataclass

import numpy as np
from onnx_models import one_node, pick, run_in_onnx_runtime

from support.command_line import report

MICROSOFT = "com.microsoft"


def integers(rng, dtype, *shape):
    """Over the whole type, and often at its ends."""
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, endpoint=True)
    if rng.random() < 0.2:
        values = np.where(rng.random(shape) < 0.8, pick(rng, limits.min, limits.max), values)
    return np.asarray(values, dtype)


def scales(rng, *shape, near=0.02):
    return np.asarray(near * rng.uniform(0.5, 2, shape), np.float32)


def byte_type(rng):
    return pick(rng, np.int8, np.uint8)


def quantize(x, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.asarray(np.clip(np.rint(x / scale).astype(np.float64) + zero, limits.min, limits.max), zero.dtype)


def dequantize(q, scale, zero):
    return np.asarray((q.astype(np.int64) - zero).astype(np.float32) * scale)


def rescale(sums, x_scale, w_scale, y_scale, y_zero):
    return quantize(sums.astype(np.float32) * (x_scale * w_scale / y_scale), np.float32(1), y_zero)


def along(values, axis, rank):
    """A list, ready to broadcast on that axis."""
    return values.reshape([-1 if i == axis % rank else 1 for i in range(rank)]) if values.ndim else values


def centred(q, zero):
    return q.astype(np.int64) - zero


def convolve(x, w, op="Conv", **attributes):
    """Exact while every sum is below 2^24."""
    model, feed = one_node(op, x.astype(np.float32), w.astype(np.float32), **attributes)
    return np.rint(run_in_onnx_runtime(model, feed)["y"]).astype(np.int32)


@dataclass
class Quantized:
    values: np.ndarray
    scale: np.ndarray
    zero: np.ndarray

    @classmethod
    def random(cls, rng, *shape, dtype=None, channels=(), near=0.02):
        dtype = dtype or byte_type(rng)
        return cls(integers(rng, dtype, *shape), scales(rng, *channels, near=near), integers(rng, dtype, *channels))

    def __iter__(self):
        return iter((self.values, self.scale, self.zero))

    @property
    def real(self):
        return dequantize(*self)


def operators(folder, model):
    """What the nodes become, in order, but for those that only change the layout."""
    path = folder / "inspected.onnx"
    path.write_bytes(model.SerializeToString())
    names = [node["op"] for node in report("inspect", path)["nodes"]]
    return [name for name in names if name not in ("Transpose", "Reshape")]
