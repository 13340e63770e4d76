import pytest

import pemfc_embedded as pe
from pemfc_embedded.simulate.scenarios import simulate


@pytest.fixture(scope="session")
def six_kw():
    """The training log of the 6 kW plant, and its configuration."""
    return simulate("mpc")


@pytest.fixture(scope="session")
def controller_model(six_kw):
    return pe.fit_controller(six_kw.log, six_kw.config)
