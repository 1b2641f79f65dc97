"""One model on every engine that can run it, with each answer checked."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from answers import TOLERANCE, Difference, difference, in_order_of, is_garbage, relative_error
from conversions import NoFileError, as_onnx, form_for
from engines import HALFPIXEL, OWNERS, RIVALS, Engine, Inputs, Outputs, Run
from isa import escapes_avx2
from peak import peak_multiply_adds
from timing import Timing, keep_to_cores, time_in_turns
from trials import try_apart
from workloads import Workload

import halfpixel

# A rival's float answer that is further off than this is another model's, and its time does not count.
RIVAL_TOLERANCE = 0.02


@dataclass
class Result:
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    converted: set[str] = field(default_factory=set)  # The rivals that ran another file.
    error: float | None = None  # Of a float model: Halfpixel's against the owner, if that runs it.
    differences: dict[str, Difference] = field(default_factory=dict)  # Of a quantised one, from the exact answer.
    share_of_peak: float | None = None
    # With 16-bit floats: each engine's error against Halfpixel's exact answer, and the time that answer takes.
    errors: dict[str, float] = field(default_factory=dict)
    exact: Timing | None = None

    def is_right(self) -> bool:
        return self.differences[HALFPIXEL.name].share == 0 if self.differences else (self.error or 0) <= TOLERANCE

    def fastest_rival(self) -> str | None:
        rivals = [name for name in self.timings if name != HALFPIXEL.name]
        return min(rivals, key=lambda name: self.timings[name].ratio_to(self.timings[HALFPIXEL.name]), default=None)


def fault_in(answer: Outputs, expected: Outputs, rounds_coarsely: bool) -> str | None:
    """Why a rival's answer does not count."""
    outputs = in_order_of(answer, expected)
    if outputs is None or is_garbage(outputs, expected):
        return "gives garbage"
    is_off = not rounds_coarsely and relative_error(outputs, expected) > RIVAL_TOLERANCE
    return "gives another answer" if is_off else None


class Contest:
    def __init__(self, workload: Workload, quantized: bool, threads: int, relaxed: bool) -> None:
        self.workload = workload
        self.quantized = quantized
        self.threads = threads
        self.relaxed = relaxed
        self.result = Result()
        ours = HALFPIXEL.open(workload.path, workload.inputs, threads)
        if escapes_avx2(ours):
            raise RuntimeError(f"Halfpixel uses AVX-512 on {workload.name}, though it is hidden.")
        self.exact = ours
        opener = HALFPIXEL.settings(quantized, relaxed)[0]
        self.runs = {HALFPIXEL.name: opener(workload.path, workload.inputs, threads) if relaxed else ours}
        self.expected = workload.exact_outputs() if quantized else ours()

    def invite(self, rival: Engine) -> None:
        try:
            form = form_for(rival, self.workload, self.quantized)
        except NoFileError as error:
            self.result.failures[rival.name] = str(error)
            return
        if form:
            self.admit(rival, *form)
        if self.workload.format not in rival.formats:
            self.result.converted.add(rival.name)
        elif rival.name in self.result.failures and "onnx" in rival.formats and self.workload.format != "onnx":
            self.result.converted.add(rival.name)
            with suppress(NoFileError):
                self.admit(rival, as_onnx(self.workload), self.workload.inputs)

    def fault_of(self, rival: Engine, outcome: Outputs | str) -> str | None:
        if isinstance(outcome, str):
            return outcome
        if not self.quantized and rival is OWNERS[self.workload.format]:
            return None  # Its answer is the right one.
        return fault_in(outcome, self.expected, self.quantized or self.relaxed)

    def admit(self, rival: Engine, path: Path, inputs: Inputs) -> None:
        """At the fastest of its settings that work."""
        working: dict[str, Run] = {}
        faults = []
        for opener in rival.settings(self.quantized, self.relaxed):
            if fault := self.fault_of(rival, try_apart(opener, path, inputs, self.threads)):
                faults.append(fault)
            else:
                working[str(len(working))] = opener(path, inputs, self.threads)
        if not working:
            self.result.failures[rival.name] = faults[0]
            return
        self.result.failures.pop(rival.name, None)
        timings = time_in_turns(working, rounds=3 if len(working) > 1 else 1)
        self.runs[rival.name] = working[min(timings, key=lambda number: timings[number].minimum_ms)]

    def check_answers(self) -> None:
        if self.relaxed:
            for name, run in self.runs.items():
                # A detector that keeps one box more has no error to measure.
                if outputs := in_order_of(run(), self.expected):
                    self.result.errors[name] = relative_error(outputs, self.expected)
        elif self.quantized:
            has_steps = [output.scale != 0 for output in halfpixel.load(self.workload.path).outputs]
            for name, run in self.runs.items():
                outputs = in_order_of(run(), self.expected) or ()
                self.result.differences[name] = difference(outputs, self.expected, has_steps)
        elif owner := self.runs.get(OWNERS[self.workload.format].name):
            self.result.error = relative_error(self.expected, owner())
        elif self.workload.stored_outputs:
            self.result.error = relative_error(self.expected, self.workload.stored_outputs)


def hold_here(workload: Workload, quantized: bool, threads: int, rounds: int, relaxed: bool) -> Result:
    keep_to_cores(threads)
    contest = Contest(workload, quantized, threads, relaxed)
    for rival in RIVALS:
        contest.invite(rival)
    contest.check_answers()
    result = contest.result
    result.timings = time_in_turns(contest.runs | ({"exact": contest.exact} if relaxed else {}), rounds)
    result.exact = result.timings.pop("exact", None)
    if work := workload.multiply_adds():
        seconds = result.timings[HALFPIXEL.name].minimum_ms / 1000
        result.share_of_peak = work / seconds / (threads * peak_multiply_adds(quantized))
    return result


def hold_contest(workload: Workload, quantized: bool, threads: int, rounds: int, relaxed: bool) -> Result:
    """In a new process. Some engines confine their caller to certain cores ever after, which slows the next."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(hold_here, workload, quantized, threads, rounds, relaxed).result()
