"""ONNX Runtime's Python interface over Halfpixel.

import halfpixel.onnxruntime as ort

session = ort.InferenceSession("model.onnx")
outputs = session.run(None, {"input": array})
"""

import sys
from importlib import import_module

from halfpixel.onnxruntime._binding import IOBinding, SessionIOBinding
from halfpixel.onnxruntime._devices import OrtDevice
from halfpixel.onnxruntime._metadata import ModelMetadata
from halfpixel.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from halfpixel.onnxruntime._session import CPU_PROVIDER, InferenceSession, NodeArg, set_seed
from halfpixel.onnxruntime._values import OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtDevice",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
# The release whose interface this follows, since callers test it before they use a feature.
__version__ = "1.26.0"


def install() -> None:
    """From now on, `import onnxruntime` gives this module. Call it before importing the package that does so."""
    for part in ("", ".capi", ".capi._pybind_state", ".capi.onnxruntime_pybind11_state"):
        sys.modules[f"onnxruntime{part}"] = import_module(__name__ + part)


def get_version_string() -> str:
    return __version__


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Halfpixel writes no log. Its warnings go through the `warnings` module."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Halfpixel writes no log."""


def disable_telemetry_events() -> None:
    """Halfpixel has no telemetry."""


def enable_telemetry_events() -> None:
    """Halfpixel has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Halfpixel needs none of those libraries."""
