"""Training of feed-forward networks, for the controller and the committee.

The weights are one flat vector, layer after layer in the layout of `Layer.weights`. The arithmetic takes the
dtype of the weights and the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pemfc_embedded.models.base import Float64
from pemfc_embedded.models.network import Activation, Layer, Network

# Each activation, and its slope as a function of its own output.
_FUNCTIONS: dict[str, tuple[Callable[[Float64], Float64], Callable[[Float64], Float64]]] = {
    "linear": (lambda z: z, np.ones_like),
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "sigmoid": (lambda z: 0.5 + 0.5 * np.tanh(0.5 * z), lambda a: a * (1 - a)),
    "relu": (lambda z: np.maximum(z, 0), lambda a: (a > 0).astype(a.dtype)),
}


@dataclass(frozen=True)
class Architecture:
    """Inputs, hidden neurons by layer, and outputs. The last layer is linear."""

    sizes: tuple[int, ...]
    activation: Activation = "tanh"

    @property
    def n_weights(self) -> int:
        return sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes))

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of the last axis of `weights`, each [..., inputs + 1, outputs] with the biases last."""
        views, start = [], 0
        for n_in, n_out in pairwise(self.sizes):
            stop = start + (n_in + 1) * n_out
            views.append(weights[..., start:stop].reshape(*weights.shape[:-1], n_in + 1, n_out))
            start = stop
        return views

    def initial_weights(self, rng: np.random.Generator, *count: int) -> Float64:
        """[*count, n_weights], at random, that keep inputs of unit variance where the activation responds."""
        weights = rng.standard_normal((*count, self.n_weights))
        spread = {"sigmoid": 2.0, "relu": 1.4}.get(self.activation, 1.0)
        *hidden, last = self.layers(weights)
        for layer, n_inputs in zip(hidden, self.sizes, strict=False):
            layer[..., :-1, :] *= spread / np.sqrt(n_inputs)
            layer[..., -1, :] *= 0.5 * spread
        last[..., :-1, :] *= 0.1 / np.sqrt(self.sizes[-2])
        last[..., -1, :] = 0.0
        return weights

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> list[Float64]:
        """The trace of `rows` [n, inputs]: themselves, each hidden layer's outputs, and the outputs."""
        *hidden, last = self.layers(weights)
        trace = [rows]
        for layer in hidden:
            trace.append(_FUNCTIONS[self.activation][0](trace[-1] @ layer[:-1] + layer[-1]))
        return [*trace, trace[-1] @ last[:-1] + last[-1]]

    def backward(self, weights: Float64, trace: list[Float64], by_output: Float64) -> tuple[Float64, Float64]:
        """From a loss's gradient by the outputs [n, outputs]: by the weights, and by the rows [n, inputs]."""
        gradient = np.empty_like(weights)
        *by_sums, by_row = self._propagate(weights, trace, by_output)
        for layer, below, by_sum in zip(self.layers(gradient), trace, reversed(by_sums), strict=False):
            layer[:-1] = below.T @ by_sum
            layer[-1] = by_sum.sum(axis=0)
        return gradient, by_row

    def jacobians(self, weights: Float64, trace: list[Float64]) -> tuple[Float64, Float64]:
        """The outputs by the weights [n, outputs, n_weights] and by the inputs [n, outputs, inputs]."""
        n_rows, n_outputs = trace[-1].shape
        seeds = np.repeat(np.eye(n_outputs, dtype=weights.dtype)[:, None], n_rows, axis=1)
        *by_sums, by_row = self._propagate(weights, trace, seeds)
        jacobian = np.empty((n_rows, n_outputs, self.n_weights), weights.dtype)
        for layer, below, by_sum in zip(self.layers(jacobian), trace, reversed(by_sums), strict=False):
            layer[:, :, -1] = by_sum.swapaxes(0, 1)
            np.multiply(below[:, None, :, None], layer[:, :, -1:], out=layer[:, :, :-1])
        return jacobian, by_row.swapaxes(0, 1)

    def _propagate(self, weights: Float64, trace: list[Float64], by_output: Float64) -> list[Float64]:
        """Derivatives by each layer's sums, the last layer first, and then by the inputs."""
        first, *others = self.layers(weights)
        chain = [by_output]
        for layer, below in zip(reversed(others), trace[-2:0:-1], strict=True):
            chain.append((chain[-1] @ layer[:-1].T) * _FUNCTIONS[self.activation][1](below))
        return [*chain, chain[-1] @ first[:-1].T]

    def network(self, weights: np.ndarray) -> Network:
        """The float32 network that C runs."""
        *hidden, last = (np.array(layer, np.float32) for layer in self.layers(weights))
        return Network((*(Layer(layer, self.activation) for layer in hidden), Layer(last, "linear")))
