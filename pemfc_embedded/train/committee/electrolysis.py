"""The preset for microbial electrolysis cells: six inputs, and the yield as a fraction of its limit."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pemfc_embedded.errors import PemfcError
from pemfc_embedded.models.electrolysis import SUBSTRATE_BY_NAME, SUBSTRATES
from pemfc_embedded.models.encoding import Column
from pemfc_embedded.train.committee.experiments import Experiments, add_inputs, levels_of, listed

_NAME_PATTERNS = {
    "substrate": r"^(?!.*(conc|g l)).*(substrate|carbon source)",
    "concentration": r"conc|^s( g l)?$|substrate g l",
    "pH": r"\bph\b",
    "temperature": r"temp|^t( c| degc)?$",
    "applied voltage": r"volt|^e ?app|potential",
    "chambers": r"chamber|config",
}


def find_inputs(names: Sequence[str]) -> list[str]:
    """The six columns, recognised by their names."""
    found = []
    for meaning, pattern in _NAME_PATTERNS.items():
        matches = [name for name in names if re.search(pattern, re.sub(r"[\W_]+", " ", name.lower()).strip())]
        if len(matches) != 1:
            problem = f"could be any of {listed(matches)}" if matches else "was not found"
            raise PemfcError(f"The column for the {meaning} {problem}. {_remedy()}")
        found += matches
    return found


def add_electrolysis_inputs(data: Experiments, table: pd.DataFrame, names: Sequence[str]) -> None:
    if len(names) != len(_NAME_PATTERNS):
        raise PemfcError(f"The preset takes six inputs, not {len(names)}. {_remedy()}")
    cells = table[names[0]].iloc[data.row_numbers - 1]
    labels = levels_of(cells)
    if unknown := [label for label in labels if label.casefold() not in SUBSTRATE_BY_NAME]:
        raise PemfcError(
            f"The preset has no limit for {listed(map(repr, unknown))} in column {names[0]!r}. "
            f"Use {', '.join(s.name for s in SUBSTRATES)}, or fit without the preset."
        )
    # Untrained substrates come last: they are flagged as unseen, but still have their limit.
    substrates = list(
        dict.fromkeys([*(SUBSTRATE_BY_NAME[label.casefold()] for label in labels), *SUBSTRATES])
    )
    column = Column(names[0], tuple(s.name for s in substrates), holds_substrates=True)
    codes = column.codes(cells)
    if np.isnan(codes).any():
        raise PemfcError(
            f"Rows {listed(data.row_numbers[np.isnan(codes)])} name no substrate, so their limit is unknown. "
            "Fill them in or remove them."
        )
    data.columns.append(column)
    data.codes.append(codes)
    add_inputs(data, table, names[1:], categorical=(), chosen=True)
    data.limits = np.array([s.limit_mol_per_mol for s in substrates], np.float32)

    limits = data.limits[codes.astype(int)]
    over = np.flatnonzero(data.targets > limits)
    if len(over) > len(limits) / 2:
        raise PemfcError(
            f"{len(over)} of {len(limits)} yields in {data.target!r} exceed the stoichiometric limit. "
            "Give them in mol H2 per mol of substrate, or fit without the preset."
        )
    if len(over):
        rows = (f"row {data.row_numbers[i]} ({column.label(codes[i])}, over {limits[i]:g})" for i in over)
        data.notes.append(f"Above the stoichiometric limit, and trained as if at it: {listed(rows, 100)}.")


def _remedy() -> str:
    return f"Name the columns with --inputs, in this order: {', '.join(_NAME_PATTERNS)}."
