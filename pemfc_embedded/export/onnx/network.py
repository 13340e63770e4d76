"""A feed-forward network as ONNX operators."""

from pemfc_embedded.export.onnx.graph import Graph, Value
from pemfc_embedded.models.network import Network

_OPERATORS = {"tanh": "Tanh", "sigmoid": "Sigmoid", "relu": "Relu"}


def forward(graph: Graph, network: Network, inputs: Value) -> Value:
    """From [..., inputs] to [..., outputs]."""
    for layer in network.layers:
        inputs = inputs @ layer.weights[:-1] + layer.weights[-1]
        if layer.activation != "linear":
            inputs = graph.op(_OPERATORS[layer.activation], inputs)
    return inputs
