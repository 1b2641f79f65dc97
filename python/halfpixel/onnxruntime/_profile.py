"""`SessionOptions.enable_profiling`: a trace in ONNX Runtime's format, which is that of Chrome's trace viewer."""

import json
import os
import threading
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from halfpixel._results import StepProfile

# As in ONNX Runtime, later events are dropped.
MOST_EVENTS = 1_000_000


class Trace:
    """Times are given in seconds of `time.time`, and written in microseconds from the start of the trace."""

    def __init__(self, prefix: str, provider: str) -> None:
        self.start_ns = time.time_ns()
        self.is_open = True
        self._file_name = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}"[:-3] + ".json"
        self._provider = provider
        self._events: list[dict[str, Any]] = []

    def add(self, name: str, start: float, seconds: float, category: str = "Session", **arguments: object) -> None:
        if len(self._events) >= MOST_EVENTS:
            return
        where = {"pid": os.getpid(), "tid": threading.get_native_id()}
        when = {"dur": round(seconds * 1e6), "ts": round(start * 1e6 - self.start_ns / 1e3)}
        self._events.append({"cat": category, **where, **when, "ph": "X", "name": name, "args": arguments})

    def add_run(self, start: float, seconds: float, steps: Sequence[StepProfile]) -> None:
        """The steps were timed in a repeat of the run. They are laid end to end, within the run's own event."""
        elapsed = 0.0
        for index, step in enumerate(steps):
            about = {"op_name": step.op, "provider": self._provider, "node_index": str(index), "kernel": step.kernel}
            self.add(f"{step.name}_kernel_time", start + elapsed, step.median_ms / 1e3, "Node", **about)
            elapsed += step.median_ms / 1e3
        self.add("model_run", start, max(seconds, elapsed))

    def close(self) -> str:
        """Writes the file, and returns its name; or nothing, if that has been done."""
        if not self.is_open:
            return ""
        self.is_open = False
        Path(self._file_name).write_text("[\n" + ",\n".join(map(json.dumps, self._events)) + "\n]\n")
        self._events.clear()
        return self._file_name
