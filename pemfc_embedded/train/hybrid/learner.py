"""The few directions in which the readout will keep learning."""

import numpy as np
from scipy.linalg import solve_triangular

from pemfc_embedded.models.base import Float32, Float64
from pemfc_embedded.models.hybrid import LONG_RATE, Learner
from pemfc_embedded.train.hybrid.design import Grouped
from pemfc_embedded.train.hybrid.readout import INDEPENDENT_ROWS, PRIOR_SHARE, Whitening, fitted_rows
from pemfc_embedded.train.hybrid.sample import Sample, Stretch

RENEWAL = 0.002
TRAINING_TRUST = 0.02
"""The share of the training rows that counts against what the stack shows later."""
SECOND_CHANCE = 0.05
"""The share of its first prior that a group keeps for learning, even if training found no use for it."""
DRIFT_SHARE = 0.05
"""Of the residual's deviation: how far the slopes on the load may drift regardless."""
NOISE_MARGIN = 10.0
SHUFFLED_PIECES, SHUFFLED_PIECE_ROWS = 60, 50
TIED_TO_THE_LOAD = ("current", "air_flow", "air_stoichiometry")

_AS_THE_LEARNER = Whitening(LONG_RATE, 1.0)


def design_learner(
    sample: Sample,
    grouped: Grouped,
    table: Float32,
    readout: Float64,
    prior_variances: Float64,
    rank: int,
    n_taps: int,
) -> Learner:
    """Keep the directions of the readout's posterior that leave future voltages most in doubt."""
    white = _AS_THE_LEARNER.apply(table, sample.positions, fitted_rows(sample))
    variance = float(sample.residual_v.var()) + 1e-12
    noise = float(np.mean((white @ np.append(-readout, 1.0)) ** 2)) + 1e-6 * variance
    seen = white[:, :-1].T @ white[:, :-1] / len(white)

    group_sizes = np.bincount(grouped.group_of)[grouped.group_of]
    prior = prior_variances + SECOND_CHANCE * PRIOR_SHARE * variance / group_sizes
    evidence = TRAINING_TRUST * min(len(white), 2 * INDEPENDENT_ROWS) / noise * seen
    factor = np.linalg.cholesky(evidence + np.diag(1 / prior))
    drifts = np.eye(len(prior))[:, grouped.load] * DRIFT_SHARE * np.sqrt(variance)
    root = np.hstack([solve_triangular(factor, np.eye(len(prior)), lower=True).T, drifts])

    expected = (seen + _unseen_moments(sample, grouped)) / 2
    basis = root @ np.linalg.eigh(root.T @ expected @ root)[1][:, -rank:]
    n_taps = min(n_taps, len(prior) // 4 * 4)
    taps, tapped_basis = _on_few_features(basis, expected, n_taps)
    padded = np.zeros((n_taps, rank), np.float32)
    padded[:, : tapped_basis.shape[1]] = tapped_basis
    return Learner(taps.astype(np.uint32), padded, RENEWAL, NOISE_MARGIN * noise)


def _unseen_moments(sample: Sample, grouped: Grouped) -> Float64:
    """Of the whitened features, on pieces of the log in a new order and under other pieces' conditions."""
    random, inputs = np.random.default_rng(0), sample.inputs

    def shuffled_rows() -> np.ndarray:
        starts = random.integers(len(inputs), size=(SHUFFLED_PIECES, 1))
        return (starts + np.arange(SHUFFLED_PIECE_ROWS)).ravel() % len(inputs)

    made_up = inputs[shuffled_rows()]
    for column, name in enumerate(sample.physics.inputs):
        if name not in TIED_TO_THE_LOAD:
            made_up[:, column] = inputs[shuffled_rows(), column]
    unseen = Sample(sample.physics, [Stretch(made_up, np.zeros(len(made_up), np.float32))], False)
    white = _AS_THE_LEARNER.apply(unseen.read(grouped.features), unseen.positions, fitted_rows(unseen))[
        :, :-1
    ]
    return white.T @ white / len(white)


def _on_few_features(basis: Float64, moments: Float64, n_taps: int) -> tuple[np.ndarray, np.ndarray]:
    """Pick, one at a time, the features that best rebuild the directions: all would not fit in flash."""
    moments = moments + np.diag(1e-6 * np.diag(moments) + 1e-12)
    unexplained, targets = moments.copy(), moments @ basis
    # Weak directions count for more than their size, since they are the first to be lost.
    covariances = targets / (np.einsum("ij,ij->j", basis, targets) + 1e-30) ** 0.25
    taps: list[int] = []
    for _ in range(n_taps):
        gains = (covariances**2).sum(axis=1) / np.maximum(np.diag(unexplained), 1e-14)
        gains[taps] = -1
        taps.append(tap := int(gains.argmax()))
        loading = unexplained[:, tap] / unexplained[tap, tap]
        covariances -= np.outer(loading, covariances[tap])
        unexplained -= np.outer(loading, unexplained[tap])
    taps.sort()
    return np.array(taps), np.linalg.solve(moments[np.ix_(taps, taps)], targets[taps])
