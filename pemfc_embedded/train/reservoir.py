"""Random reservoirs. Each matrix has its own random stream, so one setting never reshuffles another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pemfc_embedded.models.reservoir import Reservoir

SMALLEST_BIAS_SCALE = 1e-6
"""Without any bias, an idle reservoir decays into denormal numbers, which are slow on many hosts."""


def random_reservoir(
    seed: int | Sequence[int],
    n_neurons: int,
    n_inputs: int,
    n_diagonals: int = 3,
    *,
    leak: ArrayLike,
    spectral_radius: float | None = 0.9,
    weight_scale: float = 1.0,
    input_scale: ArrayLike = 1.0,
    bias_scale: float = 0.0,
) -> Reservoir:
    """Draw weights uniformly within ± their scale, then rescale W to `spectral_radius` unless that is None.

    `leak` is one number or one per neuron, and `input_scale` one number or one per input.
    """
    for_offsets, for_diagonals, for_inputs, for_bias = np.random.default_rng(seed).spawn(4)
    # Offset 1 makes a ring, so that no choice of the others splits the reservoir into separate parts.
    offsets = np.r_[1, np.sort(for_offsets.permutation(np.arange(2, n_neurons))[: n_diagonals - 1])]
    input_weights = for_inputs.uniform(-1, 1, (n_inputs, n_neurons)) * np.reshape(input_scale, (-1, 1))
    reservoir = Reservoir(
        offsets=offsets.astype(np.uint32),
        diagonals=(weight_scale * for_diagonals.uniform(-1, 1, (n_diagonals, n_neurons))).astype(np.float32),
        input_weights=input_weights.astype(np.float32),
        bias=(max(bias_scale, SMALLEST_BIAS_SCALE) * for_bias.uniform(-1, 1, n_neurons)).astype(np.float32),
        leak=np.full(n_neurons, leak, np.float32),
    )
    if spectral_radius is None:
        return reservoir
    radius = np.abs(np.linalg.eigvals(reservoir.matrix().astype(np.float64))).max()
    return replace(reservoir, diagonals=reservoir.diagonals * np.float32(spectral_radius / radius))
