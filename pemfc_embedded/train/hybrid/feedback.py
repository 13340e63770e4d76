"""How much of its recent errors a forecast should expect to last, and how forecasts are scored."""

import numpy as np

from pemfc_embedded.models.base import Float64

USUAL_GAINS = np.array([0.0, 0.5, 1.0])
"""On the last error less its short mean, the short mean less the long one, and the long one."""
PRIOR_ROWS = 400
"""The usual gains count as much as a log of this length."""
SCORE_PARTS = 10


def fit_gains(levels: Float64, errors: Float64, n_rows: int) -> Float64:
    """Per lead, the regression of errors [origins, leads] on the first levels [origins, leads, n]."""
    usual = USUAL_GAINS[: levels.shape[-1]]
    by_lead = levels.transpose(1, 2, 0)
    gram, moment = by_lead @ by_lead.mT, np.einsum("lit,tl->li", by_lead, errors)
    penalty = min(PRIOR_ROWS / n_rows, 1.0) * np.einsum("lii->li", gram) + 1e-24
    return np.linalg.solve(
        gram + penalty[..., None] * np.eye(len(usual)), (moment + penalty * usual)[..., None]
    )[..., 0]


def part_errors(errors: Float64) -> Float64:
    """The RMS of consecutive parts of errors [origins, leads]. One bad edge cannot rule their mean."""
    squares = np.nanmean(errors**2, axis=1)
    return np.sqrt([part.mean() for part in np.array_split(squares, min(SCORE_PARTS, len(squares)))]) + 1e-12


def robust_score(errors: Float64) -> float:
    return float(part_errors(errors).mean())
