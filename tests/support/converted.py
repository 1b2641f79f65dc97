"""Models that `halfpixel convert` wrote, checked by the onnx package and run in ONNX Runtime."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

from support.command_line import halfpixel
from support.matching import Arrays


def convert(source: Path, folder: Path, *flags: object) -> Path:
    target = folder / "converted.onnx"
    halfpixel("convert", source, "-o", target, *flags)
    onnx.checker.check_model(target, full_check=True)
    return target


def shape_flags(inputs: Arrays) -> list[str]:
    return [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in inputs.items()]


def run_onnx(path: Path, inputs: Arrays) -> dict[str, NDArray[Any]]:
    """Without ONNX Runtime's fusions, whose integer kernels saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, dict(inputs)), strict=True))


def operator_counts(path: Path) -> Counter[str]:
    return Counter(node.op_type for node in onnx.load(path).graph.node)
