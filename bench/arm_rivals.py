"""Traces the rivals' own Arm wheels, through arm_guest.py, and keeps the estimates."""

import hashlib
import json
import pickle
import select
import subprocess
import tempfile
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path

from answers import in_order_of, relative_error
from arm_cycles import WINDOW_LENGTH, WINDOWS, Estimate, Recording, estimate
from arm_emulator import ARM, Core, emulator
from contest import fault_in
from conversions import NoFileError, form_for
from engines import LITERT, MNN_ENGINE, NCNN, ONNX_RUNTIME, Engine, Inputs, Opener, Outputs
from rival_engines import open_mnn, open_ncnn
from workloads import Workload

# By the names of their wheels.
ARM_RIVALS = {"onnxruntime": ONNX_RUNTIME, "ai-edge-litert": LITERT, "mnn": MNN_ENGINE, "ncnn": NCNN}
# Those that can compute in float16. ncnn does by default, and MNN when it is asked for low precision.
IN_16_BITS = {NCNN.name: partial(open_ncnn, float16=True), MNN_ENGINE.name: partial(open_mnn, low_precision=True)}
WHEELS = ARM / "wheels"
ESTIMATES = ARM / "estimates"
TOO_SLOW = "takes too long to trace"

# An estimate, or why there is none, or None if no route takes the model to the rival.
Outcome = Estimate | str | None


@cache
def arm_version(rival: Engine) -> str:
    (wheel,) = (name for name, engine in ARM_RIVALS.items() if engine is rival)
    for distribution in distributions(name=wheel, path=[str(WHEELS)]):
        return distribution.version
    raise SystemExit(f"{WHEELS} lacks {wheel}; `make bench-arm` installs it.")


class Guest:
    """One emulated Python serves many models, since it is slow to start."""

    def __init__(self, core: Core) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.recording = Recording(Path(self.folder.name))
        environment = {"LD_LIBRARY_PATH": ARM / "python/lib", "PYTHONPATH": WHEELS, "OPENBLAS_NUM_THREADS": 1}
        words = emulator(core, environment, self.recording.folder)
        words += [str(ARM / "python/bin/python3.11"), str(Path(__file__).with_name("arm_guest.py"))]
        log = ARM / "rivals.log"
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=self.folder.name
            )
        assert self.process.stdout
        try:
            self.interpreter_code: list[range] = pickle.load(self.process.stdout)
        except EOFError:
            raise SystemExit(f"The rivals do not start on the {core.name}; see {log}.") from None

    def run(self, opener: Opener, path: Path, inputs: Inputs, patience: float) -> Outputs | str:
        assert self.process.stdin and self.process.stdout
        pickle.dump((opener, path.resolve(), inputs), self.process.stdin)
        self.process.stdin.flush()
        if not select.select([self.process.stdout], [], [], patience)[0]:
            return TOO_SLOW
        try:
            outcome: Outputs | str = pickle.load(self.process.stdout)
            return outcome
        except EOFError:
            return f"crashes, with exit code {self.process.wait()}"

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()


class RivalTracer:
    def __init__(self, core: Core, patience: float, is_relaxed: bool) -> None:
        self.core = core
        self.is_relaxed = is_relaxed
        self.patience = patience
        self.guest: Guest | None = None

    def close(self) -> None:
        if self.guest:
            self.guest.close()
        self.guest = None

    def trace_setting(self, opener: Opener, path: Path, inputs: Inputs, workload: Workload) -> Estimate | str:
        guest = self.guest = self.guest or Guest(self.core)
        outputs = guest.run(opener, path, inputs, self.patience)
        if isinstance(outputs, str):
            if outputs == TOO_SLOW or guest.process.poll() is not None:
                self.close()
            return outputs
        expected = workload.exact_outputs()
        may_round = self.is_relaxed or workload.is_quantized()
        if fault := fault_in(outputs, expected, may_round):
            return fault
        trace = guest.recording.without(guest.recording.read_trace(), guest.interpreter_code)
        result = estimate(guest.recording, trace, self.core.model)
        if result.narrow_floats and not may_round:
            return "computes in 16-bit floats"
        matched = in_order_of(outputs, expected)
        return replace(result, error=relative_error(matched, expected)) if matched and self.is_relaxed else result

    def narrows(self, rival: Engine) -> bool:
        return self.is_relaxed and rival.name in IN_16_BITS

    def trace(self, rival: Engine, workload: Workload) -> Outcome:
        """At the fastest of its settings that work."""
        quantized = workload.is_quantized()
        try:
            form = form_for(rival, workload, quantized)
        except NoFileError as error:
            return str(error)
        if not form:
            return None
        settings = [IN_16_BITS[rival.name]] if self.narrows(rival) else rival.settings(quantized)
        outcomes = [self.trace_setting(opener, *form, workload) for opener in settings]
        if estimates := [outcome for outcome in outcomes if isinstance(outcome, Estimate)]:
            return min(estimates, key=lambda one: one.cycles)
        return TOO_SLOW if TOO_SLOW in outcomes else outcomes[0]

    def outcome(self, rival: Engine, workload: Workload, only_cached: bool) -> Outcome:
        """One that took too long is tried again only with more patience."""
        content = [workload.path.read_bytes(), *(array.tobytes() for array in workload.inputs.values())]
        method = repr(([array.shape for array in workload.inputs.values()], self.core, WINDOWS, WINDOW_LENGTH))
        digest = hashlib.sha256(b"".join([*content, method.encode()])).hexdigest()[:12]
        engine = f"{rival.name}-{arm_version(rival)}" + "-float16" * self.narrows(rival)
        file = ESTIMATES / self.core.emulated / engine / f"{workload.name}-{digest}.json"
        if file.exists():
            kept = json.loads(file.read_bytes())
            if only_cached or kept["outcome"] != TOO_SLOW or kept["patience"] >= self.patience:
                return Estimate(**kept["outcome"]) if isinstance(kept["outcome"], dict) else kept["outcome"]
        if only_cached:
            return None
        outcome = self.trace(rival, workload)
        file.parent.mkdir(parents=True, exist_ok=True)
        plain = asdict(outcome) if isinstance(outcome, Estimate) else outcome
        scratch = file.with_suffix(".partial")
        scratch.write_text(json.dumps({"outcome": plain, "patience": self.patience}))
        scratch.rename(file)
        return outcome
