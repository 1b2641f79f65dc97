"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Mapping

from contest import Result
from engines import HALFPIXEL, RIVALS
from loading import LoadCost

ENGINES = [engine.name for engine in (HALFPIXEL, *RIVALS)]


def print_table(title: str, columns: list[str], rows: list[list[str]], subject: str = "model") -> None:
    """Without its empty columns."""
    kept = [i for i in range(len(columns) + 1) if any(row[i] for row in rows)]
    print(f"\n{title}\n")
    for row in ([subject, *columns], ["---", *["---:"] * len(columns)], *rows):
        print("| " + " | ".join(row[i] for i in kept) + " |", flush=True)


def figure(value: float) -> str:
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f}"


def ratio_of(result: Result) -> float | None:
    rival = result.fastest_rival()
    return result.timings[rival].ratio_to(result.timings[HALFPIXEL.name]) if rival else None


def spread_of(result: Result) -> str:
    """The quartiles of the ratio, taken round by round."""
    rival = result.fastest_rival()
    ratios = result.timings[rival].ratios_to(result.timings[HALFPIXEL.name]) if rival else []
    if len(ratios) < 2:
        return ""
    low, _, high = statistics.quantiles(ratios, method="inclusive")
    return f"{low:.2f} to {high:.2f}"


def mean_of(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"**{statistics.geometric_mean(known):.2f}**" if known else ""


def print_failures(failures: Mapping[str, Mapping[str, str]]) -> None:
    """By model and engine."""
    notes = [f"- {model}: {name} {why}" for model, by_engine in failures.items() for name, why in by_engine.items()]
    if notes:
        print("", *notes, sep="\n")


def time_cells(result: Result) -> list[str]:
    cells = {name: figure(one.median_ms) + "†" * (name in result.converted) for name, one in result.timings.items()}
    for name, error in result.errors.items():
        cells[name] += f" ({error:.1e})"
    cells |= dict.fromkeys(result.failures, "fails")
    return [cells.get(name, "") for name in ENGINES]


def gain_of(result: Result) -> float | None:
    return result.exact.ratio_to(result.timings[HALFPIXEL.name]) if result.exact else None


def print_relaxed_times(title: str, results: Mapping[str, Result]) -> None:
    rows = []
    for model, result in results.items():
        ratio, gain = (f"{value:.2f}" if value else "" for value in (ratio_of(result), gain_of(result)))
        rows.append([model, *time_cells(result), ratio, spread_of(result), gain])
    ratio, gain = (mean_of(map(measure, results.values())) for measure in (ratio_of, gain_of))
    rows.append(["geometric mean", *[""] * len(ENGINES), ratio, "", gain])
    print_table(title, [*ENGINES, "ratio", "spread", "over exact"], rows)
    print_failures({model: result.failures for model, result in results.items()})


def print_times(title: str, results: Mapping[str, Result]) -> None:
    rows = []
    for model, result in results.items():
        marked = time_cells(result)
        ratio, share = ratio_of(result), result.share_of_peak
        error = "" if result.error is None else f"{result.error:.0e}"
        rows.append(
            [model, *marked, f"{ratio:.2f}" if ratio else "", spread_of(result), f"{share:.0%}" if share else "", error]
        )
    rows.append(["geometric mean", *[""] * len(ENGINES), mean_of(map(ratio_of, results.values())), "", "", ""])
    print_table(title, [*ENGINES, "ratio", "spread", "of peak", "error"], rows)
    print_failures({model: result.failures for model, result in results.items()})


def print_differences(title: str, results: Mapping[str, Result]) -> None:
    rows = [[model, *(str(one.differences.get(name, "")) for name in ENGINES)] for model, one in results.items()]
    print_table(title, ENGINES, rows)


def print_load_costs(costs: Mapping[str, Mapping[str, LoadCost]]) -> None:
    """Each beside the rival that is best at it."""
    rows = []
    for model, by_engine in costs.items():
        row = [model]
        for measure in ("milliseconds", "megabytes"):
            values = {name: getattr(cost, measure) for name, cost in by_engine.items()}
            ours = values.pop(HALFPIXEL.name)
            best = min(values, key=values.__getitem__, default=None)
            row.append(figure(ours))
            row += [f"{figure(values[best])} {best}", f"{values[best] / ours:.2f}"] if best else ["", ""]
        rows.append(row)
    columns = ["ms", "best rival", "ratio", "MB", "best rival", "ratio"]
    print_table("From a file to the first answer, and memory at the peak", columns, rows)
