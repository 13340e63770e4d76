"""Which logged values must not be fitted, and why."""

from collections.abc import Mapping
from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pemfc_embedded.config import StackConfig
from pemfc_embedded.logs.plausibility import MAX_A_PER_CM2, MAX_CELL_V
from pemfc_embedded.logs.sentinels import find_sentinels
from pemfc_embedded.models.base import Float64
from pemfc_embedded.models.signals import SIGNALS, possible_range

Codes: TypeAlias = NDArray[np.uint8]

SPIKE_WINDOW = 7
"""A running median over this many samples follows steps and ramps, and ignores up to three wild values."""
SPIKE_SIGMAS = 8.0
SPIKE_CELL_V = 0.03
DEAD_CELL_V = 0.02


class Fault(IntEnum):
    """A row with several faults is counted under the highest."""

    NONE = 0
    SPIKE = 1
    IMPOSSIBLE_VALUE = 2
    SENTINEL_VALUE = 3
    MISSING_VALUE = 4
    STACK_OFF = 5

    @property
    def reason(self) -> str:
        return self.name.lower().replace("_", " ")


def value_faults(name: str, values: Float64, config: StackConfig) -> Codes:
    """The faults that a value shows by itself."""
    low, high = possible_range(name)
    if name == "voltage":
        high = MAX_CELL_V * config.stack.cells
    elif name == "current" and config.stack.area_cm2:
        high = min(high, MAX_A_PER_CM2 * config.stack.area_cm2)
    codes = np.zeros(len(values), np.uint8)
    codes[(values < low) | (values > high)] = Fault.IMPOSSIBLE_VALUE
    codes[find_sentinels(name, values, config)] = Fault.SENTINEL_VALUE
    codes[np.isnan(values)] = Fault.MISSING_VALUE
    return codes


def row_faults(signals: Mapping[str, Float64], config: StackConfig) -> dict[str, Codes]:
    """Each signal's faults, on rows where all signals stand side by side."""
    codes = {name: value_faults(name, values, config) for name, values in signals.items()}
    if any(signal_codes.all() for signal_codes in codes.values()):
        return codes

    def good(name: str) -> Float64:
        return hold_last(signals[name], codes[name] == Fault.NONE)

    def mark(name: str, rows: NDArray[np.bool_], fault: Fault) -> None:
        codes[name][rows & (codes[name] == Fault.NONE)] = fault

    is_timed = "time" in config.signals and len(signals["current"]) > 2 * SPIKE_WINDOW
    cell_v, current_a = good("voltage") / config.stack.cells, good("current")
    peak_a = max(float((_running_median(current_a) if is_timed else current_a).max()), 1e-9)
    loaded = current_a > 0.1 * peak_a
    off = _stack_off(cell_v, current_a, peak_a) & (codes["voltage"] == Fault.NONE)
    mark("voltage", (cell_v < DEAD_CELL_V) & ~off, Fault.MISSING_VALUE)
    mark("current", current_a < -0.1 * peak_a, Fault.IMPOSSIBLE_VALUE)
    for name in {"air_flow", "air_stoichiometry"} & signals.keys():  # no air, yet a healthy voltage
        mark(name, loaded & (signals[name] <= 0) & (cell_v > 0.4), Fault.MISSING_VALUE)
    if is_timed and not codes["voltage"].all():
        cell_v = good("voltage") / config.stack.cells
        mark("current", _current_dropouts(current_a, cell_v, peak_a) & ~off, Fault.MISSING_VALUE)
        excess_v = _excess(cell_v)
        mark("current", _current_spikes(good("current"), excess_v, peak_a), Fault.SPIKE)
        mark("voltage", _voltage_spikes(cell_v, excess_v, good("current"), peak_a), Fault.SPIKE)
        voltage_is_calm = np.abs(excess_v) < 0.005 + 4 * _noise(cell_v)
        for name in (signals.keys() & SIGNALS.keys()) - {"voltage", "current", "air_stoichiometry"}:
            mark(name, _condition_spikes(name, good(name)) & voltage_is_calm, Fault.SPIKE)
    for signal_codes in codes.values():
        signal_codes[off] = Fault.STACK_OFF
    return codes


def hold_last(values: Float64, good: NDArray[np.bool_]) -> Float64:
    """Each bad value replaced by the last good one, or by the first good one where none came before."""
    if good.all():
        return values
    return values[np.maximum.accumulate(np.where(good, np.arange(len(good)), np.argmax(good)))]


def _running_median(values: Float64) -> Float64:
    from scipy.ndimage import median_filter

    return median_filter(values, SPIKE_WINDOW, mode="mirror")


def _excess(values: Float64) -> Float64:
    return values - _running_median(values)


def _noise(values: Float64) -> float:
    """The standard deviation from one sample to the next, unmoved by steps and spikes."""
    return 1.05 * float(np.median(np.abs(np.diff(values[: 10**5]))))


def _around(values: Float64, rows: np.ndarray, reach: int) -> Float64:
    return values[np.clip(rows[:, None] + np.arange(-reach, reach + 1), 0, len(values) - 1)]


def _stretches(rows: NDArray[np.bool_]) -> tuple[np.ndarray, np.ndarray]:
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _stack_off(cell_v: Float64, current_a: Float64, peak_a: float) -> NDArray[np.bool_]:
    """With no current, a running stack shows more voltage than under load. A stopped one shows less."""
    idle = current_a < 0.02 * peak_a
    running_v = cell_v[~idle & (cell_v > DEAD_CELL_V)]
    if not len(running_v):
        return cell_v < 0.5
    off = idle & (cell_v < min(float(np.median(running_v)) - 0.02, 0.6))
    for start, stop in zip(*_stretches(idle), strict=True):
        if np.count_nonzero(off[start:stop]) > SPIKE_WINDOW // 2:  # so also its decay and its start-up
            off[start:stop] |= cell_v[start:stop] < max(cell_v[start:stop].max() - 0.03, 0.85)
    return off


def _current_dropouts(current_a: Float64, cell_v: Float64, peak_a: float) -> NDArray[np.bool_]:
    """Stretches of exactly zero current that the voltage takes no notice of."""
    dropped = np.zeros(len(current_a), bool)
    for start, stop in zip(*_stretches(current_a == 0), strict=True):
        if start and current_a[start - 1] > 0.1 * peak_a:
            dropped[start:stop] = np.max(cell_v[start : min(stop, start + 3) + 1]) < cell_v[start - 1] + 0.02
    return dropped


def _current_spikes(current_a: Float64, excess_v: Float64, peak_a: float) -> NDArray[np.bool_]:
    """A real pulse of load moves the voltage the other way, within a sample."""
    excess_a = _excess(current_a)
    spikes = np.abs(excess_a) > max(0.15 * peak_a, SPIKE_SIGMAS * _noise(current_a))
    rows = np.flatnonzero(spikes)
    response_v = (-np.sign(excess_a[rows, None]) * _around(excess_v, rows, 1)).max(axis=1)
    spikes[rows] = response_v < 0.03 * np.abs(excess_a[rows]) / peak_a
    return spikes


def _voltage_spikes(
    cell_v: Float64, excess_v: Float64, current_a: Float64, peak_a: float
) -> NDArray[np.bool_]:
    """Excursions larger than the nearby change of load can explain, other than a jump that then decays."""
    floor_v = SPIKE_CELL_V + SPIKE_SIGMAS * _noise(cell_v)
    spikes = np.abs(excess_v) > floor_v
    rows = np.flatnonzero(spikes)
    near_a = _around(current_a, rows, SPIKE_WINDOW // 2 + 1)
    load_change = np.ptp(near_a, axis=1) / (np.abs(near_a).max(axis=1) + 0.005 * peak_a)
    near_v = _around(cell_v - excess_v, rows, SPIKE_WINDOW // 2 + 1)
    lasting_v = np.abs(near_v[:, -1] - near_v[:, 0])
    spikes[rows] = np.abs(excess_v[rows]) > floor_v + 0.5 * load_change + 2 * lasting_v
    return spikes


def _condition_spikes(name: str, values: Float64) -> NDArray[np.bool_]:
    usual = abs(float(np.percentile(values[:: len(values) // 10**4 + 1], 95)))
    floor = {"K": 8.0, "Pa": 0.3 * usual, "mol/s": usual, "1": 0.4}[SIGNALS[name].unit]
    if np.ptp(values) < floor:
        return np.zeros(len(values), bool)
    return np.abs(_excess(values)) > floor + SPIKE_SIGMAS * _noise(values)
