"""The classes that callers import from ONNX Runtime's compiled module."""

from halfpixel.onnxruntime._binding import SessionIOBinding
from halfpixel.onnxruntime._devices import OrtDevice
from halfpixel.onnxruntime._values import OrtValue

__all__ = ["OrtDevice", "OrtValue", "SessionIOBinding"]
