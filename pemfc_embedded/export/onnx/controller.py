"""A controller's learned dynamics as an ONNX graph: one step ahead, in the log's units."""

import numpy as np

from pemfc_embedded.export.onnx.graph import Graph
from pemfc_embedded.export.onnx.network import forward
from pemfc_embedded.models.controller import ControllerModel


def dynamics_graph(model: ControllerModel, name: str) -> Graph:
    """`state` holds the earlier samples. From zeros, the first sample stands for the whole past."""
    graph, dynamics, n = Graph(name), model.dynamics, len(model.outputs)
    roles = {"outputs": model.outputs, "inputs": model.inputs, "disturbances": model.disturbances}
    sample = graph.concat([graph.input(role, [len(names)]) for role, names in roles.items() if names])
    sample = (sample - model.centre) / model.scale

    n_signals, depth = len(model.signals), max(dynamics.order, dynamics.depth)
    started, stored = graph.state(1), graph.state(depth * n_signals)
    graph.carry(started, graph.constant([1.0]))
    earlier = graph.where(started > 0.0, stored, sample[np.tile(np.arange(n_signals), depth)])
    history = graph.carry(stored, graph.concat([sample, earlier])[: depth * n_signals])  # newest first

    past = (np.arange(dynamics.order)[::-1, None] * n_signals + np.arange(n)).ravel()
    features = history[np.concatenate([past, dynamics.tap_lag * n_signals + n + dynamics.tap_drive])]
    following = dynamics.linear @ features + forward(graph, dynamics.network, features)
    graph.output("next_outputs", following * model.scale[:n] + model.centre[:n], [n])
    return graph
