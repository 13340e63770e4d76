import numpy as np
import pytest
from scipy.optimize import approx_fprime

from pemfc_embedded.train.network import Architecture


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize("sizes", [(3, 2), (3, 5, 1), (4, 6, 5, 3, 2)])
def test_derivatives_match_finite_differences(sizes, activation):
    rng = np.random.default_rng(0)
    shape = Architecture(sizes, activation)
    weights, rows = rng.normal(size=shape.n_weights), rng.normal(size=(7, sizes[0]))
    by_output = rng.normal(size=(7, sizes[-1]))
    by_weights = approx_fprime(weights, lambda w: shape.forward(w, rows)[-1].ravel())
    by_inputs = [approx_fprime(row, lambda x: shape.forward(weights, x[None])[-1][0]) for row in rows]
    by_weights, by_inputs = by_weights.reshape(7, sizes[-1], -1), np.reshape(by_inputs, (7, sizes[-1], -1))

    trace = shape.forward(weights, rows)
    found = (*shape.jacobians(weights, trace), *shape.backward(weights, trace, by_output))
    expected = (
        by_weights,
        by_inputs,
        np.einsum("no,nop->p", by_output, by_weights),
        np.einsum("no,noi->ni", by_output, by_inputs),
    )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
