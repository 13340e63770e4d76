"""Ridge regression from sums that are gathered in chunks, so memory does not grow with the log."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pemfc_embedded.models.base import Float64


@dataclass(frozen=True, eq=False)
class Gram:
    """Z'Z for Z = [features, 1, target], in float64: float32 sums would lose the weak directions."""

    sums: Float64

    @classmethod
    def of(cls, chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Gram":
        """From at least one pair of features [rows, n] and targets [rows]."""
        tables = (np.column_stack([x, np.ones(len(y)), y]) for x, y in chunks)
        first = next(tables)
        return cls(sum((table.T @ table for table in tables), first.T @ first))

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.sums + other.sums)

    def solve(self, penalties: ArrayLike) -> Float64:
        """For each penalty, the weights and then the bias that minimise mean(error²) + penalty |weights|²."""
        moments = self.sums / self.sums[-2, -2]
        means = moments[-2]
        covariance = moments - np.outer(means, means)
        variances, directions = np.linalg.eigh(covariance[:-2, :-2])
        gains = 1 / (np.maximum(variances, 0) + np.reshape(penalties, (-1, 1)))
        weights = (gains * (covariance[-1, :-2] @ directions)) @ directions.T
        return np.column_stack([weights, means[-1] - weights @ means[:-2]])
