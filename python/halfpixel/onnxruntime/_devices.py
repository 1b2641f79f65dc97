"""OrtDevice. Tensors are always in the CPU's memory, whichever backend runs the model."""

from halfpixel.onnxruntime.capi import onnxruntime_pybind11_state as errors


def check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise errors.NotImplemented(f"there is no memory on device {device_type!r}; use 'cpu'")


class OrtDevice:
    """Both of ONNX Runtime's classes of this name: the one that `make` gives, and the one that is constructed."""

    def __init__(self, device_type: int, memory_type: int, *vendor_and_id: int) -> None:
        if device_type != self.cpu():
            raise errors.NotImplemented(f"there is no memory on a device of type {device_type}; use OrtDevice.cpu()")
        self._id = vendor_and_id[-1] if vendor_and_id else 0

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        check_device(ort_device_name)
        return OrtDevice(OrtDevice.cpu(), OrtDevice.default_memory(), device_id)

    @staticmethod
    def cpu() -> int:
        return 0

    @staticmethod
    def default_memory() -> int:
        return 0

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return self.cpu()

    def device_vendor_id(self) -> int:
        return 0

    def device_mem_type(self) -> int:
        return self.default_memory()

    def _get_c_device(self) -> "OrtDevice":
        return self
