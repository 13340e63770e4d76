import numpy as np
import pytest

import pemfc_embedded as pe


@pytest.fixture(scope="session")
def hybrid(fitted):
    return fitted("hybrid")


@pytest.fixture(scope="session")
def arrays():
    """A log as the inputs and voltages that an estimator takes."""
    return lambda model, log: (
        log[list(model.inputs)].to_numpy(np.float32, copy=True),
        log["voltage"].to_numpy(np.float32, copy=True),
    )


@pytest.fixture(scope="session")
def forecast_mv():
    """RMS error per cell of 60-step forecasts from row 120 on, and the share inside the band."""

    def score(estimator, U, V, stride=5):
        if not isinstance(estimator, pe.Estimator):
            estimator = pe.Estimator(estimator)
        origins = np.arange(120, len(V) - 60, stride)
        replay = estimator.replay(U, V, 60, origins)
        errors = V[origins[:, None] + np.arange(1, 61)] - replay.forecasts
        rms_mv = 1e3 * np.sqrt(np.nanmean(errors**2)) / estimator.model.cells
        return rms_mv, np.mean(abs(errors) <= replay.half_bands)

    return score
