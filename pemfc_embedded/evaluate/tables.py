"""Tables that the terminal and the report both show."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pemfc_embedded.models.physics import Parameter


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    """Floats get four significant digits."""


def parameter_table(parameters: Sequence[Parameter]) -> Table:
    return Table(
        ["parameter", "value", "unit", "90% interval", "determined by the data"],
        [
            (p.name, p.value, p.unit, f"{p.low:.3g} to {p.high:.3g}", "yes" if p.determined else "no")
            for p in parameters
        ],
    )


def choice_table(choices: Mapping[str, object]) -> Table:
    return Table(["choice", "value"], [(name, _text(value)) for name, value in choices.items()])


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
