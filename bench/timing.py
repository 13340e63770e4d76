"""Side-by-side timing. Contenders take turns, so that a busy machine slows all of them alike."""

import platform
import time
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

from pemfc_embedded.cli.output import print_table

BATCH_S = 0.005


def best_seconds(
    contenders: Mapping[str, Callable[[], object]], budget_s: float = 1.0, threads: int | None = 1
) -> dict[str, float]:
    """The least time of one call of each, over at least three rounds and about `budget_s` in all."""
    timers = {name: timeit.Timer(call) for name, call in contenders.items()}
    with threadpool_limits(threads):
        batches = {name: _calls_per_batch(timer) for name, timer in timers.items()}
        best = dict.fromkeys(timers, float("inf"))
        rounds, end = 0, time.perf_counter() + budget_s
        while rounds < 3 or time.perf_counter() < end:
            for name, timer in timers.items():
                best[name] = min(best[name], timer.timeit(batches[name]) / batches[name])
            rounds += 1
    return best


def _calls_per_batch(timer: timeit.Timer) -> int:
    calls = 1
    while timer.timeit(calls) < BATCH_S / 2:
        calls *= 2
    return calls


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:  # or three digits would round to 1e+03 of the smaller unit
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_comparison(title: str, seconds: Mapping[str, float], ours: str, per: int = 1) -> None:
    """Each contender's time for one of `per` items, and how many times ours that is."""
    rows = [
        (name, format_seconds(time_s / per), f"{time_s / seconds[ours]:.1f}x")
        for name, time_s in seconds.items()
    ]
    print_table(title, ["", "time", "relative"], rows)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, Python {platform.python_version()}"
