"""Times several engines in turns, so that a change in the machine's speed falls on all of them alike."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 0.03


@dataclass(frozen=True)
class Timing:
    median_ms: float
    minimum_ms: float
    round_medians_ms: tuple[float, ...]

    def ratios_to(self, other: "Timing") -> list[float]:
        """This time over the other, in each round."""
        return [own / its for own, its in zip(self.round_medians_ms, other.round_medians_ms, strict=True)]

    def ratio_to(self, other: "Timing") -> float:
        """If the machine has a fast mood and a slow one, the two medians may fall in different moods. Rounds do not."""
        return statistics.median(self.ratios_to(other))


def wait_until_quiet() -> None:
    """Engines keep their threads spinning after a run, which would slow whichever comes next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.004)
        if time.process_time() - before < 0.001:
            return


def capacity_of(core: int) -> int:
    """Linux's measure of its speed, which tells big cores from little ones."""
    file = Path(f"/sys/devices/system/cpu/cpu{core}/cpu_capacity")
    return int(file.read_text()) if file.exists() else 0


def keep_to_cores(count: int) -> None:
    """The fastest, and of those the last."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0), key=lambda core: (capacity_of(core), core))[-count:])


def milliseconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    result = work()
    elapsed = clock() - start
    del result  # Freeing a loaded model is no part of loading it.
    return elapsed * 1000


def summarize(turns: list[list[float]]) -> Timing:
    times = [one for turn in turns for one in turn]
    return Timing(statistics.median(times), min(times), tuple(map(statistics.median, turns)))


def time_in_turns(
    works: Mapping[str, Callable[[], object]], rounds: int, seconds: float = TURN_SECONDS, has_threads: bool = True
) -> dict[str, Timing]:
    """In its turn, each does its work once to warm the caches, and then at least twice more."""
    turns: dict[str, list[list[float]]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            if has_threads:
                wait_until_quiet()
            work()
            end = time.perf_counter() + seconds
            times = [milliseconds(work)]
            while len(times) < 2 or time.perf_counter() < end:
                times.append(milliseconds(work))
            turns[name].append(times)
    return {name: summarize(times) for name, times in turns.items()}
