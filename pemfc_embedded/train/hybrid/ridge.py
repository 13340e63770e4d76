"""Ridge regression with a penalty per group of features, set where the evidence is highest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dtrtri

from pemfc_embedded.models.base import Float64

PENALTY_RANGE = (1e-7, 1e6)
"""Per row. The lower end keeps the weights small enough for float32."""


class Ridge(NamedTuple):
    weights: Float64
    penalties: Float64
    """For each feature."""
    noise: float
    """The variance of a row's error."""


def solve(gram: Float64, penalties: Float64) -> Float64:
    """`gram` is Z'Z for Z = [features, target]."""
    return cho_solve(_factor(gram, penalties), gram[-1, :-1], check_finite=False)


def learn_penalties(
    gram: Float64, n_rows: float, group_of: NDArray[np.intp], start: Float64, rounds: int
) -> Ridge:
    """MacKay's updates. A few rounds shrink useless groups; many would prune useful ones too."""
    penalties = np.clip(start, *np.multiply(PENALTY_RANGE, n_rows))
    for remaining in range(rounds, -1, -1):
        factor = _factor(gram, penalties)
        weights = cho_solve(factor, gram[-1, :-1], check_finite=False)
        inverse = np.tril(dtrtri(factor[0], lower=True)[0])
        determined = np.bincount(group_of, 1 - penalties * np.einsum("ij,ij->j", inverse, inverse))
        signed = np.append(weights, -1.0)
        squares = max(signed @ gram @ signed, 1e-9 * gram[-1, -1], 1e-30)
        noise = squares / max(n_rows - determined.sum(), 0.1 * n_rows)
        if remaining:
            wanted = noise * (np.maximum(determined, 0) + 1e-6) / (np.bincount(group_of, weights**2) + 1e-30)
            penalties = np.clip(wanted, *np.multiply(PENALTY_RANGE, n_rows))[group_of]
    return Ridge(weights, penalties, noise)


def _factor(gram: Float64, penalties: Float64) -> tuple[Float64, bool]:
    return cho_factor(gram[:-1, :-1] + np.diag(penalties), lower=True, overwrite_a=True, check_finite=False)
