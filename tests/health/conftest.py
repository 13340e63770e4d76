import pytest

import pemfc_embedded as pe
from pemfc_embedded.simulate.scenarios import simulate


@pytest.fixture(scope="session")
def aged():
    """200 h of driving, in which the activity falls to 0.7 and the resistance rises to 1.25."""
    return simulate("ageing")


@pytest.fixture(scope="session")
def fresh_model(aged):
    return pe.fit(aged.log.iloc[:2400], aged.config, kind="physics")
