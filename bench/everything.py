"""Time every public command and call on a small, a usual and a ten-times input. The data are simulated.

A whole run takes several minutes: choose with, for instance, --only 'pemfc fit*' --only 'start*'.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click
from jobs import CALLS, COMMANDS, LOAD_AND_STEP, NUMPY, Call, Command, Job
from threadpoolctl import threadpool_limits
from timing import best_seconds, format_seconds, machine
from workload import Workload

from pemfc_embedded.cli.output import print_table

SIZES = {"small": (400, 400, 30, 1), "usual": (4000, 2000, 200, 2), "ten times": (40_000, 20_000, 2000, 20)}
"""Rows of a log, of the controller's log and of a table, and stacks in a fleet."""
SLOW_S = 0.2
"""A call that takes longer is timed once."""

# A child's peak memory starts from its parent's, so a bare interpreter launches each command.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mib])
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    """Resident, of the largest process."""


class Measure(NamedTuple):
    seconds: float
    cpu_seconds: float
    peer_seconds: float
    peak_mib: float


def run_python(arguments: list[str], folder: Path) -> Usage:
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"{' '.join(arguments)} failed:\n{result.stderr}")
    return Usage(*json.loads(result.stdout))


def run_pemfc(arguments: str, workload: Workload) -> Usage:
    shutil.rmtree(workload.folder / "out-fleet", ignore_errors=True)  # a rerun would skip the work
    words = [word.format(w=workload) for word in arguments.split()]
    return run_python(["-m", "pemfc_embedded", *words], workload.folder)


@cache
def baseline_seconds(program: str, folder: Path) -> float:
    return min(run_python(["-c", program], folder).seconds for _ in range(3))


def measure_command(command: Command, workload: Workload) -> Measure:
    seconds, cpu_seconds, peak_mib = run_pemfc(command.arguments, workload)
    peer_seconds = baseline_seconds(command.baseline.format(w=workload), workload.folder)
    return Measure(seconds, cpu_seconds, peer_seconds, peak_mib)


def measure_call(job: Job, workload: Workload) -> Measure:
    calls = {"ours": job.ours(workload), "peer": job.peer[1](workload)}
    first = {name: _once(call) for name, call in calls.items()}
    seconds = {name: wall_s for name, (wall_s, _) in first.items()}
    if quick := {name: call for name, call in calls.items() if seconds[name] < SLOW_S}:
        seconds |= best_seconds(quick, budget_s=0.1)
    peak_mib, cpu_seconds = float("nan"), first["ours"][1]
    if "ours" in quick:  # tracing slows a call, and the command of the same name gives a slow one's memory
        cpu_seconds = _once(calls["ours"])[1]
        tracemalloc.start()
        calls["ours"]()
        peak_mib = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    return Measure(seconds["ours"], cpu_seconds, seconds["peer"], peak_mib)


def _once(call: Call) -> tuple[float, float]:
    """Seconds on the clock, and of CPU with child processes."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() + sum(os.times()[2:4])

    with threadpool_limits(1):
        before = clocks()
        call()
        after = clocks()
    return after[0] - before[0], after[1] - before[1]


def row_of(
    name: str, size: str | None, peer: str, measure: Callable[[Workload], Measure], workloads: list[Workload]
) -> list[str]:
    click.echo(name, err=True)
    try:
        measures = [measure(workload) for workload in (workloads if size else workloads[1:2])]
    except click.ClickException as error:  # one broken command must not cost the whole table
        error.show()
        return [name, "FAILED"]
    times = [format_seconds(m.seconds) for m in measures]
    scaling = measures[-1].seconds / measures[1].seconds if size else 0.0
    return [
        name,
        f"{getattr(workloads[1], size)} {size.split('_')[-1]}" if size else "",
        *(times if size else ["", *times, ""]),
        f"{scaling:.1f}{' OVER 12' * (scaling > 12)}" if size else "",
        format_seconds(measures[-1].cpu_seconds),
        f"{measures[-1].peak_mib:.1f}".replace("nan", ""),
        " / ".join(f"{m.seconds / m.peer_seconds:.2g}" for m in measures),
        peer,
    ]


def start_up(workload: Workload) -> Iterator[tuple[str, str, str]]:
    programs = {
        NUMPY: ["-c", NUMPY],
        "pemfc --help": ["-m", "pemfc_embedded", "--help"],
        "import, load and step": ["-c", LOAD_AND_STEP.format(w=workload)],
    }
    rounds = [
        [run_python(program, workload.folder).seconds for program in programs.values()] for _ in range(9)
    ]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(programs, best, strict=True):
        yield name, format_seconds(seconds), f"{seconds / best[0]:.2f}"


def million_rows(workload: Workload) -> Iterator[tuple[str, ...]]:
    for command in COMMANDS:
        if command.name in (f"fit {workload.kind}", "predict", "evaluate", "health"):
            seconds, cpu_seconds, peak_mib = run_pemfc(command.arguments, workload)
            yield command.name, format_seconds(seconds), format_seconds(cpu_seconds), f"{peak_mib:.0f}"


@click.command(help=__doc__)
@click.option("--only", multiple=True, help="A pattern of names in the tables, or start-up, or million.")
@click.option("--kind", default="hybrid", help="The voltage model to use where a job names none.")
def main(only: tuple[str, ...], kind: str) -> None:
    def chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in only or ["*"])

    click.echo(f"{machine()}. Scaling is ten times over usual; CPU and memory are of the largest input.\n")
    header = ["", "usual input", *SIZES, "scaling", "CPU", "peak MiB", "ours / baseline", "baseline"]
    with tempfile.TemporaryDirectory(prefix="pemfc-") as temporary:
        workloads = [Workload(Path(tempfile.mkdtemp(dir=temporary)), kind, *size) for size in SIZES.values()]
        if chosen("start-up"):
            print_table("Start-up (the limit is 2)", ["", "time", "relative"], start_up(workloads[1]))
        if rows := [
            row_of(name, c.size, re.sub(r"\(r'.*", "", c.baseline), partial(measure_command, c), workloads)
            for c in COMMANDS
            if chosen(name := f"pemfc {c.name}")
        ]:
            print_table("Commands, with start-up; memory is the largest process's", header, rows)
        if rows := [
            row_of(job.name, job.size, job.peer[0], partial(measure_call, job), workloads)
            for job in CALLS
            if chosen(job.name)
        ]:
            print_table("Calls; memory is what Python and NumPy allocate", header, rows)
        if chosen("million"):
            large = replace(workloads[1], folder=Path(tempfile.mkdtemp(dir=temporary)), rows=1_000_000)
            print_table(
                "A million rows (the limit is 1024 MiB)", ["", "time", "CPU", "peak MiB"], million_rows(large)
            )


if __name__ == "__main__":
    main()
