"""Estimated cycles as Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from arm_cycles import Estimate
from arm_halfpixel import StepCost
from engines import HALFPIXEL
from tables import ENGINES, figure, mean_of, print_failures, print_table


@dataclass
class Result:
    estimates: dict[str, Estimate] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    converted: set[str] = field(default_factory=set)  # The rivals that ran another file.
    error: str = ""  # Of Halfpixel's answer.
    is_right: bool = True

    def fastest_rival(self) -> Estimate | None:
        rivals = [estimate for name, estimate in self.estimates.items() if name != HALFPIXEL.name]
        return min(rivals, key=lambda estimate: estimate.cycles, default=None)

    def ratio(self) -> float | None:
        ours, rival = self.estimates.get(HALFPIXEL.name), self.fastest_rival()
        return rival.cycles / ours.cycles if ours and rival else None


def describe_ours(result: Result) -> list[str]:
    ours = result.estimates.get(HALFPIXEL.name)
    if not ours:
        return [""] * 5
    rival = result.fastest_rival()
    rival_error = f"{rival.error:.1e}" if rival and rival.error else ""
    mix = ", ".join(f"{name} {share:.0%}" for name, share in ours.commonest.items())
    return [f"{ours.sampling_error:.1%}", result.error, rival_error, figure(ours.instructions / 1e6), mix]


def print_cycles(title: str, results: Mapping[str, Result]) -> None:
    rows = []
    for model, result in results.items():
        cells = {
            name: figure(one.cycles / 1e6) + "†" * (name in result.converted) for name, one in result.estimates.items()
        }
        cells |= dict.fromkeys(result.failures, "fails")
        ratio = f"{result.ratio():.2f}" if result.ratio() else ""
        rows.append([model, *(cells.get(name, "") for name in ENGINES), ratio, *describe_ours(result)])
    if mean := mean_of(result.ratio() for result in results.values()):
        rows.append(["geometric mean", *[""] * len(ENGINES), mean, *[""] * 5])
    columns = ["ratio", "sampling error", "error", "rival's error", "instructions", "commonest"]
    print_table(title, [*ENGINES, *columns], rows)
    print_failures({model: result.failures for model, result in results.items()})


def costs_of(steps: Sequence[StepCost], all_cycles: float) -> list[str]:
    cycles = sum(step.cycles for step in steps)
    instructions = sum(step.instructions for step in steps)
    work = sum(step.multiply_adds for step in steps)
    cells = [f"{cycles / 1e3:.1f}", f"{cycles / all_cycles:.1%}", f"{instructions / cycles:.2f}" if cycles else ""]
    if not work or not cycles:
        return [*cells, "", "", ""]
    return [*cells, f"{work / 1e3:.0f}", f"{work / cycles:.2f}", f"{instructions / work:.3f}"]


def print_profile(title: str, steps: Sequence[StepCost]) -> None:
    """By step, and then by kernel, dearest first."""
    columns = ["k cycles", "share", "instructions a cycle", "k multiply-adds", "multiply-adds a cycle"]
    columns.append("instructions a multiply-add")
    cycles = sum(step.cycles for step in steps)
    rows = [[f"{i} {step.op}", step.kernel, step.shape, *costs_of([step], cycles)] for i, step in enumerate(steps)]
    print_table(f"{title}, by step", ["kernel", "shape", *columns], rows, "step")

    kernels: dict[str, list[StepCost]] = {}
    for step in steps:
        kernels.setdefault(step.kernel.removesuffix(", into a ring").removesuffix(", in bands"), []).append(step)
    ranked = sorted(kernels.items(), key=lambda entry: -sum(step.cycles for step in entry[1]))
    rows = [[kernel, str(len(own)), *costs_of(own, cycles)] for kernel, own in [*ranked, ("all", steps)]]
    print_table(f"{title}, by kernel", ["steps", *columns], rows, "kernel")
