"""Run a graph in onnxruntime, one row per call, to compare it with the C."""

from collections.abc import Mapping

import numpy as np
import onnx
import onnxruntime

from pemfc_embedded.models.base import Float32


def run_rows(model: onnx.ModelProto, feeds: Mapping[str, np.ndarray]) -> dict[str, Float32]:
    """Feed row k of each array to call k, from an all-zero `state`; each output gets a row per call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    shapes = {i.name: [n if isinstance(n, int) else 1 for n in i.shape] for i in session.get_inputs()}
    names = [output.name for output in session.get_outputs()]
    carried = {"state": np.zeros(shapes["state"], np.float32)} if "state" in shapes else {}
    results = []
    for row in zip(*(np.asarray(rows, np.float32) for rows in feeds.values()), strict=True):
        feed = {name: np.array(cells).reshape(shapes[name]) for name, cells in zip(feeds, row, strict=True)}
        results.append(dict(zip(names, session.run(names, feed | carried), strict=True)))
        if carried:
            carried = {"state": results[-1].pop("next_state")}
    return {name: np.stack([result[name].ravel() for result in results]) for name in results[0]}
