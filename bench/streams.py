"""Runs real models on inputs whose sizes all differ, beside ONNX Runtime and OpenVINO, and prints Markdown tables.

Then it runs real packages that were written for ONNX Runtime, on that and on halfpixel.onnxruntime.
"""

import argparse
import math
import sys
import time
from dataclasses import dataclass, field
from functools import partial

from client_times import ClientTimes, print_client_times, time_client
from clients import CLIENTS, Client
from contest import RIVAL_TOLERANCE
from engines import HALFPIXEL
from large_model import write_large_model
from stream_costs import Memory, StartUp, time_start_up, watch_memory
from stream_engines import STREAM_ENGINES, StreamEngine
from stream_inputs import LARGE, STREAMS, Stream
from stream_tables import print_memory, print_start_ups, print_stream_times
from stream_times import Settings, StreamTimes, time_stream
from trials import in_fresh_process

MEASURES = ["time", "start-up", "memory"]
LEGEND = """A ratio is the best rival's figure over Halfpixel's, so above 1 Halfpixel is better.
An error is the largest difference from ONNX Runtime's answer, as a share of that output's largest magnitude."""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*CLIENTS, *(stream.name for stream in (*STREAMS, LARGE))]
    listed = f"of {', '.join(names)}; the last runs only if named, writes 2.4 GB, and is measured only for memory"
    parser.add_argument("--only", nargs="+", choices=names, metavar="NAME", help=listed)
    engines = list(STREAM_ENGINES)
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines, help="(default: all)")
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=MEASURES, help="(default: all)")
    parser.add_argument("--threads", type=int, default=1, help="for each engine (default: 1)")
    parser.add_argument("--quick", action="store_true", help="a fifth of each stream, and one round of start-ups")
    parser.add_argument("--cpu-time", action="store_true", help="count the process's own time, on a busy machine")
    options = parser.parse_args()
    if options.threads < 1:
        parser.error(f"--threads takes 1 or more, got {options.threads}")
    return options


def choose_streams(options: argparse.Namespace) -> list[Stream]:
    chosen = [one for one in (*STREAMS, LARGE) if one.name in options.only] if options.only else STREAMS
    if LARGE in chosen and not LARGE.path.exists():
        write_large_model()
    present = []
    for stream in chosen:
        if stream.path.exists():
            present.append(stream.shortened() if options.quick else stream)
        else:
            print(f"{stream.name} is left out, for lack of {stream.path}.")
    return present


def choose_clients(options: argparse.Namespace) -> list[Client]:
    """They are only timed, and only on these two engines."""
    if "time" not in options.measure or not {"halfpixel", "onnxruntime"} <= set(options.engines):
        return []
    present = []
    for client in (one for one in CLIENTS.values() if not options.only or one.name in options.only):
        if lack := client.lack():
            print(f"{client.name} is left out, for lack of {lack}.")
        else:
            present.append(client)
    return present


@dataclass
class Results:
    """By stream."""

    times: dict[str, StreamTimes] = field(default_factory=dict)
    start_ups: dict[str, dict[str, StartUp]] = field(default_factory=dict)
    memory: dict[str, dict[str, Memory]] = field(default_factory=dict)
    clients: dict[str, ClientTimes] = field(default_factory=dict)
    faults: list[tuple[str, str, str]] = field(default_factory=list)  # A stream, an engine, and what it did.

    def add_times(self, stream: Stream, times: StreamTimes) -> None:
        """A rival's time does not count if its answers are another model's."""
        self.times[stream.name] = times
        for name, error in times.errors.items():
            is_ours = name == HALFPIXEL.name
            bound = (stream.tolerance if is_ours else RIVAL_TOLERANCE) if stream.tolerance else math.inf
            if error < bound:
                continue
            times.failures[name] = "gives another answer"
            if not is_ours:
                del times.new_ms[name], times.repeated_ms[name]
        self.faults += [(stream.name, name, why) for name, why in times.failures.items()]

    def add_start_ups(self, stream: Stream, start_ups: dict[str, StartUp]) -> None:
        self.start_ups[stream.name] = start_ups
        changed = [name for name, one in start_ups.items() if not one.is_same]
        self.faults += [(stream.name, name, "gives another answer from its cache") for name in changed]

    def measure_client(self, client: Client, threads: int) -> None:
        self.clients[client.name] = in_fresh_process(partial(time_client, client, threads))
        if not self.clients[client.name].agrees:
            self.faults.append((client.name, HALFPIXEL.name, "gives another answer"))

    def measure(self, stream: Stream, engines: list[StreamEngine], measures: list[str], settings: Settings) -> None:
        if "time" in measures:
            self.add_times(stream, in_fresh_process(partial(time_stream, stream, engines, settings)))
            engines = [engine for engine in engines if engine.name in self.times[stream.name].new_ms]
        if "start-up" in measures:
            self.add_start_ups(stream, {one.name: time_start_up(stream, one, settings) for one in engines})
        if "memory" in measures:
            self.memory[stream.name] = {
                one.name: in_fresh_process(partial(watch_memory, stream, one, settings)) for one in engines
            }


def main() -> int:
    options = parse_options()
    engines = [engine for key, engine in STREAM_ENGINES.items() if key in options.engines]
    clock = time.process_time if options.cpu_time else time.perf_counter
    settings = Settings(options.threads, clock, rounds=1 if options.quick else 3)
    print(", ".join(f"{engine.name} {engine.version}" for engine in engines) + f"; threads: {options.threads}")
    print(LEGEND, flush=True)

    streams, clients = choose_streams(options), choose_clients(options)
    if not streams and not clients:
        sys.exit("There is no model to run; `make bench-streams` fetches those of the model hub.")
    results = Results()
    for stream in streams:
        print(f"Running {stream.name}, on {len(stream.sizes)} sizes", file=sys.stderr)
        results.measure(stream, engines, ["memory"] if stream.name == LARGE.name else options.measure, settings)
    for client in clients:
        print(f"Running {client.name}", file=sys.stderr)
        results.measure_client(client, options.threads)
    print_stream_times(results.times)
    print_start_ups(results.start_ups)
    print_memory(results.memory)
    print_client_times(results.clients)
    if results.faults:
        print("", *(f"- {stream}: {engine} {what}" for stream, engine, what in results.faults), sep="\n")
    return 1 if any(engine == HALFPIXEL.name for _, engine, _ in results.faults) else 0


if __name__ == "__main__":
    sys.exit(main())
