"""The hybrid's features from the C kernel, so that training sees what the firmware will."""

import numpy as np

from pemfc_embedded._native.estimator import run_features
from pemfc_embedded.models.base import Float32
from pemfc_embedded.models.features import Features
from pemfc_embedded.models.physics import PhysicsModel
from pemfc_embedded.runtime.inputs import input_array
from pemfc_embedded.runtime.structs import Struct, aligned_zeros


class FeatureReader:
    """Each call to `run` carries on from the last, so a long log can come in chunks."""

    def __init__(self, features: Features, physics: PhysicsModel) -> None:
        self._inputs, self._count = physics.inputs, features.count
        self._features, self._stack = Struct(features.native()), Struct(physics.native()["stack"])
        self._state, self._scratch = aligned_zeros(2 * self._count), aligned_zeros(2 * features.n_neurons)

    def run(self, inputs: Float32) -> Float32:
        """[rows, features], from finite rows."""
        rows = np.ascontiguousarray(input_array(inputs, self._inputs, 2), np.float32)
        out = np.empty((len(rows), self._count), np.float32)
        run_features(self._features.address, self._stack.address, self._state, self._scratch, rows, out)
        return out

    def reset(self) -> None:
        self._state[:] = 0
