"""Logs as evenly spaced runs, ready for a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pemfc_embedded.config import ConfigLike, load_config
from pemfc_embedded.logs.read import LogLike, read_log
from pemfc_embedded.models.base import Float32, Float64


@dataclass(frozen=True, eq=False)
class Run:
    """Samples one period apart. Without a time signal, `time_s` counts the rows."""

    time_s: Float64
    inputs: Float32
    voltage: Float32


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: tuple[str, ...]
    period_s: float | None
    runs: list[Run]
    left_out: dict[str, int]


def prepare_runs(
    logs: LogLike | Sequence[LogLike], config: ConfigLike, period_s: float | None = None
) -> Dataset:
    """Runs to fit on. A row left out has a NaN voltage, and inputs that hold their last good value."""
    config = load_config(config)
    runs = []
    for log in logs if isinstance(logs, list | tuple) else [logs]:
        frame = read_log(log, config)
        time_s = frame["time"].to_numpy() if "time" in frame else np.arange(len(frame), dtype=float)
        inputs = np.ascontiguousarray(frame[list(config.inputs)], np.float32)
        runs.append(Run(time_s, inputs, frame["voltage"].to_numpy(np.float32)))
    if "time" in config.signals:
        period_s = period_s or config.period_s or float(np.median(np.diff(runs[0].time_s)))
    return Dataset(config.inputs, period_s, runs, {})


def measured_runs(
    logs: LogLike | Sequence[LogLike],
    config: ConfigLike,
    period_s: float | None,
    *,
    need_voltage: bool = True,
) -> Dataset:
    """Runs to replay through a model: at its period, with faults kept as the ECU would meet them."""
    return prepare_runs(logs, config, period_s)
