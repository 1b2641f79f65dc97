"""Times the npm package in a browser beside the native SSE4 kernels, whose vectors are as wide. Both use one thread."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from tables import figure, print_table
from timing import milliseconds, summarize
from web_hosts import Browser, install_package, serving, start_browser
from workloads import Workload, find_workloads, small_workloads

import halfpixel

TURN_MS = 100

# The first runs are of code that the browser has compiled in haste.
OPEN = """
    globalThis.model?.close();
    globalThis.model = await halfpixel.load(path, { threads: 1, files });
    globalThis.feed = await helpers.readTensors(inputs);
    for (const end = performance.now() + 500; performance.now() < end; ) await model.run(feed);
"""
TURN = """
    const times = [];
    for (const end = performance.now() + ms; times.length < 2 || performance.now() < end; ) {
        const start = performance.now();
        await model.run(feed);
        times.push(performance.now() - start);
    }
    const steps = await model.profile(feed, times.length);
    return [times, steps.reduce((sum, step) => sum + step.medianMs, 0)];
"""


def race(browser: Browser, workload: Workload, rounds: int) -> tuple[float, float, float, float, float]:
    """The native time; then the browser's for a call and for its steps alone, each with its ratio to the native."""
    model = halfpixel.load(workload.path, threads=1)
    model.run(workload.inputs)
    beside = {file.name: file for file in workload.path.parent.glob("*param*") if workload.format == "paddle"}
    browser.run(OPEN, path=workload.path, files=beside, inputs=workload.inputs)
    native_turns, call_turns, step_turns = [], [], []
    for _ in range(rounds):
        calls, steps = browser.run(TURN, ms=TURN_MS)
        call_turns.append(calls)
        step_turns.append([steps])
        native_turns.append([milliseconds(lambda: model.run(workload.inputs)) for _ in calls])
    native, call, step = summarize(native_turns), summarize(call_turns), summarize(step_turns)
    return native.median_ms, call.median_ms, call.ratio_to(native), step.median_ms, step.ratio_to(native)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="model files, or folders with a case.json")
    parser.add_argument("--browser", choices=["chromium", "firefox"], default="chromium")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ["HALFPIXEL_ISA"] = "sse4"
    (workloads,) = (find_workloads(options.models) if options.models else small_workloads()).values()
    with tempfile.TemporaryDirectory() as folder, start_browser(options.browser) as driver:
        project = install_package(Path(folder))
        with serving({"/": project}) as server:
            browser = Browser(project, driver, server)
            results = {workload.name: race(browser, workload, options.rounds) for workload in workloads}
    rows = [[name, *map(figure, result)] for name, result in results.items()]
    call, step = (statistics.geometric_mean(result[i] for result in results.values()) for i in (2, 4))
    rows.append(["geometric mean", "", "", figure(call), "", figure(step)])
    columns = ["SSE4, ms", "`await run`, ms", "times as long", "its steps, ms", "times as long"]
    print_table(f"One thread, in {options.browser}", columns, rows)


if __name__ == "__main__":
    main()
