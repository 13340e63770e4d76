"""The frozen readout: several ridge fits, averaged by their cross-validated multi-step errors."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pemfc_embedded._native.smoothing import running_means
from pemfc_embedded.models.base import Float32, Float64
from pemfc_embedded.models.hybrid import LONG_RATE, SHORT_RATE
from pemfc_embedded.train.hybrid.design import Grouped
from pemfc_embedded.train.hybrid.feedback import fit_gains, part_errors
from pemfc_embedded.train.hybrid.ridge import learn_penalties, solve
from pemfc_embedded.train.hybrid.sample import FOLDS, Rows, Sample

FITTED_ROWS = 4000
"""Neighbouring rows say nearly the same, so a long sample is thinned to about this many."""
INDEPENDENT_ROWS = 1500
SCORED_ROWS, SCORED_LEADS = 1000, 10
SETTLING_ROWS = 3
OUTLIER_DEVIATIONS = 3.0
PRIOR_SHARE = 0.15
"""Of the residual's variance, expected of each group before the data speak."""
SCORE_TEMPERATURE = 0.15
"""A fit whose error is larger by this fraction has 1/e of the say."""


class Whitening(NamedTuple):
    """Fit each value less `share` of its running mean. That leaves slow errors to the feedback."""

    rate: float
    share: float

    def apply(self, table: Float32, positions: Rows, rows: Rows) -> Float64:
        """At `rows`, none of which starts a stretch."""
        before = running_means(table, positions, self.rate)[rows - 1]
        return table[rows] - np.float64(self.share) * before


class Fit(NamedTuple):
    whitening: Whitening
    trust: float
    """The share of the rows that count as independent."""
    weights: Float64
    fold_weights: Float64
    """[folds, features], each fitted without that fold."""
    penalties: Float64
    """Against the Gram matrix of the fitted rows."""
    prior_variances: Float64
    error_limit: float
    """Rows with larger errors weigh less."""
    importance: Float64
    """How much each group adds to the whitened prediction, as a mean square."""
    part_errors: Float64
    """The cross-validated multi-step error in each part of the sample."""


def fitted_rows(sample: Sample, stride: int | None = None) -> Rows:
    return np.flatnonzero(sample.positions >= SETTLING_ROWS)[:: stride or fitted_stride(sample)]


def fitted_stride(sample: Sample) -> int:
    return 1 + len(sample.positions) // FITTED_ROWS


def fit_readouts(
    sample: Sample,
    grouped: Grouped,
    table: Float32,
    whitening: Whitening,
    trusts: Sequence[float],
    horizon: int,
    penalty: float | None,
) -> list[Fit]:
    """One fit for each trust. `table` is the sample's, and `penalty` is a user's own, per row."""
    rows, group_of = fitted_rows(sample), grouped.group_of
    white = whitening.apply(table, sample.positions, rows)
    plain_gram, folds = white.T @ white, sample.folds[rows]
    prior = PRIOR_SHARE * (sample.residual_v.var() + 1e-12) / np.bincount(group_of)[group_of]
    fits = []
    for trust in trusts:
        share = trust * min(INDEPENDENT_ROWS / len(rows), 1.0)
        n_rows, rounds = share * len(rows), 3 if penalty is None else 0
        start = white[:, -1].var() / prior if penalty is None else np.full(len(prior), penalty * n_rows)
        first = learn_penalties(share * plain_gram, n_rows, group_of, start, rounds)
        error_limit = OUTLIER_DEVIATIONS * np.sqrt(np.mean(_errors(white, first.weights) ** 2)) + 1e-12
        tamed = _tamed(white, first.weights, error_limit)
        fold_grams = [part.T @ part for part in (tamed[folds == fold] for fold in range(FOLDS))]
        gram = np.sum(fold_grams, axis=0)
        ridge = learn_penalties(share * gram, n_rows, group_of, first.penalties, rounds)
        penalties = ridge.penalties / share
        fold_weights = np.array([solve(gram - held_out, penalties) for held_out in fold_grams])
        by_group = ridge.weights[:, None] * (group_of[:, None] == np.arange(len(grouped.groups)))
        fits.append(
            Fit(
                whitening,
                trust,
                ridge.weights,
                fold_weights,
                penalties,
                ridge.noise / ridge.penalties,
                error_limit,
                np.einsum("ig,ig->g", by_group, gram[:-1, :-1] @ by_group) / len(rows),
                _cross_validate(sample, table, fold_weights, horizon),
            )
        )
    return fits


def shares_of(fits: Sequence[Fit]) -> Float64:
    """Averaging good fits is steadier than picking the best."""
    scores = np.log([fit.part_errors.mean() for fit in fits])
    say = np.exp((scores.min() - scores) / SCORE_TEMPERATURE)
    return say / say.sum()


def refit_on_all(fits: Sequence[Fit], grouped: Grouped, chunks: Iterable[Sample], stride: int) -> list[Fit]:
    """The same fits on a whole long log, from Gram matrices gathered one chunk at a time."""
    grams = np.zeros((len(fits), grouped.features.count + 1, grouped.features.count + 1))
    for chunk in chunks:
        table, rows = chunk.read(grouped.features), fitted_rows(chunk, stride)
        white = {w: w.apply(table, chunk.positions, rows) for w in {fit.whitening for fit in fits}}
        for gram, fit in zip(grams, fits, strict=True):
            tamed = _tamed(white[fit.whitening], fit.weights, fit.error_limit)
            gram += tamed.T @ tamed
    return [fit._replace(weights=solve(gram, fit.penalties)) for gram, fit in zip(grams, fits, strict=True)]


def centre(
    sample: Sample, grouped: Grouped, table: Float32, weights: Float64, fold_weights: Float64
) -> tuple[Float64, Float64, float]:
    """Take out the offsets, which whitening hides and a model with no measured voltage would keep.

    Also returns the RMS error of the held-out rows without feedback.
    """
    stacked = np.vstack([fold_weights, weights])
    residuals = _residuals(table, stacked)
    offsets = np.array([residuals[sample.folds != fold, fold].mean() for fold in range(FOLDS + 1)])
    stacked[:, grouped.constant] += offsets
    held_out = held_out_residuals(sample, table, stacked[:-1])
    return stacked[-1], stacked[:-1], float(np.sqrt(np.mean(held_out**2)))


def held_out_residuals(sample: Sample, table: Float32, fold_weights: Float64) -> Float32:
    return _residuals(table, fold_weights)[np.arange(len(table)), sample.folds]


def _residuals(table: Float32, weight_rows: Float64) -> Float32:
    return table @ np.vstack([-weight_rows.T, np.ones(len(weight_rows))]).astype(np.float32)


def _errors(table: Float64, weights: Float64) -> Float64:
    return table @ np.append(-weights, 1.0)


def _tamed(white: Float64, weights: Float64, error_limit: float) -> Float64:
    return white / np.maximum(abs(_errors(white, weights)) / error_limit, 1.0)[:, None]


def _cross_validate(sample: Sample, table: Float32, fold_weights: Float64, horizon: int) -> Float64:
    """The error of forecasts of each row by the readout that has not seen it, with the best feedback."""
    residuals = _residuals(table, fold_weights)
    positions = sample.positions
    targets = np.flatnonzero(positions >= min(horizon, positions.max() // 4))
    targets = targets[:: 1 + len(targets) // SCORED_ROWS]
    leads = np.ceil((np.arange(SCORED_LEADS) + 0.5) * horizon / SCORED_LEADS).astype(np.intp)
    origins, folds = (
        targets[:, None] - np.minimum(leads, positions[targets, None]),
        sample.folds[targets, None],
    )
    last, short, long = (
        running_means(residuals, positions, rate)[origins, folds] for rate in (1.0, SHORT_RATE, LONG_RATE)
    )
    levels = np.stack([last - short, short - long], axis=-1).astype(np.float64)
    errors = (residuals[targets[:, None], folds] - long).astype(np.float64)
    gains = fit_gains(levels, errors, len(positions))
    return part_errors(errors - np.einsum("tli,li->tl", levels, gains))
