"""The models to time, and their inputs."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from engines import Inputs

import halfpixel

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT.parent / "shared" / "corpus"
DEMO_MODEL = ROOT / "build" / "demo" / "face_detection_short_range.tflite"


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    format: str
    inputs: Inputs


def from_case(folder: Path) -> Workload:
    """A folder whose case.json names a model and its input arrays."""
    case = json.loads((folder / "case.json").read_bytes())
    inputs = {name: np.load(folder / file) for name, file in case["inputs"].items()}
    return Workload(folder.name, folder / case["model"], case["format"], inputs)


def from_model(path: Path) -> Workload:
    """A model file, on seeded noise. An open batch is 1, and any other open dimension 224."""
    model = halfpixel.load(path)
    random = np.random.default_rng(0)
    inputs = {}
    for value in model.inputs:
        shape = [
            size if isinstance(size, int) and size >= 0 else 224 if axis else 1 for axis, size in enumerate(value.shape)
        ]
        inputs[value.name] = random.random(shape).astype(value.dtype)
    return Workload(path.stem, path, model.format, inputs)


def is_float_model(workload: Workload) -> bool:
    return workload.format in ("onnx", "tflite") and not any(mark in workload.name for mark in ("int8", "qdq"))


def find_workloads(paths: list[Path]) -> list[Workload]:
    """The given models and case folders; or else the corpus's float models; or else the demo's model."""
    if paths:
        return [from_case(path) if path.is_dir() else from_model(path) for path in paths]
    corpus = [from_case(file.parent) for file in sorted(CORPUS.glob("*/case.json"))]
    return [workload for workload in corpus if is_float_model(workload)] or [from_model(DEMO_MODEL)]
