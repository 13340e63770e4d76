"""What an export reports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Exported:
    path: Path
    format: str
    name: str
    model_id: str
    checked: bool
    """False only for C on a machine with no compiler."""
    check: str
    """What was compared with the bindings, and the result."""
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
