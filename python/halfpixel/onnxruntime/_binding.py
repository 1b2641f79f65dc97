"""Inputs and outputs for `run_with_iobinding`. An output is copied into the buffer that is bound to it."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from halfpixel.onnxruntime._devices import OrtDevice, check_device
from halfpixel.onnxruntime._values import ElementType, OrtValue, array_at


class _Binding:
    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    @property
    def _iobinding(self) -> "SessionIOBinding":
        """The same bindings, under the other interface."""
        lower = SessionIOBinding(None)
        lower._inputs, lower._buffers, lower._outputs = self._inputs, self._buffers, self._outputs
        return lower

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue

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

    def _bind_output_at(
        self, name: str, element_type: ElementType | None, shape: Sequence[int] | None, address: int | None
    ) -> None:
        if address is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"output {name!r} has a buffer_ptr, so give its element_type and shape too")
        else:
            self._buffers[name] = OrtValue(array_at(address, element_type, shape))

    def _store(self, results: list[NDArray[Any]]) -> None:
        self._outputs.clear()
        for buffer, result in zip(self._buffers.values(), results, strict=True):
            if buffer is not None:
                buffer.update_inplace(result)
            self._outputs.append(buffer or OrtValue(result))


class IOBinding(_Binding):
    """What `io_binding` gives. It takes a device by name and number."""

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        check_device(device_type)
        self._inputs[name] = OrtValue(array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        check_device(device_type)
        self._bind_output_at(name, element_type, shape, buffer_ptr)


class SessionIOBinding(_Binding):
    """The interface beneath that one, which takes an OrtDevice."""

    def bind_input(self, name: str, source: NDArray[Any] | OrtDevice, /, *type_shape_and_address: Any) -> None:
        """An array; or a device, an element type, a shape and an address."""
        if isinstance(source, OrtDevice):
            element_type, shape, address = type_shape_and_address
            source = array_at(address, element_type, shape)
        self._inputs[name] = OrtValue(source)

    def bind_output(
        self,
        name: str,
        device: OrtDevice,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        address: int | None = None,
        /,
    ) -> None:
        self._bind_output_at(name, element_type, shape, address)
