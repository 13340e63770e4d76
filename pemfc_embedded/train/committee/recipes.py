"""The networks that a fit tries. Cross-validation then decides which of them vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pemfc_embedded.models.base import Float64
from pemfc_embedded.models.network import Activation
from pemfc_embedded.train.network import Penalty

PAPER_HIDDEN = (6, 8, 11, 12, 14)


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    activation: Activation
    views: tuple[str, ...]
    penalties: tuple[Penalty, Penalty]
    """Each gives one candidate."""
    steps: int = 600
    """For a table of up to 200 rows."""
    is_logarithmic: bool = False
    rate: float = 0.025
    """The peak of the step size."""

    def rates(self, n_rows: int) -> Float64:
        """The size of each step: it rises briefly, and then falls to zero."""
        n_steps = int(self.steps * max(n_rows / 200, 1) ** 0.5)
        done = np.arange(1, n_steps + 1) / n_steps
        return self.rate * np.minimum(done / 0.05, (1 - done) / 0.95)


_USUAL = (
    Recipe((16, 16), "relu", ("scaled",), (Penalty(0.1, 3), Penalty(0.05, 0.5))),
    Recipe((16, 16), "tanh", ("steps8",), (Penalty(0.4), Penalty(0.05, 1))),
    Recipe((32, 16), "relu", ("unskewed",), (Penalty(0.1, 0.4), Penalty(1.5))),
    Recipe((16,), "tanh", ("steps16",), (Penalty(0.1, 0.4, 0.2), Penalty(0.5, 2, 0.1)), 1000),
    Recipe((24, 16), "tanh", ("unskewed", "steps4"), (Penalty(0.02, 0.3, 0.1), Penalty(0.02, 0.05)), 1200),
    Recipe((16, 16), "tanh", ("unskewed", "steps4"), (Penalty(0.02, 0.3), Penalty(4)), 200),
    Recipe((16,), "tanh", ("scaled",), (Penalty(0.01, 0.02), Penalty(0.05, 0.3)), 1500),
    Recipe((16, 16), "tanh", ("unskewed",), (Penalty(0.02, 0.2), Penalty(0.4, 0.5)), 800, True),
)
_FINE = (
    Recipe(
        (24, 16),
        "tanh",
        ("scaled", "unskewed", "steps8"),
        (Penalty(0.01, 0.05, 0.05), Penalty(0.03, 0.2, 0.2)),
        1500,
    ),
    Recipe(
        (16, 16), "tanh", ("scaled", "unskewed"), (Penalty(0.003, 0.02), Penalty(0.02, 0.1)), 1800, rate=0.06
    ),
)
_DETAILED = Recipe(
    (32, 32), "relu", ("unskewed", "steps16"), (Penalty(0.005, 0.01), Penalty(0.05, 0.05)), 1500, rate=0.015
)


def default_recipes(n_rows: int, n_groups: int) -> Sequence[Recipe]:
    """On a short table the fine networks win by luck. The detailed one is costly, and needs a rich table."""
    recipes = (*_USUAL, *_FINE) if n_rows >= 200 else _USUAL
    return (_DETAILED, *recipes) if n_rows >= 400 and n_groups >= 100 else recipes


def sigmoid_recipes(hidden: Sequence[int], n_rows: int) -> list[Recipe]:
    """The paper's kind of network, at four strengths of the penalty for each size."""
    weak, strong = (Penalty(0.0005, 0.003), Penalty(0.005, 0.04)), (Penalty(0.05, 0.2), Penalty(1, 1))
    # Without much of a penalty, a small network needs long steps to find its sharp bends.
    return [
        Recipe((size,), "sigmoid", ("scaled",), penalties, steps, rate=rate)
        for size in hidden
        for penalties, steps, rate in ((weak, min(800 + 8 * n_rows, 2400), 0.2), (strong, 800, 0.06))
    ]
