from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

def evaluate(
    stack: Mapping[str, Any], rows: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """The fields of pemfc_stack_terms, and the status, for each row."""

def evaluate_double(
    wiring: Mapping[str, Any], candidates: NDArray[np.float64], rows: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Nernst, activation, ohmic and concentration volts, for each set of coefficients and each row."""
