"""Times a real package on Halfpixel and on ONNX Runtime, input by input in turns."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from clients import Client, Reply, running
from engines import HALFPIXEL, ONNX_RUNTIME
from tables import figure, mean_of, print_table
from timing import keep_to_cores

ENGINES = {HALFPIXEL.name: "halfpixel", ONNX_RUNTIME.name: "onnxruntime"}
# How long an engine's threads may spin in its own process after a run.
SPIN_SECONDS = 0.05


@dataclass(frozen=True)
class ClientTimes:
    """By engine, over every input but the first, which belongs to the start-up."""

    whole_ms: dict[str, float]
    engine_ms: dict[str, float]
    agrees: bool


def time_client(client: Client, threads: int) -> ClientTimes:
    keep_to_cores(threads)
    inputs = client.inputs()
    replies: dict[str, list[Reply]] = {name: [] for name in ENGINES}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(running(client.name, engine, threads)) for name, engine in ENGINES.items()}
        for given in inputs:
            for name, ask in workers.items():
                time.sleep(SPIN_SECONDS if threads > 1 else 0)
                replies[name].append(ask(given))
    return ClientTimes(
        {name: 1000 * sum(reply.seconds for reply in own[1:]) for name, own in replies.items()},
        {name: 1000 * sum(reply.engine_seconds for reply in own[1:]) for name, own in replies.items()},
        all(client.agree(ours.answer, theirs.answer) for ours, theirs in zip(*replies.values(), strict=True)),
    )


def ratio_of(costs: Mapping[str, float]) -> float:
    return costs[ONNX_RUNTIME.name] / costs[HALFPIXEL.name]


def print_client_times(results: Mapping[str, ClientTimes]) -> None:
    if not results:
        return
    rows = []
    for client, times in results.items():
        ratios = (f"{ratio_of(costs):.2f}" for costs in (times.whole_ms, times.engine_ms))
        rows.append([client, *map(figure, times.whole_ms.values()), *ratios])
    whole = mean_of(ratio_of(times.whole_ms) for times in results.values())
    within = mean_of(ratio_of(times.engine_ms) for times in results.values())
    rows.append(["geometric mean", "", "", whole, within])
    columns = [*ENGINES, "ratio", "ratio within the engine"]
    print_table("Real packages, unmodified: ms for their inputs, their own work included", columns, rows, "package")
