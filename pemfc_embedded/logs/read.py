"""A log as a table of SI signals."""

from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from pemfc_embedded.config import Column, ConfigLike, load_config
from pemfc_embedded.files import PathLike

LogLike: TypeAlias = PathLike | pd.DataFrame
SI_MARK = "pemfc_units"


def read_table(table: LogLike, columns: Sequence[Column] | None = None) -> pd.DataFrame:
    """Any table, with its own names and units. Columns of numbers are float64; the others stay text."""
    frame = table if isinstance(table, pd.DataFrame) else pd.read_csv(table, encoding_errors="replace")
    return frame if columns is None else frame[list(columns)]


def read_log(log: LogLike, config: ConfigLike, *, need_voltage: bool = True) -> pd.DataFrame:
    """A column per signal, in SI units, and a row per logged sample."""
    config = load_config(config)
    if isinstance(log, pd.DataFrame) and SI_MARK in log.attrs:
        return log
    raw = read_table(log)
    frame = pd.DataFrame(
        {
            name: config.constants[name] if s.column is None else config.to_si(name, raw[s.column] * 1.0)
            for name, s in config.sources.items()
        }
    )
    frame.attrs[SI_MARK] = "SI"
    return frame
