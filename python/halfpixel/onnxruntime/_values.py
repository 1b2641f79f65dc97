"""OrtValue and IOBinding, for memory on the CPU."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from halfpixel import _bfloat16
from halfpixel.onnxruntime.capi import onnxruntime_pybind11_state as errors

# By their numbers in onnx.TensorProto.
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
ElementType = DTypeLike | int


def type_string(dtype: np.dtype[Any]) -> str:
    name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    return f"tensor({name})"


def _dtype(element_type: ElementType) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in _DTYPES:
        raise errors.NotImplemented(f"no tensor has elements of ONNX's type {element_type}")
    name = _DTYPES[element_type]
    return _bfloat16.dtype() if name == "bfloat16" else np.dtype(name)


def _check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise errors.NotImplemented(f"there is no memory on device {device_type!r}; use 'cpu'")


def _array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> NDArray[Any]:
    dtype = _dtype(element_type)
    size = dtype.itemsize * math.prod(shape)
    if address == 0 and size > 0:
        raise errors.InvalidArgument("buffer_ptr is null")
    return np.ndarray(tuple(shape), dtype, memoryview((ctypes.c_char * size).from_address(address)))


class OrtValue:
    """An array, whose memory it shares."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        _check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: ElementType, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        array = np.asarray(data)
        if (array.dtype, array.shape) != (self._array.dtype, self._array.shape):
            raise errors.InvalidArgument(
                f"the value is {self._array.dtype} {self.shape()}, and cannot hold {array.dtype} {list(array.shape)}"
            )
        self._array[...] = array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_string(self._array.dtype)

    def element_type(self) -> int:
        return next(number for number, name in _DTYPES.items() if name == self._array.dtype.name)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`. An output is copied into the buffer that is bound to it."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(device_type)
        self._inputs[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"output {name!r} has a buffer_ptr, so give its element_type and shape too")
        else:
            self._buffers[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [output.numpy().copy() for output in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Memory on the CPU is always up to date."""

    def synchronize_outputs(self) -> None:
        """Memory on the CPU is always up to date."""

    def _store(self, results: list[NDArray[Any]]) -> None:
        self._outputs = []
        for buffer, result in zip(self._buffers.values(), results, strict=True):
            if buffer is not None:
                buffer.update_inplace(result)
            self._outputs.append(buffer or OrtValue(result))
