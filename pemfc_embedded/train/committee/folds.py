"""Which rows are held out together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemfc_embedded.errors import PemfcError
from pemfc_embedded.models.base import Float32
from pemfc_embedded.models.encoding import Column
from pemfc_embedded.train.committee.experiments import Experiments, levels_of

N_FOLDS = 7
"""With the fit to all rows, a candidate then takes eight lanes."""
MIN_GROUPS = 3


@dataclass(frozen=True)
class Folds:
    groups: np.ndarray
    """Each row's group, from 0."""
    of_row: np.ndarray
    held_out: str

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1

    def split(self, rows: np.ndarray | slice = slice(None)) -> list[np.ndarray]:
        """For each fold, the places in `rows` that it holds out."""
        return [np.flatnonzero(self.of_row[rows] == fold) for fold in range(self.count)]


def make_folds(data: Experiments, group_cells: pd.Series | None, rng: np.random.Generator) -> Folds:
    if group_cells is not None:
        return _named_groups(group_cells.iloc[data.row_numbers - 1], data.notes, rng)
    for name in _labels_of_groups(data, "study|reference|source|paper|doi|author|batch|run|experiment"):
        data.notes.append(
            f"Column {name!r} is an input, so the scores and intervals hold only for its known values. "
            "For those of a new one, name it with --group."
        )
    rows = data.rows
    settings = _distinct(rows)
    if settings.max() + 1 < N_FOLDS:  # too few settings to predict one from the others
        return _deal(np.arange(len(rows)), "single rows", rng)
    if (swept := _sweeps(rows, settings)) is None:
        return _deal(settings, "rows, with their replicates", rng)
    name, curves = data.columns[swept[0]].name, swept[1]
    data.notes.append(
        f"The rows are {curves.max() + 1} sweeps of {name!r}, so the scores and intervals are those "
        "of a new sweep. Name a group column to hold out something else."
    )
    return _deal(curves, f"whole sweeps of {name!r}", rng)


def sweep_label(data: Experiments) -> str | None:
    """The column, if any, that only numbers or names the sweeps. It is their group, and no cause."""
    return next(_labels_of_groups(data, "curve|sweep|scan"), None)


def _labels_of_groups(data: Experiments, words: str) -> Iterator[str]:
    """Inputs that are named like one of `words`, and whose labels or whole numbers each span rows."""
    for column, codes in zip(data.columns, data.codes, strict=True):
        labels = np.unique(codes[np.isfinite(codes)])
        is_named = re.fullmatch(rf"({words})s?[\W_]*(id|index|name|no\.?|nr|number|#)?", column.name, re.I)
        if is_named and MIN_GROUPS <= len(labels) <= len(codes) / 2 and (labels % 1 == 0).all():
            yield column.name


def _named_groups(cells: pd.Series, notes: list[str], rng: np.random.Generator) -> Folds:
    codes = Column("", levels_of(cells) or ("",)).codes(cells)
    if unnamed := np.isnan(codes).sum():  # they may all be from one study
        notes.append(f"The {unnamed} rows with no {cells.name!r} are held out together, as one group.")
    groups = _distinct(codes[:, None].astype(np.float32))
    if groups.max() + 1 < MIN_GROUPS:
        raise PemfcError(
            f"Column {cells.name!r} has too few distinct values: holding out groups takes "
            f"{MIN_GROUPS} or more. Choose another group column, or none."
        )
    return _deal(groups, f"whole groups of {cells.name!r}", rng)


def _distinct(rows: Float32) -> np.ndarray:
    """A number from 0 for each distinct row."""
    cells = np.ascontiguousarray(np.nan_to_num(rows, nan=np.inf) + np.float32(0))
    return np.unique(cells.view(f"V{cells.itemsize * cells.shape[1]}").ravel(), return_inverse=True)[1]


def _sweeps(rows: Float32, settings: np.ndarray) -> tuple[int, np.ndarray] | None:
    """The column along which the rows form curves, with all other inputs held, and each row's curve.

    A curve's points share their errors, so its other points make a held-out one look easy.
    """
    if rows.shape[1] < 2:
        return None
    swept = int(np.argmax([len(np.unique(cells)) for cells in rows.T]))
    curves = _distinct(np.delete(rows, swept, axis=1))
    n_curves = curves.max() + 1
    in_blocks = np.count_nonzero(np.diff(curves)) < len(rows) / 4
    return (swept, curves) if in_blocks and N_FOLDS <= n_curves <= (settings.max() + 1) / 6 else None


def _deal(groups: np.ndarray, held_out: str, rng: np.random.Generator) -> Folds:
    """The largest groups first, each to the emptiest fold."""
    sizes = np.bincount(groups)
    shuffled = rng.permutation(len(sizes))
    fold_of_group, loads = np.empty(len(sizes), int), [0] * N_FOLDS
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        fold_of_group[group] = fold = loads.index(min(loads))
        loads[fold] += int(sizes[group])
    return Folds(groups, fold_of_group[groups], held_out)
