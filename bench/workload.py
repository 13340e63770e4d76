"""Inputs of one size for bench/everything.py, each made on first use. Nothing was tuned to these stacks."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pemfc_embedded as pe
from pemfc_embedded.models.base import Float32
from pemfc_embedded.simulate.scenarios import simulate, write_simulated

STACK, SEED = 41, 77
TARGET = "h2_yield"


@dataclass(frozen=True)
class Workload:
    folder: Path
    kind: str
    """Of the voltage model, wherever a job does not name one."""
    rows: int
    plant_rows: int
    table_rows: int
    stacks: int

    def _written(self, name: str, scenario: str, **options: Any) -> Path:
        path = self.folder / name
        write_simulated(simulate(scenario, **{"seed": SEED} | options), path)
        return path

    def _saved(self, name: str, model: Any) -> Path:
        pe.save(model, self.folder / name)
        return self.folder / name

    @cached_property
    def log(self) -> Path:
        return self._written("log.csv", "drive-cycle", rows=self.rows, stack=STACK)

    @property
    def config(self) -> Path:
        return self.log.with_name("stack.toml")

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pe.read_log(self.log, self.config)

    @cached_property
    def inputs(self) -> Float32:
        return np.ascontiguousarray(self.frame[list(self.model.inputs)], np.float32)

    @cached_property
    def voltage(self) -> Float32:
        return self.frame["voltage"].to_numpy(np.float32)

    @property
    def model(self) -> Any:
        return voltage_model(self.kind)

    @cached_property
    def model_file(self) -> Path:
        return self._saved("model.pemfc", self.model)

    @cached_property
    def firmware(self) -> Path:
        return pe.export_c(self.model, self.folder / "firmware").path

    @cached_property
    def fleet(self) -> Path:
        for number in range(self.stacks):
            self._written(f"fleet/{number}/log.csv", "ageing", rows=2000, stack=STACK, seed=number)
        return self.folder / "fleet"

    @cached_property
    def plant_log(self) -> Path:
        return self._written("plant.csv", "mpc", rows=self.plant_rows, stack=STACK)

    @property
    def plant_config(self) -> Path:
        return self.plant_log.with_name("mpc.toml")

    @cached_property
    def controller_file(self) -> Path:
        return self._saved("controller.pemfc", controller_model())

    @cached_property
    def table(self) -> Path:
        return self._written("table.csv", "electrolysis", rows=self.table_rows)

    @cached_property
    def committee_file(self) -> Path:
        return self._saved("committee.pemfc", committee_model())


# One model serves every size, so that only the input grows.
@cache
def voltage_model(kind: str) -> Any:
    simulated = simulate("drive-cycle", stack=STACK, seed=SEED + 1)
    return pe.fit(simulated.log, simulated.config, kind=kind)


@cache
def controller_model() -> Any:
    simulated = simulate("mpc", seed=SEED)
    return pe.fit_controller(simulated.log, simulated.config)


@cache
def committee_model() -> Any:
    return pe.fit_committee(simulate("electrolysis", seed=SEED).log, TARGET, group="study")
