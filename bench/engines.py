"""Each engine behind one interface, at its best settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import openvino
from paddle_engines import LITE_PYTHON, import_paddle, open_paddle, open_paddle_lite
from rival_engines import Inputs as Inputs
from rival_engines import Opener as Opener
from rival_engines import Outputs as Outputs
from rival_engines import Run as Run
from rival_engines import import_mnn, open_litert, open_mnn, open_mnn_module, open_ncnn, open_onnxruntime

import halfpixel


@dataclass(frozen=True)
class Engine:
    name: str
    version: str
    formats: tuple[str, ...]
    open: Opener
    # Other settings, which are faster on some quantised models.
    for_integers: tuple[Opener, ...] = ()
    # For one whose import is put off until it is needed.
    import_it: Callable[[], object] = tuple
    # With 16-bit floats, if that differs from `open`. For a rival, it is the precision that it has by default.
    relaxed: Opener | None = None

    def settings(self, quantized: bool, relaxed: bool = False) -> tuple[Opener, ...]:
        if relaxed:
            return (self.relaxed or self.open,)
        return (self.open, *self.for_integers) if quantized else (self.open,)


def open_halfpixel(path: Path, inputs: Inputs, threads: int, relaxed: bool = False) -> Run:
    model = halfpixel.load(path, threads=threads, precision="relaxed" if relaxed else "exact")
    model.prepare(inputs)
    return lambda: list(model.run(inputs).values())


def openvino_settings(threads: int, relaxed: bool = False) -> dict[str, object]:
    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    return settings if relaxed else settings | {"INFERENCE_PRECISION_HINT": "f32"}


def open_openvino(path: Path, inputs: Inputs, threads: int, relaxed: bool = False) -> Run:
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    request = core.compile_model(model, "CPU", openvino_settings(threads, relaxed)).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    outputs = [tensor.data for tensor in request.output_tensors]

    def run() -> Outputs:
        request.infer(share_outputs=True)
        return outputs

    return run


HALFPIXEL = Engine(
    "Halfpixel",
    halfpixel.__version__,
    ("onnx", "tflite", "mnn", "paddle", "paddle-nb"),
    open_halfpixel,
    relaxed=partial(open_halfpixel, relaxed=True),
)
ONNX_RUNTIME = Engine(
    "ONNX Runtime", version("onnxruntime"), ("onnx",), open_onnxruntime, (partial(open_onnxruntime, keep_int8=True),)
)
OPENVINO = Engine(
    "OpenVINO",
    version("openvino"),
    ("onnx", "tflite", "paddle"),
    open_openvino,
    relaxed=partial(open_openvino, relaxed=True),
)
LITERT = Engine("LiteRT", version("ai-edge-litert"), ("tflite",), open_litert, (partial(open_litert, xnnpack=False),))
MNN_ENGINE = Engine("MNN", version("mnn"), ("mnn",), open_mnn, (open_mnn_module,), import_mnn)
NCNN = Engine("ncnn", version("ncnn"), ("ncnn",), open_ncnn, relaxed=partial(open_ncnn, float16=True))
PADDLE = Engine("Paddle", version("paddlepaddle"), ("paddle",), open_paddle, import_it=import_paddle)
PADDLE_LITE = Engine("Paddle Lite", "2.13rc0", ("paddle", "paddle-nb"), open_paddle_lite)
LEFT_OUT = {} if LITE_PYTHON.exists() else {PADDLE_LITE.name: "its wheels need x86-64 and Python 3.10"}
RIVALS = tuple(
    rival
    for rival in (ONNX_RUNTIME, OPENVINO, LITERT, MNN_ENGINE, NCNN, PADDLE, PADDLE_LITE)
    if rival.name not in LEFT_OUT
)
OWNERS = {"onnx": ONNX_RUNTIME, "tflite": LITERT, "mnn": MNN_ENGINE, "paddle": PADDLE, "paddle-nb": PADDLE_LITE}
