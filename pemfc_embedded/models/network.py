"""A feed-forward network, as the controller and the committee hold it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

from pemfc_embedded.models.base import Checked, Float32, NativeFields, require, require_array

Activation: TypeAlias = Literal["linear", "tanh", "sigmoid", "relu"]
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
"""In the order of their codes in pemfc_mlp.h."""

MAX_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Layer(Checked):
    """activation(x @ weights[:-1] + weights[-1]): a row per input, then the biases."""

    weights: Float32
    activation: Activation

    def __post_init__(self) -> None:
        require_array("a layer's weights", self.weights, (None, None))
        require(self.n_inputs > 0 and self.n_outputs > 0, "a layer is empty")
        require(self.activation in ACTIVATIONS, f"{self.activation!r} is not an activation")

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[0] - 1

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    def native(self) -> NativeFields:
        return {
            "n_inputs": self.n_inputs,
            "n_outputs": self.n_outputs,
            "activation": ACTIVATIONS.index(self.activation),
            "weights": self.weights,
        }


@dataclass(frozen=True, eq=False)
class Network(Checked):
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        require(0 < len(self.layers) <= MAX_LAYERS, f"a network has 1 to {MAX_LAYERS} layers")
        require(all(a.n_outputs == b.n_inputs for a, b in pairwise(self.layers)), "layers do not join")

    @property
    def sizes(self) -> tuple[int, ...]:
        """Inputs, hidden neurons by layer, outputs."""
        return (self.n_inputs, *(layer.n_outputs for layer in self.layers))

    @property
    def n_inputs(self) -> int:
        return self.layers[0].n_inputs

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].n_outputs

    @property
    def scratch_floats(self) -> int:
        """What pemfc_mlp_scratch_floats gives, for sizing static buffers."""
        return sum(self.sizes[1:]) + 2 * max(self.sizes[1:]) + 16

    def native(self) -> NativeFields:
        """The fields of `pemfc_mlp_model`."""
        return {"n_layers": len(self.layers), "layers": [layer.native() for layer in self.layers]}
