import pytest

import pemfc_embedded as pe
from pemfc_embedded.simulate.scenarios import simulate


@pytest.fixture(scope="session")
def experiments():
    return simulate("electrolysis").log


@pytest.fixture(scope="session")
def plain_committee(experiments):
    return pe.fit_committee(experiments, "h2_yield", group="study")


@pytest.fixture(scope="session")
def preset_committee(experiments):
    return pe.fit_committee(experiments, "h2_yield", group="study", preset="mec", combine="gate")


@pytest.fixture(scope="session")
def paper_committee(experiments):
    return pe.fit_committee(experiments, "h2_yield", group="study", members="paper")
