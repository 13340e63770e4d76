from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float32]

def instruction_sets() -> list[str]: ...
def run_bank(bank: int, state: _Floats, rows: _Floats, out: _Floats, instruction_set: str | None) -> None: ...
def read_windows(
    network: int, table: _Floats, starts: NDArray[np.intp], scratch: _Floats, out: _Floats
) -> None: ...

class Core:
    state_floats: int
    scratch_floats: int
    adapted_floats: int
    n_members: int
    instruction_set: str
    _status: int
    _forecast_status: int
    def __init__(
        self,
        kind: str,
        struct: Any,
        n_inputs: int,
        zeros: Callable[[int], _Floats],
        instruction_set: str | None,
    ) -> None: ...
    def step(self, u: ArrayLike, voltage: float | np.floating | None = None) -> float: ...
    def forecast(self, U: ArrayLike) -> _Floats: ...
    def gap(self) -> None: ...
    def reset(self) -> None: ...
    def _forecast_band(self, U: ArrayLike) -> tuple[_Floats, _Floats]: ...
    def _forecast_plans(
        self, state: _Floats, plans: _Floats, voltage: _Floats, half_band: _Floats | None = None
    ) -> int: ...
    def _rows(self, U: ArrayLike) -> _Floats: ...
    def _advance(
        self,
        rows: _Floats,
        measured: _Floats,
        predicted: _Floats,
        statuses: NDArray[np.uint32] | None = None,
        weights: _Floats | None = None,
        origins: NDArray[np.intp] | None = None,
        forecasts: _Floats | None = None,
        half_bands: _Floats | None = None,
    ) -> None: ...
    def _state(self) -> _Floats: ...
    def _set_state(self, state: _Floats) -> None: ...
    def _save(self, model_id: NDArray[np.uint32]) -> bytes: ...
    def _load(self, model_id: NDArray[np.uint32], record: bytes) -> None: ...
