"""Simulated experiments on microbial electrolysis cells. The formula describes no real cell."""

import numpy as np
import pandas as pd

from pemfc_embedded.models.base import Float64
from pemfc_embedded.models.electrolysis import SUBSTRATE_BY_NAME, SUBSTRATES
from pemfc_embedded.simulate.scenarios import Simulated

ROWS_PER_STUDY = 5
_CONVERSION = dict(
    zip((s.name for s in SUBSTRATES), (1.0, 0.9, 0.8, 0.92, 0.7, 0.7, 0.66, 0.75), strict=True)
)


def true_yield(table: pd.DataFrame) -> Float64:
    """Without noise, in mol H2 per mol of substrate. Its inputs matter in the order of the paper's ranking:
    substrate, voltage, concentration, pH, chambers, temperature.
    """
    most = [SUBSTRATE_BY_NAME[name].limit_mol_per_mol * _CONVERSION[name] for name in table["substrate"]]
    voltage = 0.55 + 0.4 / (1 + np.exp((0.55 - table["applied_voltage_V"]) / 0.12))
    inhibition = 1 / (1 + table["concentration_g_L"] / 25)
    acidity = 1 - 0.17 * ((table["pH"] - 7) / 2) ** 2
    chambers = 0.93 + 0.07 * (table["chambers"] - 1)
    warmth = 1 - 0.001 * (35 - table["temperature_degC"])
    return (most * voltage * inhibition * acidity * chambers * warmth).to_numpy()


def experiments(seed: int = 0, rows: int = 200) -> Simulated:
    """Studies of five runs. Each study has its own substrate, reactor and bias."""
    rng = np.random.default_rng(seed)
    study = np.arange(rows) // ROWS_PER_STUDY
    n_studies = study[-1] + 1
    names = np.array(list(_CONVERSION))
    table = pd.DataFrame(
        {
            "study": [f"simulated {number + 1}" for number in study],
            "substrate": names[rng.permutation(n_studies) % len(names)][study],
            "concentration_g_L": (10 ** rng.uniform(-0.5, 1, rows)).round(2),
            "pH": rng.uniform(5, 9, rows).round(1),
            "temperature_degC": rng.integers(15, 36, rows),
            "applied_voltage_V": rng.uniform(0.2, 1.2, rows).round(2),
            "chambers": rng.integers(1, 3, n_studies)[study],
        }
    )
    error = rng.normal(0, 0.015, n_studies)[study] + rng.normal(0, 0.03, rows)
    return Simulated(table.assign(h2_yield=(true_yield(table) * (1 + error)).round(3)))
