import functools
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import pemfc_embedded as pe
from pemfc_embedded.cli import main
from pemfc_embedded.simulate.scenarios import simulate, write_simulated

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """Other people's measurements, which the project may not ship."""
    folder = Path(os.environ.get("PEMFC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the reference data are absent: set PEMFC_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def need_tools():
    def need(*programs):
        missing = [program for program in programs if shutil.which(program) is None]
        if missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {', '.join(missing)}")

    return need


@pytest.fixture(scope="session")
def pemfc():
    """Run the command line in this process, and check its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def simulated():
    """A drive cycle of 1500 rows: `.log` is a DataFrame in SI units, `.config` a dict. Do not change them."""
    return simulate("drive-cycle", rows=1500)


@pytest.fixture(scope="session")
def unseen_log():
    """Another drive cycle of the same stack."""
    return simulate("drive-cycle", rows=600, seed=1).log


@pytest.fixture(scope="session")
def log_path(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "log.csv"
    write_simulated(simulated, path)
    return path


@pytest.fixture(scope="session")
def config_path(log_path):
    return log_path.with_name("stack.toml")


@pytest.fixture(scope="session")
def fitted(simulated):
    """`fitted(kind)` is fitted once: a voltage model of `simulated`, or a small controller or committee."""

    @functools.cache
    def fit(kind):
        if kind == "controller":
            plant = simulate("mpc", rows=600)
            return pe.fit_controller(plant.log, plant.config)
        if kind == "committee":
            table = simulate("electrolysis", rows=60).log
            return pe.fit_committee(table, "h2_yield", group="study", members=[3, 4])
        return pe.fit(simulated.log, simulated.config, kind=kind)

    return fit


@pytest.fixture(scope="session")
def model_path(fitted, tmp_path_factory):
    """`model_path(kind)` is the file of `fitted(kind)`."""

    @functools.cache
    def saved(kind):
        path = tmp_path_factory.mktemp(kind) / "model.pemfc"
        pe.save(fitted(kind), path)
        return path

    return saved
