"""Times a stream on several engines in short turns, and checks their answers against ONNX Runtime's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from answers import is_garbage, relative_error
from engines import HALFPIXEL, ONNX_RUNTIME, Inputs, Outputs
from rival_engines import refusal
from stream_engines import Infer, StreamEngine
from stream_inputs import Stream
from timing import keep_to_cores, milliseconds, wait_until_quiet


@dataclass(frozen=True)
class Settings:
    threads: int
    clock: Callable[[], float]
    rounds: int  # Of start-up.


@dataclass
class StreamTimes:
    """By engine. The times are totals over every input but the first, which belongs to the start-up."""

    new_ms: dict[str, float] = field(default_factory=dict)
    repeated_ms: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)  # The worst, as error_of() gives it.
    failures: dict[str, str] = field(default_factory=dict)


def error_of(actual: Outputs, expected: Outputs) -> float:
    """Infinite if any output has another shape, or has nothing to do with the input."""
    if any(a.shape != e.shape or is_garbage([a], [e]) for a, e in zip(actual, expected, strict=True)):
        return math.inf
    return relative_error(actual, expected)


def timed_answer(infer: Infer, inputs: Inputs, settings: Settings) -> tuple[float, Outputs]:
    """The answer is a copy, made after the clock has stopped."""
    outputs: list[Outputs] = []
    elapsed = milliseconds(lambda: outputs.append(infer(inputs)), settings.clock)
    return elapsed, [np.array(output) for output in outputs[0]]


class Race:
    """The first engine leads: the others get the inputs that it had, which in decoding hold its keys and values."""

    def __init__(self, stream: Stream, engines: Sequence[StreamEngine], settings: Settings) -> None:
        self.stream = stream
        self.settings = settings
        self.times = StreamTimes()
        self.inputs = {0: stream.inputs(0, ())}  # By index, as are the leader's answers. Old ones are dropped.
        self.answers: dict[int, Outputs] = {}
        self.running: dict[str, Infer] = {}
        for engine in sorted(engines, key=lambda one: one.name != ONNX_RUNTIME.name):
            try:
                infer = engine.open(stream.path, settings.threads, None)
                self.check(engine.name, 0, timed_answer(infer, self.inputs[0], settings)[1])
            except Exception as error:  # Each engine has its own kinds.
                if engine.name == HALFPIXEL.name:
                    raise
                self.times.failures[engine.name] = refusal(error)
                continue
            self.running[engine.name] = infer
            self.times.new_ms[engine.name] = self.times.repeated_ms[engine.name] = 0

    def check(self, name: str, index: int, answer: Outputs) -> None:
        if index not in self.answers:
            self.answers[index] = answer
        elif ONNX_RUNTIME.name in self.running:
            expected = self.answers[index]
            if not self.stream.is_chaotic or [one.shape for one in answer] != [one.shape for one in expected]:
                self.times.errors[name] = max(self.times.errors.get(name, 0), error_of(answer, expected))

    def take_turn(self, name: str, indices: range) -> None:
        infer = self.running[name]
        wait_until_quiet()
        infer(self.inputs[indices[0] - 1])  # A size that it has seen, to bring its weights back into the caches.
        answers: dict[int, Outputs] = {}
        for index in indices:
            if index not in self.inputs:
                self.inputs[index] = self.stream.inputs(index, answers.get(index - 1) or self.answers[index - 1])
            elapsed, answers[index] = timed_answer(infer, self.inputs[index], self.settings)
            self.times.new_ms[name] += elapsed
        for index in indices:
            infer(self.inputs[index])
            self.times.repeated_ms[name] += timed_answer(infer, self.inputs[index], self.settings)[0]
        for index, answer in answers.items():
            self.check(name, index, answer)

    def run(self) -> StreamTimes:
        rest = range(1, len(self.stream.sizes)) if self.running else range(0)
        for start in range(0, len(rest), self.stream.turn):
            indices = rest[start : start + self.stream.turn]
            for name in self.running:
                self.take_turn(name, indices)
            last = indices[-1]
            self.inputs, self.answers = {last: self.inputs[last]}, {last: self.answers[last]}
        return self.times


def time_stream(stream: Stream, engines: Sequence[StreamEngine], settings: Settings) -> StreamTimes:
    keep_to_cores(settings.threads)
    return Race(stream, engines, settings).run()
