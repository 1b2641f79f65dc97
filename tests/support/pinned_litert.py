"""A process in which ai_edge_litert is version 1.2, whose quantised arithmetic is TensorFlow 2.19.1's."""

import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pytest

FOLDER = Path(sys.prefix) / "litert-1.2"


def _prefer(folder: Path) -> None:
    sys.path.insert(0, str(folder))


@contextmanager
def pinned_litert() -> Iterator[ProcessPoolExecutor]:
    """Submit run_litert to it. Skips the calling test if that version is missing."""
    if not FOLDER.is_dir():
        pytest.skip(f"needs requirements/litert-1.2.txt installed in {FOLDER}, which `make test` does")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prefer, (FOLDER,)) as worker:
        assert worker.submit(version, "ai-edge-litert").result() == "1.2.0"
        yield worker
